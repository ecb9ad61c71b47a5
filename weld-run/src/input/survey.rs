//! How columns of text are written, as their first values show.

use super::number::{self, Native};
use super::scalars::Notation;

/// So many numbers without a sure decimal point, between semicolons, settle that there is none.
const MOST_VALUES: usize = 1000;

pub struct Survey(Vec<Column>);

impl Survey {
    pub fn of(columns: &[usize]) -> Survey {
        Survey(columns.iter().map(|&at| Column { at, values: 0, settled: None }).collect())
    }

    pub fn unsettled(&mut self) -> impl Iterator<Item = &mut Column> {
        self.0.iter_mut().filter(|column| column.settled.is_none())
    }

    pub fn settle(&mut self, notation: Notation) {
        self.0.iter_mut().for_each(|column| column.settled = Some(notation));
    }

    pub fn is_settled(&self) -> bool {
        self.0.iter().all(|column| column.settled.is_some())
    }

    pub fn notations(&self) -> Vec<Notation> {
        self.0.iter().map(Column::notation).collect()
    }
}

pub struct Column {
    pub at: usize,
    values: usize,
    /// What further values could not change.
    settled: Option<Notation>,
}

impl Column {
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

    fn notation(&self) -> Notation {
        let so_far =
            if self.values == 0 { Notation::NumbersOrDates } else { Notation::Continental };
        self.settled.unwrap_or(so_far)
    }
}
