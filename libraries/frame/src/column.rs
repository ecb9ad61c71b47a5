//! Columns, and how their missing values are marked.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use weld::Scalar;

use crate::error::unsupported;
use crate::plan::{Expr, Question, Rows, Shared, formula};
use crate::{Backing, Error, Host, Kind, Result, Type};

/// A lazy value for each of some rows. Cloning shares it, also between threads.
///
/// Some of NumPy's integers are floats if any is missing, as after a left join. Such a column is
/// *undecided* until an operation needs its type.
#[derive(Clone)]
pub struct Column {
    pub(crate) rows: Rows,
    pub(crate) ty: Type,
    /// Anything where it is not valid.
    pub(crate) value: Expr,
    /// None if all are, or if the type has a sentinel.
    pub(crate) valid: Option<Expr>,
    /// If any is answered with yes, its integers become floats, and its booleans objects.
    pub(crate) widenings: Vec<Question>,
    /// What it was read from, while it is unchanged.
    pub(crate) origin: Option<Host>,
    /// The unchanged column that it was on the left of some merges.
    pub(crate) unmerged: Option<Arc<Column>>,
}

impl Column {
    pub(crate) fn new(rows: &Rows, ty: Type, value: Expr, valid: Option<Expr>) -> Result<Column> {
        rows.admit(&value)?;
        let (rows, widenings) = (rows.clone(), Vec::new());
        Ok(Column { rows, ty, value, valid, widenings, origin: None, unmerged: None })
    }

    /// A result of arithmetic. In a nullable column, a NaN that is computed is missing.
    pub(crate) fn computed(
        rows: &Rows,
        ty: Type,
        value: Expr,
        valid: Option<Expr>,
    ) -> Result<Column> {
        let is_number = ty.has_own_nan().then(|| formula!("$a == $a", value));
        Column::new(rows, ty, value, Expr::all(valid.into_iter().chain(is_number)))
    }

    /// Booleans or numbers of which none is missing.
    pub(crate) fn plain(rows: &Rows, scalar: Scalar, value: Expr) -> Result<Column> {
        Column::new(rows, Type::number(scalar, Backing::NumPy), value, None)
    }

    /// With no value in any row. NumPy's integers are floats, and its booleans objects.
    pub(crate) fn missing(rows: &Rows, ty: &Type) -> Result<Column> {
        let zero = match ty.scalar() {
            Some(scalar) => formula!(format!("{scalar}(0)")),
            None => Expr::shared(&Shared::text("")),
        };
        Column::new(rows, ty.clone(), zero, None)?
            .with_room_for_missing()?
            .only_where(&formula!("false"))
    }

    /// In the type that it has once a value is missing, whether or not any will be.
    pub(crate) fn with_room_for_missing(&self) -> Result<Column> {
        match (self.ty.backing, self.ty.numeric()) {
            (Backing::NumPy, Some(Scalar::Bool)) => Ok(Column {
                valid: Some(self.valid.clone().unwrap_or_else(|| formula!("true"))),
                widenings: vec![Question::new(&self.rows, formula!("true"))],
                ..self.copied()
            }),
            (Backing::NumPy, Some(scalar)) if scalar.is_integer() => {
                Column::plain(&self.rows, Scalar::F64, formula!("f64($a)", self.value))?
                    .missing_like(self)
            }
            _ => Ok(self.clone()),
        }
    }

    /// The same values with NumPy's backing, as `to_numpy` gives them.
    pub fn unmasked(&self) -> Result<Column> {
        match self.ty.backing {
            Backing::NumPy => Ok(self.clone()),
            _ => self.retyped(Type { backing: Backing::NumPy, ..self.ty.clone() }),
        }
    }

    /// The same values as a type that stores them alike, but may mark the missing ones otherwise.
    pub(crate) fn retyped(&self, ty: Type) -> Result<Column> {
        let is_marked = ty.sentinel().is_some() && ty.sentinel() == self.ty.sentinel();
        let all = Column::new(&self.rows, ty, self.value.clone(), None)?;
        if is_marked { Ok(all) } else { all.missing_like(self) }
    }

    /// Whether a condition holds in any of its rows. It may run a program.
    pub(crate) fn has_row(&self, condition: impl Into<Option<Expr>>) -> Result<bool> {
        match condition.into() {
            None => Ok(false),
            Some(constant) if constant.positions == 0 => {
                Ok(Question::new(&self.rows, constant).ask()? && self.has_rows()?)
            }
            Some(condition) => Question::new(&self.rows, condition).ask(),
        }
    }

    /// Whether it has any row. It may run a program.
    pub(crate) fn has_rows(&self) -> Result<bool> {
        self.rows.known_count().map_or_else(
            || self.has_row(formula!("$a >= 0L", Expr::position(0))),
            |count| Ok(count > 0),
        )
    }

    /// Whether any value is missing. It may run a program.
    pub fn has_missing(&self) -> Result<bool> {
        self.has_row(self.readable()?.present().map(|present| present.not()))
    }

    /// Whether it is a mask that is true anywhere. It may run a program.
    pub fn has_true(&self) -> Result<bool> {
        self.has_row(self.truth()?)
    }

    /// `len` rows of an array that only the host can read.
    pub fn opaque(len: usize, array: Host) -> Column {
        let ty = Type { kind: Kind::Opaque(array), backing: Backing::NumPy };
        Column::new(&Rows::scan(len), ty, Expr::position(0), None).expect("it is shallow")
    }

    /// The same, which gives `origin` in place of its values for as long as it is unchanged.
    pub fn with_origin(self, origin: Host) -> Column {
        Column { origin: Some(origin), ..self }
    }

    /// The same values, which get memory of their own unless that is Arrow's, and so never changes.
    pub fn copied(&self) -> Column {
        let is_arrow = self.ty.is_text() || self.ty.backing == Backing::Arrow;
        if is_arrow { self.clone() } else { self.among(&self.rows) }
    }

    /// What it was read from, if it is unchanged.
    pub fn origin(&self) -> Option<&Host> {
        self.origin.as_ref()
    }

    /// Its type. That of an undecided column may yet become wider.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// About the number of its rows.
    pub fn estimated_len(&self) -> f32 {
        self.rows.estimate
    }

    /// Whether both are sure to have the same rows.
    pub fn is_beside(&self, other: &Column) -> bool {
        self.rows == other.rows
    }

    pub(crate) fn check_rows(&self, rows: &Rows) -> Result<()> {
        match (self.rows.known_count(), rows.known_count()) {
            _ if self.rows == *rows => Ok(()),
            (Some(own), Some(other)) => {
                Err(Error::Invalid(format!("a column has {own} rows, and not {other}")))
            }
            _ => Err(Error::NeedsValues("the columns have different rows")),
        }
    }

    /// The same with a type that is certain.
    pub fn decided(&self) -> Result<Cow<'_, Column>> {
        if self.widenings.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        self.decided_by(Question::ask)?.widened().map(Cow::Owned)
    }

    /// With validity only if it is to be widened.
    pub(crate) fn decided_by(&self, answer: impl Fn(&Question) -> Result<bool>) -> Result<Column> {
        let mut is_wide = self.widenings.is_empty();
        for question in &self.widenings {
            is_wide = is_wide || answer(question)?;
        }
        let valid = self.valid.clone().filter(|_| is_wide);
        Ok(Column { valid, widenings: Vec::new(), ..self.clone() })
    }

    /// Floats, if it has NumPy's integers and a validity.
    pub(crate) fn widened(self) -> Result<Column> {
        let (Some(valid), Some(scalar), Backing::NumPy) =
            (&self.valid, self.ty.numeric(), self.ty.backing)
        else {
            return Ok(self);
        };
        if scalar == Scalar::Bool {
            return unsupported("an operation on booleans that have become objects");
        }
        let value = formula!("select($a, f64($b), 0.0 / 0.0)", valid, self.value);
        Column::plain(&self.rows, Scalar::F64, value)
    }

    /// Whether a row has a value. None if all have.
    pub(crate) fn present(&self) -> Option<Expr> {
        match self.ty.sentinel() {
            None => self.valid.clone(),
            Some(_) if self.ty.numeric().is_some() => {
                Some(formula!("$a == $a", self.value).likely())
            }
            Some(sentinel) => Some(formula!(format!("$a != {sentinel}"), self.value).likely()),
        }
    }

    /// The value, or `filler` where there is none.
    pub(crate) fn value_or(&self, filler: &Expr) -> Expr {
        self.present().map_or_else(|| self.value.clone(), |it| it.select(&self.value, filler))
    }

    /// Zero, or the empty text.
    pub(crate) fn zero(&self) -> Expr {
        match self.ty.scalar() {
            Some(scalar) => formula!(format!("{scalar}(0)")),
            None => formula!("slice($a, 0L, 0L)", self.value),
        }
    }

    /// A key under which all missing values are one. It has a field more if `may_miss`. Text is
    /// [packed](Expr::packed) if that of the other column is short too.
    pub(crate) fn key(&self, other: &Column, may_miss: bool) -> Expr {
        let valid = self.valid.clone().or_else(|| may_miss.then(|| formula!("true")));
        let key = |value: &Expr, zero: Expr| match &valid {
            Some(valid) => Expr::structure(vec![valid.clone(), valid.select(value, &zero)]),
            None => value.clone(),
        };
        let (short, long) =
            (key(&self.value.packed(), formula!("u64(0)")), key(&self.value, self.zero()));
        self.value.if_short(&other.value.if_short(&short, &long), &long)
    }

    /// The same, but missing unless `condition` holds.
    pub(crate) fn only_where(&self, condition: &Expr) -> Result<Column> {
        let mut new = Column { origin: None, ..self.clone() };
        match self.ty.sentinel() {
            Some(sentinel) => new.value = condition.select(&self.value, &formula!(sentinel)),
            None => new.valid = Some(condition.and(self.valid.clone())),
        }
        if new.valid.is_some() && self.ty.backing == Backing::NumPy && !self.ty.is_text() {
            new.widenings.push(Question::new(&self.rows, condition.not()));
        }
        self.rows.admit(&new.value).map(|()| new)
    }

    /// The same, but missing wherever `other` is.
    pub(crate) fn missing_like(self, other: &Column) -> Result<Column> {
        other.present().map_or_else(|| Ok(self.clone()), |present| self.only_where(&present))
    }

    /// Its values at the addresses that other rows give.
    pub(crate) fn moved(&self, rows: &Rows, address: &[Expr]) -> Result<Column> {
        let valid = self.valid.as_ref().map(|valid| valid.at(address));
        let new = Column::new(rows, self.ty.clone(), self.value.at(address), valid)?;
        Ok(Column { widenings: self.widenings.clone(), ..new })
    }

    /// Its values at some of its rows, or at rows whose address begins with its own.
    pub(crate) fn among(&self, rows: &Rows) -> Column {
        Column { rows: rows.clone(), origin: None, unmerged: None, ..self.clone() }
    }

    /// Whether each value is missing.
    pub fn is_missing(&self) -> Result<Column> {
        self.test_presence(|present| present.not())
    }

    /// Whether each value is there.
    pub fn is_present(&self) -> Result<Column> {
        self.test_presence(|present| present)
    }

    fn test_presence(&self, test: impl Fn(Expr) -> Expr) -> Result<Column> {
        let present = self.readable()?.present().unwrap_or_else(|| formula!("true"));
        Column::plain(&self.rows, Scalar::Bool, test(present))
    }

    pub(crate) fn readable(&self) -> Result<&Column> {
        match self.ty.kind {
            Kind::Opaque(_) => unsupported("reading a column of this type"),
            _ => Ok(self),
        }
    }

    /// Whether a value is a NaN that is not missing, if its type has those.
    pub(crate) fn own_nan(&self) -> Option<Expr> {
        self.ty.has_own_nan().then(|| formula!("$a != $a", self.value).and(self.present()))
    }

    /// Refuses an [own NaN](Column::own_nan), to which pandas gives no one place in an order.
    pub(crate) fn ordered(&self) -> Result<&Column> {
        if self.has_row(self.own_nan())? {
            self.refuse("ordering a NaN that is not missing")
        } else {
            self.readable()
        }
    }

    /// The same, and also a negative zero among Arrow's floats, which Arrow's hashing tells from zero.
    pub fn hashable(&self) -> Result<&Column> {
        let is_zero = formula!("(f64($a) == 0.0) & (1.0 / f64($a) < 0.0)", self.value);
        let is_zero = (self.ty.backing == Backing::Arrow).then(|| is_zero.and(self.present()));
        match self.has_row(self.own_nan().map(|is_nan| is_nan.or(is_zero)))? {
            true => self.refuse("a key that is a NaN or a negative zero"),
            false => self.readable(),
        }
    }

    /// As a mask, in which a missing value is false.
    pub(crate) fn truth(&self) -> Result<Expr> {
        let own = self.decided()?;
        match own.ty.numeric() {
            Some(Scalar::Bool) => Ok(own.value.and(own.valid.clone())),
            _ => unsupported(format_args!("a mask of {}", own.ty)),
        }
    }

    /// Refuses an operation, whose name is `what`, on a column of this type.
    pub(crate) fn refuse<T>(&self, what: impl fmt::Display) -> Result<T> {
        unsupported(format_args!("{what} of {}", self.ty))
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Column({})", self.ty)
    }
}
