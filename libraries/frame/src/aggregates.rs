//! What is computed of a group's values, from the few totals that one loop can collect.

use weld::{Literal, Scalar};

use crate::collecting::{product, quantile};
use crate::plan::{Expr, Order, Rows, Shared, Sink, formula};
use crate::{Backing, Column, Kind, Result, Type};

/// pandas' method of that name. All but `Size` skip missing values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "pandas documents them")]
pub enum Aggregate {
    Sum,
    Prod,
    Mean,
    Min,
    Max,
    Count,
    Size,
    Var {
        ddof: i64,
    },
    Std {
        ddof: i64,
    },
    First,
    Last,
    /// `nunique`
    Distinct,
    Any,
    All,
    Median,
    Quantile(f64),
}

/// Weld's operators, in the order of the builders.
const OPERATORS: [&str; 4] = ["+", "min", "max", "*"];
const SUM: usize = 0;
const MIN: usize = 1;
const MAX: usize = 2;
const PRODUCT: usize = 3;

/// Rows, and the key by which they are grouped. Without one they are a single group.
#[derive(Clone)]
pub struct Source {
    /// The rows that remember the totals, of which `rows` are some.
    pub home: Rows,
    pub rows: Rows,
    pub key: Option<Expr>,
    pub order: Order,
    /// Whether its totals run at once, as a small program that other columns are likely to share.
    pub is_staged: bool,
}

impl Source {
    pub fn whole(rows: &Rows) -> Source {
        Source {
            home: rows.clone(),
            rows: rows.clone(),
            key: None,
            order: Order::Any,
            is_staged: false,
        }
    }
}

/// The terms that each operator combines.
#[derive(Default)]
pub struct Terms([Vec<Expr>; 4]);

/// One of the totals: its operator, and which of that one's terms.
#[derive(Clone, Copy)]
pub struct Total(usize, usize);

impl Terms {
    pub fn add(&mut self, operator: usize, term: Expr) -> Total {
        let terms = &mut self.0[operator];
        let at = terms.iter().position(|own| *own == term).unwrap_or(terms.len());
        terms.extend((at == terms.len()).then_some(term));
        Total(operator, at)
    }

    pub fn least(&mut self, term: Expr) -> Total {
        self.add(MIN, term)
    }

    pub fn greatest(&mut self, term: Expr) -> Total {
        self.add(MAX, term)
    }

    /// The number of rows in which a condition holds.
    pub fn count(&mut self, condition: Option<Expr>) -> Total {
        self.add(SUM, condition.map_or_else(|| formula!("1L"), |it| formula!("i64($a)", it)))
    }

    pub fn over(mut self, source: &Source) -> Totals {
        if self.0.iter().all(Vec::is_empty) {
            self.count(None);
        }
        let used: Vec<usize> = (0..OPERATORS.len()).filter(|&at| !self.0[at].is_empty()).collect();
        let sink = |&at: &usize| {
            let (operator, terms) = (OPERATORS[at], Expr::structure(self.0[at].clone()));
            match &source.key {
                Some(key) => Sink::new(
                    formula!(format!("dictmerger[?, ?, {operator}]")),
                    Expr::structure(vec![key.clone(), terms]),
                ),
                None => {
                    Sink::new(formula!(format!("@(accurate: true) merger[?, {operator}]")), terms)
                }
            }
        };
        let builders = Sink::several(used.iter().map(sink)).over(&source.rows, source.order);
        let builders = if source.is_staged { builders.staged(&source.home) } else { builders };
        let each =
            |text: fn(usize) -> String| (0..used.len()).map(text).collect::<Vec<_>>().join(", ");
        let entries = match (&source.key, used.len()) {
            (None, _) => format!("|r| [{{false, {}}}]", each(|at| format!("r.${at}"))),
            (_, 1) => "|r| tovec(r.$0)".into(),
            _ => format!(
                "|r| map(zip({}), |e| {{e.$0.$0, {}}})",
                each(|at| format!("tovec(r.${at})")),
                each(|at| format!("e.${at}.$1")),
            ),
        };
        let [entries, tables] = [entries, "|r| r".into()].map(|code| {
            Shared::code(code, &[&builders]).kept().made_once().remembered_by(&source.home)
        });
        Totals { used, entries, tables, has_keys: source.key.is_some() }
    }
}

/// The totals of all groups.
#[derive(Clone)]
pub struct Totals {
    used: Vec<usize>,
    /// For each group in the order of first rows, its key and a struct for each operator in use.
    pub entries: Shared,
    tables: Shared,
    has_keys: bool,
}

/// How a row finds its group.
#[derive(Clone)]
pub enum Cursor {
    /// It is the group's entry.
    Entry,
    Key(Expr),
}

impl Totals {
    pub fn entry(&self) -> Expr {
        Expr::read(&self.entries, &Expr::position(0))
    }

    pub fn key(&self, cursor: &Cursor) -> Expr {
        if let Cursor::Key(key) = cursor { key.clone() } else { self.entry().field(0) }
    }

    pub fn get(&self, cursor: &Cursor, Total(operator, at): Total) -> Expr {
        let builder = self.used.iter().position(|&own| own == operator).expect("it has a term");
        let table = Expr::shared(&self.tables).field(builder);
        match cursor {
            Cursor::Entry => self.entry().field(builder + 1).field(at),
            Cursor::Key(_) if !self.has_keys => table.field(at),
            Cursor::Key(key) => formula!("optlookup($a, $b).$1", table, key).field(at),
        }
    }
}

/// Where the results are wanted: at each group, or at each row.
pub struct Target<'a> {
    pub rows: &'a Rows,
    pub totals: &'a Totals,
    pub cursor: Cursor,
}

impl Target<'_> {
    fn get(&self, total: Total) -> Expr {
        self.totals.get(&self.cursor, total)
    }

    /// The group's total of a term that takes a loop of its own.
    fn second(&self, source: &Source, term: Expr) -> Expr {
        let mut terms = Terms::default();
        let total = terms.add(SUM, term);
        terms.over(source).get(&Cursor::Key(self.totals.key(&self.cursor)), total)
    }
}

pub type Finish<'a> = Box<dyn FnOnce(&Target<'_>) -> Result<Column> + 'a>;

impl Aggregate {
    /// Adds the terms that it needs of a column, and gives the way from their totals to its result.
    pub(crate) fn prepare<'a>(
        self,
        column: &Column,
        source: &'a Source,
        terms: &mut Terms,
    ) -> Result<Finish<'a>> {
        use Aggregate::*;
        let is_grouped = source.key.is_some();
        // Counts of a group keep the backing, but not those of pandas' own text.
        let backing = match column.ty.backing {
            Backing::Masked if column.ty.is_text() && self == Count => Backing::NumPy,
            backing if is_grouped && self != Distinct => backing,
            _ => Backing::NumPy,
        };
        let counted = move |at: &Target<'_>, count| {
            Column::new(at.rows, Type::number(Scalar::I64, backing), count, None)
        };
        if let Size | Count = self {
            let count = terms.count(if self == Size { None } else { column.readable()?.present() });
            return Ok(Box::new(move |at| counted(at, at.get(count))));
        }
        let column = column.readable()?.decided()?.into_owned();
        if let First | Last | Median | Quantile(_) = self {
            column.ordered()?;
        }
        match (self, column.ty.numeric()) {
            (Distinct, _) => {
                Ok(Box::new(move |at| counted(at, distinct(column.hashable()?, source, at))))
            }
            (First | Last, _) => Ok(end(column, source, self == First, terms)),
            (Min | Max, _) if column.ty.is_text() => {
                Ok(Box::new(move |at| extreme_text(&column, self == Min, source, at)))
            }
            (Min | Max, _) => extreme(column, self == Min, is_grouped, terms),
            (Sum | Prod, Some(scalar)) => Ok(total(column, scalar, self == Sum, source, terms)),
            (Any | All, Some(_)) => {
                let is_decisive =
                    formula!(if self == Any { "bool($a)" } else { "!bool($a)" }, column.value);
                let count = terms.count(Some(is_decisive.and(column.present())));
                let (text, ty) = (if self == Any { "$a > 0L" } else { "$a == 0L" }, column.ty);
                let ty = Type::number(Scalar::Bool, ty.backing);
                Ok(Box::new(move |at| {
                    Column::new(at.rows, ty, formula!(text, at.get(count)), None)
                }))
            }
            (Quantile(_), Some(Scalar::Bool)) => column.refuse("a quantile"),
            (_, Some(Scalar::Bool))
                if self != Mean && column.ty.backing == Backing::Arrow && !is_grouped =>
            {
                column.refuse("this statistic")
            }
            (_, Some(scalar)) => Ok(self.statistic(column, scalar, source, terms)),
            _ => column.refuse(format_args!("`{}`", format!("{self:?}").to_lowercase())),
        }
    }

    /// The mean, the spread or a quantile.
    fn statistic<'a>(
        self,
        column: Column,
        scalar: Scalar,
        source: &'a Source,
        terms: &mut Terms,
    ) -> Finish<'a> {
        use Aggregate::*;
        let value = formula!("f64($a)", column.value);
        let or_zero = |term: &Expr| {
            column.present().map_or(term.clone(), |it| it.select(term, &formula!("0.0")))
        };
        let count = terms.count(column.present());
        let sum =
            matches!(self, Mean | Var { .. } | Std { .. }).then(|| terms.add(SUM, or_zero(&value)));
        let stays_single = scalar == Scalar::F32
            && (!matches!(self, Quantile(_))
                || (column.ty.backing == Backing::Masked && source.key.is_some()))
            && (column.ty.backing != Backing::Arrow || source.key.is_some());
        Box::new(move |at| {
            let mean = |cursor: &Cursor| {
                let [sum, count] =
                    [sum.expect("it is summed"), count].map(|it| at.totals.get(cursor, it));
                formula!("$a / f64($b)", sum, count)
            };
            let (result, least) = match self {
                Var { ddof } | Std { ddof } => {
                    let own_group =
                        Cursor::Key(source.key.clone().unwrap_or_else(|| formula!("false")));
                    let square = formula!("($a - $b) * ($a - $b)", value, mean(&own_group));
                    let square = column
                        .present()
                        .map_or(square.clone(), |it| it.select(&square, &formula!("0.0")));
                    let freedom = formula!("f64($a - $b)", at.get(count), Expr::literal(ddof));
                    let text = if let Var { .. } = self { "$a / $b" } else { "sqrt($a / $b)" };
                    (formula!(text, at.second(source, square), freedom), ddof.max(0) + 1)
                }
                Median | Quantile(_) => (quantile(&column, self, source, at), 1),
                _ => (mean(&at.cursor), 1),
            };
            let (scalar, result) = if stays_single {
                (Scalar::F32, formula!("f32($a)", result))
            } else {
                (Scalar::F64, result)
            };
            let has_enough = formula!("$a >= $b", at.get(count), Expr::literal(least));
            let is_number =
                (column.ty.backing != Backing::NumPy).then(|| formula!("$a == $a", result));
            Column::new(at.rows, Type::number(scalar, column.ty.backing), result, None)?
                .only_where(&has_enough.and(is_number))
        })
    }
}

/// The type in which these are summed.
pub fn wide(scalar: Scalar) -> Scalar {
    match scalar {
        _ if scalar.is_float() => Scalar::F64,
        _ if scalar.is_signed() || scalar == Scalar::Bool => Scalar::I64,
        _ => Scalar::U64,
    }
}

fn total<'a>(
    column: Column,
    scalar: Scalar,
    is_sum: bool,
    source: &'a Source,
    terms: &mut Terms,
) -> Finish<'a> {
    let (wide, is_grouped) = (wide(scalar), source.key.is_some());
    let is_arrows_own = !is_grouped && column.ty.backing == Backing::Arrow;
    let (value, neutral) = (formula!(format!("{wide}($a)"), column.value), i32::from(!is_sum));
    let neutral =
        if wide == Scalar::F64 { format!("{neutral}.0") } else { format!("{wide}({neutral})") };
    let term = column.present().map_or(value.clone(), |it| it.select(&value, &formula!(neutral)));
    // In another order, a product of floats could overflow where pandas' does not.
    let total = (is_sum || !scalar.is_float())
        .then(|| terms.add(if is_sum { SUM } else { PRODUCT }, term.clone()));
    Box::new(move |at| {
        let in_order = || product(&term, if is_arrows_own { wide } else { scalar }, source, at);
        let total = total.map_or_else(in_order, |total| at.get(total));
        // Only in Arrow's own sum does a NaN stay one.
        let make = if is_arrows_own { Column::new } else { Column::computed };
        let totals = make(at.rows, Type::number(wide, column.ty.backing), total, None)?;
        match scalar {
            Scalar::F32 if !is_arrows_own => totals.mapped(|array| array.cast(scalar.into())),
            _ if is_grouped && scalar.is_integer() => totals.narrowed_if_all_fit(scalar),
            _ => Ok(totals),
        }
    })
}

fn extreme<'a>(
    column: Column,
    is_min: bool,
    is_grouped: bool,
    terms: &mut Terms,
) -> Result<Finish<'a>> {
    let own = match (&column.ty.kind, column.ty.scalar()) {
        (
            Kind::Number(_) | Kind::Zoned { .. } | Kind::Category { is_ordered: true, .. },
            Some(scalar),
        ) => scalar,
        _ => return column.refuse(if is_min { "`min`" } else { "`max`" }),
    };
    let scalar = if own == Scalar::Bool { Scalar::U8 } else { own };
    let value = formula!(format!("{scalar}($a)"), column.value);
    let identity: Literal = if is_min { scalar.greatest() } else { scalar.least() };
    // A merger passes over NaN by itself.
    let skipped = if scalar.is_float() { column.valid.clone() } else { column.present() };
    let term = skipped.map_or(value.clone(), |it| it.select(&value, &Expr::literal(identity)));
    let (extreme, count) = (terms.add(if is_min { MIN } else { MAX }, term), column.present());
    let count = count.map(|present| terms.count(Some(present)));
    // That of a whole masked column is NumPy's, which a NaN spoils.
    let nans = column.own_nan().filter(|_| column.ty.backing == Backing::Masked && !is_grouped);
    let nans = nans.map(|is_nan| terms.count(Some(is_nan)));
    Ok(Box::new(move |at| {
        let all =
            Column::new(at.rows, column.ty, formula!(format!("{own}($a)"), at.get(extreme)), None)?;
        let tests = [(count, "$a > 0L"), (nans, "$a == 0L")];
        let tests = tests.into_iter().filter_map(|(it, text)| Some(formula!(text, at.get(it?))));
        Expr::all(tests).map_or_else(|| Ok(all.clone()), |is_known| all.only_where(&is_known))
    }))
}

/// The first or the last value that is there.
fn end<'a>(column: Column, source: &'a Source, is_first: bool, terms: &mut Terms) -> Finish<'a> {
    let (handle, none) =
        (source.rows.handle(), Expr::literal(if is_first { i64::MAX } else { -1 }));
    let term = column.present().map_or(handle.clone(), |present| present.select(&handle, &none));
    let handle = terms.add(if is_first { MIN } else { MAX }, term);
    Box::new(move |at| {
        let handle = at.get(handle);
        let found = column.moved(at.rows, &source.rows.address_of_handle(&handle))?;
        match column.present() {
            Some(_) => found.only_where(&formula!("$a != $b", handle, none)),
            None => Ok(found),
        }
    })
}

/// A row for each value that a group has, with the group as its key. It gives each one's value too.
fn distinct_values(column: &Column, source: &Source) -> (Source, Expr) {
    let key = Expr::structure(source.key.iter().cloned().chain([column.value.packed()]).collect());
    let (rows, home) = (source.rows.filter(column.present()), source.home.clone());
    let all = Source { rows, key: Some(key), order: Order::Any, home, ..*source };
    let pairs = Terms::default().over(&all);
    let (rows, pair) =
        (Rows::elements(&pairs.entries, source.rows.estimate), pairs.key(&Cursor::Entry));
    let key = source.key.as_ref().map(|_| pair.field(0));
    (Source { rows, key, ..all }, column.value.unpacked(&pair.field(source.key.iter().len())))
}

fn distinct(column: &Column, source: &Source, at: &Target<'_>) -> Expr {
    at.second(&distinct_values(column, source).0, formula!("1L"))
}

/// No merger takes text, so the distinct values of each group are collected.
fn extreme_text(column: &Column, is_min: bool, source: &Source, at: &Target<'_>) -> Result<Column> {
    let (values, text) = distinct_values(column, source);
    let entry = Expr::structure(vec![values.key.unwrap_or_else(|| formula!("false")), text]);
    let groups = Sink::new(formula!("groupbuilder[?, ?]"), entry).over(&values.rows, Order::Any);
    let code = format!(
        "|groups| result(for(tovec(groups), groupbuilder[?, ?], |b, i, group| merge(b, {{group.$0, \
         lookup(slice(sort(group.$1, |a, b| compare({})), 0L, 1L), 0L)}})))",
        if is_min { "a, b" } else { "b, a" }
    );
    let table = Expr::shared(&Shared::code(code, &[&groups]).kept());
    let found = formula!("optlookup($a, $b)", table, at.totals.key(&at.cursor));
    Column::new(
        at.rows,
        column.ty.clone(),
        formula!("peek($a.$1, 0L)", found),
        Some(found.field(0)),
    )
}
