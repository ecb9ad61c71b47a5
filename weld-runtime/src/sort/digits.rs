//! Maps words to buckets that keep their order and, going by a sample, fill evenly.
//!
//! A word's leading bits within the range of all are its *bin*, and a table gives each bin its
//! bucket. Plain leading bits would send most floats to a few buckets.

use crate::cpu::Cpu;

/// Skewed words get this many bins at most, of which they use few.
const MOST_BIN_BITS: u32 = 18;
/// No bucket spans more than one part in 2^this of the range, so that no sample can keep a bucket
/// that is split again and again from narrowing.
const NARROWING_BITS: u32 = 3;

pub struct Digits {
    least: u64,
    greatest: u64,
    shift: u32,
    table: Vec<u16>,
}

impl Digits {
    /// For about `buckets`, given a sorted `sample` of the `len` words and the ends of a range
    /// that holds it and is more than one word. The outer buckets get what lies beyond.
    pub fn new(
        sample: &[u64],
        (least, greatest): (u64, u64),
        buckets: usize,
        len: usize,
    ) -> Digits {
        let range_bits = (greatest - least).ilog2() + 1;
        let mut splitters: Vec<_> =
            (1..buckets).map(|bucket| sample[bucket * sample.len() / buckets] - least).collect();
        let repeats = |pair: &[u64], shift: u32| pair[0] >> shift == pair[1] >> shift;
        let lost = |shift| splitters.windows(2).filter(|pair| repeats(pair, shift)).count();
        let most_bits = (len.ilog2().saturating_sub(4)).clamp(NARROWING_BITS, MOST_BIN_BITS);
        let bits = (buckets.ilog2() + 2..most_bits)
            .find(|&bits| lost(range_bits.saturating_sub(bits)) <= lost(0) + buckets / 8)
            .unwrap_or(most_bits);
        let shift = range_bits.saturating_sub(bits);

        let mut table = vec![0; ((greatest - least) >> shift) as usize + 1];
        // A bin with several splitters is full enough to be a bucket by itself.
        let crowded = splitters.windows(2).filter(|pair| repeats(pair, shift));
        let ends: Vec<_> = crowded.map(|pair| (pair[0] >> shift) + 1).collect();
        splitters.iter_mut().for_each(|splitter| *splitter >>= shift);
        let regular = (0..table.len()).step_by(table.len().div_ceil(1 << NARROWING_BITS));
        for start in splitters.into_iter().chain(ends).map(|bin| bin as usize).chain(regular) {
            table.get_mut(start).into_iter().for_each(|step| *step = 1);
        }
        table[0] = 0;
        let mut bucket = 0;
        for step in &mut table {
            bucket += *step;
            *step = bucket;
        }
        Digits { least, greatest, shift, table }
    }

    pub fn buckets(&self) -> usize {
        usize::from(self.table[self.table.len() - 1]) + 1
    }

    /// The bucket of each word. It overwrites them.
    #[inline]
    pub fn of<'a>(&'a self, cpu: Cpu, words: &'a mut [u64]) -> impl Iterator<Item = u16> {
        let Digits { least, greatest, shift, ref table } = *self;
        let to_bin = |word: &mut u64| *word = ((*word).max(least).min(greatest) - least) >> shift;
        cpu.run(
            #[inline(always)]
            |_| words.iter_mut().for_each(to_bin),
        );
        let table = &table[..];
        // SAFETY: the table reaches the bin of the greatest word.
        words.iter().map(move |&bin| unsafe { *table.get_unchecked(bin as usize) })
    }
}
