//! Runs statements.

use weld_data::{Fault, Scalar, Type, Value, counts};

use super::builder::Builder;
use super::limits::{Clock, Memory};
use super::liveness::{Block, Step};
use super::rows::Rows;
use super::slot::{Slot, position};
use super::{CudfCall, CudfHandler, Host, InterpretError, bytes, convert, sort};
use crate::{BinaryOp, Check, Func, Op, Span, Stmt, Val, eval};

pub struct Machine<'a> {
    func: &'a Func,
    cudf: Option<&'a CudfHandler<'a>>,
    memory: Memory,
    clock: Clock<'a>,
    /// What each value holds.
    slots: Vec<Slot>,
    /// Carries leaves into and out of regions, and out of operations. Empty between statements.
    passed: Vec<Slot>,
    /// Spare room for the operands of an operation.
    operands: Vec<Slot>,
    /// The innermost statement that failed.
    failed_at: Option<Span>,
}

impl<'a> Machine<'a> {
    pub fn new(func: &'a Func, host: &Host<'a>, memory: Memory) -> Machine<'a> {
        Machine {
            func,
            cudf: host.cudf,
            memory,
            clock: Clock::new(host),
            slots: vec![Slot::Vacant; func.values.count()],
            passed: Vec::new(),
            operands: Vec::new(),
            failed_at: None,
        }
    }

    /// Takes the leaves of the arguments to the leaves of the result.
    pub fn run(mut self, inputs: Vec<Slot>) -> Result<Vec<Slot>, InterpretError> {
        self.passed = inputs;
        match self.block(&Block::new(&self.func.body, &self.func.values)) {
            Ok(()) => Ok(self.passed),
            Err(_) if self.clock.is_out_of_steps() => Err(InterpretError::OutOfSteps),
            Err(fault) => {
                Err(InterpretError::Failed { fault, span: self.failed_at.unwrap_or_default() })
            }
        }
    }

    /// Takes its parameters from `passed`, and leaves its yields there.
    fn block(&mut self, block: &Block<'_>) -> Result<(), Fault> {
        self.clock.advance(1 + block.steps.len())?;
        self.receive(&block.region.params);
        for step in &block.steps {
            if let Err(fault) = self.step(step) {
                self.failed_at.get_or_insert(step.stmt.span);
                return Err(fault);
            }
            self.release(&step.dead_after);
        }
        self.pass(&block.region.yields);
        self.release(&block.dead_at_end);
        Ok(())
    }

    fn step(&mut self, step: &Step<'_>) -> Result<(), Fault> {
        let Stmt { op, args, results, .. } = step.stmt;
        let arg = |index: usize| &self.slots[args[index].index()];
        let scalar = match *op {
            Op::Const(literal) => literal,
            Op::Unary(op) => eval::unary(op, arg(0).scalar()),
            Op::Math(function) => eval::math(function, arg(0).scalar()),
            Op::Binary(op) => eval::binary(op, arg(0).scalar(), arg(1).scalar())?,
            Op::Product => eval::binary(BinaryOp::Mul, arg(0).scalar(), arg(1).scalar())?,
            Op::Compare(op) => {
                eval::holds(op, arg(0).compare(arg(1), eval::partial_order, &mut self.clock)?)
                    .into()
            }
            Op::Order => {
                let order =
                    arg(0).compare(arg(1), |a, b| Some(eval::order(a, b)), &mut self.clock)?;
                (order.expect("the order is total") as i32).into()
            }
            Op::Cast => {
                let target = self.func.values.ty(results[0]).as_scalar();
                eval::cast(arg(0).scalar(), target.expect("a cast gives a scalar"))
            }
            _ => {
                if step.blocks.is_empty() {
                    self.operation(step.stmt)
                } else {
                    self.control(step)
                }?;
                self.receive(results);
                return Ok(());
            }
        };
        self.slots[results[0].index()] = Slot::Scalar(scalar);
        Ok(())
    }

    /// Runs a statement that has regions, and leaves its results in `passed`.
    fn control(&mut self, Step { stmt, blocks, .. }: &Step<'_>) -> Result<(), Fault> {
        let first = || &self.slots[stmt.args[0].index()];
        match stmt.op {
            Op::If => self.block(&blocks[if first().is_true() { 0 } else { 1 }])?,
            Op::For => {
                let count = first().long();
                if count < 0 {
                    return Err(Fault::Internal(format!("a loop has the count {count}")));
                }
                for index in 0..count {
                    self.passed.push(index.into());
                    self.block(&blocks[0])?;
                }
            }
            Op::Iterate => {
                self.pass(&stmt.args);
                loop {
                    self.block(&blocks[0])?;
                    if !self.take_last().is_true() {
                        break;
                    }
                }
            }
            Op::Sort => {
                let vector = first().vector().clone();
                let limit = stmt.args.get(1).map_or(-1, |limit| self.slots[limit.index()].long());
                let mut charge = self.memory.charge();
                let indices = sort::sorted_indices(vector.len(), &mut charge, |a, b| {
                    self.passed.extend(vector.row(a).chain(vector.row(b)));
                    self.block(&blocks[0])?;
                    Ok(self.take_last().scalar().as_integer() > Some(0))
                })?;
                let kept = indices.into_iter().take(limit as usize);
                self.passed.push(vector.gather(kept, &self.memory)?.into());
            }
            Op::Trim => {}
            _ => unreachable!("{:?} has no regions", stmt.op),
        }
        Ok(())
    }

    /// Runs any other statement but arithmetic, and leaves its results in `passed`.
    fn operation(&mut self, stmt: &Stmt) -> Result<(), Fault> {
        let Machine { func, memory, passed: out, operands: args, .. } = self;
        args.extend(stmt.args.iter().map(|val| self.slots[val.index()].clone()));
        let result_type = || func.values.ty(stmt.results[0]);
        let long = |index: usize| args[index].long();

        match &stmt.op {
            Op::Text(text) => out.push(Rows::of_bytes(Scalar::I8, text, memory)?.into()),
            Op::Select => out.push(args[if args[0].is_true() { 1 } else { 2 }].clone()),
            Op::Check(_) if args[0].is_true() => {}
            Op::Check(Check::Assert) => return Err(Fault::Assertion),
            Op::Check(Check::Inside) => {
                return Err(Fault::OutOfBounds { index: long(1), len: long(2) });
            }
            Op::Check(Check::KeyFound(ty)) => {
                let key = convert::export(*ty, &mut args.drain(1..), &mut memory.charge())?;
                return Err(Fault::MissingKey { key });
            }

            Op::MakeVec => {
                let element = result_type().element().expect("the result is a vector");
                let mut rows = Rows::new(element, memory)?;
                for row in args.chunks(element.leaves().len()) {
                    rows.push(row.iter().cloned())?;
                }
                out.push(rows.into());
            }
            Op::Len => out.push((args[0].vector().len() as i64).into()),
            Op::Cutoff => {
                let element = result_type().element().expect("the result is a vector");
                out.push(Rows::new(element, memory)?.into());
            }
            Op::Lookup => {
                let vector = args[0].vector();
                out.extend(vector.row(position(long(1), vector.len())?));
            }
            Op::Element => {
                let vector = args[0].vector();
                let broken = |fault| Fault::Internal(format!("the unchecked {fault}"));
                out.extend(vector.row(position(long(1), vector.len()).map_err(broken)?));
            }
            Op::Peek => match position(long(1), args[0].vector().len()) {
                Ok(index) => out.extend(args[0].vector().row(index)),
                Err(_) => {
                    for &leaf in &stmt.results {
                        out.push(Slot::zero(func.values.ty(leaf), memory)?);
                    }
                }
            },
            Op::Bit => {
                let index = long(1) as usize;
                let byte = args[0].vector().bytes().get(index / 8);
                out.push(byte.is_some_and(|byte| byte >> (index % 8) & 1 == 1).into());
            }
            Op::Word => {
                let rest = args[0].vector().bytes().get(long(1) as usize..).unwrap_or_default();
                let shift_in = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
                out.push(
                    weld_data::Literal::from(rest.iter().take(8).rev().fold(0, shift_in)).into(),
                );
            }
            Op::Slice => out.push(Slot::Vector(args[0].vector().slice(long(1), long(2))?)),
            Op::Pack => out.push(args[0].clone()),
            Op::Probe => args[0].dict().probe(&args[1..], memory, out)?,
            Op::ToVec => out.push(args[0].dict().entries(memory)?.into()),
            Op::Serialize(_) => out.push(bytes::serialize(args, memory)?.into()),
            Op::Deserialize(ty) => bytes::deserialize(args[0].vector().bytes(), *ty, memory, out)?,
            Op::Cudf { name, params, result } => {
                let (mut leaves, mut charge) = (args.drain(..), memory.charge());
                let export = |&ty: &Type| convert::export(ty, &mut leaves, &mut charge);
                let args = &params.iter().map(export).collect::<Result<Vec<Value>, Fault>>()?;
                let handler = self.cudf.expect("a program with a cudf has a handler");
                let value = handler(CudfCall { name, params, args, result: *result })?;
                if !value.has_type(*result) {
                    return Err(Fault::Internal(format!("`{name}` did not give a {result}")));
                }
                convert::import(&value, *result, memory, out)?;
            }

            Op::MemoryLimit | Op::CacheSize => out.push(i64::MAX.into()),
            Op::Fold(_) => {}
            Op::SameCount if long(0) == long(1) => out.push(args[0].clone()),
            Op::SameCount => return Err(Fault::ZipLengths { left: long(0), right: long(1) }),
            Op::RangeCount => out.push(counts::range(long(0), long(1), long(2))?.into()),
            Op::StridedCount => {
                out.push(counts::strided(long(0), long(1), long(2), long(3))?.into())
            }
            Op::GridCount => {
                let longs = |slot: &Slot| slot.vector().leaves().map(|leaf| leaf.long()).collect();
                let (shape, strides): (Vec<_>, Vec<_>) = (longs(&args[2]), longs(&args[3]));
                out.push(counts::grid(long(0), long(1), &shape, &strides)?.into());
            }

            Op::NewBuilder => {
                let kind = result_type().as_builder().expect("the result is a builder");
                out.push(Builder::new(kind, args, memory)?.into());
            }
            Op::Merge => {
                let mut builder = args[0].builder().borrow_mut();
                builder.as_mut().expect("the handle is alive").merge(&args[1..])?;
            }
            Op::Finish => args[0].builder().take().expect("the handle is alive").finish(out)?,
            op => unreachable!("{op:?} is arithmetic or has regions"),
        }
        args.clear();
        Ok(())
    }

    fn pass(&mut self, vals: &[Val]) {
        self.passed.extend(vals.iter().map(|val| self.slots[val.index()].clone()));
    }

    fn receive(&mut self, vals: &[Val]) {
        for val in vals.iter().rev() {
            self.slots[val.index()] = self.take_last();
        }
    }

    fn take_last(&mut self) -> Slot {
        self.passed.pop().expect("a leaf was passed")
    }

    fn release(&mut self, vals: &[Val]) {
        for val in vals {
            self.slots[val.index()] = Slot::Vacant;
        }
    }
}
