//! Brings programs that mean the same to the same form, so that later rules need not know spellings.

mod carrying;
mod counters;
mod counting;
mod dead;
mod numbering;
mod scopes;

use weld::Scalar;

pub use self::carrying::carry_stores;
use crate::Kind;
use crate::build::Writer;
use crate::front::Typed;
use crate::ir::{Block, Place, Stmt, Values};
use crate::op::{Conversion, Op, Operator};

/// Each round settles at least one level of nesting, and few programs need more than four.
const MOST_ROUNDS: usize = 12;

pub fn optimize(Typed { entry, callees, classes }: &mut Typed) {
    for func in callees.iter_mut().chain([entry]) {
        simplify(&mut func.body, &mut func.values);
        let mut writer = Writer::new(&mut func.values, classes, Place::default());
        counting::count(&mut func.body, false, &mut writer);
        simplify(&mut func.body, &mut func.values);
        while counters::close(&mut func.body, &mut func.values, classes) {
            simplify(&mut func.body, &mut func.values);
        }
    }
}

pub fn simplify(block: &mut Block, values: &mut Values) {
    let size = |block: &Block| (block.all().len(), block.uses().len());
    let mut before = (0, 0);
    for _ in 0..MOST_ROUNDS {
        scopes::restructure(block, values);
        numbering::number(block, values);
        dead::remove(block, values);
        if std::mem::replace(&mut before, size(block)) == before {
            break;
        }
    }
}

/// Whether a statement can raise by itself, as far as its types tell.
pub fn can_fail(stmt: &Stmt, values: &Values) -> bool {
    let kinds =
        |vals: &[_]| vals.first().and_then(|&val| values.ty(val).kinds()).unwrap_or_default();
    let is_safe = match stmt.op {
        Op::Binary(Operator::Add | Operator::Mul) => kinds(&stmt.results)
            .iter()
            .all(|kind| kind.is_float() || kind == Kind::Numpy(Scalar::I64)),
        Op::Math(_) => !kinds(&stmt.results).has(Kind::Float),
        Op::Convert(Conversion::Index(_)) => {
            kinds(&stmt.args).is_within(&[Kind::Int, Kind::Numpy(Scalar::I64)])
        }
        Op::Convert(_) => kinds(&stmt.results).has_float(),
        _ => false,
    };
    stmt.op.may_fail() && !is_safe
}
