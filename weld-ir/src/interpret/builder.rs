//! The five builders.

use weld_data::{BuilderKind, Fault, Literal, MergeOp, Type};

use super::dict::{Dict, Keys};
use super::limits::{Charge, Memory};
use super::rows::Rows;
use super::slot::{Slot, position};
use crate::eval;

pub enum Builder {
    Vec(Rows),
    Group {
        keys: Keys,
        value: Type,
        groups: Vec<Rows>,
        charge: Charge,
    },
    /// Has one row. If it is accurate, it also has by how much roundings have raised each leaf.
    Merger(Rows, MergeOp, Vec<f64>),
    DictMerger(Dict, MergeOp),
    VecMerger(Rows, MergeOp),
}

impl Builder {
    pub fn new(kind: BuilderKind, operands: &[Slot], memory: &Memory) -> Result<Builder, Fault> {
        Ok(match kind {
            BuilderKind::Vec(element) => Builder::Vec(Rows::new(element, memory)?),
            BuilderKind::Group(key, value) => {
                let keys = Keys::new(key, memory);
                Builder::Group { keys, value, groups: Vec::new(), charge: memory.charge() }
            }
            BuilderKind::Merger(value, op) => {
                let mut total = Rows::new(value, memory)?;
                match operands {
                    [] => push_identity(&mut total, op)?,
                    start => total.push(start.iter().cloned())?,
                }
                let compensated = if op == MergeOp::AccurateAdd { value.leaves().len() } else { 0 };
                Builder::Merger(total, op, vec![0.0; compensated])
            }
            BuilderKind::DictMerger(key, value, op) => {
                Builder::DictMerger(Dict::new(key, value, memory)?, op)
            }
            BuilderKind::VecMerger(_, op) => {
                let initial = operands[0].vector();
                Builder::VecMerger(initial.gather(0..initial.len(), memory)?, op)
            }
        })
    }

    pub fn merge(&mut self, leaves: &[Slot]) -> Result<(), Fault> {
        match self {
            Builder::Vec(rows) => rows.push(leaves.iter().cloned())?,
            Builder::Group { keys, value, groups, charge } => {
                let (index, leaves) = keys.insert(leaves)?;
                if index == groups.len() {
                    charge.reserve(groups, 1)?;
                    groups.push(Rows::new(*value, charge.memory())?);
                }
                groups[index].push(leaves.iter().cloned())?;
            }
            Builder::Merger(total, op, excesses) => {
                for ((excess, old), new) in excesses.iter_mut().zip(total.row(0)).zip(leaves) {
                    if let Some((old, new)) = old.scalar().as_float().zip(new.scalar().as_float()) {
                        *excess += (old + new) - old - new;
                    }
                }
                combine(total, 0, *op, leaves)
            }
            Builder::DictMerger(dict, op) => {
                let (index, leaves) = dict.keys.insert(leaves)?;
                if index == dict.values.len() {
                    push_identity(&mut dict.values, *op)?;
                }
                combine(&mut dict.values, index, *op, leaves);
            }
            Builder::VecMerger(rows, op) => {
                combine(rows, position(leaves[0].long(), rows.len())?, *op, &leaves[1..]);
            }
        }
        Ok(())
    }

    /// Adds the leaves of the result to `out`.
    pub fn finish(self, out: &mut Vec<Slot>) -> Result<(), Fault> {
        match self {
            Builder::Vec(rows) | Builder::VecMerger(rows, _) => out.push(rows.into()),
            Builder::Group { keys, value, groups, charge } => {
                let mut values = Rows::new(Type::vec(value), charge.memory())?;
                groups.into_iter().try_for_each(|group| values.push([group.into()]))?;
                out.push(Dict { keys, values }.into());
            }
            Builder::Merger(total, _, excesses) => {
                let mut excesses = excesses.into_iter();
                out.extend(total.row(0).map(|sum| corrected(sum, excesses.next())));
            }
            Builder::DictMerger(dict, _) => out.push(dict.into()),
        }
        Ok(())
    }
}

fn push_identity(rows: &mut Rows, op: MergeOp) -> Result<(), Fault> {
    let scalars = rows.element().leaves().iter().filter_map(|leaf| leaf.ty.as_scalar());
    rows.push(scalars.map(|scalar| op.identity(scalar).into()))
}

/// An infinite sum has an excess that is infinite or NaN.
fn corrected(sum: Slot, excess: Option<f64>) -> Slot {
    let scalar = sum.scalar().scalar();
    match sum.scalar().as_float().zip(excess) {
        Some((sum, excess)) if excess.is_finite() => Literal::float(scalar, sum - excess).into(),
        _ => sum,
    }
}

fn combine(rows: &mut Rows, index: usize, op: MergeOp, leaves: &[Slot]) {
    rows.update(index, leaves, |old, new| eval::merge(op, old.scalar(), new.scalar()).into());
}
