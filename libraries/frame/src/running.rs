//! Running totals within groups. No builder can be read while it is filled, so Rust keeps the totals.

use weld::Scalar;

use crate::aggregates::{Source, Terms};
use crate::plan::{Expr, Id, Order, Shared, Sink, elements_of, formula};

/// For each of the source's home rows, the sum of `term` over its group so far. A row for which
/// `counts` is false adds nothing, and gets an arbitrary sum. `scalar` is a float, or has 64 bits.
pub fn running_sums(source: &Source, term: &Expr, scalar: Scalar, counts: Option<Expr>) -> Expr {
    let entries = Terms::default().over(&Source { order: Order::Any, ..source.clone() }).entries;
    let numbers =
        "|v| result(for(v, dictmerger[?, i64, +](len(v)), |b, i, e| merge(b, {e.$0, i})))";
    let numbers = Expr::shared(&Shared::code(numbers, &[&entries]));
    let key = source.key.clone().expect("it has keys");
    let group = formula!("optlookup($a, $b).$1", numbers, key);
    let group = counts.map_or(group.clone(), |counts| counts.select(&group, &formula!("-1L")));
    let sinks = [group, formula!(format!("{scalar}($a)"), term)].map(Sink::appending);
    let both = Sink::several(sinks).over(&source.home, Order::Kept);

    let (id, depth) = (Id::of(("running sums", &both)), both.depth);
    let both = both.private();
    let sums = Shared::new(id, depth, move |planner| {
        let count = planner.len(&entries)?;
        let [mut groups, mut terms] = planner.own_fields(&both, [0, 1])?;
        // SAFETY: they have these types, and their memory is their own.
        unsafe {
            let groups = elements_of(&mut groups);
            match scalar {
                Scalar::F32 => accumulate(groups, elements_of(&mut terms), count, kahan::<f32>),
                Scalar::F64 => accumulate(groups, elements_of(&mut terms), count, kahan::<f64>),
                _ => accumulate(groups, elements_of(&mut terms), count, wrapping),
            }
        }
        Ok(terms.to_object()?)
    });
    Expr::read(&sums.kept(), &source.home.rank())
}

/// As in pandas. After an infinity it gives NaN.
fn kahan<T>([sum, excess]: [T; 2], term: T) -> [T; 2]
where
    T: Copy + std::ops::Add<Output = T> + std::ops::Sub<Output = T>,
{
    let term = term - excess;
    [sum + term, sum + term - sum - term]
}

fn wrapping([sum, _]: [u64; 2], term: u64) -> [u64; 2] {
    [sum.wrapping_add(term), 0]
}

/// Replaces each term by its group's sum after it. `count` is the number of groups.
fn accumulate<T: Copy + Default>(
    groups: &[usize],
    terms: &mut [T],
    count: usize,
    add: impl Fn([T; 2], T) -> [T; 2],
) {
    let mut states = vec![[T::default(); 2]; count];
    for (&group, term) in groups.iter().zip(terms) {
        if let Some(state) = states.get_mut(group) {
            *state = add(*state, *term);
            *term = state[0];
        }
    }
}
