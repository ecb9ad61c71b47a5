//! Combining the values of a batch into those of a dictmerger, a column at a time.

use weld_data::MergeOp;

use super::Cpu;
use super::batch::{ABSENT, Batch};
use super::form::Form;
use super::strided::Strided;
use crate::builders::{Combiner, with_operator};

/// Rows with the same key wait for each other's stores. Up to this many keys it is faster to
/// combine in registers, once for each key.
const FEW: usize = 4;
const LANES: usize = 8;
/// A shorter batch does not repay combining the lanes.
const LEAST_ROWS: usize = 32;
/// Not the number of a place, and not [`ABSENT`] either.
const UNUSED: u64 = ABSENT / 2;

/// The places that all rows of the last batch went to, if they were few.
#[derive(Clone, Copy)]
pub struct FewPlaces([u64; FEW]);

impl FewPlaces {
    pub const NONE: FewPlaces = FewPlaces([UNUSED; FEW]);

    /// Whether these are among the same places.
    #[inline(always)]
    pub fn cover(self, numbers: &[u64]) -> bool {
        self.holds(numbers[0]) && numbers.iter().fold(true, |all, &number| all & self.holds(number))
    }

    /// Looks only where it is likely to succeed: with few `keys` in all, or in a run of one key.
    #[inline(always)]
    pub fn of(numbers: &[u64], keys: usize) -> FewPlaces {
        let is_likely = || keys <= FEW || numbers[..LANES].iter().all(|&it| it == numbers[0]);
        let (mut few, mut count) = (FewPlaces::NONE, 0);
        if numbers.len() < LEAST_ROWS || !is_likely() {
            return few;
        }
        for &number in numbers {
            if !few.holds(number) {
                let Some(place) = few.0.get_mut(count) else { return FewPlaces::NONE };
                (*place, count) = (number, count + 1);
            }
        }
        few
    }

    #[inline(always)]
    fn holds(self, number: u64) -> bool {
        self.0.iter().fold(false, |any, &place| any | (place == number))
    }
}

/// Combines each row's value into the place of its number.
///
/// # Safety
/// The places hold values of this form, which nothing else is using. `few` is
/// [`FewPlaces::NONE`], or covers the numbers.
#[inline(always)]
pub unsafe fn fold(
    cpu: Cpu,
    form: &Form,
    ops: &[MergeOp],
    batch: Batch,
    (places, numbers): (Strided, &[u64]),
    few: FewPlaces,
) {
    for ((column, part), &op) in (form.key_columns..).zip(&form.parts).zip(ops) {
        // SAFETY: passed on from the caller.
        unsafe {
            let (places, words) = (places.field(part.offset), batch.column(column));
            let identity = form.identity(*part);
            with_operator(part.scalar, op, Column { cpu, places, numbers, words, few, identity });
        }
    }
}

struct Column<'a> {
    cpu: Cpu,
    places: Strided,
    numbers: &'a [u64],
    words: &'a [u64],
    few: FewPlaces,
    identity: u64,
}

impl Combiner for Column<'_> {
    #[inline(never)]
    unsafe fn apply<T: Copy>(self, op: impl Fn(T, T) -> T + Copy) {
        let Column { cpu, places, mut numbers, mut words, few, identity } = self;
        // SAFETY: the caller's places hold a `T`.
        let combine = move |number: u64, value: T| unsafe {
            let place = places.at(number).cast::<T>();
            place.write(op(place.read(), value));
        };
        let is_few = few.0[0] != UNUSED && numbers.len() >= LEAST_ROWS && cpu.selects_words();
        if size_of::<T>() >= 4 && is_few {
            let (whole_numbers, whole_words);
            ((whole_numbers, numbers), (whole_words, words)) =
                (numbers.as_chunks(), words.as_chunks());
            cpu.run(
                #[inline(always)]
                move |cpu| {
                    if cpu.selects_words() {
                        let rows = whole_numbers.iter().zip(whole_words);
                        combine_by_place(few, rows, low_bytes(identity), op, combine);
                    }
                },
            );
        }
        while let (Some(some_numbers), Some(some_words)) = (numbers.split_off(..4), words.get(..4))
        {
            (0..4).for_each(|row| combine(some_numbers[row], low_bytes(some_words[row])));
            words = &words[4..];
        }
        numbers.iter().zip(words).for_each(|(&number, &word)| combine(number, low_bytes(word)));
    }
}

#[inline(always)]
fn combine_by_place<'a, T: Copy>(
    few: FewPlaces,
    rows: impl Iterator<Item = (&'a [u64; LANES], &'a [u64; LANES])>,
    identity: T,
    op: impl Fn(T, T) -> T,
    combine: impl Fn(u64, T),
) {
    let mut totals = [[identity; LANES]; FEW];
    for (numbers, words) in rows {
        for (totals, place) in totals.iter_mut().zip(few.0) {
            for lane in 0..LANES {
                let combined = op(totals[lane], low_bytes(words[lane]));
                totals[lane] =
                    std::hint::select_unpredictable(numbers[lane] == place, combined, totals[lane]);
            }
        }
        // The lanes are to be vectorized, and not the loop over rows.
        std::hint::black_box(());
    }
    for (number, [a, b, c, d, e, f, g, h]) in few.0.into_iter().zip(std::hint::black_box(totals)) {
        if number != UNUSED {
            combine(number, op(op(op(a, e), op(c, g)), op(op(b, f), op(d, h))));
        }
    }
}

#[inline(always)]
fn low_bytes<T>(word: u64) -> T {
    // SAFETY: `T` is a number, no larger than a word, whose low bytes come first.
    unsafe { std::mem::transmute_copy(&word) }
}
