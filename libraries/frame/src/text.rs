//! Text, which is UTF-8 and counts in characters.

use weld::{Object, Scalar};

use crate::plan::{COSTLY, Case, Expr, Id, SCAN_COST, Shared, formula};
use crate::{Backing, Column, Frame, Kind, Result, Type};

const LONGEST_BY_WORDS: usize = 32;

/// Every byte but those from 128 to 191 begins a character.
const CHARACTERS: &str = "len(filter($a, |c| (c & u8(192)) != u8(128)))";
/// The byte at which character `$b` begins, or one past the end. As many bytes as characters are left
/// never go too far, so it takes up to a word of them at a time, and then the rest of the last character.
const OFFSET: &str = "let ones = u64(72340172838076673L); \
    let at = iterate({0L, $b}, |s| let step = min(s.$1, 8L); let w = word($a, s.$0); \
    let inner = shl(shr(w, u64(7)) & (shr(w, u64(6)) ^ ones) & ones, u64(8L * (8L - max(step, 1L)))); \
    let left = s.$1 - step + i64(shr(inner * ones, u64(56))); \
    {{s.$0 + step, left}, (left > 0L) & (s.$0 + step < len($a))}).$0; \
    let w = word($a, at) ^ u64(8421504); \
    at + i64((w & u64(192)) == u64(0)) + i64((w & u64(49344)) == u64(0)) + i64((w & u64(12632256)) == u64(0))";
const CONTAINS: &str = "len(filter(rangeiter(0L, max(len($a) - len($b) + 1L, 0L), 1L), \
    |at| slice($a, at, len($b)) == $b)) > 0L";

/// The code point of the character that begins with the byte `c`, which is at `i` in `$a`.
const DECODED: &str = "let x = i32(c); let y = i32(peek($a, i + 1L)) & 63; \
    let z = y * 64 + (i32(peek($a, i + 2L)) & 63); let w = z * 64 + (i32(peek($a, i + 3L)) & 63); \
    select(x < 128, x, select(x < 224, (x & 31) * 64 + y, \
    select(x < 240, (x & 15) * 4096 + z, (x & 7) * 262144 + w)))";
/// The builder `b` with the bytes of the code point `n`.
const ENCODED: &str = "let more = i32(n >= 128) + i32(n >= 2048) + i32(n >= 65536); \
    let first = select(more == 0, n, shr(65408, more) | shr(n, 6 * more)); \
    let b = merge(b, u8(first)); if(more == 0, b, \
    let b = if(more > 2, merge(b, u8(128 | (shr(n, 12) & 63))), b); \
    let b = if(more > 1, merge(b, u8(128 | (shr(n, 6) & 63))), b); merge(b, u8(128 | (n & 63))))";

/// Whether the bytes `x`, `y` and `z` begin with white space of one, two and three bytes.
const IS_SPACE: [&str; 3] = [
    "((x >= 9) & (x <= 13)) | ((x >= 28) & (x <= 32))",
    "(x == 194) & ((y == 133) | (y == 160))",
    "(let w = x * 65536 + y * 256 + z; (w == 14785152) | ((w >= 14844032) & (w <= 14844042)) \
     | (w == 14844072) | (w == 14844073) | (w == 14844079) | (w == 14844319) | (w == 14909568))",
];

/// A test of a text against a piece of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum TextTest {
    StartsWith,
    EndsWith,
    Contains,
}

/// The ends of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Sides {
    Left,
    Right,
    Both,
}

/// Whether a text begins with `piece`, or with `is_whole` is that. Short ones are compared by words.
pub fn begins_with(text: &Expr, piece: &str, is_whole: bool) -> Expr {
    let len = Expr::literal(piece.len() as i64);
    if piece.len() > LONGEST_BY_WORDS {
        let code = if is_whole { "$a == $b" } else { "slice($a, 0L, len($b)) == $b" };
        return formula!(code, text, Expr::shared(&Shared::text(piece))).costly(2.0 * COSTLY);
    }
    let is_same = |(at, bytes): (usize, &[u8])| {
        let (mut own, mut mask) = ([0; 8], [0; 8]);
        own[..bytes.len()].copy_from_slice(bytes);
        mask[..if is_whole { 8 } else { bytes.len() }].fill(u8::MAX);
        let [own, mask] = [own, mask].map(|bytes| Expr::literal(u64::from_le_bytes(bytes)));
        let word = text.word(8 * at).costly(COSTLY);
        formula!("($a & $b) == $c", word, mask, own)
    };
    let has_len = formula!(if is_whole { "$a == $b" } else { "$a >= $b" }, text.byte_len(), len);
    // The words are one condition, since the later ones seldom decide.
    let words = piece.as_bytes().chunks(8).enumerate().map(is_same);
    has_len.and(words.reduce(|a, b| formula!("$a & $b", a, b)))
}

impl Column {
    pub(crate) fn text(&self) -> Result<&Expr> {
        if self.ty.is_text() { Ok(&self.value) } else { self.refuse("a method for text") }
    }

    fn with_text(&self, text: Expr) -> Result<Column> {
        Column::new(&self.rows, self.ty.clone(), text, self.valid.clone())
    }

    /// Each text between the two bytes that `ends` finds in it, whatever the case of its letters.
    fn between(&self, ends: impl FnOnce(&Expr) -> [Expr; 2]) -> Result<Column> {
        self.with_text(self.text()?.part(|text| {
            let [start, stop] = ends(text);
            formula!("slice($a, max($b, 0L), max($c - $b, 0L))", text, start, stop)
                .costly(SCAN_COST)
        }))
    }

    /// The number of characters in each text.
    pub fn text_len(&self) -> Result<Column> {
        self.counting(formula!(CHARACTERS, self.text()?).costly(SCAN_COST))
    }

    /// A count for each text, in the type of its offsets.
    pub(crate) fn counting(&self, count: Expr) -> Result<Column> {
        let is_narrow = self.ty.kind == Kind::Text { is_large: false };
        let (scalar, count) = if is_narrow {
            (Scalar::I32, formula!("i32($a)", count))
        } else {
            (Scalar::I64, count)
        };
        Column::new(&self.rows, Type::number(scalar, self.ty.backing), count, None)?
            .missing_like(self)
    }

    /// The characters from `start` up to `stop`. A negative one counts from the end.
    pub fn text_slice(&self, start: Option<i64>, stop: Option<i64>) -> Result<Column> {
        self.between(|text| {
            let offset = |at: i64| {
                let number = Expr::literal(at);
                let from_end = || formula!("max($a + $b, 0L)", formula!(CHARACTERS, text), number);
                formula!(OFFSET, text, if at < 0 { from_end() } else { number.clone() })
            };
            [
                start.filter(|&at| at != 0).map_or_else(|| formula!("0L"), offset),
                stop.map_or_else(|| text.byte_len(), offset),
            ]
        })
    }

    /// In small letters, or else in capitals. If any text is not ASCII, `letters` is asked for all
    /// characters that change, each with what it becomes.
    pub fn text_case(
        &self,
        is_upper: bool,
        letters: impl FnOnce() -> Result<Vec<(char, char)>>,
    ) -> Result<Column> {
        let text = self.text()?;
        if !self.has_row(text.has_non_ascii(&self.rows).and(self.valid.clone()))? {
            return self.with_text(text.recased(if is_upper { Case::Upper } else { Case::Lower }));
        }
        let letters = letters()?;
        let steps = Shared::new(Id::of(&letters), 0, move |_| {
            let mut steps = vec![0; letters.iter().map(|it| it.0 as usize + 1).max().unwrap_or(0)];
            letters.iter().for_each(|&(from, to)| steps[from as usize] = to as i32 - from as i32);
            Ok(Object::from_vec(steps))
        });
        let changed = format!(
            "result(for($a, appender[u8], |b, i, c| if((c & u8(192)) == u8(128), b, \
             let own = ({DECODED}); let n = own + peek($b, i64(own)); {ENCODED})))"
        );
        self.with_text(formula!(changed, text, Expr::shared(&steps)).costly(SCAN_COST))
    }

    /// Without white space at these ends.
    pub fn text_strip(&self, sides: Sides) -> Result<Column> {
        // The length of the space whose first byte is `first(length)` bytes from `at`.
        let space = |first: fn(i64) -> i64| {
            let test = |(len, is_space): (i64, &&str)| {
                let [x, y, z] =
                    [0, 1, 2].map(|more| format!("i32(peek($a, at + {}L))", first(len) + more));
                format!("{len}L * i64((let x = {x}; let y = {y}; let z = {z}; {is_space}))")
            };
            (1..).zip(&IS_SPACE).map(test).collect::<Vec<_>>().join(" + ")
        };
        self.between(|text| {
            let skip = |from: &str, sign: char, space: String| {
                let code =
                    format!("iterate({from}, |at| let n = {space}; {{at {sign} n, n > 0L}})");
                formula!(code, text)
            };
            let start =
                if sides == Sides::Right { formula!("0L") } else { skip("0L", '+', space(|_| 0)) };
            let stop = match sides {
                Sides::Left => text.byte_len(),
                _ => skip("len($a)", '-', space(|len| -len)),
            };
            [start, stop]
        })
    }

    /// Whether each text passes the test for any of the pieces. A missing text gives `missing`, or
    /// without that false if the column has NumPy's backing.
    pub fn text_test(
        &self,
        test: TextTest,
        pieces: &[String],
        missing: Option<bool>,
    ) -> Result<Column> {
        let text = self.text()?;
        let passes = |piece: &String| match test {
            TextTest::StartsWith => begins_with(text, piece, false),
            TextTest::EndsWith => {
                let len = Expr::literal(piece.len() as i64);
                let end =
                    |text: &Expr| formula!("slice($a, max(len($a) - $b, 0L), -1L)", text, len);
                begins_with(&text.part(end), piece, true)
            }
            TextTest::Contains => {
                formula!(CONTAINS, text, Expr::shared(&Shared::text(piece))).costly(SCAN_COST)
            }
        };
        let Some(passes) = Expr::any(pieces.iter().map(passes)) else {
            return self.refuse("a test for no piece");
        };
        self.passing(passes, missing)
    }

    pub(crate) fn passing(&self, passes: Expr, missing: Option<bool>) -> Result<Column> {
        let (value, valid) = match missing.or((self.ty.backing == Backing::NumPy).then_some(false))
        {
            Some(true) => (passes.or(self.valid.as_ref().map(Expr::not)), None),
            Some(false) => (passes.and(self.valid.clone()), None),
            None => (passes, self.valid.clone()),
        };
        Column::new(&self.rows, Type::number(Scalar::Bool, self.ty.backing), value, valid)
    }
}

impl Frame {
    /// NumPy's text of a fixed width: `width` code points for each row, with zeros at the end.
    pub fn column_of_code_points(
        &self,
        points: &weld_array::Array,
        width: usize,
    ) -> Result<Column> {
        let len = points.shape().first().filter(|_| points.rank() == 1 && width > 0);
        let Some(len) = len.filter(|_| points.dtype() == Scalar::U32.into()) else {
            return crate::error::unsupported("a column of this array");
        };
        self.check_len(len / width)?;
        // What is no character becomes U+FFFD, so that the text is UTF-8.
        let text = format!(
            "let v = slice($a, max($b * $c, 0L), $c); \
             let end = result(for(v, merger[i64, max](0L), |b, i, c| merge(b, (i + 1L) * i64(bool(c))))); \
             result(for(slice(v, 0L, end), appender[u8], |b, i, c| \
             let n = select((c > u32(1114111)) | (c - u32(55296) < u32(2048)), 65533, i32(c)); {ENCODED}))"
        );
        let points = Expr::shared(&Shared::of_array(points));
        let text = formula!(text, points, self.rows.rank(), Expr::literal(width as i64));
        let ty = Type { kind: Kind::Text { is_large: true }, backing: Backing::NumPy };
        Column::new(&self.rows, ty, text.costly(SCAN_COST), None)
    }
}
