//! Reads the usual numbers eight digits at a time. General parsers branch on each number's length,
//! which no processor foresees. These load bytes around a cell too, and then mask them.

use std::ops::Range;

const ONES: u64 = u64::MAX / 0xff;

const POWERS: [u64; 20] = {
    let (mut powers, mut at) = ([1; 20], 1);
    while at < powers.len() {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// The number `digits / 10^places`, with fewer than 64 bits of digits.
pub struct Decimal {
    pub is_negative: bool,
    pub digits: u64,
    pub places: usize,
}

impl Decimal {
    /// A cell such as `-12`. It gives nothing for any other, and near the start of `data`.
    #[inline(always)]
    pub fn whole(data: &[u8], cell: Range<usize>) -> Option<Decimal> {
        let (is_negative, start) = sign(data, &cell)?;
        Some(Decimal { is_negative, digits: number(data, start..cell.end)?, places: 0 })
    }

    /// The same for `-12` or `-12.345`, with at most eight digits before the point.
    #[inline(always)]
    pub fn any(data: &[u8], cell: Range<usize>) -> Option<Decimal> {
        let (is_negative, start) = sign(data, &cell)?;
        let first = u64::from_le_bytes(*data[start..].first_chunk()?) ^ (ONES * u64::from(b'0'));
        let point = cell.end.min(start + non_digits(first).trailing_zeros() as usize / 8);
        let fraction = cell.end.min(point + 1)..cell.end;
        (point > start && (point == cell.end || data[point] == b'.')).then_some(())?;
        let (places, low) = (fraction.len(), number(data, fraction)?);
        let high = word(data, point, point - start)?.checked_mul(POWERS[places])?;
        let digits = high.checked_add(low).filter(|&it| it < 1 << 63)?;
        Some(Decimal { is_negative, digits, places })
    }

    /// Its magnitude as an integer and a power of two, whose product rounds to any float as it does.
    #[inline(always)]
    pub fn binary(&self) -> (i64, f64) {
        let power = POWERS[self.places];
        // The quotient has 62 or 63 bits, and its last tells of a remainder.
        let shift = 62 + self.digits.leading_zeros() - power.leading_zeros();
        let (dividend, power) = (u128::from(self.digits) << shift, u128::from(power));
        let quotient = dividend / power;
        let unit = f64::from_bits(u64::from(1023 - shift) << 52);
        (quotient as i64 | i64::from(quotient * power != dividend), unit)
    }
}

/// Whether it is negative, and where the rest starts, if there is any.
#[inline(always)]
fn sign(data: &[u8], cell: &Range<usize>) -> Option<(bool, usize)> {
    let is_negative = *data.get(cell.start)? == b'-';
    let start = cell.start + usize::from(is_negative);
    (start < cell.end).then_some((is_negative, start))
}

/// The high bit is set in the first byte over 9, and in none before it.
#[inline(always)]
fn non_digits(bytes: u64) -> u64 {
    (bytes | bytes.wrapping_add(ONES * (0x80 - 10))) & (ONES * 0x80)
}

#[inline(always)]
fn number(data: &[u8], Range { start, end }: Range<usize>) -> Option<u64> {
    match end - start {
        count @ ..=8 => word(data, end, count),
        count @ 9..=19 => {
            let high = word(data, end.checked_sub(16)?, count.saturating_sub(16))?;
            let middle = word(data, end - 8, count.min(16) - 8)?;
            Some((high * POWERS[8] + middle) * POWERS[8] + word(data, end, 8)?)
        }
        _ => None,
    }
}

/// What the `count` digits before `end` spell. There are at most eight.
#[inline(always)]
fn word(data: &[u8], end: usize, count: usize) -> Option<u64> {
    let bytes = u64::from_le_bytes(*data[..end].last_chunk()?) ^ (ONES * u64::from(b'0'));
    let digits = bytes & !u64::MAX.unbounded_shr(8 * count as u32);
    let pairs = (digits.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    (non_digits(digits) == 0).then_some(quads.wrapping_mul((10_000 << 32) + 1) >> 32)
}
