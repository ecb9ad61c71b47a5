//! Prints the statements that have no regions.

use std::fmt;

use weld_data::{BuilderKind, Scalar, Type};

use super::{Printer, constants};
use crate::syntax::words::Operator;
use crate::{BinaryOp, Check, Op, Stmt, UnaryOp};

impl<'a> Printer<'a> {
    pub(super) fn plain(&mut self, stmt: &'a Stmt) -> fmt::Result {
        let (args, results) = (&stmt.args[..], &stmt.results[..]);
        match stmt.op {
            Op::Const(literal) => {
                self.names.set(results[0], constants::scalar(literal));
                return Ok(());
            }
            Op::SameCount => {
                let (a, b) = (self.names.of(args[0]), self.names.of(args[1]));
                self.assign(None, &[], format_args!("assert({a} == {b})"))?;
                return self.assign(None, results, a);
            }
            Op::Fold(_) => return Ok(()),
            Op::Probe => _ = self.lookups.insert(results[0], stmt),
            _ => {}
        }
        let bound = if stmt.op == Op::Merge { &args[..1] } else { results };
        let value = self.expression(stmt).ok_or(fmt::Error)?;
        self.assign(self.result_type(stmt), bound, value)
    }

    /// The type of the result, for the operations that can give a struct.
    fn result_type(&self, stmt: &Stmt) -> Option<Type> {
        let first = || self.func.values.ty(stmt.args[0]);
        match stmt.op {
            Op::Lookup | Op::Element | Op::Peek => first().element(),
            Op::Probe => Some(Type::structure([Scalar::Bool.into(), first().as_dict()?.1])),
            Op::Finish => Some(first().as_builder()?.result()),
            Op::Deserialize(ty) | Op::Cudf { result: ty, .. } => Some(ty),
            _ => None,
        }
    }

    /// Gives nothing if the statement is not valid.
    fn expression(&self, stmt: &Stmt) -> Option<String> {
        let (names, args) = (&self.names, &stmt.args[..]);
        let result = || self.func.values.ty(stmt.results[0]);
        let call = |name: &str| format!("{name}({})", names.list(args));
        let infix = |operator: Operator| {
            format!("{} {} {}", names.of(args[0]), operator.spelling(), names.of(args[1]))
        };
        Some(match &stmt.op {
            Op::Text(bytes) => constants::text(bytes, result()),
            Op::Unary(op) if UnaryOp::CALLS.contains(op) => call(op.spelling()),
            Op::Unary(op) => format!("{}{}", op.spelling(), names.of(args[0])),
            Op::Math(function) => call(function.name()),
            Op::Binary(op) if BinaryOp::CALLS.contains(op) => call(op.spelling()),
            Op::Binary(op) => infix(Operator::Binary(*op)),
            Op::Product => infix(Operator::Binary(BinaryOp::Mul)),
            Op::Compare(op) => infix(Operator::Compare(*op)),
            Op::Order => call("compare"),
            Op::Cast => call(result().as_scalar()?.name()),
            Op::Select => call("select"),
            Op::Check(check) => match (check, self.lookups.get(&args[0])) {
                (Check::KeyFound(_), Some(probe)) => self.keyed("lookup", probe)?,
                _ => format!("assert({})", names.of(args[0])),
            },
            Op::Cutoff => format!("[]: {}", result()),
            Op::MakeVec if args.is_empty() => format!("[]: {}", result()),
            Op::MakeVec => {
                let element = result().element()?;
                let elements = std::iter::repeat_n(element, args.len() / element.leaves().len());
                format!("[{}]", names.pack_all(elements, args))
            }
            Op::Len => call("len"),
            Op::Lookup | Op::Element => call("lookup"),
            Op::Peek => call("peek"),
            Op::Bit => call("bit"),
            Op::Word => call("word"),
            Op::Slice => call("slice"),
            Op::Pack => names.list(args).to_string(),
            Op::Probe => self.keyed("optlookup", stmt)?,
            Op::ToVec => call("tovec"),
            Op::Serialize(ty) => format!("serialize({})", names.pack(*ty, args)),
            Op::Deserialize(ty) => call(&format!("deserialize[{ty}]")),
            Op::Cudf { name, params, result } => {
                format!("cudf[{name}, {result}]({})", names.pack_all(params.iter().copied(), args))
            }
            Op::MemoryLimit | Op::CacheSize => constants::scalar(i64::MAX.into()),
            Op::RangeCount => call("range_count"),
            Op::StridedCount => call("strided_count"),
            Op::GridCount => call("grid_count"),
            Op::NewBuilder => match result().as_builder()? {
                BuilderKind::VecMerger(..) => call(&result().to_string()),
                BuilderKind::Merger(value, _) if !args.is_empty() => {
                    format!("{}({})", result(), names.pack(value, args))
                }
                BuilderKind::Vec(element) if names.hides_builders => format!("appender[{element}]"),
                BuilderKind::Group(key, value) if names.hides_builders => {
                    format!("groupmerger[{key}, {value}]")
                }
                _ => result().to_string(),
            },
            Op::Merge => {
                let builder = self.func.values.ty(args[0]);
                format!(
                    "merge({})",
                    names.pack_all([builder, builder.as_builder()?.merged()], args)
                )
            }
            Op::Finish => call("result"),
            Op::Const(_)
            | Op::SameCount
            | Op::If
            | Op::For
            | Op::Iterate
            | Op::Sort
            | Op::Trim
            | Op::Fold(_) => {
                return None;
            }
        })
    }

    /// A call on the dictionary and the key of a `Probe`.
    fn keyed(&self, name: &str, probe: &Stmt) -> Option<String> {
        let dict = self.func.values.ty(probe.args[0]);
        Some(format!("{name}({})", self.names.pack_all([dict, dict.as_dict()?.0], &probe.args)))
    }
}
