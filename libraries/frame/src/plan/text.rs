//! Formulas of text that know where it comes from, and so can read it by words.

use super::expr::Kind;
use super::{COSTLY, Expr, Rows, Shared, formula};

/// What a loop over a text costs, where reading a number is 1.
pub const SCAN_COST: f32 = 8.0 * COSTLY;

/// Booleans about all texts of an array, which are found when a plan first needs them.
#[derive(Clone, Hash)]
pub struct TextSource {
    pub len: usize,
    /// Whether none has more than 7 bytes.
    pub are_short: Shared,
    pub are_ascii: Shared,
}

/// The case that ASCII letters are given.
#[derive(Clone, Copy, Hash)]
pub enum Case {
    Lower,
    Upper,
}

impl Case {
    /// The first of the 26 letters that change.
    fn first(self) -> u8 {
        match self {
            Case::Lower => b'A',
            Case::Upper => b'a',
        }
    }

    pub(super) fn of_text(self, text: &Expr) -> Expr {
        let first = self.first();
        formula!(format!("map($a, |c| select(c - u8({first}) < u8(26), c ^ u8(32), c))"), text)
    }

    /// Of two sums, only one carries into the top bit of a byte that is a letter to change.
    fn of_word(self, word: &Expr) -> Expr {
        let (from, past) = (128 - self.first(), 128 - self.first() - 26);
        let changed = format!(
            "let ones = u64(72340172838076673L); let top = ones * u64(128); \
             let low = $a & (top - ones); \
             let letters = (low + ones * u64({from})) ^ (low + ones * u64({past})); \
             $a ^ shr(letters & ($a ^ top) & top, u64(2))"
        );
        formula!(changed, word)
    }
}

impl Expr {
    pub fn of_source(&self, source: TextSource) -> Expr {
        Expr::new(Kind::Text(self.clone(), source))
    }

    pub fn recased(&self, case: Case) -> Expr {
        Expr::costing(Kind::Recased(self.clone(), case), SCAN_COST)
    }

    pub fn byte_len(&self) -> Expr {
        match &self.kind {
            Kind::Recased(text, _) => text.byte_len(),
            _ => formula!("len($a)", self),
        }
    }

    /// The eight bytes from `at` on, with zeros past the end.
    pub fn word(&self, at: usize) -> Expr {
        match &self.kind {
            Kind::Recased(text, case) => case.of_word(&text.word(at)),
            _ => formula!(format!("word($a, {at}L)"), self),
        }
    }

    /// The part of it that `cut` takes, which must not depend on the case of its letters.
    pub fn part(&self, cut: impl FnOnce(&Expr) -> Expr) -> Expr {
        match &self.kind {
            Kind::Recased(text, case) => text.part(cut).recased(*case),
            _ => cut(self),
        }
    }

    /// Whether it has a byte that is not ASCII. If `rows` are much of its source, one sweep over that
    /// mostly answers for all.
    pub fn has_non_ascii(&self, rows: &Rows) -> Expr {
        let own =
            formula!("result(for($a, merger[u8, max], |b, i, c| merge(b, c))) >= u8(128)", self);
        match &self.kind {
            Kind::Recased(text, _) => text.has_non_ascii(rows),
            Kind::Text(_, source) if rows.known_count() > Some(source.len / 2) => {
                Expr::new(Kind::Planned(source.are_ascii.clone(), [formula!("false"), own]))
            }
            _ => own,
        }
    }

    /// A key that stands for it. That of a short text is a number, which is quicker to group by.
    pub fn packed(&self) -> Expr {
        self.if_short(&formula!("$a | shl(u64($b), u64(56))", self.word(0), self.byte_len()), self)
    }

    /// The value that one of its [packed](Expr::packed) keys stands for.
    pub fn unpacked(&self, key: &Expr) -> Expr {
        let bytes = "map(rangeiter(0L, i64(shr($a, u64(56))), 1L), |at| u8(shr($a, u64(8L * at))))";
        self.if_short(&formula!(bytes, key), key)
    }

    pub fn if_short(&self, short: &Expr, otherwise: &Expr) -> Expr {
        match &self.kind {
            Kind::Recased(text, _) => text.if_short(short, otherwise),
            Kind::Text(_, source) => Expr::new(Kind::Planned(
                source.are_short.clone(),
                [short.clone(), otherwise.clone()],
            )),
            _ => otherwise.clone(),
        }
    }
}
