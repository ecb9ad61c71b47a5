//! Foretelling how many keys a builder will get, from how often new ones have come.

/// Even a wrong forecast of up to this many keys wastes only a few microseconds.
const TRUSTED_KEYS: usize = 1 << 15;
/// A larger one is trusted up to this many times the keys that are there.
const TRUSTED_GROWTH: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Growth {
    pub merges: usize,
    /// How many merges there will be in all, as far as the running loop can tell.
    pub expected_merges: usize,
    /// The keys and the merges at the last forecast.
    earlier: (usize, usize),
}

pub struct Forecast {
    /// The most that there can be once the next batch is in.
    pub soon: usize,
    pub keys: usize,
    /// The keys that it is safe to make room for.
    pub trusted_keys: usize,
    pub merges_left: usize,
    /// The share of the recent merges that brought a new key. It is low if a few keys take most
    /// rows, or rows of one key come together, and either way the cache already holds them.
    pub novelty: f64,
}

impl Growth {
    /// For a table of `keys` that is about to get `rows`.
    pub fn forecast(&mut self, keys: usize, rows: usize) -> Forecast {
        let (earlier_keys, earlier_merges) =
            std::mem::replace(&mut self.earlier, (keys, self.merges));
        let merges = self.merges - earlier_merges;
        let new = keys.saturating_sub(earlier_keys).min(merges);
        let merges_left = self.expected_merges.saturating_sub(self.merges).max(rows);
        // Drawn evenly from a stock, the share of keys that repeat is the share of it that is known.
        let known = keys.midpoint(earlier_keys) as f64;
        let stock = known * merges as f64 / (merges - new + 1) as f64;
        let novelty = new as f64 / merges.max(1) as f64;
        let at_this_rate = keys as f64 + merges_left as f64 * novelty;
        let soon = keys + rows;
        let keys = soon.max(stock.min(at_this_rate) as usize);
        let trusted_keys = keys.min(TRUSTED_KEYS.max(TRUSTED_GROWTH * soon));
        Forecast { soon, keys, trusted_keys, merges_left, novelty }
    }

    /// For when the keys are moved elsewhere, or come from there.
    pub fn restart(&mut self, keys: usize) {
        self.earlier = (keys, self.merges);
    }
}
