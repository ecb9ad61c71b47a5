//! Constants as expressions that can be any operand.

use weld_data::{Literal, Scalar, Type};

/// The text of a scalar.
pub fn scalar(literal: Literal) -> String {
    let suffix = match literal.scalar() {
        Scalar::Bool | Scalar::I32 | Scalar::F64 => "",
        Scalar::I8 => "c",
        Scalar::I16 => "si",
        Scalar::I64 => "L",
        Scalar::F32 => "f",
        unsigned => return format!("{unsigned}({}L)", literal.bits() as i64),
    };
    match literal.as_float() {
        Some(value) if value.is_nan() => format!("(0.0{suffix} / 0.0{suffix})"),
        Some(f64::INFINITY) => format!("1e999{suffix}"),
        Some(f64::NEG_INFINITY) => format!("-1e999{suffix}"),
        _ => format!("{literal}{suffix}"),
    }
}

/// A `vec[i8]` or a `str` of any bytes.
pub(super) fn text(bytes: &[u8], ty: Type) -> String {
    // Each escape of Rust's is one of Weld's.
    if let Ok(text) = str::from_utf8(bytes) {
        return format!("{text:?}: {ty}");
    }
    let bytes: Vec<_> = bytes.iter().map(|&byte| scalar((byte as i8).into())).collect();
    format!("deserialize[{ty}](serialize([{}]))", bytes.join(", "))
}
