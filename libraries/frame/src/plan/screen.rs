//! A bitmap of a join table's keys, which turns most other keys away before they are looked up.
//!
//! It is a condition like any other, so it moves to the scan that the probing key comes from.

use weld::{Object, Scalar, Type};

use super::{COSTLY, Expr, Id, Planner, Rows, Shared, formula};
use crate::Result;

/// With this many bits for each key, about as few others pass.
const BITS_PER_KEY: usize = 16;
/// A larger bitmap would leave the second-level cache.
const MOST_BITS: usize = 1 << 23;

/// Near numbers get near bits, so sorted keys read the bitmap in order. `$b` is its size as a power of 2.
const PLACE: &str = "($a + shr($a, $b) * 40503L) & (shl(1L, $b) - 1L)";

/// Whether `key` may be among those of `found`, a vector of keys and addresses that `home` remembers.
/// Nothing if they are too many, or have no integer.
pub fn screen(
    planner: &Planner<'_>,
    found: &Shared,
    home: &Rows,
    key: &Expr,
) -> Result<Option<Expr>> {
    let (count, entry) = (planner.len(found)?, planner.object(found)?.ty().element());
    let parts = entry.into_iter().flat_map(Type::fields).take(1).flat_map(|(key, _)| key.fields());
    let is_integer = |(part, _): (Type, usize)| part.as_scalar().is_some_and(Scalar::is_integer);
    let Some(part) = parts.map(is_integer).position(|it| it).filter(|_| count <= MOST_BITS / 4)
    else {
        return Ok(None);
    };
    let size = (count * BITS_PER_KEY).next_power_of_two().clamp(1 << 16, MOST_BITS);
    let place = |key: &Expr| {
        formula!(
            PLACE,
            formula!("i64($a)", key.field(part)),
            Expr::literal(i64::from(size.ilog2()))
        )
    };
    let places =
        Rows::elements(found, 0.0).vector(&place(&Expr::read(found, &Expr::position(0)).field(0)));
    let bitmap = Shared::new(Id::of(("screen", &places)), places.depth, move |planner| {
        let (places, mut words) = (planner.evaluated(&places)?, vec![0u32; size / 32]);
        for &place in places.value().expect("it is evaluated").get::<&[i64]>()? {
            words[place as usize / 32] |= 1 << (place % 32);
        }
        Ok(Object::from_vec(words))
    });
    let word = Expr::read(&bitmap.remembered_by(home), &formula!("shr($a, 5L)", place(key)));
    Ok(Some(
        formula!("(shr($a, u32($b & 31L)) & u32(1)) != u32(0)", word, place(key)).costly(COSTLY),
    ))
}
