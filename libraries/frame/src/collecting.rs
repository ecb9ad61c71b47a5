//! The aggregates that need all of a group's values at once.

use weld::Scalar;
use weld_array::{neighbours_code, product_code};

use crate::aggregates::{Aggregate, Source, Target};
use crate::plan::{Expr, Order, Rows, Shared, Sink, formula};
use crate::{Backing, Column, Type};

/// The rows of a group. One of many is taken to be short.
fn expected_len(source: &Source) -> usize {
    if source.key.is_some() { 0 } else { source.rows.estimate as usize }
}

/// The factors of each group, multiplied one after the other in floats of this type.
pub fn product(factor: &Expr, scalar: Scalar, source: &Source, at: &Target<'_>) -> Expr {
    let code = format!("let r = v; f64({})", product_code(scalar, expected_len(source)));
    let factor = formula!(format!("{scalar}($a)"), factor);
    of_values(&code, &[], factor, (&source.rows, Order::Kept), source, at)
}

/// The way from the [neighbours](neighbours_code) to the result. pandas' ways differ in rounding and for infinities.
fn interpolation(ty: &Type, result: Aggregate, is_grouped: bool) -> String {
    let between = match (result, ty.numeric()) {
        _ if ty.backing == Backing::Arrow && !is_grouped => "part * high + (1.0 - part) * low",
        (Aggregate::Median, _) => "(low + high) / 2.0",
        (_, Some(own)) if !is_grouped => {
            let own = if own.size() == 8 { Scalar::F64 } else { own };
            return format!(
                "(let gap = f64({own}(high) - {own}(low)); \
                 select(part < 0.5, low + gap * part, high - gap * (1.0 - part)))"
            );
        }
        _ => "low + (high - low) * part",
    };
    format!("select(part == 0.0, low, {between})")
}

pub fn quantile(column: &Column, result: Aggregate, source: &Source, at: &Target<'_>) -> Expr {
    let fraction = if let Aggregate::Quantile(fraction) = result { fraction } else { 0.5 };
    let is_grouped = source.key.is_some();
    let interpolation = interpolation(&column.ty, result, is_grouped);
    let code = format!("{} {interpolation}", neighbours_code(expected_len(source)));
    let (rows, value) = (source.rows.filter(column.present()), formula!("f64($a)", column.value));
    of_values(&code, &[("q", Shared::literal(fraction))], value, (&rows, Order::Any), source, at)
}

/// The double that `code` makes of the vector `v` of a group's values in some of its rows, and of the
/// named `settings`.
fn of_values(
    code: &str,
    settings: &[(&str, Shared)],
    value: Expr,
    (rows, order): (&Rows, Order),
    source: &Source,
    at: &Target<'_>,
) -> Expr {
    let computed = |input: (&str, Shared), code: &str| {
        let (names, args): (Vec<_>, Vec<_>) =
            [&input].into_iter().chain(settings).map(|(name, arg)| (*name, arg)).unzip();
        Expr::shared(&Shared::code(format!("|{}| {code}", names.join(", ")), &args).kept())
    };
    let Some(key) = &source.key else {
        return computed(("v", Sink::appending(value).over(rows, order)), code);
    };
    let entry = Expr::structure(vec![key.clone(), value]);
    let groups = Sink::new(formula!("groupbuilder[?, ?]"), entry).over(rows, order);
    let code = format!(
        "result(for(tovec(groups), dictmerger[?, f64, +], |b, i, group| \
         let v = group.$1; merge(b, {{group.$0, ({code})}})))"
    );
    let table = computed(("groups", groups), &code);
    formula!("optlookup($a, $b).$1", table, at.totals.key(&at.cursor))
}
