//! Turns the vectors of a loop's lanes into columns, and back.

use std::arch::x86_64::*;

use weld_data::Fault;

use crate::cpu::Cpu;
use crate::memory::Arena;
use crate::raw::RawVec;

/// Rows are taken this many elements at a time, so that the lines in use stay in the first cache.
const STRIP: usize = 64;

/// Element `k` of row `lane` goes to `k * lanes + lane`. Short rows are padded with zeros.
///
/// # Safety
/// Each row has its length in scalars of `size` bytes.
pub unsafe fn to_columns(
    cpu: Cpu,
    arena: &mut Arena,
    rows: &[*const u8],
    lens: &[usize],
    size: usize,
) -> Result<*mut u8, Fault> {
    let is_even = lens.iter().fold(0, |bits, len| bits | (len ^ lens[0])) == 0;
    let (lanes, len) =
        (rows.len(), if is_even { lens[0] } else { lens.iter().copied().fold(0, usize::max) });
    let columns = arena.allocate(len, lanes * size)?;
    // SAFETY: there is room for the longest row in every lane, and each is read to its own length.
    unsafe {
        if is_even {
            transpose(cpu, size, |lane| rows[lane], [lanes, len], columns, lanes);
            return Ok(columns);
        }
        columns.write_bytes(0, len * lanes * size);
        for (lane, (&row, &len)) in rows.iter().zip(lens).enumerate() {
            transpose(cpu, size, |_| row, [1, len], columns.wrapping_add(lane * size), lanes);
        }
    }
    Ok(columns)
}

/// Gives the rows of all lanes, one after another.
///
/// # Safety
/// Each element of `columns` is `lanes` scalars of `size` bytes.
pub unsafe fn to_rows(
    cpu: Cpu,
    arena: &mut Arena,
    columns: RawVec,
    lanes: usize,
    size: usize,
) -> Result<*mut u8, Fault> {
    let (rows, len) = (arena.allocate(columns.len, lanes * size)?, columns.len);
    let column = |index: usize| columns.data.wrapping_add(index * lanes * size).cast_const();
    // SAFETY: both sides have `len` times `lanes` scalars.
    unsafe { transpose(cpu, size, column, [len, lanes], rows, len) };
    Ok(rows)
}

/// Writes element `across` of `row(down)` to `across * stride + down` of `target`.
unsafe fn transpose(
    cpu: Cpu,
    size: usize,
    row: impl Fn(usize) -> *const u8,
    sides @ [height, width]: [usize; 2],
    target: *mut u8,
    stride: usize,
) {
    let is_wide = cpu.has_avx512() && height.min(width) * size >= size_of::<__m512i>();
    // SAFETY: passed on from the caller, and the wide registers are used only if the CPU has them.
    unsafe {
        match size {
            8 if is_wide => cpu.run(
                #[inline(always)]
                |_| by_squares::<u64, __m512i, 8>(row, sides, target, stride),
            ),
            4 if is_wide => cpu.run(
                #[inline(always)]
                |_| by_squares::<u32, __m512i, 16>(row, sides, target, stride),
            ),
            8 => by_squares::<u64, __m128i, 2>(row, sides, target, stride),
            4 => by_squares::<u32, __m128i, 4>(row, sides, target, stride),
            2 => by_squares::<u16, __m128i, 8>(row, sides, target, stride),
            _ => by_squares::<u8, __m128i, 16>(row, sides, target, stride),
        }
    }
}

/// A `Register` holds `SIDE` elements of type `T`.
#[inline(always)]
unsafe fn by_squares<T: Copy, Register: Zip, const SIDE: usize>(
    row: impl Fn(usize) -> *const u8,
    [height, width]: [usize; 2],
    target: *mut u8,
    stride: usize,
) {
    let source = |down: usize, across: usize| row(down).cast::<T>().wrapping_add(across);
    let target =
        |down: usize, across: usize| target.cast::<T>().wrapping_add(across * stride + down);
    let [whole_height, whole_width] = [height, width].map(|side| side - side % SIDE);
    // SAFETY: every position is within the caller's height and width.
    unsafe {
        for left in (0..whole_width).step_by(STRIP) {
            for down in (0..whole_height / SIDE).map(|square| square * SIDE) {
                for across in
                    (0..(whole_width - left).min(STRIP) / SIDE).map(|square| left + square * SIDE)
                {
                    let mut lines =
                        [source(down, across).cast::<Register>().read_unaligned(); SIDE];
                    for (number, line) in lines.iter_mut().enumerate() {
                        *line = source(down + number, across).cast::<Register>().read_unaligned();
                    }
                    // Zipping the two halves of a square, once for each bit of its side, turns it.
                    for _ in 0..SIDE.ilog2() {
                        let before = lines;
                        for pair in 0..SIDE / 2 {
                            [lines[2 * pair], lines[2 * pair + 1]] =
                                before[pair].zip(before[pair + SIDE / 2], size_of::<T>());
                        }
                    }
                    for (number, line) in lines.into_iter().enumerate() {
                        target(down, across + number).cast::<Register>().write_unaligned(line);
                    }
                }
            }
        }
        for down in if whole_width == width { whole_height } else { 0 }..height {
            for across in if down < whole_height { whole_width } else { 0 }..width {
                target(down, across).write(source(down, across).read());
            }
        }
    }
}

trait Zip: Copy {
    /// Takes elements of `size` bytes from both in turn. The CPU must have such registers.
    unsafe fn zip(self, other: Self, size: usize) -> [Self; 2];
}

impl Zip for __m128i {
    #[inline(always)]
    unsafe fn zip(self, other: Self, size: usize) -> [Self; 2] {
        // SAFETY: every x86-64 has SSE2.
        unsafe {
            match size {
                8 => [_mm_unpacklo_epi64(self, other), _mm_unpackhi_epi64(self, other)],
                4 => [_mm_unpacklo_epi32(self, other), _mm_unpackhi_epi32(self, other)],
                2 => [_mm_unpacklo_epi16(self, other), _mm_unpackhi_epi16(self, other)],
                _ => [_mm_unpacklo_epi8(self, other), _mm_unpackhi_epi8(self, other)],
            }
        }
    }
}

impl Zip for __m512i {
    #[inline(always)]
    unsafe fn zip(self, other: Self, size: usize) -> [Self; 2] {
        // SAFETY: the caller's CPU has AVX-512.
        unsafe {
            // Words of 32 bits, of which those of `other` are numbered from 16.
            let first = match size {
                8 => _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23),
                _ => _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
            };
            let second = _mm512_add_epi32(first, _mm512_set1_epi32(8));
            [
                _mm512_permutex2var_epi32(self, first, other),
                _mm512_permutex2var_epi32(self, second, other),
            ]
        }
    }
}
