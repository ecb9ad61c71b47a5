//! The sizes of tuple that both Rust interfaces take.

/// Calls a macro for each size of tuple, with its C struct, and the index and two type parameters
/// of each field.
macro_rules! each_tuple {
    ($apply:ident) => {
        each_tuple!($apply [] Struct1 0 T0 U0 Struct2 1 T1 U1 Struct3 2 T2 U2 Struct4 3 T3 U3
            Struct5 4 T4 U4 Struct6 5 T5 U5 Struct7 6 T6 U6 Struct8 7 T7 U7 Struct9 8 T8 U8
            Struct10 9 T9 U9 Struct11 10 T10 U10 Struct12 11 T11 U11);
    };
    ($apply:ident [$($done:tt)*]) => {};
    ($apply:ident [$($done:tt)*] $name:ident $index:tt $t:ident $u:ident $($rest:tt)*) => {
        $apply!($name($($done)* $index $t $u));
        each_tuple!($apply [$($done)* $index $t $u,] $($rest)*);
    };
}
