//! Runs a piece as a Weld program: lays out its arguments, and takes in its results.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use weld::{Context, ForkSafeMutex, Module};

use super::arrays::Strided;
use super::dicts::Dict;
use super::heap::Heap;
use super::lists::List;
use super::team::{COMPILES, Sent};
use crate::fragment::Fragment;
use crate::ir::Val;
use crate::layout::{Leaf, write_header};
use crate::{Form, Layout};

/// A thread stores about this many bytes at a time.
const STORED_AT_ONCE: usize = 256 << 10;

/// A part of the piece's inputs.
type Input = (usize, Arc<Layout>);

/// An extent or a stride up to this is compiled in, so that short rows are read as such.
const LONGEST_FIXED: usize = 16;
const MOST_VARIANTS: usize = 4;

pub struct Vectorized {
    params: String,
    body: String,
    extents: Vec<(usize, usize, String)>,
    inputs: Vec<Input>,
    partial: Arc<Layout>,
    /// Each container that it gives elements for, with the number of their loops.
    maps: Vec<(Input, usize)>,
    variants: ForkSafeMutex<Vec<Arc<Variant>>>,
}

/// The program, for some values of the extents.
pub struct Variant {
    fixed: Vec<Option<usize>>,
    module: Module,
    arguments: weld::Type,
}

/// One of Weld's vectors.
#[repr(C)]
#[derive(Clone, Copy)]
struct Vector(*mut u8, usize);

/// Elements that wait in a context's memory to be stored.
pub struct Staged(Vec<Elements>);

struct Elements {
    from: *mut u8,
    to: *mut u8,
    size: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

impl Vectorized {
    pub fn new(
        fragment: &Fragment,
        params: &[Val],
        all: &Layout,
        partial: Arc<Layout>,
    ) -> Vectorized {
        let input = |val: Val| {
            all.fields()[params.iter().position(|&it| it == val).expect("the piece has it too")]
                .clone()
        };
        let inputs = fragment.inputs.iter().map(|&val| input(val)).collect();
        let maps = fragment.maps.iter().map(|map| (input(map.root), map.loops)).collect();
        let (params, body, extents) =
            (fragment.params.clone(), fragment.body.clone(), fragment.extents.clone());
        Vectorized {
            params,
            body,
            extents,
            inputs,
            partial,
            maps,
            variants: ForkSafeMutex::new(Vec::new()),
        }
    }

    /// # Safety
    /// `inputs` holds the inputs of the piece.
    pub unsafe fn variant_for(&self, inputs: *const u8) -> Result<Arc<Variant>, weld::Error> {
        let extent = |&(input, axis, _): &(usize, usize, String)| {
            let (offset, layout) = &self.inputs[input];
            // SAFETY: that input is an array with this axis.
            let Strided { shape, strides, .. } =
                unsafe { Strided::read(layout, inputs.add(*offset)) };
            let number =
                shape.get(axis).copied().unwrap_or_else(|| strides[axis - shape.len()] as usize);
            Some(number).filter(|&it| it <= LONGEST_FIXED)
        };
        let (mut fixed, variants): (Vec<_>, _) =
            (self.extents.iter().map(extent).collect(), self.variants.lock().clone());
        if variants.len() >= MOST_VARIANTS && variants.iter().all(|it| it.fixed != fixed) {
            fixed.fill(None);
        }
        if let Some(variant) = variants.into_iter().find(|it| it.fixed == fixed) {
            return Ok(variant);
        }
        let known = self
            .extents
            .iter()
            .zip(&fixed)
            .filter_map(|(it, fixed)| Some(format!("let {} = {}L;\n", it.2, (*fixed)?)));
        let text = format!("|{}|\n{}{}", self.params, known.collect::<String>(), self.body);
        let module = Module::compile(&text)?;
        log::debug!("{text}\n{}", module.explain().map(ToString::to_string).unwrap_or_default());
        COMPILES.fetch_add(1, Relaxed);
        let arguments = weld::Type::structure(module.params().iter().map(|param| param.ty));
        let variant = Arc::new(Variant { fixed, module, arguments });
        self.variants.lock().push(variant.clone());
        Ok(variant)
    }

    /// Nothing if the piece gives up.
    ///
    /// # Safety
    /// `inputs` holds the inputs of the piece that the variant is for, and `partial` is room for its result.
    pub unsafe fn run(
        &self,
        Variant { module, arguments, .. }: &Variant,
        context: &Context,
        heap: &mut Heap,
        inputs: *const u8,
        partial: *mut u8,
    ) -> Option<Staged> {
        let mut room = vec![0_u64; arguments.size().div_ceil(8)];
        let mut params = arguments
            .fields()
            .map(|(_, offset)| room.as_mut_ptr().cast::<u8>().wrapping_add(offset));
        // SAFETY: the parameters and the fields of the result are those that `Fragment` describes.
        unsafe {
            for (offset, layout) in &self.inputs {
                pass(layout, inputs.add(*offset), &mut || {
                    params.next().expect("each leaf has a parameter")
                });
            }
            let result = module
                .run_raw(context, room.as_ptr().cast())
                .inspect_err(|it| log::debug!("a piece gives up: {it}"))
                .ok()?;
            let mut fields = module.result_type().fields().map(|(_, offset)| result.add(offset));
            let mut next = || fields.next().expect("the result has each field");
            for (offset, layout) in self.partial.fields() {
                take(layout, partial.add(*offset), heap, &mut next)?;
            }
            let elements = |((offset, layout), loops): &(Input, usize)| {
                let (data, size) = match &layout.form {
                    Form::List(list) => {
                        ((**inputs.add(*offset).cast::<*const List>()).data, list.element.size)
                    }
                    _ => (
                        Strided::read(layout, inputs.add(*offset)).data,
                        Strided::read(layout, inputs.add(*offset)).size,
                    ),
                };
                let (Vector(from, _), first) =
                    (next().cast::<Vector>().read(), next().cast::<isize>().read());
                let axis = |_| {
                    (next().cast::<isize>().read().max(0) as usize, next().cast::<isize>().read())
                };
                let (shape, strides) = (0..*loops).map(axis).unzip();
                let to = data.wrapping_offset(first.wrapping_mul(size as isize));
                Some(Elements { from, to, size, shape, strides }).filter(Elements::are_distinct)
            };
            self.maps.iter().map(elements).collect::<Option<_>>().map(Staged)
        }
    }
}

/// # Safety
/// `at` holds a value of the layout, and `next` gives room for each of its parameters.
unsafe fn pass(layout: &Layout, at: *const u8, next: &mut impl FnMut() -> *mut u8) {
    // SAFETY: each leaf is read and written as its type.
    unsafe {
        if let Form::Array(_) = layout.form {
            let array = Strided::read(layout, at);
            let span = array.span();
            next().cast::<Vector>().write(Vector(
                array.data.wrapping_offset(span.start * array.size as isize),
                span.len(),
            ));
            let words = array
                .shape
                .iter()
                .map(|&extent| extent as isize)
                .chain(array.strides.iter().copied());
            return words.chain([-span.start]).for_each(|word| next().cast::<isize>().write(word));
        }
        for &(offset, leaf) in &layout.leaves {
            match leaf {
                Leaf::Scalar(scalar) => {
                    next().copy_from_nonoverlapping(at.add(offset), scalar.size())
                }
                _ => next()
                    .cast::<Vector>()
                    .write(at.add(offset).cast::<*const Vector>().read().read()),
            }
        }
    }
}

/// Copies a result out of Weld's memory.
///
/// # Safety
/// `at` is room for the layout, and `next` gives each of its leaves.
unsafe fn take(
    layout: &Layout,
    at: *mut u8,
    heap: &mut Heap,
    next: &mut impl FnMut() -> *const u8,
) -> Option<()> {
    // SAFETY: each leaf is read and written as its type. Elements have the same layout on both sides.
    unsafe {
        if let Form::List(container) | Form::Dict(container) = &layout.form {
            // A dictionary starts as a list does, and one without an index can still be run over.
            let (Vector(data, len), dict) = (next().cast::<Vector>().read(), Dict::new(heap).ok()?);
            dict.list.relocate(heap, &container.element, 0, len).ok()?;
            dict.list.data.copy_from_nonoverlapping(data, len * container.element.size);
            (dict.list.len, dict.live) = (len, len);
            write_header(at, std::ptr::from_mut(dict).cast());
            return Some(());
        }
        for &(offset, leaf) in &layout.leaves {
            let Leaf::Scalar(scalar) = leaf else {
                unreachable!("any other result has no pointers")
            };
            at.add(offset).copy_from_nonoverlapping(next(), scalar.size());
        }
    }
    Some(())
}

impl Elements {
    /// Otherwise a round would have had to see what another stored.
    fn are_distinct(&self) -> bool {
        let mut axes: Vec<_> = self
            .strides
            .iter()
            .map(|it| it.unsigned_abs())
            .zip(&self.shape)
            .filter(|it| *it.1 > 1)
            .collect();
        axes.sort_unstable();
        let reach = axes.into_iter().try_fold(0, |reach, (stride, &count)| {
            (stride > reach).then(|| reach + stride * (count - 1))
        });
        reach.is_some() || self.shape.contains(&0)
    }
}

impl Staged {
    /// # Safety
    /// The context still has the elements, and nothing else uses their places.
    pub unsafe fn store(self, threads: Option<&Context>) {
        for Elements { from, to, size, shape, strides } in
            self.0.into_iter().filter(|it| !it.shape.contains(&0))
        {
            let (dense, from, to) = (Strided::dense_strides(&shape), Sent(from), Sent(to));
            let rows = (STORED_AT_ONCE / (dense[0] as usize * size)).max(1);
            let part = |number: usize| {
                let part = [&[rows.min(shape[0] - number * rows)], &shape[1..]].concat();
                let view = |data: Sent, strides| {
                    let whole = Strided { data: data.get(), size, shape: &part, strides };
                    Strided { data: whole.row(number * rows).data, ..whole }
                };
                // SAFETY: Weld has checked each position, and the parts are distinct.
                unsafe { super::arrays::copy(view(to, &strides), view(from, &dense)) };
            };
            match threads {
                Some(context) => context.share(shape[0].div_ceil(rows), &part),
                None => (0..shape[0].div_ceil(rows)).for_each(part),
            }
        }
    }
}
