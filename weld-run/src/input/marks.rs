//! Searches text for several bytes at once. Cells are too short to repay a call of `memchr`.

use multiversion::multiversion;
use wide::u8x16;

const LANES: usize = 16;

/// A bit for each of the `N` bytes from `at` on, set if `test` holds. None is set past the end.
#[inline(always)]
pub fn bits<const N: usize>(data: &[u8], at: usize, test: impl Fn(u8x16) -> u8x16) -> u64 {
    let of = |block: &[u8; N]| {
        let parts = block.as_chunks::<LANES>().0.iter().rev();
        parts.fold(0, |all, &part| all << LANES | u64::from(test(part.into()).to_bitmask()))
    };
    let rest = &data[at..];
    if let Some(block) = rest.first_chunk() {
        return of(block);
    }
    let mut padded = [0; N];
    padded[..rest.len()].copy_from_slice(rest);
    of(&padded) & ((1 << rest.len()) - 1)
}

#[inline(always)]
pub fn is(bytes: u8x16, wanted: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(wanted))
}

#[inline(always)]
pub fn is_within(bytes: u8x16, least: u8, most: u8) -> u8x16 {
    bytes.max(u8x16::splat(least)).min(u8x16::splat(most)).simd_eq(bytes)
}

/// The first position from `at` on where `test` holds, or else the end.
#[inline(always)]
fn find(data: &[u8], mut at: usize, test: impl Fn(u8x16) -> u8x16) -> usize {
    while at < data.len() {
        match bits::<{ 2 * LANES }>(data, at, &test) {
            0 => at += 2 * LANES,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    data.len()
}

#[inline]
pub fn after_digits(data: &[u8], at: usize) -> usize {
    find(data, at, |it| !is_within(it, b'0', b'9'))
}

/// Where the bytes end that stand for themselves in a JSON string.
#[inline]
pub fn after_literals(data: &[u8], at: usize) -> usize {
    find(data, at, |it| is(it, b'"') | is(it, b'\\') | is_within(it, 0, 0x1f))
}

/// The number of lines, if it is plain that none is blank: each ends in a line feed, has no return
/// but before that, and starts with neither `filler`, a space nor a control character.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub fn full_lines(data: &[u8], filler: u8) -> Option<usize> {
    let is_doubtful = |first: u8| (first <= b' ') | (first == filler);
    let &[first, .., b'\n'] = data else { return None };
    let (mut lines, mut is_plain) = (1, !is_doubtful(first));
    // Counts that fit a byte, in a loop without an exit, are vectorized.
    for (own, next) in data.chunks(224).zip(data[1..].chunks(224)) {
        let (mut count, mut doubts) = (0u8, 0u8);
        for (&own, &next) in own.iter().zip(next) {
            count = count.wrapping_add(u8::from(own == b'\n'));
            doubts |= u8::from((own == b'\n') & is_doubtful(next));
            doubts |= u8::from((own == b'\r') & (next != b'\n'));
        }
        (lines, is_plain) = (lines + usize::from(count), is_plain && doubts == 0);
    }
    is_plain.then_some(lines)
}
