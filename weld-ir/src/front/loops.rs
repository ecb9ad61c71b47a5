//! Lowers loops and their sources.
//!
//! A builder keeps its handle through merges, loops, and branches that agree on it. So "derived
//! from", the third rule of linearity, is equality of handles.

use weld_data::{BuilderKind, Scalar, Type};

use super::lower::Lowering;
use super::tree::{Lambda, NodeId};
use crate::error::Result;
use crate::syntax::words::Builtin;
use crate::{BinaryOp, CompareOp, CompileError, Op, Span, Val};

/// How a loop gets one part of its element from its index.
enum Reader {
    Whole { vector: Val },
    Range { start: Val, step: Val },
    Strided { vector: Val, start: Val, step: Val },
    Grid { vector: Val, start: Val, shape: Val, strides: Val },
}

impl<'a> Lowering<'a> {
    pub fn for_loop(
        &mut self,
        id: NodeId,
        source: NodeId,
        builder: NodeId,
        lambda: Lambda<3>,
    ) -> Result<Vec<Val>> {
        let node = &self.tree[id];
        let mut readers = Vec::new();
        let count = self.source(source, &mut readers)?;
        let builders = self.expr(builder)?;

        let (index, element) = self.open_loop(&readers);
        let owner = node.made_by.unwrap_or("for");
        let yielded = self.lambda(lambda, owner, [&builders, &[index], &element])?;
        if yielded != builders {
            let message = if yielded.iter().all(|builder| builders.contains(builder)) {
                "the body of `for` must give each of its builders back in the same field"
            } else {
                "on every path, the body of `for` must give back the builder that it was given, \
                 not another"
            };
            return Err(CompileError::new(self.tree.value_span(lambda.body), message));
        }
        let body = self.ir.close(vec![]);
        self.ir.at(node.span).for_loop(count, body);
        Ok(builders)
    }

    /// `zip` as a value.
    pub fn zip(&mut self, id: NodeId) -> Result<Vec<Val>> {
        let span = self.tree[id].span;
        let mut readers = Vec::new();
        let count = self.source(id, &mut readers)?;
        let row = self.types[id].lowered.element().expect("a zip is a vector");
        let rows = self.ir.at(span).value(Op::NewBuilder, &[], BuilderKind::Vec(row).into());
        let (_, element) = self.open_loop(&readers);
        self.ir.at(span).merge(rows, &element);
        let body = self.ir.close(vec![]);
        self.ir.for_loop(count, body);
        Ok(self.ir.result(rows))
    }

    pub fn iterate(&mut self, id: NodeId, initial: NodeId, lambda: Lambda<1>) -> Result<Vec<Val>> {
        let initial = self.expr(initial)?;
        let state = self.ir.open(&[self.types[id].lowered]);
        let yields = self.lambda(lambda, "iterate", [&state])?;
        let body = self.ir.close(yields);
        Ok(self.ir.at(self.tree[id].span).iterate(&initial, body))
    }

    pub fn sort(&mut self, id: NodeId, vector: NodeId, lambda: Lambda<2>) -> Result<Vec<Val>> {
        let vector = self.leaf(vector)?;
        let element = self.types[id].lowered.element().expect("inference made it a vector");
        let pair = self.ir.open(&[element, element]);
        let order = self.lambda(lambda, "sort", pair.split_at(pair.len() / 2).into())?;
        let comparator = self.ir.close(order);
        Ok(vec![self.ir.at(self.tree[id].span).sort(vector, comparator)])
    }

    fn lambda<const N: usize>(
        &mut self,
        lambda: Lambda<N>,
        owner: &'a str,
        args: [&[Val]; N],
    ) -> Result<Vec<Val>> {
        self.scope.enter_loop(owner);
        for (var, leaves) in lambda.params.into_iter().zip(args) {
            self.bind(var, leaves)?;
        }
        let yields = self.expr(lambda.body)?;
        self.scope.leave_loop();
        Ok(yields)
    }

    /// Evaluates and validates a source, adds its readers, and gives its count.
    fn source(&mut self, id: NodeId, readers: &mut Vec<(Reader, Span)>) -> Result<Val> {
        let span = self.tree[id].span;
        let (builtin, args) = match self.tree[id].as_builtin() {
            Some((Builtin::Zip, sources)) => {
                let mut count = self.source(sources[0], readers)?;
                for &source in &sources[1..] {
                    let other = self.source(source, readers)?;
                    count = self.ir.at(span).value(Op::SameCount, &[count, other], count_type());
                }
                return Ok(count);
            }
            Some((builtin, operands)) if builtin.is_iterator() => (builtin, self.exprs(operands)?),
            _ => (Builtin::Iter, self.expr(id)?),
        };
        let (reader, count) = self.iterator(builtin, &args, span);
        readers.push((reader, span));
        Ok(count)
    }

    fn iterator(&mut self, builtin: Builtin, args: &[Val], span: Span) -> (Reader, Val) {
        let mut count = |op, args: &[Val]| self.ir.at(span).value(op, args, count_type());
        match (builtin, args) {
            // Groups of one lane leave no fringe.
            (Builtin::FringeIter, &[vector]) => {
                (Reader::Whole { vector }, count(Op::Const(0i64.into()), &[]))
            }
            (_, &[vector]) => (Reader::Whole { vector }, count(Op::Len, args)),
            (_, &[start, _, step]) => (Reader::Range { start, step }, count(Op::RangeCount, args)),
            (_, &[vector, start, end, step]) => {
                let len = count(Op::Len, &[vector]);
                (
                    Reader::Strided { vector, start, step },
                    count(Op::StridedCount, &[len, start, end, step]),
                )
            }
            (_, &[vector, start, _, _, shape, strides]) => {
                let len = count(Op::Len, &[vector]);
                let count = count(Op::GridCount, &[len, start, shape, strides]);
                (Reader::Grid { vector, start, shape, strides }, count)
            }
            _ => unreachable!("expansion checked the operand count"),
        }
    }

    /// Opens a loop's body, and gives its index and its element.
    fn open_loop(&mut self, readers: &[(Reader, Span)]) -> (Val, Vec<Val>) {
        let index = self.ir.open(&[count_type()])[0];
        let mut element = Vec::new();
        for (reader, span) in readers {
            self.ir.at(*span);
            let (vector, position) = match *reader {
                Reader::Whole { vector } => (vector, index),
                Reader::Range { start, step } => {
                    element.push(self.advance(start, index, step));
                    continue;
                }
                Reader::Strided { vector, start, step } => {
                    (vector, self.advance(start, index, step))
                }
                Reader::Grid { vector, start, shape, strides } => {
                    (vector, self.grid_position(index, start, shape, strides))
                }
            };
            element.extend(self.ir.element(vector, position));
        }
        (index, element)
    }

    /// `start + steps * step`
    fn advance(&mut self, start: Val, steps: Val, step: Val) -> Val {
        let distance = self.ir.binary(BinaryOp::Mul, steps, step);
        self.ir.binary(BinaryOp::Add, start, distance)
    }

    /// Peels the coordinates off `index`, last dimension first. No extent is zero in a loop that
    /// runs, so nothing here fails.
    fn grid_position(&mut self, index: Val, start: Val, shape: Val, strides: Val) -> Val {
        let rank = self.ir.len(shape);
        let (zero, one) = (self.ir.constant(0i64), self.ir.constant(1i64));
        let has_dimensions = self.ir.compare(CompareOp::Gt, &[rank], &[zero]);

        self.ir.open(&[]);
        let state = self.ir.open(&[count_type(); 3]);
        let (position, rest, remaining) = (state[0], state[1], state[2]);
        let dimension = self.ir.binary(BinaryOp::Sub, remaining, one);
        let extent = self.ir.lookup(shape, &[dimension])[0];
        let stride = self.ir.lookup(strides, &[dimension])[0];
        let coordinate = self.ir.binary(BinaryOp::Rem, rest, extent);
        let position = self.advance(position, coordinate, stride);
        let rest = self.ir.binary(BinaryOp::Div, rest, extent);
        let again = self.ir.compare(CompareOp::Gt, &[dimension], &[zero]);
        let step = self.ir.close(vec![position, rest, dimension, again]);
        let position = self.ir.iterate(&[start, index, rank], step)[0];
        let peeled = self.ir.close(vec![position]);

        self.ir.open(&[]);
        let lone = self.ir.close(vec![start]);
        self.ir.branch(has_dimensions, peeled, lone)[0]
    }
}

fn count_type() -> Type {
    Scalar::I64.into()
}
