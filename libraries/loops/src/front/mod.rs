//! From Python's syntax to a typed, sequential program.
//!
//! Calls are inlined, and most built-in functions are Python too (`prelude/`). What a pass learns
//! late, such as that a list also holds floats, is a *fact*. Passes repeat until they learn nothing.

mod arrays;
mod builtins;
mod calls;
mod expressions;
mod flow;
mod formatting;
mod intrinsics;
mod iteration;
mod locals;
mod operators;
mod prelude;
mod statements;
mod subscripts;
mod value;

use std::rc::Rc;

use ruff_text_size::Ranged;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::builtins::builtin_names;
use self::calls::{Instance, Signature};
use self::flow::{Arrival, Variable};
pub use self::locals::Body;
use self::locals::Locals;
use self::value::Value;
use crate::build::Build;
use crate::ir::{Block, End, Func, Label, Place, Stmt, Val, Values};
use crate::{Class, Classes, Conflict, Error, Flavor, Program, Type};

/// The values of a program with its calls inlined.
const MOST_VALUES: usize = 200_000;
const MOST_PASSES: usize = 500;
/// The parts of one value's type.
const MOST_TYPE_PARTS: usize = 1_000;

/// A sequential program.
pub struct Typed {
    pub entry: Func,
    /// The recursive functions.
    pub callees: Vec<Func>,
    pub classes: Classes,
}

/// Why no more code follows in a block.
enum Stop {
    /// The block has its end.
    Ended(End),
    Refused(Place, String),
}

type Flow<T> = Result<T, Stop>;

/// Names one decision of the translation, alike in every pass.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Key(u32);

/// The call that it is in, its offset there, and what is decided.
type Occasion = (Key, u32, &'static str);

#[derive(Default)]
struct Facts<'p> {
    classes: Classes,
    keys: FxHashMap<(Occasion, u32), Key>,
    sites: FxHashMap<(Key, Flavor), Class>,
    /// For a loop and a variable that it changes: the type, and whether it may have no value.
    carried: FxHashMap<(Key, (Key, usize)), (Type, bool)>,
    /// The loops whose body may resize what they run over.
    resizing: FxHashSet<Key>,
    recursive: FxHashMap<usize, Signature>,
    locals: FxHashMap<usize, Rc<Locals<'p>>>,
}

/// One call, or one comprehension.
struct Frame<'p> {
    locals: Rc<Locals<'p>>,
    /// Its first variable.
    base: usize,
    /// The frame whose variables it can also name.
    parent: Option<usize>,
}

/// Where the translation is.
#[derive(Clone, Copy, Default)]
struct Cursor {
    frame: usize,
    /// The function whose outer names count, or none in the prelude.
    module: Option<usize>,
    call: Key,
    offset: u32,
    /// The last place in the user's source.
    place: Place,
    on_break: Option<Label>,
    on_continue: Option<Label>,
    /// None in the function that the host calls.
    on_return: Option<Label>,
    /// The variables before this one are outside the recursive function that it is in.
    first_own: usize,
}

struct Translator<'p, 'f> {
    program: &'p Program,
    facts: &'f mut Facts<'p>,
    values: Values,
    stmts: Vec<Stmt>,
    cursor: Cursor,
    frames: Vec<Frame<'p>>,
    variables: Vec<Variable<'p>>,
    /// For each variable, its call and its number there.
    variable_keys: Vec<(Key, usize)>,
    arrivals: FxHashMap<Label, Vec<Arrival<'p>>>,
    /// What each pending jump becomes.
    jumps: Vec<Block>,
    occasions: FxHashMap<Occasion, u32>,
    inputs: Vec<Val>,
    /// The functions that are being inlined.
    inlined: Vec<usize>,
    instances: Vec<Instance<'p>>,
    /// The classes that were resized so far. A call that is not inlined may resize any.
    resized: Vec<Option<Class>>,
    tuples: FxHashMap<Val, Vec<Val>>,
    /// The least value of some `int`s.
    floors: FxHashMap<Val, i64>,
    /// The indices of loops, which are below the greatest `int`.
    indices: FxHashSet<Val>,
    factories: FxHashMap<u32, Value<'p>>,
}

pub fn translate(program: &Program) -> Result<Typed, Error> {
    let mut facts = Facts { classes: program.classes.clone(), ..Facts::default() };
    for pass in 1.. {
        facts.classes.has_grown = false;
        let outcome = Translator::new(program, &mut facts).entry();
        match outcome {
            _ if facts.classes.has_grown && pass < MOST_PASSES => {}
            Ok((entry, callees)) if pass < MOST_PASSES => {
                return Ok(Typed { entry, callees, classes: facts.classes });
            }
            Err(Stop::Refused(place, why)) => return Err(refusal(program, place, &why)),
            _ => break,
        }
    }
    Err(refusal(program, Place::default(), "the types here keep changing; split the function"))
}

fn refusal(program: &Program, place: Place, why: &str) -> Error {
    let at = program.functions[place.function as usize].source.locate(place.offset);
    let indent = " ".repeat(at.column);
    Error::Unsupported(format!("{}:{}: {why}\n    {}\n    {indent}^", at.file, at.line, at.text))
}

impl Build for Translator<'_, '_> {
    fn values(&self) -> &Values {
        &self.values
    }

    fn classes(&self) -> &Classes {
        &self.facts.classes
    }

    fn open(&mut self) -> (&mut Values, &mut Vec<Stmt>) {
        (&mut self.values, &mut self.stmts)
    }

    fn place(&self) -> Place {
        self.cursor.place
    }
}

impl<'p, 'f> Translator<'p, 'f> {
    fn new(program: &'p Program, facts: &'f mut Facts<'p>) -> Self {
        let (values, stmts, cursor, frames, variables, variable_keys, arrivals, jumps) =
            Default::default();
        let (occasions, inputs, inlined, instances, resized, tuples, floors, factories) =
            Default::default();
        Translator {
            program,
            facts,
            values,
            stmts,
            cursor,
            frames,
            variables,
            variable_keys,
            arrivals,
            jumps,
            occasions,
            inputs,
            inlined,
            instances,
            resized,
            tuples,
            floors,
            indices: FxHashSet::default(),
            factories,
        }
    }

    fn entry(mut self) -> Flow<(Func, Vec<Func>)> {
        for ty in &self.program.inputs {
            self.inputs.push(self.values.fresh(self.facts.classes.current(ty)));
        }
        let (params, body) = (self.inputs.clone(), self.block(Self::call_entry)?);
        let instances = std::mem::take(&mut self.instances);
        let mut finish = |params, mut body: Block| {
            body.walk_mut(&mut |block| {
                if let End::Pending(number) = block.end {
                    let jump = std::mem::take(&mut self.jumps[number]);
                    block.stmts.extend(jump.stmts);
                    block.end = jump.end;
                }
            });
            Func { params, body, values: self.values.clone(), is_helper: false }
        };
        Ok((
            finish(params, body),
            instances.into_iter().map(|it| finish(it.params, it.block)).collect(),
        ))
    }

    fn refuse<T>(&self, why: impl ToString) -> Flow<T> {
        Err(Stop::Refused(self.cursor.place, why.to_string()))
    }

    fn learn(&mut self) {
        self.facts.classes.has_grown = true;
    }

    /// Moves the cursor to a node.
    fn at(&mut self, node: &impl Ranged) -> Flow<()> {
        self.cursor.offset = node.start().to_u32();
        if let Some(function) = self.cursor.module {
            self.cursor.place = Place { function: function as u32, offset: self.cursor.offset };
        }
        if self.values.count() > MOST_VALUES {
            return self.refuse(format_args!(
                "with its calls written out, the function has over {MOST_VALUES} operations; split it, and compile the parts"
            ));
        }
        Ok(())
    }

    fn key(&mut self, decision: &'static str) -> Key {
        let occasion = (self.cursor.call, self.cursor.offset, decision);
        let earlier = self.occasions.entry(occasion).or_default();
        *earlier += 1;
        let next = Key(self.facts.keys.len() as u32 + 1);
        *self.facts.keys.entry((occasion, *earlier)).or_insert(next)
    }

    /// The class of the containers that are made here.
    fn site(&mut self, flavor: Flavor) -> Class {
        let key = self.key(flavor.name());
        let Facts { sites, classes, .. } = &mut *self.facts;
        let class = *sites.entry((key, flavor)).or_insert_with(|| classes.fresh(flavor));
        classes.find(class)
    }

    fn show(&self, ty: &Type) -> String {
        self.facts.classes.show(ty)
    }

    /// The type of `subject`, which is now one type and now another.
    fn join(&mut self, a: &Type, b: &Type, subject: &dyn Fn(&Self) -> String) -> Flow<Type> {
        let joined = self.facts.classes.join(a, b);
        let subject = if joined.as_ref().is_ok_and(|ty| ty.size() <= MOST_TYPE_PARTS) {
            String::new()
        } else {
            subject(self)
        };
        self.joined(joined, [a, b], &subject)
    }

    fn joined(
        &self,
        joined: Result<Type, Conflict>,
        [a, b]: [&Type; 2],
        subject: &str,
    ) -> Flow<Type> {
        match joined {
            Ok(ty) if ty.size() <= MOST_TYPE_PARTS => Ok(ty),
            _ => self.refuse(format_args!(
                "{subject} can be {} or {}. Only numbers and None mix, and no container holds its own kind; give it one type",
                self.show(a),
                self.show(b)
            )),
        }
    }
}
