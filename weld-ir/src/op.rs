//! The operations of the IR.

use std::sync::Arc;

use weld_data::{Literal, MergeOp, Type};

/// What a statement does. Each is described as `operands -> results`, where `x..` stands for the
/// leaves of `x`. Lengths, counts and indices are `i64`. "Vector" includes `str`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `-> scalar`
    Const(Literal),
    /// `-> vec[i8]` or `str`: a string literal.
    Text(Arc<[u8]>),
    /// `x -> y`
    Unary(UnaryOp),
    /// `x -> y`, on a float.
    Math(MathFn),
    /// `a, b -> c`. Integer division and remainder fail on a zero divisor.
    Binary(BinaryOp),
    /// `a, b -> a * b`, on floats. A merger that adds it may skip its rounding.
    Product,
    /// `a, b -> bool`, on scalars or vectors of a key type.
    Compare(CompareOp),
    /// `a, b -> i32`: the total order of the `compare` macro, on the operands that `Compare` takes.
    Order,
    /// `x -> y`, between scalars. The target is the result's type.
    Cast,
    /// `condition, a, b -> c`, on any type but a builder.
    Select,
    /// `condition, details.. ->`. Fails if the condition is false.
    Check(Check),

    /// `first.., second.., ... -> vec`, of any number of elements.
    MakeVec,
    /// `vector -> length`
    Len,
    /// `vector, index -> element..`. Fails outside the vector.
    Lookup,
    /// `vector, index -> element..`, unchecked. The index is valid because of the count of an
    /// enclosing loop or the condition of an enclosing branch, so this never moves out of either.
    Element,
    /// `vector, index -> element..`, of a key type, with zeros outside the vector.
    Peek,
    /// `vec[u8], index -> bool`: a bit, the lowest of each byte first. It is false outside the vector.
    Bit,
    /// `vec[u8], index -> u64`: eight bytes, the first lowest. It is 0 outside the vector, and has zeros
    /// for what is past the end.
    Word,
    /// `vector, start, count -> vector`. Fails on a negative start.
    Slice,
    /// `vec -> vec`: the same vector of scalars, which is now only read, and many times over. A
    /// vectorized loop may copy it into a layout that suits its lanes.
    Pack,
    /// `vec -> vec`, with the region `a.., b.. -> i32`. With a limit as a second operand it gives
    /// only that many elements, or all if the limit is negative.
    Sort,
    /// `dict, key.. -> found, value..`, with zeros for a missing key.
    Probe,
    /// `dict -> vec[{key, value}]`
    ToVec,
    /// `value.. -> vec[u8]`, for a value of this type.
    Serialize(Type),
    /// `vec[u8] -> value..`, for a value of this type. Fails on bad input.
    Deserialize(Type),
    /// `first.., second.., ... -> result..`: calls a C function. It is pure, but runs only on
    /// paths that the program takes.
    Cudf { name: Arc<str>, params: Vec<Type>, result: Type },

    /// `-> bytes`: the run's memory limit. It may only choose between forms that give the same value.
    MemoryLimit,
    /// `-> bytes`: the size of a core's own cache. It may only choose how merges are grouped. The
    /// interpreter and printed text take it to be endless.
    CacheSize,
    /// `a, b -> a`. Fails unless the two counts are equal. A loop that relies on that must take
    /// its count from the result, which keeps it behind the check.
    SameCount,
    /// `start, end, step -> count`. Fails as [`weld_data::counts::range`] does.
    RangeCount,
    /// `length, start, end, step -> count`. Fails as [`weld_data::counts::strided`] does.
    StridedCount,
    /// `length, start, shape, strides -> count`. Fails as [`weld_data::counts::grid`] does.
    GridCount,

    /// `-> builder`, `vec -> vecmerger`, or `value.. -> merger`, which starts from that value in place
    /// of the identity. The first value that a program gives a merger is an ordinary merge.
    NewBuilder,
    /// `builder, value.. ->`. A vecmerger fails outside its vector.
    Merge,
    /// `vecbuilder, limit ->`, with the region of a `Sort`. It may drop the elements that such a
    /// sort puts beyond the limit, and sort the rest. No pass follows the one that adds it.
    Trim,
    /// `vecbuilder -> vec`, valid until the next merge. It is empty, or holds the last element that
    /// a `Trim` kept: a new element that does not precede that one need not be merged.
    Cutoff,
    /// `vecbuilder, length ->`, on numbers. Combines each element into the one at its position modulo
    /// the length, and keeps that many. With an endless `CacheSize` there are no more than that.
    Fold(MergeOp),
    /// `builder -> value..`. The handle is dead afterwards.
    Finish,

    /// `condition -> results..`, with the regions `-> results..` for true and for false.
    ///
    /// A builder is among the results only if the branches yield different ones. Yielding a
    /// handle, like passing it to `Iterate`, moves it: its old name is dead afterwards.
    If,
    /// `count ->`, with the region `index ->`, run for each index from 0 up to the count, which is
    /// never negative. The body only merges into builders made outside it.
    For,
    /// `state.. -> state..`, with the region `state.. -> state.., again`. A builder that the body
    /// always hands on in its own place is not part of the state: the body merges into it directly.
    Iterate,
}

/// What an [`Op::Check`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// A false `assert`. It has no details.
    Assert,
    /// A missing key of this type, whose leaves are the details.
    KeyFound(Type),
    /// An index outside a vector that is not stored. The details are the index and the length.
    Inside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    Not,
    Abs,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, with ties to even.
    Rint,
}

impl UnaryOp {
    /// Those that are written as calls.
    pub const CALLS: [UnaryOp; 5] = {
        use UnaryOp::*;
        [Abs, Floor, Ceil, Trunc, Rint]
    };

    /// The symbol or name in Weld.
    pub fn spelling(self) -> &'static str {
        ["-", "!", "abs", "floor", "ceil", "trunc", "rint"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Min,
    Max,
    Pow,
    Atan2,
    Hypot,
    CopySign,
    /// The count is unsigned, and may be the width or more.
    Shl,
    Shr,
}

impl BinaryOp {
    /// Those that are written as calls.
    pub const CALLS: [BinaryOp; 8] = {
        use BinaryOp::*;
        [Min, Max, Pow, Atan2, Hypot, CopySign, Shl, Shr]
    };

    /// The symbol or name in Weld. That of a math function is also its name in C.
    pub fn spelling(self) -> &'static str {
        [
            "+", "-", "*", "/", "%", "&", "|", "^", "min", "max", "pow", "atan2", "hypot",
            "copysign", "shl", "shr",
        ][self as usize]
    }

    /// Whether it is a routine of a math library, whose last bits are left open.
    pub fn is_math(self) -> bool {
        matches!(self, BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot)
    }

    /// Whether it takes about one machine instruction, and cannot fail.
    pub fn is_trivial(self) -> bool {
        !matches!(self, BinaryOp::Div | BinaryOp::Rem) && !self.is_math()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MathFn {
    Exp,
    Log,
    Sqrt,
    Erf,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Log1p,
    Expm1,
    Log2,
    Log10,
    Exp2,
    Cbrt,
    Asinh,
    Acosh,
    Atanh,
    Erfc,
}

impl MathFn {
    pub const ALL: [MathFn; 23] = {
        use MathFn::*;
        [
            Exp, Log, Sqrt, Erf, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Log1p, Expm1,
            Log2, Log10, Exp2, Cbrt, Asinh, Acosh, Atanh, Erfc,
        ]
    };

    /// The name in Weld and in C.
    pub fn name(self) -> &'static str {
        [
            "exp", "log", "sqrt", "erf", "sin", "cos", "tan", "asin", "acos", "atan", "sinh",
            "cosh", "tanh", "log1p", "expm1", "log2", "log10", "exp2", "cbrt", "asinh", "acosh",
            "atanh", "erfc",
        ][self as usize]
    }
}
