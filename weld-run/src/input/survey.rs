//! How a column of text is written, as its first values show.

use super::number::{self, Native};
use super::scalars::Notation;

/// So many numbers without a sure decimal point, between semicolons, settle that there is none.
const MOST_VALUES: usize = 1000;

#[derive(Default)]
pub struct Survey {
    values: usize,
    /// What further values could not change.
    pub settled: Option<Notation>,
}

impl Survey {
    /// The first value decides, so that a stray date among numbers is an error and not a number.
    pub fn add(&mut self, value: &[u8], separator: u8) {
        let shows_decimal_point = value.contains(&b'.')
            && f64::from_text(value).is_some()
            && !number::may_be_thousands(value);
        self.values += 1;
        self.settled = match self.values {
            1 if number::days(value).is_some() => Some(Notation::Dates),
            _ if separator != b';' || shows_decimal_point => Some(Notation::Numbers),
            values => (values == MOST_VALUES).then_some(Notation::Continental),
        };
    }

    pub fn notation(&self) -> Notation {
        let so_far =
            if self.values == 0 { Notation::NumbersOrDates } else { Notation::Continental };
        self.settled.unwrap_or(so_far)
    }
}
