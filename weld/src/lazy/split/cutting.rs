//! How many rows a stage has, and where they are cut. The threads have no part in that, so they change
//! no result.

use std::time::Duration;

use twox_hash::XxHash3_128;
use weld_opt::Factor;

use super::Extent;
use super::stage::{Pipeline, Source};
use super::vectors::Axis;
use crate::{Evaluated, ViewKind};

/// Rows that fit the cache are still cut into this many pieces, in case they are costly.
const FEWEST_PIECES: usize = 16;
/// A piece takes several times as long as a call's overhead if it has this many bytes for each
/// nanosecond of that.
const BYTES_PER_OVERHEAD: u128 = 64;
/// A piece of a long input outgrows the cache until it has this many bytes for each nanosecond of all
/// its calls' overhead. At 50 bytes a nanosecond, that is then a tenth of the time to read it.
const AMPLE_BYTES_PER_OVERHEAD: u128 = 512;
/// But only up to about a core's share of the next cache.
const MOST_AMPLE_BYTES: u128 = 4 << 20;
/// A piece has this many times the rows of its halo on one side, which then add 4% to its work.
const ROWS_PER_HALO: usize = 48;
/// A few pieces come in multiples of this, to keep two or four threads busy to the end.
const ROUND_COUNT: usize = 4;
/// Long pieces start at multiples of this, so that vector code treats each element as in the whole.
const ALIGNED_ROWS: usize = 64;
const MOST_RANDOM_PIECES: u64 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Cutting {
    Fitted,
    Whole,
    Random(u64),
}

/// The length of what a fragment gives, if that shows without a run.
pub fn length_of(pipeline: &Pipeline, lane: usize, inputs: &[Evaluated<'static>]) -> Option<usize> {
    let (mut length, mut pending) = (1usize, vec![lane]);
    while let Some(lane) = pending.pop() {
        let (parts, sources) = pipeline.lanes[lane].maker.as_ref()?;
        for factor in parts.length.as_ref()? {
            let source = match *factor {
                Factor::Literal(number) => {
                    length = length.checked_mul(number.try_into().ok()?)?;
                    continue;
                }
                Factor::Value(param) | Factor::Length(param) => sources[param],
            };
            let Source::Input(input) = source else {
                pending.extend(if let Source::Lane(lane) = source { Some(lane) } else { None });
                continue;
            };
            length = length.checked_mul(match inputs[input].view().kind() {
                ViewKind::Scalar(number) => number.as_integer()?.try_into().ok()?,
                _ => inputs[input].as_vector()?.len,
            })?;
        }
    }
    Some(length)
}

/// The rows of a stage whose first call gets all that it splits from fragments.
pub fn rows_from_fragments(pipeline: &Pipeline, inputs: &[Evaluated<'static>]) -> Option<usize> {
    let (call, sources) = pipeline.steps.iter().find_map(|step| step.call())?;
    let (param, source) = call.params.iter().zip(sources).find(|it| it.0.manner.follows_rows())?;
    let (&Source::Lane(lane), width) = (source, Axis::of(&*param.ty)?.inner) else { return None };
    length_of(pipeline, lane, inputs).filter(|length| length % width == 0).map(|it| it / width)
}

/// The most bytes that one row takes at any step. `extents` has those of the lanes that are inputs.
fn row_bytes(
    pipeline: &Pipeline,
    rows: usize,
    extents: &[Option<Extent>],
    inputs: &[Evaluated<'static>],
) -> usize {
    let mut widths: Vec<_> = extents.iter().map(|it| it.map(|extent| extent.row_bytes)).collect();
    let (mut is_live, mut live, mut most) = (vec![false; widths.len()], 0usize, 0);
    for (number, step) in pipeline.steps.iter().enumerate() {
        let whole = step.sources().iter().filter_map(|source| match *source {
            Source::Input(input) if step.call().is_none() => inputs[input].as_vector(),
            _ => None,
        });
        let streamed = whole.map(|vector| vector.len / rows * vector.element.size()).sum::<usize>();
        let widest = step.read_lanes().filter_map(|lane| widths[lane]).fold(streamed, usize::max);
        for lane in step.written_lanes() {
            let own = &pipeline.lanes[lane];
            let size = own.piece_type.element().map(|element| element.size());
            let axis = own.ty.as_deref().and_then(Axis::of).filter(|_| own.is_even);
            let elements = axis.map(|it| it.outer.saturating_mul(it.inner));
            let elements = elements.or_else(|| Some(length_of(pipeline, lane, inputs)? / rows));
            widths[lane] = Some(size.zip(elements).map_or(widest, |it| it.0.saturating_mul(it.1)));
        }
        let lanes = || step.read_lanes().chain(step.written_lanes());
        for lane in lanes().filter(|&lane| !std::mem::replace(&mut is_live[lane], true)) {
            live = live.saturating_add(widths[lane].unwrap_or(0));
        }
        most = most.max(live.saturating_add(streamed));
        for lane in lanes().filter(|&lane| pipeline.lanes[lane].last_step == number) {
            live = live.saturating_sub(widths[lane].take().unwrap_or(0));
        }
    }
    most.max(1)
}

/// The first row of each piece, and then the number of rows.
pub fn edges(
    pipeline: &Pipeline,
    rows: usize,
    extents: &[Option<Extent>],
    inputs: &[Evaluated<'static>],
    cache_bytes: usize,
) -> Vec<usize> {
    let cutting = pipeline.calls().map(|call| call.cutting).find(|&it| it != Cutting::Fitted);
    let mut edges = match cutting {
        _ if rows < 2 => vec![0],
        Some(Cutting::Random(seed)) => {
            let draw =
                |number: u64| XxHash3_128::oneshot_with_seed(seed, &number.to_le_bytes()) as u64;
            let cuts = 1..2 + draw(0) % (MOST_RANDOM_PIECES - 1);
            let mut edges: Vec<_> = cuts.map(|cut| 1 + draw(cut) as usize % (rows - 1)).collect();
            edges.push(0);
            edges.sort_unstable();
            edges.dedup();
            edges
        }
        Some(_) => vec![0],
        None => {
            let width = row_bytes(pipeline, rows, extents, inputs);
            (0..rows).step_by(rows_in_piece(pipeline, rows, width, cache_bytes)).collect()
        }
    };
    edges.push(rows);
    edges
}

fn rows_in_piece(pipeline: &Pipeline, rows: usize, row_bytes: usize, cache_bytes: usize) -> usize {
    let overhead = pipeline.calls().map(|call| call.overhead).max().unwrap_or(Duration::ZERO);
    let repaying = (overhead.as_nanos() * BYTES_PER_OVERHEAD / row_bytes as u128).min(rows as u128);
    let halo = pipeline.steps.iter().map(|step| step.margin.saturating_add(step.halo())).max();
    let hiding = halo.unwrap_or(0).saturating_mul(ROWS_PER_HALO).min(rows / ROUND_COUNT);
    let overheads: u128 = pipeline.calls().map(|call| call.overhead.as_nanos()).sum();
    let ample = (overheads * AMPLE_BYTES_PER_OVERHEAD).min(MOST_AMPLE_BYTES) as usize;
    let fitting = (cache_bytes.max(ample) / row_bytes).min(rows.div_ceil(FEWEST_PIECES));
    let mut count = rows.div_ceil(fitting.max(repaying as usize).max(hiding).max(1));
    if count > ROUND_COUNT {
        count -= count % ROUND_COUNT;
    }
    match rows.div_ceil(count) {
        long if long >= 16 * ALIGNED_ROWS => long.next_multiple_of(ALIGNED_ROWS),
        short => short,
    }
}
