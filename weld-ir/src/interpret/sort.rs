//! A merge sort whose comparator may fail or be inconsistent, which the standard sorts forbid.

use weld_data::Fault;

use super::limits::Charge;

/// The indices below `len` in stable order, where `follows(a, b)` says that `a` belongs after `b`.
pub fn sorted_indices(
    len: usize,
    charge: &mut Charge,
    mut follows: impl FnMut(usize, usize) -> Result<bool, Fault>,
) -> Result<Vec<usize>, Fault> {
    let (mut runs, mut merged) = (Vec::new(), Vec::new());
    charge.reserve(&mut runs, len)?;
    charge.reserve(&mut merged, len)?;
    runs.extend(0..len);
    let mut run_len = 1;
    while run_len < len {
        for pair in runs.chunks(2 * run_len) {
            let (mut left, mut right) = pair.split_at(run_len.min(pair.len()));
            while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
                let first = if follows(a, b)? { &mut right } else { &mut left };
                merged.extend(first.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut runs, &mut merged);
        merged.clear();
        run_len *= 2;
    }
    Ok(runs)
}
