//! Reserved words and operators.

use weld_data::Scalar;

use crate::{BinaryOp, CompareOp, MathFn, UnaryOp};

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
            _ => Builtin::of(word)
                .filter(|builtin| builtin.is_reserved())
                .map(Keyword::Builtin)
                .or_else(|| {
                    Scalar::ALL
                        .into_iter()
                        .find(|scalar| scalar.name() == word)
                        .map(Keyword::Scalar)
                }),
        }
    }
}

macro_rules! builtins {
    ($($variant:ident $name:literal $counts:expr,)*) => {
        /// A word that is used in call form.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Builtin {
            $($variant,)*
            Unary(UnaryOp),
            Binary(BinaryOp),
            Math(MathFn),
        }

        impl Builtin {
            pub fn of(word: &str) -> Option<Builtin> {
                match word {
                    $($name => Some(Builtin::$variant),)*
                    _ => (UnaryOp::CALLS.map(Builtin::Unary).into_iter())
                        .chain(BinaryOp::CALLS.map(Builtin::Binary))
                        .chain(MathFn::ALL.map(Builtin::Math))
                        .find(|builtin| builtin.name() == word),
                }
            }

            pub fn names<'a>() -> impl Iterator<Item = &'a str> {
                let others = UnaryOp::CALLS.map(UnaryOp::spelling).into_iter();
                let others = others.chain(BinaryOp::CALLS.map(BinaryOp::spelling));
                [$($name),*].into_iter().chain(others).chain(MathFn::ALL.map(MathFn::name)).map(|it| it as &str)
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Builtin::$variant => $name,)*
                    Builtin::Unary(op) => op.spelling(),
                    Builtin::Binary(op) => op.spelling(),
                    Builtin::Math(function) => function.name(),
                }
            }

            /// The operand counts that it takes. None stands for any count but zero.
            pub fn operand_counts(self) -> &'static [usize] {
                match self {
                    $(Builtin::$variant => &$counts,)*
                    Builtin::Unary(_) | Builtin::Math(_) => &[1],
                    Builtin::Binary(_) => &[2],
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
}

impl Builtin {
    /// Only the words of Weld 0.4 are reserved, so that its programs may use any other name.
    fn is_reserved(self) -> bool {
        use MathFn::*;
        match self {
            Builtin::Unary(_) => false,
            Builtin::Binary(op) => matches!(op, BinaryOp::Min | BinaryOp::Max | BinaryOp::Pow),
            Builtin::Math(function) => matches!(
                function,
                Exp | Log | Sqrt | Erf | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh
            ),
            _ => true,
        }
    }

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

    pub fn spelling(self) -> &'static str {
        OPERATORS.iter().find(|entry| entry.1 == self).expect("it is in the table").0
    }
}
