//! The parts of moments and of durations, in the proleptic Gregorian calendar.

use weld::Scalar;
use weld_array::{DType, TimeUnit};

use crate::plan::{Expr, Question, formula};
use crate::value::unit_in_nanoseconds;
use crate::{Backing, Column, Host, Kind, Result, Type, Value};

const DAY: i64 = 86_400_000_000_000;
const DAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
const MONTHS: &str =
    "January February March April May June July August September October November December";

/// Of the day `$a` since 1970: its year, month, day of the month and day of the year.
///
/// It counts years from March, so that the leap day is a year's last. 400 of them have 146,097 days,
/// and the months from March on have 153 days in each five. A thousand such cycles keep it positive.
const DATE: &str = "let since = i32($a) + 146816468; let cycle = since / 146097; \
    let days = since - cycle * 146097; \
    let years = (days - days / 1460 + days / 36524 - days / 146096) / 365; \
    let day = days - (365 * years + years / 4 - years / 100); let months = (5 * day + 2) / 153; \
    let is_early = months >= 10; \
    let is_leap = ((years & 3) == 0) & ((years % 100 != 0) | (years == 0)); \
    {(cycle - 1000) * 400 + years + i32(is_early), select(is_early, months - 9, months + 3), \
     day - (153 * months + 2) / 5 + 1, select(is_early, day - 305, day + 60 + i32(is_leap))}";

/// pandas' attribute of that name. Monday is day 0 of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum CalendarField {
    Year,
    Quarter,
    Month,
    Day,
    DayOfWeek,
    DayOfYear,
    Hour,
    Minute,
    Second,
    /// The whole days of a duration.
    Days,
}

/// A quotient that is rounded down.
fn floored(value: &Expr, divisor: i64) -> Expr {
    formula!(format!("let q = $a / {divisor}L; q - i64(q * {divisor}L > $a)"), value)
}

impl Column {
    /// Its type, and the number of its units in a day.
    fn times(&self, are_moments: bool) -> Result<(DType, i64)> {
        match self.ty.dtype() {
            Some(dtype @ DType::DateTime(_)) if are_moments => {
                Ok((dtype, DAY / unit_in_nanoseconds(dtype)))
            }
            Some(dtype @ DType::TimeDelta(_)) if !are_moments => {
                Ok((dtype, DAY / unit_in_nanoseconds(dtype)))
            }
            _ => self.refuse("this part"),
        }
    }

    /// One part of each moment.
    pub fn calendar(&self, field: CalendarField) -> Result<Column> {
        use CalendarField::*;
        let (_, per_day) = self.times(field != Days)?;
        let day = floored(&self.value, per_day);
        let clock = |seconds: i64, count: i64| match per_day / 86_400 * seconds {
            0 => self.refuse("a part of the day"),
            unit => Ok(formula!(
                format!("i32(($a - $b * {per_day}L) / {unit}L) % {count}"),
                self.value,
                day
            )),
        };
        let date = |at| formula!(DATE, day).costly(4.0).field(at);
        let value = match field {
            Year => date(0),
            Quarter => formula!("($a + 2) / 3", date(1)),
            Month => date(1),
            Day => date(2),
            DayOfYear => date(3),
            DayOfWeek => formula!("(i32($a) + 146097003) % 7", day),
            Hour => clock(3600, 24)?,
            Minute => clock(60, 60)?,
            Second => clock(1, 60)?,
            Days if self.ty.backing == Backing::Arrow => return self.refuse("this part"),
            Days => day.clone(),
        };
        let is_wide = self.ty.backing == Backing::Arrow || field == Days;
        let (scalar, value) =
            if is_wide { (Scalar::I64, formula!("i64($a)", value)) } else { (Scalar::I32, value) };
        Column::new(&self.rows, Type::number(scalar, self.ty.backing), value, None)?
            .missing_like(self)
    }

    /// The English name of each moment's month, or else of its day of the week.
    pub fn calendar_name(&self, is_month: bool) -> Result<Column> {
        let (field, names, first) = if is_month {
            (CalendarField::Month, MONTHS, 1)
        } else {
            (CalendarField::DayOfWeek, DAYS, 0)
        };
        if self.ty.backing != Backing::NumPy {
            return self.refuse("this name");
        }
        let ty = Type { kind: Kind::Text { is_large: true }, ..self.ty };
        let names = Column::of_values(&names.split(' ').map(Value::from).collect::<Vec<_>>(), &ty)?;
        let at = formula!(format!("i64($a) - {first}L"), self.calendar(field)?.value);
        names.moved(&self.rows, &[at])?.missing_like(self)
    }

    /// Moments in UTC, as those of a time zone.
    pub fn in_zone(&self, zone: Host) -> Result<Column> {
        match (self.ty.dtype(), self.ty.backing) {
            (Some(DType::DateTime(unit)), Backing::NumPy) => {
                self.retyped(Type { kind: Kind::Zoned { unit, zone }, ..self.ty })
            }
            _ => self.refuse("a time zone"),
        }
    }

    /// Without its time zone, if it has one.
    pub(crate) fn in_utc(&self) -> Result<Column> {
        match self.ty.kind {
            Kind::Zoned { .. } => self.retyped(self.ty.in_utc()),
            _ => Ok(self.clone()),
        }
    }

    /// The midnight before each moment.
    pub fn day_start(&self) -> Result<Column> {
        let (_, per_day) = self.times(true)?;
        let start = formula!(format!("$a * {per_day}L"), floored(&self.value, per_day));
        Column::new(&self.rows, self.ty.clone(), start, None)?.missing_like(self)
    }

    /// Each duration in seconds.
    pub fn total_seconds(&self) -> Result<Column> {
        let (_, per_day) = self.times(false)?;
        let seconds = formula!(format!("f64($a) / {}.0", per_day / 86_400), self.value);
        Column::new(&self.rows, Type::number(Scalar::F64, self.ty.backing), seconds, None)?
            .missing_like(self)
    }

    /// Times in a unit that is no longer than their own. It is refused if one does not fit.
    pub(crate) fn in_unit(&self, unit: TimeUnit) -> Result<Column> {
        let (dtype, factor) = match self.ty.dtype() {
            Some(DType::DateTime(own)) => (DType::DateTime(unit), own.counted_in(unit)),
            Some(DType::TimeDelta(own)) => (DType::TimeDelta(unit), own.counted_in(unit)),
            _ => return self.refuse("changing the unit"),
        };
        if factor == 1 {
            return Ok(self.clone());
        }
        let is_far = formula!(format!("abs($a) > {}L", i64::MAX / factor), self.value);
        if Question::new(&self.rows, is_far.and(self.present())).ask()? {
            return self.refuse("an overflow in a finer unit");
        }
        let finer = formula!(format!("$a * {factor}L"), self.value);
        Column::new(&self.rows, Type::number(dtype, self.ty.backing), finer, None)?
            .missing_like(self)
    }
}
