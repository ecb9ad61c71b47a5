//! Checks the laws of the IR, which every pass may assume and must keep:
//!
//! 1. A value is defined once, and used only later in its region or in regions nested there.
//! 2. No value is a struct or holds a `simd`. Builders are never inside other values, keys have
//!    key types, and merging builders combine numbers.
//! 3. Operands, results and regions have the types that [`Op`] gives them. The body takes the
//!    leaves of the parameters and yields those of the result, with scalars for `simd`s.
//! 4. `Finish`, `Iterate` and a yield *consume* a handle. No path uses it after that.
//! 5. The region of a `For` or an `Iterate` consumes no handle from outside; it may merge into one.
//! 6. The comparator of a `Sort` does not use a handle from outside at all.
//!
//! That the index of an `Element` is valid cannot be seen here. The interpreter checks it.

mod signature;

use std::ops::Range;

use weld_data::Type;

use self::signature::{Arrow, Types};
use crate::{Func, Op, Region, Span, Stmt, Val};

/// A broken law, which is a bug in whatever made the IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in {place}: {cause}")]
pub struct VerifyError {
    /// The statement, with values numbered by [`Val::index`], or "the function".
    pub place: String,
    pub span: Span,
    pub cause: String,
}

pub fn verify(func: &Func) -> Result<(), VerifyError> {
    let mut verifier = Verifier {
        func,
        types: Types::default(),
        facts: vec![Facts::default(); func.values.count()],
        stmt: None,
        now: 0,
        loop_start: 0,
        sort_start: 0,
        untaken: Vec::new(),
    };
    let params = func.params.iter().map(|param| param.ty);
    let arrow =
        Arrow { from: verifier.types.leaves(params), to: verifier.types.leaves([func.result]) };
    verifier.region(&func.body, &arrow).map_err(|cause| match verifier.stmt {
        Some(stmt) => VerifyError { place: describe(stmt), span: stmt.span, cause },
        None => VerifyError { place: "the function".into(), span: Span::default(), cause },
    })
}

fn describe(stmt: &Stmt) -> String {
    let names = |vals: &[Val]| vals.iter().map(|&val| name(val)).collect::<Vec<_>>().join(", ");
    format!("`({}) = {:?} ({})`", names(&stmt.results), stmt.op, names(&stmt.args))
}

fn name(val: Val) -> String {
    format!("v{}", val.index())
}

/// Counts definitions and consumptions in program order.
type Time = usize;

#[derive(Clone, Copy, Default)]
struct Facts {
    defined: Option<Time>,
    visible: bool,
    /// The latest consumption. An earlier one was in a branch that excludes this one.
    consumed: Option<Time>,
}

struct Verifier<'f> {
    func: &'f Func,
    types: Types,
    facts: Vec<Facts>,
    /// The statement to blame.
    stmt: Option<&'f Stmt>,
    now: Time,
    /// When the innermost region that may repeat began, and the innermost comparator.
    loop_start: Time,
    sort_start: Time,
    /// The true branches of the `If`s whose false branch we are in, outermost first.
    untaken: Vec<Range<Time>>,
}

impl<'f> Verifier<'f> {
    fn region(&mut self, region: &'f Region, arrow: &Arrow) -> Result<(), String> {
        let owner = self.stmt;
        self.define(&region.params)?;
        self.expect("a region's parameters", &region.params, &arrow.from)?;
        for stmt in &region.stmts {
            self.stmt = Some(stmt);
            self.statement(stmt)?;
        }
        self.stmt = owner;
        self.uses(&region.yields, true)?;
        self.expect("a region's yields", &region.yields, &arrow.to)?;
        for val in region.params.iter().chain(region.stmts.iter().flat_map(|stmt| &stmt.results)) {
            self.facts[val.index()].visible = false;
        }
        Ok(())
    }

    fn statement(&mut self, stmt: &'f Stmt) -> Result<(), String> {
        self.uses(&stmt.args, matches!(stmt.op, Op::Finish | Op::Iterate))?;
        let (args, results) = (self.types_of(&stmt.args)?, self.types_of(&stmt.results)?);
        let (arrow, regions) = self.types.signature(&stmt.op, &args, &results)?;
        self.expect("the operands", &stmt.args, &arrow.from)?;
        self.expect("the results", &stmt.results, &arrow.to)?;
        if stmt.regions.len() != regions.len() {
            return Err(format!("it has {} regions, not {}", stmt.regions.len(), regions.len()));
        }

        let (start, outer) = (self.now, (self.loop_start, self.sort_start));
        match (&stmt.regions[..], &regions[..]) {
            ([then, otherwise], [arrow, _]) => {
                self.region(then, arrow)?;
                self.untaken.push(start..self.now);
                self.region(otherwise, arrow)?;
                self.untaken.pop();
            }
            ([body], [arrow]) => {
                self.loop_start = start;
                if matches!(stmt.op, Op::Sort | Op::Trim) {
                    self.sort_start = start;
                }
                self.region(body, arrow)?;
                (self.loop_start, self.sort_start) = outer;
            }
            _ => {}
        }
        self.define(&stmt.results)
    }

    fn define(&mut self, vals: &[Val]) -> Result<(), String> {
        for (&val, ty) in vals.iter().zip(self.types_of(vals)?) {
            if !self.types.is_value(ty) {
                return Err(format!("{} has the type {ty}, which no value may have", name(val)));
            }
            let now = self.tick();
            let facts = &mut self.facts[val.index()];
            if facts.defined.replace(now).is_some() {
                return Err(format!("{} is defined twice", name(val)));
            }
            facts.visible = true;
        }
        Ok(())
    }

    fn uses(&mut self, vals: &[Val], consumes: bool) -> Result<(), String> {
        for (&val, ty) in vals.iter().zip(self.types_of(vals)?) {
            let fail = |cause| Err(format!("{} {cause}", name(val)));
            let Facts { defined: Some(defined), visible: true, consumed } = self.facts[val.index()]
            else {
                return fail("is not in scope");
            };
            if ty.as_builder().is_none() {
                continue;
            }
            if consumed.is_some_and(|time| self.is_on_this_path(time)) {
                return fail("is used after it was finished or moved");
            }
            if defined < self.sort_start {
                return fail("is a handle from outside the comparator");
            }
            if consumes && defined < self.loop_start {
                return fail("is consumed in a loop, but comes from outside it");
            }
            if consumes {
                self.facts[val.index()].consumed = Some(self.tick());
            }
        }
        Ok(())
    }

    fn is_on_this_path(&self, time: Time) -> bool {
        let index = self.untaken.partition_point(|branch| branch.end <= time);
        !self.untaken.get(index).is_some_and(|branch| branch.contains(&time))
    }

    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now - 1
    }

    fn types_of(&self, vals: &[Val]) -> Result<Vec<Type>, String> {
        match vals.iter().find(|val| val.index() >= self.facts.len()) {
            Some(&val) => Err(format!("{} belongs to another function", name(val))),
            None => Ok(vals.iter().map(|&val| self.func.values.ty(val)).collect()),
        }
    }

    fn expect(&self, what: &str, vals: &[Val], wanted: &[Type]) -> Result<(), String> {
        let found = self.types_of(vals)?;
        if found == wanted { Ok(()) } else { Err(format!("{what} are {found:?}, not {wanted:?}")) }
    }
}
