//! Times the outermost loops and sorts, by a call on either side of each. No pass follows, so the
//! program keeps its shape.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use weld_data::{Scalar, Type};
use weld_ir::{Func, Op, Region, Source, Stmt, Values};
use weld_opt::FusionNotes;

use crate::Excerpt;
use crate::cudf::Addresses;

/// No program can name it.
const TICK: &str = "weld.tick";

/// The time of one loop with all loops in it, or of one sort.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timed {
    /// The parts of the text that were fused into it.
    pub sources: Vec<Excerpt>,
    /// How often it has run.
    pub runs: usize,
    /// In all of them.
    pub time: Duration,
}

thread_local! {
    /// The start of the work in progress, and all work by its number.
    static RECORD: RefCell<(Option<Instant>, Vec<Timed>)> = RefCell::default();
}

/// Its argument is -1 at a start, and the number of the work at an end.
extern "C" fn tick(number: &i64, out: &mut i64) {
    RECORD.with_borrow_mut(|(start, all)| {
        let own = usize::try_from(*number).ok().and_then(|number| all.get_mut(number));
        if let (Some(own), Some(start)) = (own, start.replace(Instant::now())) {
            (own.runs, own.time) = (own.runs + 1, own.time + start.elapsed());
        }
    });
    *out = 0;
}

pub fn record<T>(timed: &[Vec<Excerpt>], work: impl FnOnce() -> T) -> (T, Vec<Timed>) {
    let unused =
        |sources: &Vec<_>| Timed { sources: sources.clone(), runs: 0, time: Duration::ZERO };
    let outer = RECORD.replace((None, timed.iter().map(unused).collect()));
    (work(), RECORD.replace(outer).1)
}

/// Gives the sources of each piece of work. Recurses on the nesting.
pub fn instrument(
    func: &mut Func,
    notes: &FusionNotes,
    source: &Source,
    c_functions: &mut Addresses,
) -> Vec<Vec<Excerpt>> {
    let mut timed = Vec::new();
    c_functions.insert(TICK.into(), tick as *const () as usize);
    within(&mut func.body, &mut func.values, &mut |stmt| {
        let fused = stmt.regions[0].params.first().and_then(|index| notes.loops.get(index));
        let spans = fused.map_or(std::slice::from_ref(&stmt.span), Vec::as_slice);
        timed.push(spans.iter().map(|&span| Excerpt::new(source, span)).collect());
        timed.len() as i64 - 1
    });
    timed
}

fn within(region: &mut Region, values: &mut Values, number_of: &mut impl FnMut(&Stmt) -> i64) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        if !matches!(stmt.op, Op::For | Op::Sort) {
            stmt.regions.iter_mut().for_each(|inner| within(inner, values, number_of));
            region.stmts.push(stmt);
            continue;
        }
        let (integer, span) = (Type::from(Scalar::I64), stmt.span);
        let mut call = |number: i64| {
            let [argument, unused] = [(); 2].map(|()| vec![values.fresh(integer)]);
            let op = Op::Cudf { name: TICK.into(), params: vec![integer], result: integer };
            [(Op::Const(number.into()), vec![], argument.clone()), (op, argument, unused)]
                .map(|(op, args, results)| Stmt { op, args, results, regions: Vec::new(), span })
        };
        let (start, end) = (call(-1), call(number_of(&stmt)));
        region.stmts.extend(start.into_iter().chain([stmt]).chain(end));
    }
}
