//! The operations of the IR. Each is described as `operands -> results`.

use crate::error::Fault;
use crate::runtime::Routine;
use crate::{Constant, Kinds};

/// A *position* is an `int` that is known to be within its container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(Constant),
    /// What stands in for no value.
    Zero,
    /// `x -> x`, as a type that holds more.
    Widen,
    /// `optional -> x`, or zeros.
    Unwrap,
    IsNone,
    Tuple,
    Field(usize),
    /// `condition, a, b -> c`
    Select,
    /// `condition ->`. Fails if that is false.
    Check(Fault),
    Not,

    /// An operator on numbers, by Python's rules or NumPy's.
    Binary(Operator),
    Unary(Unary),
    /// `a, b -> bool`, of numbers or of two values of one type.
    Compare(Comparison),
    /// `bool, a, b -> bool`: that, as NumPy's if either number is NumPy's.
    Verdict,
    /// `number -> bool`
    Truth,
    HasKind(Kinds),
    /// `number -> number`, of the result's one kind. Characters count as `int`s.
    Convert(Conversion),
    /// A function of the C library on floats of one kind. It fails as `math` does, if that is Python's.
    Math(&'static str),
    /// Arithmetic on `int`s that cannot go wrong.
    Plain(Plain),

    /// `container -> int`, also of text.
    Len,
    Extent(usize),
    /// `index, length -> position`. Fails outside the length, and below 0 unless it wraps.
    Position {
        wraps: bool,
    },
    /// `container, positions.. -> element`, also of text.
    Load,
    /// `container, positions.., element ->`
    Store,
    /// `a, b -> bool`: whether two lists or dictionaries are one object.
    Same,
    /// `deque or dict -> int`: changes when a loop over it would lose its place.
    Shifts,

    NewList,
    Append,
    /// `list, other ->`
    Extend,
    /// `list, position, item ->`. The position may be the length.
    Insert,
    /// `list, position, count ->`
    Remove,
    /// `list, position, count, other ->`
    Splice,
    /// `list, position, step, count -> list`
    Slice,
    /// `list, times -> list`
    Repeat,
    /// `list, keys, is_reversed ->`
    Sort,

    NewDict,
    /// `dict -> int`: its positions, with those of removed entries.
    Span,
    /// `dict, position -> bool`
    IsLive,
    Has,
    /// `dict, key -> item`. Fails if the key is missing.
    Get,
    /// `dict, key, default -> item`
    GetOr,
    Put,
    /// `dict, key ->`, if it is there.
    Discard,
    Clear,

    /// `extents.. -> array`, of any bits.
    NewArray,
    /// `array, element ->`
    Fill,
    /// `array, source ->`, of one shape. They may overlap.
    Assign,
    /// `array, position -> array`, without this axis.
    Row(usize),
    /// `array, position, step, count -> array`
    Narrow(usize),
    Transpose,
    /// `array -> bool`: whether its strides are those of C order.
    IsDense,
    /// `array, extents.. -> array`, both in C order and of one size.
    Reshape,

    /// A function of the runtime that changes nothing.
    Routine(Routine),
    /// `arguments.. -> result`: one of the program's recursive functions.
    Call(usize),

    /// `-> results..`, which a jump to its label gives.
    Scope,
    /// `from, to, state.. -> state..`
    For,
    /// `state.. ->`. Its index counts from 0, and only a jump out of it ends it.
    While,

    /// `container, keys.., term ->`: combines the term into an element. A missing key takes it as it is.
    Accumulate(Update),
    /// `-> builder`, of the type of what it takes and gives.
    Open(Builder),
    /// `builder, value ->`
    Merge,
    /// `builder, key -> bool`. If it is false, a value with this key need not be merged.
    MayWin,
    /// `builder -> was_merged, value`
    Close,
    /// `container, positions.. ->`: notes the element, so that a later store can be undone.
    Remember,
    /// `value ->`: keeps it from the collector until the divided loop ends.
    Keep,
    /// `written, others.. -> bool`: whether no memory of the first is reached twice.
    Apart,
    /// `from, to, attempt, cost, setup, writes, captures -> partials, done, until`. It runs the rows
    /// before `done` in pieces. Those from there to `until` are left to run in order.
    Divide(usize),
    /// `key -> int`, not below 0. Equal keys of one type have the same.
    Hash,
    /// `gain -> bool`: whether that many nanoseconds repay dividing a loop.
    Repays,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    /// Of floats. The powers of integers are loops.
    Pow,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Neg,
    Pos,
    Invert,
    Abs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    /// The same test with the operands in the other order.
    pub fn mirrored(self) -> Comparison {
        use Comparison::*;
        [Eq, Ne, Gt, Ge, Lt, Le][self as usize]
    }

    /// The opposite test, unless an operand is NaN.
    pub fn opposite(self) -> Comparison {
        use Comparison::*;
        [Ne, Eq, Ge, Gt, Le, Lt][self as usize]
    }

    pub fn is_ordering(self) -> bool {
        !matches!(self, Comparison::Eq | Comparison::Ne)
    }

    pub fn holds(self, ordering: std::cmp::Ordering) -> bool {
        use std::cmp::Ordering as Is;
        [Is::is_eq, Is::is_ne, Is::is_lt, Is::is_le, Is::is_gt, Is::is_ge][self as usize](ordering)
    }

    pub fn symbol(self) -> &'static str {
        ["==", "!=", "<", "<=", ">", ">="][self as usize]
    }
}

/// What a conversion to an integer does with a number that does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// As `int(x)` and `np.int8(x)`: only between NumPy's own kinds does it wrap.
    Call,
    /// As an index: a float fails thus.
    Index(Fault),
    /// As `array[i] = x`: only NumPy's kinds wrap, and only into unsigned ones.
    Assign,
    /// As `astype`: everything wraps.
    Cast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plain {
    Add,
    Sub,
    Mul,
    Min,
    Max,
}

/// How a value joins those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Fold(Operator),
    /// It takes their place if it compares thus with them.
    Best(Comparison),
    /// It takes their place.
    Last,
    /// It counts only if there are none.
    First,
    /// It is added to their list or set.
    Collect,
}

/// State that a loop only writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builder {
    Fold(Operator),
    /// Of tuples that start with their key. A key that is NaN never wins.
    Best(Comparison),
    Last,
}

/// What an operation does with the container that is its first operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Nothing,
    /// It reads how many elements there are.
    Measures,
    Reads,
    Writes,
    /// It writes, and may change how many there are.
    Resizes,
}

impl Op {
    pub fn access(&self) -> Access {
        use Op::*;
        match self {
            Len | Span | Shifts => Access::Measures,
            Load | Slice | Repeat | IsLive | Has | Get | GetOr | Remember => Access::Reads,
            Store | Sort | Fill | Assign => Access::Writes,
            Append | Extend | Insert | Remove | Splice | Put | Discard | Clear | Accumulate(_) => {
                Access::Resizes
            }
            _ => Access::Nothing,
        }
    }

    pub fn writes(&self) -> bool {
        matches!(self.access(), Access::Writes | Access::Resizes)
    }

    /// Whether it may read all that its operands lead to.
    pub fn reads_deeply(&self) -> bool {
        use Op::*;
        matches!(self, Compare(_) | Routine(_) | Call(_) | Apart | Divide(_))
            || matches!(self, Extend | Splice | Sort | Assign)
    }

    /// Whether its results follow from its operands alone.
    pub fn is_arithmetic(&self) -> bool {
        use Op::*;
        let has_state = matches!(self, Close | MayWin | Scope | For | While);
        self.access() == Access::Nothing
            && !(self.has_effect() || self.creates() || self.reads_deeply() || has_state)
    }

    /// Whether it does something besides giving results and failing. Regions are not looked into.
    pub fn has_effect(&self) -> bool {
        use Op::*;
        self.writes() || matches!(self, Call(_) | Merge | Remember | Keep | Divide(_))
    }

    /// Whether its result is a new object each time.
    pub fn creates(&self) -> bool {
        use Op::*;
        matches!(self, NewList | Slice | Repeat | NewDict | NewArray | Open(_))
            || matches!(self, Routine(routine) if routine.gives_list())
    }

    pub fn may_fail(&self) -> bool {
        use Op::*;
        match self {
            Check(_) | Binary(_) | Unary(_) | Math(_) | Position { .. } | Get => true,
            NewArray | Routine(_) => true,
            Convert(how) => *how != Conversion::Cast,
            _ => false,
        }
    }

    /// Whether it may take memory that only a collection frees.
    pub fn allocates(&self) -> bool {
        use Op::*;
        self.creates() && !matches!(self, Open(_))
            || self.access() == Access::Resizes
            || matches!(self, Routine(_) | Call(_) | Divide(_) | Assign)
    }
}
