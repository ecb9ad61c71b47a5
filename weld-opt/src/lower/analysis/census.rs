//! Finds the vecbuilders whose rows differ in length, but can be counted before their loop runs.
//!
//! A row's number of merges follows from the counts of its inner loops. If a few cheap statements give
//! those, running only them tells where each part of the vector belongs.

use std::ptr;

use rustc_hash::FxHashSet;
use weld_data::BuilderKind;
use weld_ir::{BinaryOp, Op, Region, Stmt, Val};

use super::{Facts, MergeCounts};
use crate::passes::is_trivial;

/// The most statements that are evaluated twice.
const LONGEST_RECIPE: usize = 24;

/// The part of a loop's body that tells how much it appends to some vecbuilders.
#[derive(Clone, Default)]
pub struct Census {
    pub builders: Vec<Val>,
    /// The statements that give counts and conditions.
    recipe: FxHashSet<*const Stmt>,
}

impl Census {
    pub fn of(facts: &Facts, body: &Region, merges: &MergeCounts) -> Census {
        let (mut census, outside) = (Census::default(), body.captures().into_iter().collect());
        for builder in facts.outer_builders(body) {
            let is_uneven = matches!(facts.builder(builder), BuilderKind::Vec(_))
                && merges.per_row(builder).is_none();
            let (mut wider, mut needs) = (census.clone(), Vec::new());
            if is_uneven
                && find_needs(facts, body, builder, &mut needs) == Some(true)
                && wider.add_recipe(facts, needs, &outside)
            {
                wider.builders.push(builder);
                census = wider;
            }
        }
        census
    }

    pub fn evaluates(&self, stmt: &Stmt) -> bool {
        self.recipe.contains(&ptr::from_ref(stmt))
    }

    /// Tells whether the values are cheap enough.
    fn add_recipe(&mut self, facts: &Facts, mut needs: Vec<Val>, outside: &FxHashSet<Val>) -> bool {
        while let Some(val) = needs.pop() {
            let is_given = outside.contains(&val) || facts.is_index(val);
            let Some(stmt) = facts.definition(val).filter(|_| !is_given) else { continue };
            if self.evaluates(stmt) {
                continue;
            }
            let mut is_cheap = true;
            stmt.walk(&mut |part| {
                self.recipe.insert(ptr::from_ref(part));
                // The census checks its unchecked reads, but not those inside a branch that it evaluates.
                is_cheap &=
                    is_cheap_alone(facts, part) && (part.op != Op::Element || ptr::eq(part, stmt));
            });
            if !is_cheap || self.recipe.len() > LONGEST_RECIPE {
                return false;
            }
            needs.extend(stmt.inputs());
        }
        true
    }
}

/// Lists the values that decide how often a region merges into `builder`. Tells whether there is a
/// loop among them that need not run to be counted: without one, counting is most of the work.
fn find_needs(facts: &Facts, region: &Region, builder: Val, needs: &mut Vec<Val>) -> Option<bool> {
    let mut skips_a_loop = false;
    for stmt in region.stmts.iter().filter(|stmt| stmt.inputs().contains(&builder)) {
        let mut within = |inner: &Region| find_needs(facts, inner, builder, needs);
        match (&stmt.op, &stmt.regions[..]) {
            (Op::Merge, _) => continue,
            (Op::If, [yes, no]) => skips_a_loop |= within(yes)? | within(no)?,
            (Op::For, [body]) => {
                match MergeCounts::of(body).per_row(builder) {
                    Some(count) => needs.extend(count.iter().flatten()),
                    // Counting must not run for ever ahead of an earlier row's error.
                    None => (facts.is_bounded_by_a_vector(body) && within(body)?).then_some(())?,
                }
                skips_a_loop = true;
            }
            _ => return None,
        }
        needs.push(stmt.args[0]);
    }
    Some(skips_a_loop)
}

/// Whether a statement, apart from its regions, is a few instructions that change nothing.
fn is_cheap_alone(facts: &Facts, stmt: &Stmt) -> bool {
    use Op::*;
    let is_cheap = match stmt.op {
        Const(_) | Element | Lookup | Peek | Bit | Word | Slice | If => true,
        SameCount | RangeCount | StridedCount | Binary(BinaryOp::Div | BinaryOp::Rem) => true,
        // Two computations of a NaN may differ in their signs, and the count must be exact.
        Binary(BinaryOp::CopySign) => false,
        _ => is_trivial(stmt, &facts.func.values),
    };
    is_cheap && !stmt.results.iter().any(|&val| facts.is_builder(val))
}
