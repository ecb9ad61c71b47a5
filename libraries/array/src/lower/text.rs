//! The text of kernels, while it is written.
//!
//! Lengths, strides and offsets are parameters, so that other data needs no new program. Equal ones
//! are one parameter, from which Weld knows that two loops may fuse.

use std::fmt::{self, Write};
use std::ops::Range;

use rustc_hash::FxHashMap;
use weld::{Fragment, Object};

use super::KERNEL_NAME;
use super::access::{Access, LoopId};
use super::schedule::Loop;
use crate::Result;

/// In a program whose loops run this often, Weld compiles short lengths in. Writing them into the
/// text saves compiling the general program first.
const LONG_RUN: usize = 1 << 19;
pub const MOST_WRITTEN_OUT: usize = 7;

/// The name of a value or of a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Value(usize),
    Param(usize),
    Number(usize),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Value(number) => write!(f, "v{number}"),
            Name::Param(number) => write!(f, "p{number}"),
            Name::Number(number) => write!(f, "{number}L"),
        }
    }
}

pub struct Texts<'a> {
    loops: &'a [Loop],
    bodies: Vec<Body>,
    kernels: Vec<KernelText>,
    /// All the kernels' arguments.
    objects: Vec<Object<'static>>,
    numbers: FxHashMap<usize, ObjectId>,
    is_long: bool,
}

pub type ObjectId = usize;

#[derive(Clone, Default)]
struct Body {
    statements: String,
    /// The vectors that it reads in order, with the names of their elements.
    zipped: Vec<(Name, Name)>,
    is_open: bool,
}

#[derive(Clone, Default)]
struct KernelText {
    top: String,
    params: Vec<ObjectId>,
    numbers: FxHashMap<ObjectId, usize>,
    values: usize,
}

impl<'a> Texts<'a> {
    pub fn new(loops: &'a [Loop], kernels: usize) -> Texts<'a> {
        Texts {
            loops,
            bodies: vec![Body::default(); loops.len()],
            kernels: vec![KernelText::default(); kernels],
            objects: Vec::new(),
            numbers: FxHashMap::default(),
            is_long: loops.iter().any(|each| each.rounds >= LONG_RUN),
        }
    }

    pub fn add(&mut self, object: Object<'static>) -> ObjectId {
        self.objects.push(object);
        self.objects.len() - 1
    }

    pub fn object(&self, id: ObjectId) -> &Object<'static> {
        &self.objects[id]
    }

    pub fn param(&mut self, kernel: usize, object: ObjectId) -> Name {
        let KernelText { params, numbers, .. } = &mut self.kernels[kernel];
        Name::Param(*numbers.entry(object).or_insert_with(|| {
            params.push(object);
            params.len() - 1
        }))
    }

    pub fn number(&mut self, kernel: usize, number: usize) -> Name {
        if number <= 1 || (self.is_long && number <= MOST_WRITTEN_OUT) {
            return Name::Number(number);
        }
        let object = *self.numbers.entry(number).or_insert_with(|| {
            self.objects.push(Object::new(number as i64));
            self.objects.len() - 1
        });
        self.param(kernel, object)
    }

    fn fresh(&mut self, kernel: usize) -> Name {
        self.kernels[kernel].values += 1;
        Name::Value(self.kernels[kernel].values)
    }

    /// Adds a statement to a loop's body, or else to the start of the kernel.
    pub fn bind(&mut self, kernel: usize, scope: Option<LoopId>, value: impl fmt::Display) -> Name {
        let name = self.fresh(kernel);
        let (statements, indent) = match scope {
            Some(id) => (&mut self.bodies[id].statements, 2 * self.loops[id].depth + 2),
            None => (&mut self.kernels[kernel].top, 0),
        };
        _ = write!(statements, "\n{:indent$}let {name} = ({value});", "");
        name
    }

    pub fn position(&mut self, kernel: usize, access: &Access) -> String {
        let mut text = self.number(kernel, access.offset as usize).to_string();
        for &(id, stride) in &access.terms {
            let (sign, depth) = (if stride < 0 { '-' } else { '+' }, self.loops[id].depth);
            _ = write!(text, " {sign} i{depth}");
            if stride.abs() > 1 {
                _ = write!(text, " * {}", self.number(kernel, stride.unsigned_abs()));
            }
        }
        text.strip_prefix("0L + ").map(str::to_owned).unwrap_or(text)
    }

    /// An element of a vector of `len` elements, or else of an open one.
    pub fn read(
        &mut self,
        kernel: usize,
        vector: ObjectId,
        len: Option<usize>,
        access: &Access,
    ) -> Name {
        let vector = self.param(kernel, vector);
        // Only a `zip` lets Weld fuse the vector's loop with this one.
        if let (0, &[(id, 1)]) = (access.offset, &access.terms[..])
            && len.is_none_or(|len| {
                len == self.loops[id].count && !matches!(self.number(kernel, len), Name::Number(_))
            })
        {
            self.bodies[id].is_open |= len.is_none();
            if let Some(&(_, name)) = self.bodies[id].zipped.iter().find(|(own, _)| *own == vector)
            {
                return name;
            }
            let name = self.fresh(kernel);
            self.bodies[id].zipped.push((vector, name));
            return name;
        }
        let position = self.position(kernel, access);
        self.bind(kernel, access.scope(), format_args!("lookup({vector}, {position})"))
    }

    /// The loops of a nest around `innermost`, which like them takes and gives the builder `b`.
    pub fn nest(
        &mut self,
        kernel: usize,
        nest: &Range<LoopId>,
        innermost: impl fmt::Display,
    ) -> String {
        let (mut text, mut depth) = (String::new(), 0);
        for id in nest.clone() {
            let (Body { statements, zipped, is_open }, each) =
                (std::mem::take(&mut self.bodies[id]), &self.loops[id]);
            if each.count > 1 {
                let mut sources: Vec<_> =
                    zipped.iter().map(|(vector, _)| vector.to_string()).collect();
                if !is_open {
                    sources.push(format!("rangeiter(0L, {}, 1L)", self.number(kernel, each.count)));
                }
                _ = write!(text, " for(zip({}), b, |b, i{}, e|", sources.join(", "), each.depth);
                for (field, (_, name)) in zipped.iter().enumerate() {
                    _ = match sources.len() {
                        1 => write!(text, " let {name} = e;"),
                        _ => write!(text, " let {name} = e.${field};"),
                    };
                }
                depth += 1;
            }
            text += &statements;
        }
        _ = write!(text, " {innermost}{:)<depth$}", "");
        text
    }

    /// The lazy value of a kernel whose last expression is `value`.
    pub fn finish(&mut self, kernel: usize, value: &str) -> Result<ObjectId> {
        let KernelText { top, params, .. } = std::mem::take(&mut self.kernels[kernel]);
        let mut code = String::from("|");
        (0..params.len()).for_each(|number| _ = write!(code, "p{number}, "));
        _ = write!(code, "|{top}\n{value}");
        let args = params.iter().map(|&id| &self.objects[id]);
        let object = Fragment::new(&code).named(KERNEL_NAME).apply(args)?;
        Ok(self.add(object))
    }
}
