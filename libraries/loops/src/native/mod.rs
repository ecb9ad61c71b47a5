//! From the IR to sequential machine code that updates its containers in place.
//!
//! A function takes the task, its arguments as a tuple, and room for its result. A status other than
//! 0 is 1 plus the number of an [`Exit`].

mod calls;
mod containers;
mod control;
mod memory;
mod scalars;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weld::native::kernel::{Emitter, Function, Prim, Reg, Var};
use weld::native::{Code, Entry};
use weld::{Literal, Options, Scalar, Stage};

use self::control::Landing;
use crate::error::Fault;
use crate::ir::{Exception, Func, Place, Stmt, Val, Values};
use crate::op::{Builder, Op};
use crate::runtime::Division;
use crate::{Classes, Layout, Type, numbers};

/// A way in which the code ends.
pub enum Exit {
    /// The task's outcome has this layout.
    Returns(Arc<Layout>),
    /// The same, for the arguments of an exception.
    Raises(Exception, Arc<Layout>, Place),
    Fails(Fault, Place),
    /// The task holds the exception.
    RoutineFails(Place),
}

/// Machine code, with all that it names by address.
pub struct Compiled {
    code: Code,
    pub exits: Vec<Exit>,
    _kept: (Vec<Arc<Layout>>, Vec<Arc<str>>),
}

impl Compiled {
    pub fn entry(&self) -> Entry {
        self.code.entry()
    }
}

/// Functions that are compiled together.
pub struct Unit<'a> {
    classes: &'a Classes,
    divisions: &'a [Arc<Division>],
    /// A piece returns as a callee does, and why it fails does not matter.
    is_piece: bool,
    exits: Vec<Exit>,
    host_functions: Vec<usize>,
    layouts: FxHashMap<Type, Arc<Layout>>,
    texts: Vec<Arc<str>>,
}

impl<'a> Unit<'a> {
    pub fn new(classes: &'a Classes, divisions: &'a [Arc<Division>], is_piece: bool) -> Unit<'a> {
        let (exits, host_functions, layouts, texts) = Default::default();
        Unit { classes, divisions, is_piece, exits, host_functions, layouts, texts }
    }

    pub fn compile(mut self, callees: &[Func], entry: &Func) -> Result<Compiled, weld::Error> {
        let lower =
            |(number, func)| Lowering::function(&mut self, func, number, number == callees.len());
        let functions = callees.iter().chain([entry]).enumerate().map(lower).collect();
        let stages = [Stage::OptimizedLlvm, Stage::Assembly];
        let options = Options::new()
            .keep(stages.into_iter().filter(|_| log::log_enabled!(log::Level::Trace)));
        let code = Code::compile(functions, &self.host_functions, &options)?;
        stages
            .iter()
            .filter_map(|&stage| code.listing(stage))
            .for_each(|text| log::trace!("{text}"));
        Ok(Compiled {
            code,
            exits: self.exits,
            _kept: (self.layouts.into_values().collect(), self.texts),
        })
    }

    fn layout(&mut self, ty: &Type) -> Arc<Layout> {
        self.layouts.entry(ty.clone()).or_insert_with(|| Layout::of(ty, self.classes)).clone()
    }
}

/// A leaf in a register. An address counts as a `u64`.
#[derive(Clone, Copy, PartialEq)]
pub struct Operand {
    reg: Reg,
    scalar: Scalar,
    known: Option<Literal>,
}

/// The variables that hold a value across branches.
type Slots = Vec<(Var, Scalar)>;

struct Lowering<'u, 'a> {
    unit: &'u mut Unit<'a>,
    code: Emitter,
    values: &'u Values,
    is_entry: bool,
    leaves: Vec<Vec<Operand>>,
    /// The scopes and loops around the current statement.
    landings: Vec<Landing>,
    /// The addresses among the values that are visible here.
    roots: Vec<Reg>,
    /// Each builder, whether it was merged into, and its value.
    builders: FxHashMap<Val, (Builder, Var, Slots)>,
    /// Where keys were found in dictionaries, or -1, on every path to here.
    found: Vec<([Val; 2], Reg)>,
    place: Place,
}

impl<'u, 'a> Lowering<'u, 'a> {
    fn function(unit: &'u mut Unit<'a>, func: &'u Func, number: usize, is_entry: bool) -> Function {
        let (landings, roots, builders, found, place) = Default::default();
        let (code, values) = (Emitter::new(format!("loops{number}")), &func.values);
        let leaves = vec![Vec::new(); values.count()];
        let mut this = Lowering {
            unit,
            code,
            values,
            is_entry,
            leaves,
            landings,
            roots,
            builders,
            found,
            place,
        };
        let arguments = this.unit.layout(&this.tuple_of(&func.params));
        for (&param, (offset, layout)) in func.params.iter().zip(arguments.fields()) {
            let leaves = this.read(layout, this.code.field(Function::ENV, *offset), None);
            this.define(param, leaves);
        }
        if !is_entry && !func.is_helper {
            this.begin_call(&func.body);
        }
        this.block(&func.body);
        if !func.body.end.sides().is_empty() {
            this.code.return_status(0);
        }
        // Its one loop is over the pieces.
        let is_glue =
            func.is_helper && func.body.all().iter().filter(|it| it.is_loop()).count() < 2;
        Function { is_sequential: true, is_glue, ..this.code.finish() }
    }

    fn tuple_of(&self, vals: &[Val]) -> Type {
        Type::Tuple(vals.iter().map(|&val| self.values.ty(val).clone()).collect())
    }

    fn layout_of(&mut self, val: Val) -> Arc<Layout> {
        self.unit.layout(self.values.ty(val))
    }

    fn of(&self, val: Val) -> Vec<Operand> {
        self.leaves[val.0 as usize].clone()
    }

    fn all_of(&self, vals: &[Val]) -> Vec<Operand> {
        vals.iter().flat_map(|&val| self.of(val)).collect()
    }

    /// The first leaf.
    fn reg(&self, val: Val) -> Reg {
        self.leaves[val.0 as usize][0].reg
    }

    fn define(&mut self, val: Val, leaves: Vec<Operand>) {
        let addresses = leaves.iter().filter(|leaf| self.code.ty(leaf.reg).prim == Prim::Address);
        self.roots.extend(addresses.map(|leaf| leaf.reg));
        self.leaves[val.0 as usize] = leaves;
    }

    fn statement(&mut self, stmt: &Stmt) {
        let slots = self.code.slots_lent();
        self.place = stmt.place;
        if stmt.region.is_some() {
            return if stmt.op == Op::Scope { self.scope(stmt) } else { self.repeat(stmt) };
        }
        let args: Vec<_> = stmt.args.iter().map(|&arg| self.of(arg)).collect();
        let args: Vec<_> = args.iter().map(Vec::as_slice).collect();
        let leaves = numbers::lower(self, stmt, self.values, &args)
            .or_else(|| self.on_builder(stmt))
            .or_else(|| self.on_container(stmt))
            .unwrap_or_else(|| self.on_runtime(stmt));
        let mut rest = &leaves[..];
        for &result in &stmt.results {
            let count = self.values.ty(result).leaf_count();
            self.define(
                result,
                rest.split_off(..count).expect("each result has its leaves").to_vec(),
            );
        }
        self.code.return_slots(slots);
    }
}
