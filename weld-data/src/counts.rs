//! How many elements an iterator has, once it is known to be valid.

use crate::Fault;

/// The count of `rangeiter(start, end, step)`.
pub fn range(start: i64, end: i64, step: i64) -> Result<i64, Fault> {
    if step == 0 {
        return Err(Fault::ZeroStep { start, end });
    }
    if (step > 0 && end <= start) || (step < 0 && end >= start) {
        return Ok(0);
    }
    let count = end.abs_diff(start).div_ceil(step.unsigned_abs());
    i64::try_from(count).map_err(|_| Fault::TooManyIterations)
}

/// The count of `iter(v, start, end, step)`, where `v` has `len` elements.
pub fn strided(len: i64, start: i64, end: i64, step: i64) -> Result<i64, Fault> {
    grid(len, start, &[range(start, end, step)?], &[step])
}

/// The count of `nditer(v, start, _, _, shape, strides)`, where `v` has `len` elements.
pub fn grid(len: i64, start: i64, shape: &[i64], strides: &[i64]) -> Result<i64, Fault> {
    if shape.len() != strides.len() {
        return Err(Fault::ShapeLengths { shape: shape.len(), strides: strides.len() });
    }
    if let Some(dimension) = shape.iter().position(|&extent| extent < 0) {
        return Err(Fault::NegativeExtent { dimension, extent: shape[dimension] });
    }
    if shape.contains(&0) {
        return Ok(0);
    }
    let count = shape.iter().try_fold(1i64, |count, &extent| count.checked_mul(extent));
    let count = count.ok_or(Fault::TooManyIterations)?;

    // The sum of `extent - 1` is below the count, so these stay far inside an i128.
    let (mut lowest, mut highest) = (i128::from(start), i128::from(start));
    for (&extent, &stride) in shape.iter().zip(strides) {
        let reach = i128::from(extent - 1) * i128::from(stride);
        *(if reach < 0 { &mut lowest } else { &mut highest }) += reach;
    }
    match [lowest, highest].into_iter().find(|position| !(0..i128::from(len)).contains(position)) {
        Some(position) => Err(Fault::IteratorOutside { position, len }),
        None => Ok(count),
    }
}
