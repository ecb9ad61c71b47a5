//! The calls that must be followed axis by axis.

use crate::{Arg, Call, Effect, Form, Kind, Placement, Refusal, Usage};

fn with(effect: Effect) -> Result<Placement, Refusal> {
    Ok(Placement::Partition(effect, Usage::All))
}

/// `subject[key]`, and an assignment to that.
pub fn index(call: &Call) -> Result<Placement, Refusal> {
    let (key, is_store) = (call.at(1), call.name == "setitem");
    let Some(form) = call.at(0).form() else {
        let has_mask = call.forms().any(|it| it.is_mask);
        return if is_store || has_mask { Err(Refusal::LocalRows) } else { with(Effect::Same) };
    };
    let (effect, usage) = match (form.kind, key, key.texts()) {
        (Kind::Array, ..) => (index_array(form, key)?, Usage::All),
        (Kind::Frame, _, Some(_)) if is_store => (Effect::Same, Usage::Also(Vec::new())),
        (Kind::Frame, _, Some(labels)) => (Effect::View, Usage::Only(labels)),
        (_, Arg::Distributed(mask), _) if mask.is_mask && mask.rank() == 1 => {
            (Effect::Selects(mask.id), Usage::Also(Vec::new()))
        }
        (_, Arg::Slice { is_whole: true }, _) => (Effect::View, Usage::Also(Vec::new())),
        (_, Arg::Slice { .. }, _) => return Err(Refusal::Ordered),
        (Kind::Frame, ..) if !key.leaves().iter().any(|it| is_mask(it)) => {
            (Effect::Same, Usage::All)
        }
        _ => return Err(Refusal::Unknown),
    };
    let is_local = |value: &Arg| value.form().is_none() && value.rank() > 0;
    match effect {
        Effect::Selects(_) if is_store && is_local(call.at(2)) && form.rank() == 1 => {
            Err(Refusal::LocalRows)
        }
        _ => Ok(Placement::Partition(if is_store { Effect::Same } else { effect }, usage)),
    }
}

fn is_mask(arg: &Arg) -> bool {
    matches!(arg, Arg::Bool(_) | Arg::Array { is_mask: true, .. })
        || arg.form().is_some_and(|form| form.is_mask)
}

fn index_array(form: &Form, key: &Arg) -> Result<Effect, Refusal> {
    let parts = if let Arg::Tuple(parts) = key { parts } else { std::slice::from_ref(key) };
    let axes_of = |part: &Arg| match part {
        Arg::None | Arg::Ellipsis | Arg::Bool(_) => 0,
        _ if is_mask(part) => part.rank(),
        _ => 1,
    };
    let skipped = form.rank().saturating_sub(parts.iter().map(axes_of).sum());
    let (mut effect, mut first) = (Effect::View, 0);
    for part in parts {
        let end = first + if *part == Arg::Ellipsis { skipped } else { axes_of(part) };
        effect = match part {
            Arg::Ellipsis | Arg::Slice { is_whole: true } => effect,
            Arg::Distributed(mask) if mask.is_mask && first + mask.axis() == form.axis() => {
                Effect::Selects(mask.id)
            }
            _ if (first..end).contains(&form.axis()) => return Err(Refusal::Ordered),
            Arg::Distributed(_) => return Err(Refusal::Unknown),
            _ if part.rank() > 0 && effect == Effect::View => Effect::Same,
            _ => effect,
        };
        first = end;
    }
    // Elements of several rows, or parts of them, are no longer those that the mask alone selects.
    let is_mixed = parts.iter().filter(|part| part.rank() > 0).count() > 1;
    if is_mixed && matches!(effect, Effect::Selects(_)) {
        Err(Refusal::Unknown)
    } else {
        Ok(effect)
    }
}

/// A new shape must leave each row whole, or else make its elements the rows.
pub fn reshape(call: &Call, form: &Form) -> Result<Placement, Refusal> {
    let lengths = call.at(1).items().iter().filter(|_| call.name == "reshape").skip(1);
    let length = |arg: &Arg| if let &Arg::Int(len @ 1..) = arg { Some(len as usize) } else { None };
    let width = lengths.map(length).product::<Option<usize>>();
    let is_open = call.name != "reshape" || call.at(1).items().first() == Some(&Arg::Int(-1));
    match width {
        _ if call.has("order") => Err(Refusal::Option("order")),
        Some(width) if is_open && width == form.width() && (form.axis() == 0 || width == 1) => {
            with(if call.name == "flatten" { Effect::Same } else { Effect::View })
        }
        Some(1) if is_open => with(Effect::NewRows),
        _ => Err(Refusal::Ordered),
    }
}

/// Arrays side by side.
pub fn join(call: &Call) -> Result<Placement, Refusal> {
    let is_along_rows = |form: &Form| match call.name.as_str() {
        "stack" => false,
        "vstack" => form.rank() > 1 && form.axis() == 0,
        "hstack" => form.rank() == 1 || form.axis() == 1,
        "column_stack" => form.axis() == 1,
        _ => call.is_along_rows(form),
    };
    if call.forms().any(is_along_rows) { Err(Refusal::Unknown) } else { with(Effect::Same) }
}

/// A sum of products. If it runs over the rows, the partitions' results add up.
pub fn product(call: &Call) -> Result<Placement, Refusal> {
    let sums_rows = if call.name == "einsum" { einsum(call)? } else { matmul(call)? };
    if sums_rows { Ok(Placement::Combined("add")) } else { with(Effect::Same) }
}

fn matmul(call: &Call) -> Result<bool, Refusal> {
    let (left, right) = (call.at(0), call.at(1));
    if left.rank() == 0 || right.rank() == 0 {
        return Ok(false);
    }
    let sums = |arg: &Arg, back: usize| {
        arg.form().is_some_and(|form| form.axis() == form.rank().saturating_sub(back))
    };
    match (sums(left, 1), sums(right, 2)) {
        (true, true) => Ok(true),
        (false, false) => Ok(false),
        _ => Err(Refusal::LocalRows),
    }
}

fn einsum(call: &Call) -> Result<bool, Refusal> {
    let operands: Vec<_> = call.args.iter().filter(|it| it.0.is_empty()).map(|it| &it.1).collect();
    let [Arg::Text(text), operands @ ..] = &operands[..] else { return Err(Refusal::Unknown) };
    if text.contains('.') {
        return Err(Refusal::Option("..."));
    }
    let text = text.replace(' ', "");
    let (inputs, output) = text.split_once("->").map_or((&*text, None), |it| (it.0, Some(it.1)));
    let terms = || inputs.split(',').zip(operands);
    let of_rows = terms().find_map(|(term, arg)| term.chars().nth(arg.form()?.axis()));
    let label = of_rows.ok_or(Refusal::Unknown)?;
    for (term, arg) in terms() {
        let own = term.match_indices(label).map(|it| it.0);
        if !own.eq(arg.form().map(Form::axis)) {
            return Err(if arg.form().is_some() { Refusal::Unknown } else { Refusal::LocalRows });
        }
    }
    Ok(output.map_or(inputs.matches(label).count() > 1, |output| !output.contains(label)))
}
