//! Inputs and literals.

use weld_data::{Literal, Scalar, Type, TypeKind, Value};
use weld_ir::{UnaryOp, eval};

use super::dice::Dice;
use super::expr::TYPICAL_LEN;
use super::{Expr, Extent, Generator, commas};

pub const LONGEST_CONSTANT: usize = 9;

/// Short and long words with common beginnings, and bytes that order differently when signed.
const WORDS: [&str; 12] = [
    "",
    "a",
    "a\0",
    "ab",
    "b",
    "é",
    "z # \"q\"\n",
    "eight by",
    "sixteen bytes ok",
    "sixteen bytes ok!",
    "a longer text that differs at the end: 1",
    "a longer text that differs at the end: 2",
];

/// Often next to a multiple of a vector width.
pub fn length(dice: &Dice) -> usize {
    choose!(dice,
        1 => 0,
        1 => 1,
        6 => dice.count(2..=12),
        12 => dice.pick(&[8, 8, 16, 16, 24, 32, 32, 48, 64, 64, 128, 256]) + dice.count(0..=2) - 1,
        8 => dice.count(13..=100),
        2 => dice.count(101..=400),
    )
}

impl Generator {
    /// A new input of a key type.
    pub fn input(&mut self, ty: Type) -> Expr {
        let len = self.input_len();
        self.input_of_len(ty, len)
    }

    pub fn input_len(&self) -> usize {
        let len = if self.dice.percent(80) { self.rows } else { length(&self.dice) };
        if len <= self.room() { len } else { self.dice.count(1..=self.room().min(20)) }
    }

    /// `len` is for the outermost vectors.
    pub fn input_of_len(&mut self, ty: Type, len: usize) -> Expr {
        let edges = self.dice.pick(&[0, 0, 0, 4, 15, 60]);
        self.input_with(ty, self.data(ty, Some(len), &|scalar| self.literal(scalar, edges)))
    }

    pub fn input_with(&mut self, ty: Type, value: Value) -> Expr {
        let mut input = Expr::new(ty, self.name("p"));
        let mut lens = Vec::new();
        leaf_lens(&value, &mut lens);
        for (extent, len) in input.extents.iter_mut().zip(&lens) {
            *extent = len.map_or(*extent, Extent::Exactly);
        }
        let is_small = lens.iter().flatten().all(|&len| len <= LONGEST_CONSTANT);
        if is_small && self.dice.percent(self.constant_inputs) {
            let text = self.value_text(&value, ty);
            self.parts.constants.push(format!("let {input} = {text};"));
        } else {
            let param = format!("{input}: {}", self.type_text(ty));
            self.parts.params.push((param, value));
        }
        self.declare_input(input)
    }

    /// A number that the generator knows, and the compiler only sometimes.
    pub fn known(&mut self, number: i64) -> String {
        if self.dice.percent(40) {
            self.input_with(Scalar::I64.into(), number.into()).text
        } else {
            self.literal_text(number.into())
        }
    }

    pub fn data(&self, ty: Type, len: Option<usize>, literal: &dyn Fn(Scalar) -> Literal) -> Value {
        match *ty.kind() {
            TypeKind::Scalar(scalar) => literal(scalar).into(),
            TypeKind::Str => Value::Str(self.dice.pick(&WORDS).into()),
            TypeKind::Struct(ref fields) => {
                Value::Struct(fields.iter().map(|&field| self.data(field, len, literal)).collect())
            }
            TypeKind::Vec(element) => {
                let len = len.unwrap_or_else(|| {
                    let longest = if self.dice.percent(3) { 40 } else { TYPICAL_LEN };
                    self.dice.count(0..=longest).min(self.dice.count(1..=2 * longest))
                });
                Value::Vec((0..len).map(|_| self.data(element, None, literal)).collect())
            }
            _ => unreachable!("a host cannot make a {ty}"),
        }
    }

    /// Small, so that comparisons and keys often match, or by the chance `edges` extreme.
    pub fn literal(&self, scalar: Scalar, edges: usize) -> Literal {
        let dice = &self.dice;
        if !dice.percent(edges) || scalar == Scalar::Bool {
            let small = if scalar.is_signed() { dice.long(-6..=12) } else { dice.long(0..=18) };
            return choose!(dice,
                1 if !scalar.is_float() => Literal::number(scalar, small),
                1 if scalar.is_float() => Literal::float(scalar, (small - 6) as f64),
                1 if scalar.is_float() => {
                    Literal::float(scalar, dice.long(-60..=120) as f64 / 10.0)
                },
            );
        }
        let step = |from: Literal, by: i64| {
            Literal::from_bits(scalar, from.bits().wrapping_add_signed(by))
        };
        let power = 1i128 << dice.pick(&[7, 8, 15, 16, 24, 31, 32, 53, 63, 64]);
        let near_power = step(
            if scalar.is_float() {
                Literal::float(scalar, power as f64)
            } else {
                Literal::from_bits(scalar, power as u64)
            },
            dice.long(-1..=1),
        );
        let magnitude = choose!(dice,
            2 => step(Literal::number(scalar, 0), dice.long(0..=1)),
            2 => step(scalar.greatest(), dice.long(-1..=0)),
            1 => scalar.least(),
            3 => near_power,
            2 => Literal::number(scalar, dice.long(..) >> dice.long(0..56)),
            2 if scalar.is_float() => Literal::float(scalar, f64::NAN),
        );
        if dice.percent(40) { eval::unary(UnaryOp::Neg, magnitude) } else { magnitude }
    }

    pub fn constant(&self, ty: Type) -> Expr {
        let value = self.data(ty, None, &|scalar| self.literal(scalar, 10));
        let constant = Expr::new(ty, self.value_text(&value, ty));
        match value {
            Value::Vec(items) => constant.with(Extent::Exactly(items.len())),
            _ => constant,
        }
    }

    pub fn text_literal(&self) -> Expr {
        let word = self.dice.pick(&WORDS);
        expr!(Type::vec(Scalar::I8.into()), "{word:?}").with(Extent::Exactly(word.len()))
    }

    pub fn value_text(&self, value: &Value, ty: Type) -> String {
        match (value, ty.element()) {
            (Value::Scalar(literal), _) => self.literal_text(*literal),
            (Value::Str(_), _) => format!("({value} : str)"),
            (Value::Vec(items), _) if items.is_empty() => format!("([] : {ty})"),
            (Value::Vec(items), Some(element)) => {
                format!("[{}]", commas(items.iter().map(|item| self.value_text(item, element))))
            }
            (Value::Struct(fields), _) => {
                let fields = fields.iter().zip(ty.fields());
                format!("{{{}}}", commas(fields.map(|(field, (ty, _))| self.value_text(field, ty))))
            }
            _ => unreachable!("a {ty} has no literal"),
        }
    }

    pub fn literal_text(&self, literal: Literal) -> String {
        let (scalar, bits) = (literal.scalar(), literal.bits());
        let suffix = match scalar {
            Scalar::Bool => return literal.to_string(),
            Scalar::I8 => "c",
            Scalar::I16 => "si",
            Scalar::I32 | Scalar::F64 => "",
            Scalar::I64 => "L",
            Scalar::F32 => "f",
            _ => return format!("{scalar}({}L)", bits as i64),
        };
        let digits = literal.to_string().replace("inf", "1e999");
        match &*digits {
            "NaN" => format!("(0.0{suffix} / 0.0{suffix})"),
            _ if digits.starts_with('-') => format!("({digits}{suffix})"),
            _ => choose!(self.dice,
                30 => format!("{digits}{suffix}"),
                1 if scalar == Scalar::I64 => format!("{bits:#x}{suffix}"),
                1 if scalar.is_signed() => format!("{bits:#b}{suffix}"),
            ),
        }
    }
}

fn leaf_lens(value: &Value, lens: &mut Vec<Option<usize>>) {
    match value {
        Value::Struct(fields) => fields.iter().for_each(|field| leaf_lens(field, lens)),
        Value::Vec(items) => lens.push(Some(items.len())),
        Value::Str(bytes) => lens.push(Some(bytes.len())),
        _ => lens.push(None),
    }
}
