//! The text of a pipeline's loops.
//!
//! A scan of positions may go block by block. Within a block, each *sieve* is then a loop that keeps the
//! addresses of the rows that have come so far, so that the next runs on full vectors however few they are.

use std::fmt::Write;

use super::Id;
use super::pipeline::Name;

/// The addresses of a block stay in the first-level cache.
pub const BLOCK_ROWS: usize = 4096;

pub struct Scan {
    /// The index of its first loop.
    pub index: Name,
    /// If it goes over positions, their number.
    pub count: Option<Name>,
    pub known_count: Option<usize>,
    /// What it zips. Only that lets Weld fuse the loops of those vectors with this one.
    pub sources: Vec<String>,
    /// The vector that is the first of them, if it is one.
    pub vector: Option<Id>,
    /// The number of the block, if it goes by blocks.
    pub block: Option<Name>,
    /// The scanned position in the loop that is being written.
    pub position: Name,
    sieves: String,
    /// What the last sieve has kept.
    kept: Option<Name>,
}

impl Scan {
    pub fn new(index: Name, source: String) -> Scan {
        let (count, known_count, vector, block, sieves, kept) = Default::default();
        let (position, sources) = (index, vec![source]);
        Scan { index, count, known_count, sources, vector, block, position, sieves, kept }
    }

    /// Ends a loop whose body merges `width` positions, and names their vectors.
    pub fn add_sieve(&mut self, kept: Name, width: usize, body: &str) {
        let builders = vec![format!("appender[i64]({BLOCK_ROWS}L)"); width].join(", ");
        let sieve = self.last_loop(&format!("{{{builders}}}"), body);
        _ = write!(self.sieves, "\n let {kept} = result({sieve});");
        self.kept = Some(kept);
    }

    /// All loops, of which the last has this body. A single row needs none.
    pub fn around(&self, builders: &str, body: &str) -> String {
        if self.known_count == Some(1) && self.block.is_none() && self.sources.len() == 1 {
            return format!("let b = {builders}; let {} = 0L;{body}", self.index);
        }
        let (Some(block), Some(count)) = (self.block, self.count) else {
            return self.last_loop(builders, body);
        };
        let (sieves, last) = (&self.sieves, self.last_loop("b", body));
        format!(
            "for(rangeiter(0L, {count}, {BLOCK_ROWS}L), {builders}, |b, {block}, first|{sieves}\n {last})"
        )
    }

    /// The bound on a count shows Weld that the loop is not worth sharing out.
    fn last_loop(&self, builders: &str, body: &str) -> String {
        let Scan { index, sources, .. } = self;
        // A `zip` of one source has no fields.
        let elements = if sources.len() == 1 { "x| let e = {x};" } else { "e|" };
        let rows = |count| format!("rangeiter(0L, min({count}, {BLOCK_ROWS}L), 1L)");
        match (self.kept, self.block.zip(self.count)) {
            (Some(kept), _) => {
                format!("for({}, {builders}, |b, row, x|{body})", rows(format!("len({kept}.$0)")))
            }
            (_, None) => format!(
                "for(zip({}), {builders}, |b, {index}, {elements}{body})",
                sources.join(", ")
            ),
            (_, Some((block, count))) => {
                let parts = sources[1..]
                    .iter()
                    .map(|vector| format!(", slice({vector}, first, {BLOCK_ROWS}L)"));
                format!(
                    "for(zip({}{}), {builders}, |b, row, {elements}\n  let {index} = {block} * {BLOCK_ROWS}L + row;{body})",
                    rows(format!("{count} - first")),
                    parts.collect::<String>(),
                )
            }
        }
    }
}
