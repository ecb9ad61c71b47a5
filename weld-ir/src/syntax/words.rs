//! Reserved words and operators.

use weld_data::Scalar;

use crate::{BinaryOp, CompareOp, MathFn};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keyword {
    Builtin(Builtin),
    Scalar(Scalar),
    /// A word with a syntax of its own.
    Other,
}

impl Keyword {
    pub fn of(word: &str) -> Option<Keyword> {
        match word {
            "let" | "macro" | "type" | "true" | "false" | "cudf" | "deserialize" | "vec"
            | "dict" | "simd" | "appender" | "merger" | "dictmerger" | "groupmerger"
            | "vecmerger" => Some(Keyword::Other),
            _ => Builtin::of(word).map(Keyword::Builtin).or_else(|| {
                Scalar::ALL.into_iter().find(|scalar| scalar.name() == word).map(Keyword::Scalar)
            }),
        }
    }
}

macro_rules! builtins {
    ($($variant:ident $name:literal $counts:expr,)*) => {
        /// A reserved word that is used in call form.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Builtin {
            $($variant,)*
            Math(MathFn),
        }

        impl Builtin {
            fn of(word: &str) -> Option<Builtin> {
                match word {
                    $($name => Some(Builtin::$variant),)*
                    _ => MathFn::ALL.into_iter().find(|f| f.name() == word).map(Builtin::Math),
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Builtin::$variant => $name,)*
                    Builtin::Math(function) => function.name(),
                }
            }

            /// The operand counts that it takes. None stands for any count but zero.
            pub fn operand_counts(self) -> &'static [usize] {
                match self {
                    $(Builtin::$variant => &$counts,)*
                    Builtin::Math(_) => &[1],
                }
            }
        }
    };
}

builtins! {
    If "if" [3],
    Select "select" [3],
    Iterate "iterate" [2],
    For "for" [3],
    Merge "merge" [2],
    Result "result" [1],
    Assert "assert" [1],
    Zip "zip" [],
    Iter "iter" [1, 4],
    RangeIter "rangeiter" [3],
    NdIter "nditer" [6],
    SimdIter "simditer" [1],
    FringeIter "fringeiter" [1],
    Broadcast "broadcast" [1],
    Len "len" [1],
    Lookup "lookup" [2],
    OptLookup "optlookup" [2],
    KeyExists "keyexists" [2],
    Slice "slice" [3],
    Sort "sort" [2],
    ToVec "tovec" [1],
    Serialize "serialize" [1],
    Min "min" [2],
    Max "max" [2],
    Pow "pow" [2],
}

impl Builtin {
    pub fn is_iterator(self) -> bool {
        use Builtin::*;
        matches!(self, Iter | RangeIter | NdIter | SimdIter | FringeIter)
    }
}

/// A binary operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    Binary(BinaryOp),
    Compare(CompareOp),
}

/// Each operator with its level. A higher level binds tighter.
const OPERATORS: [(&str, Operator, u8); 16] = [
    ("||", Operator::Or, 1),
    ("&&", Operator::And, 2),
    ("|", Operator::Binary(BinaryOp::Or), 3),
    ("^", Operator::Binary(BinaryOp::Xor), 4),
    ("&", Operator::Binary(BinaryOp::And), 5),
    ("==", Operator::Compare(CompareOp::Eq), 6),
    ("!=", Operator::Compare(CompareOp::Ne), 6),
    ("<", Operator::Compare(CompareOp::Lt), 7),
    ("<=", Operator::Compare(CompareOp::Le), 7),
    (">", Operator::Compare(CompareOp::Gt), 7),
    (">=", Operator::Compare(CompareOp::Ge), 7),
    ("+", Operator::Binary(BinaryOp::Add), 8),
    ("-", Operator::Binary(BinaryOp::Sub), 8),
    ("*", Operator::Binary(BinaryOp::Mul), 9),
    ("/", Operator::Binary(BinaryOp::Div), 9),
    ("%", Operator::Binary(BinaryOp::Rem), 9),
];

impl Operator {
    /// The operator that `symbol` spells, and its level.
    pub fn of(symbol: &str) -> Option<(Operator, u8)> {
        OPERATORS.iter().find(|entry| entry.0 == symbol).map(|entry| (entry.1, entry.2))
    }

    /// The symbol, or the name of an operation that is written as a call.
    pub fn spelling(self) -> &'static str {
        match self {
            Operator::Binary(BinaryOp::Min) => "min",
            Operator::Binary(BinaryOp::Max) => "max",
            Operator::Binary(BinaryOp::Pow) => "pow",
            _ => OPERATORS.iter().find(|entry| entry.1 == self).expect("it is in the table").0,
        }
    }
}
