//! The Rust types of Weld's scalars.

/// Evaluates `$body` with `$native` as the Rust type of `$scalar`.
macro_rules! with_native {
    ($scalar:expr, $native:ident => $body:expr) => {
        $crate::native::with_native!($scalar, $native, $body, Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8,
            U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
    };
    ($scalar:expr, $native:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $scalar {
            $(weld::Scalar::$variant => {
                type $native = $rust;
                $body
            })*
        }
    };
}
pub(crate) use with_native;
