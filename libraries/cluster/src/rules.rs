//! Where a call can run. Whatever no rule names is refused.

use crate::{Arg, Call, Effect, Form, Kind, Usage, axes};

/// Where a call runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// Each partition makes it on its own rows, and keeps the result.
    Partition(Effect, Usage),
    /// Each partition gives a state, and the driver gets their combination. This names the kind of state,
    /// which for a plain fold is the ufunc that combines two.
    Combined(&'static str),
}

/// Why a call cannot be distributed. It follows the call's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Refusal {
    #[error("depends on the order of the rows, and a distributed table has none")]
    Ordered,
    #[error("needs all rows in one place: `collect()` them first if they are few")]
    Unknown,
    #[error("has operands with different rows: filter them alike, or merge their tables")]
    Unaligned,
    #[error(
        "would match distributed rows with those of a local value: merge the two by a key, \
         or make that value from columns, as `np.ones_like` and `np.column_stack` do"
    )]
    LocalRows,
    #[error("gives a type or a shape that only the data can tell: {0}")]
    Untyped(&'static str),
    #[error("is not distributed with `{0}`")]
    Option(&'static str),
}

const ELEMENTWISE: &str = "ufunc abs add around astype between cast clip combine_first copy div \
    divide empty_like eq fillna floordiv full_like ge gt imag isclose isna isnull le lt mask mod mul \
    multiply nan_to_num ne notna notnull ones_like outer pow radd rdiv real rfloordiv rmod rmul round \
    rpow rsub rtruediv select sub subtract to_datetime to_numeric to_timedelta truediv where zeros_like";
/// These give the same memory in another shape, or under other names.
const VIEWS: &str = "T add_prefix add_suffix asanyarray asarray ascontiguousarray atleast_2d drop \
    expand_dims moveaxis rename select_dtypes squeeze swapaxes to_frame transpose";
/// One operand may be distributed, at this position, and each of its elements consults the others.
const LOOKUPS: &[(&str, usize)] = &[
    ("cut", 0),
    ("digitize", 0),
    ("interp", 0),
    ("isin", 0),
    ("map", 0),
    ("polyval", 1),
    ("replace", 0),
    ("searchsorted", 1),
];
/// Along any other axis than that of the rows, these work within each row.
const ORDERED_ALONG: &str = "accumulate argmax argmin argpartition argsort bfill cummax cummin \
    cumprod cumsum delete diff ffill flip idxmax idxmin insert nanargmax nanargmin nancumsum \
    pct_change repeat roll shift take take_along_axis";
const WHOLE_ALONG: &str = "kurt log_softmax logsumexp partition rank skew softmax sort vecdot";
const ORDERED: &str = "duplicated ewm expanding first iat iloc index interpolate last nonzero \
    rolling tail";
const REDUCTIONS: &[(&str, &str)] = &[
    ("sum nansum count count_nonzero", "add"),
    ("prod nanprod", "multiply"),
    ("min amin", "minimum"),
    ("max amax", "maximum"),
    ("nanmin", "fmin"),
    ("nanmax", "fmax"),
    ("any", "logical_or"),
    ("all", "logical_and"),
    ("mean nanmean average", "mean"),
    ("ptp", "range"),
    ("var std sem nanvar nanstd", "variance"),
    ("norm", "norm"),
    ("median quantile percentile nanmedian nanquantile nanpercentile", "quantile"),
    ("nunique", "distinct"),
];
/// Those of `str`, `dt` and `cat` that look at other rows.
const ACROSS_ROWS: &str = "str.extractall str.get_dummies dt.freq cat.remove_unused_categories";
const UNHEEDED: &[&str] = &["inplace", "initial", "limit", "min_count", "out", "where"];

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

/// Where a call runs. The host still has to see that a result for each row has one axis of rows.
pub fn place(call: &Call) -> Result<Placement, Refusal> {
    let (name, same) = (call.name.as_str(), Placement::Partition(Effect::Same, Usage::All));
    let form = call.forms().next().ok_or(Refusal::Unknown)?;
    if call.forms().any(|other| other.rows != form.rows) {
        return Err(Refusal::Unaligned);
    }
    if let Some(option) = UNHEEDED.iter().find(|option| call.has(option)) {
        return Err(Refusal::Option(option));
    }
    if let Some(&(_, position)) = LOOKUPS.iter().find(|it| it.0 == name) {
        return look_up(call, position).map(|()| same);
    }
    if matches!(name, "matmul" | "dot" | "einsum") {
        return axes::product(call);
    }
    if meets_labels(call, form) {
        return Err(Refusal::LocalRows);
    }
    let reduction = REDUCTIONS.iter().find(|it| is_among(name, it.0)).map(|it| it.1);
    match name {
        "getitem" | "setitem" => axes::index(call),
        "reshape" | "ravel" | "flatten" => axes::reshape(call, form),
        "concatenate" | "stack" | "hstack" | "vstack" | "column_stack" => axes::join(call),
        "dropna" if call.is_along_rows(form) && !call.has("ignore_index") => {
            let subset = call.named("subset").texts();
            Ok(Placement::Partition(Effect::NewRows, subset.map_or(Usage::All, Usage::Also)))
        }
        "explode" => Ok(Placement::Partition(Effect::NewRows, Usage::All)),
        "at" if call.at(0).form().is_none() => Ok(Placement::Combined("scatter")),
        "bincount" => Ok(Placement::Combined("bincount")),
        "histogram" if call.has("density") => Err(Refusal::Option("density")),
        "histogram" => Ok(Placement::Combined("histogram")),
        "take" if call.at(0).form().is_none() => Ok(same),
        "where" if form.kind == Kind::Array && call.args.len() == 1 => Err(Refusal::Ordered),
        "T" | "transpose" | "squeeze" if form.kind == Kind::Frame => Err(Refusal::Unknown),
        "drop" | "rename" if form.kind == Kind::Frame && names_rows(call, form) => {
            Err(Refusal::Option("labels of rows"))
        }
        "drop" if form.kind == Kind::Series => Err(Refusal::Option("labels of rows")),
        "str.cat" if !call.has("others") => Err(Refusal::Ordered),
        "str.split" | "str.rsplit" if call.has("expand") => {
            Err(Refusal::Untyped("leave out `expand`, and take each part by `.str[i]`"))
        }
        _ if is_among(name, ACROSS_ROWS) => Err(Refusal::Unknown),
        _ if ["str.", "dt.", "cat."].iter().any(|it| name.starts_with(it)) => Ok(same),
        _ if is_among(name, VIEWS) => Ok(Placement::Partition(Effect::View, Usage::All)),
        _ if is_among(name, ELEMENTWISE) => Ok(same),
        _ if is_among(name, ORDERED) => Err(Refusal::Ordered),
        _ if reduction.is_none()
            && !is_among(name, ORDERED_ALONG)
            && !is_among(name, WHOLE_ALONG) =>
        {
            Err(Refusal::Unknown)
        }
        _ if !call.is_along_rows(form) => Ok(same),
        _ if is_among(name, ORDERED_ALONG) => Err(Refusal::Ordered),
        _ => reduction.map(Placement::Combined).ok_or(Refusal::Unknown),
    }
}

fn names_rows(call: &Call, form: &Form) -> bool {
    call.has("index") || (call.has("labels") || call.has("mapper")) && call.is_along_rows(form)
}

/// Whether pandas would align rows with what is no row: the labels of a local value, or columns.
fn meets_labels(call: &Call, form: &Form) -> bool {
    let has = |kind| call.forms().any(|it| it.kind == kind);
    let is_arithmetic = is_among(&call.name, ELEMENTWISE);
    let is_by_columns = match call.named("axis") {
        Arg::None => !matches!(call.name.as_str(), "where" | "mask" | "clip"),
        _ => !call.is_along_rows(form),
    };
    let is_for_columns = has(Kind::Frame) && is_arithmetic && is_by_columns;
    is_for_columns && has(Kind::Series)
        || call.leaves().any(|arg| match arg {
            Arg::Labelled(kind) => !(is_for_columns && *kind == Kind::Series),
            _ => false,
        })
}

fn look_up(call: &Call, position: usize) -> Result<(), Refusal> {
    let form = call.at(position).form().filter(|_| call.forms().count() == 1);
    let is_frame = form.ok_or(Refusal::Unknown)?.kind == Kind::Frame;
    match (call.name.as_str(), call.at(1)) {
        ("cut", Arg::Int(_)) => Err(Refusal::Untyped("give the edges of the bins")),
        ("map", Arg::Function) => Err(Refusal::Untyped("use `weld.jit` or `weld.spark.udf`")),
        (_, Arg::Labelled(_)) if is_frame => Err(Refusal::LocalRows),
        _ => Ok(()),
    }
}

/// For an aggregate of groups, what each partition computes, and how those combine after the shuffle. Of
/// two, the first is then divided by the second. Without any, whole groups have to be shuffled.
pub fn partials_of(aggregate: &str) -> Result<&'static [[&'static str; 2]], Refusal> {
    Ok(match aggregate {
        "sum" => &[["sum", "sum"]],
        "prod" => &[["prod", "prod"]],
        "min" => &[["min", "min"]],
        "max" => &[["max", "max"]],
        "any" => &[["any", "any"]],
        "all" => &[["all", "all"]],
        "count" => &[["count", "sum"]],
        "size" => &[["size", "sum"]],
        "mean" => &[["sum", "sum"], ["count", "sum"]],
        "var" | "std" | "sem" | "skew" | "median" | "quantile" | "nunique" => &[],
        "head" | "nth" | "cumcount" | "ngroup" => return Err(Refusal::Ordered),
        _ if is_among(aggregate, ORDERED) || is_among(aggregate, ORDERED_ALONG) => {
            return Err(Refusal::Ordered);
        }
        _ => return Err(Refusal::Unknown),
    })
}
