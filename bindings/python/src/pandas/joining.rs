//! `merge` and `concat`.

use pyo3::prelude::*;
use weld_frame::{Frame, How, Label, Merge};

use super::chain::Outcome;
use super::import::{foreign_index, with_readable_index};
use super::labels::{LabelType, labels_of};
use super::table::Shape;
use super::{glue, groups};
use crate::operations::{Call, Deferral, Refusal, items_of, refuse};

pub fn merge(left: &Shape, _: &str, call: &mut Call<'_, '_>) -> Deferral<Outcome> {
    let right = call.shape("right")?;
    call.insist("sort", false)?;
    let how = match call.text("how", "inner")?.as_str() {
        "inner" => How::Inner,
        "left" => How::Left,
        other => return refuse(format_args!("a merge with `how=\"{other}\"`")),
    };
    let mut labels = |param| call.take(param).map(|labels| labels_of(&labels)).transpose();
    let is_shared = |label: &Label| right.frame.position(label).is_some();
    let on: Vec<_> = match (labels("on")?, labels("left_on")?, labels("right_on")?) {
        (Some(on), None, None) => on.into_iter().map(|it| [it.clone(), it]).collect(),
        (None, None, None) => {
            left.labels().into_iter().filter(is_shared).map(|it| [it.clone(), it]).collect()
        }
        (None, Some(a), Some(b)) if a.len() == b.len() => {
            a.into_iter().zip(b).map(Into::into).collect()
        }
        _ => return refuse("these keys"),
    };
    // pandas refuses a key that is also a level's name, and keeps such an index.
    for [own, theirs] in &on {
        groups::key_named(call.py, left, own).and(groups::key_named(call.py, &right, theirs))?;
    }
    let suffixes = match call
        .take_any("suffixes")
        .map(|it| items_of(&it).and_then(|_| it.extract::<[Option<String>; 2]>().ok()))
    {
        None => ["_x".into(), "_y".into()],
        Some(Some(suffixes)) => suffixes.map(Option::unwrap_or_default),
        Some(None) => return refuse("these `suffixes`"),
    };
    // pandas infers the type of other labels anew, in ways that depend on which of them clash.
    let is_text = |shape: &Shape| shape.label_type == LabelType::Text;
    let is_key = |label: &Label| on.iter().any(|pair| pair[1] == *label);
    let are_plain = left.label_type == right.label_type
        && !left.labels().iter().any(|it| is_shared(it) && !is_key(it));
    if !(is_text(left) && is_text(&right) || are_plain && left.label_type == LabelType::Integer) {
        return refuse("merging frames with such labels");
    }
    Ok(left.with_frame(left.frame.merge(&right.frame, &Merge { on, how, suffixes })?)?.into())
}

pub fn concat(call: &mut Call<'_, '_>) -> Deferral<Shape> {
    let (parts, renumbers) = (items_of(&call.require("objs")?), call.flag("ignore_index", false)?);
    let shapes = parts
        .iter()
        .flatten()
        .map(|part| call.shape_of(part))
        .collect::<Deferral<Option<Vec<_>>>>()?;
    let Some((shapes, first)) = shapes.as_ref().and_then(|all| Some((all, all.first()?))) else {
        return refuse("joining these objects");
    };
    let (is_across, has_one_name) =
        (call.is_across()?, shapes.iter().all(|it| it.labels() == first.labels()));
    let are_text = shapes.iter().all(|it| it.label_type == LabelType::Text);
    if is_across {
        let columns: Vec<_> =
            shapes.iter().flat_map(|shape| shape.frame.columns()).cloned().collect();
        if renumbers
            || !are_text
            || !columns.iter().all(|(label, _)| matches!(label, Label::Text(_)))
        {
            return refuse("joining columns that are not labelled by text");
        }
        return match shapes.iter().all(|shape| shape.frame.is_aligned_with(&first.frame)) {
            true => Ok(Shape::new(first.frame.with_columns(columns)?, false)),
            false => Err(Refusal::NeedsValues),
        };
    }
    let is_alike = |it: &Shape| {
        it.is_series || are_text || (has_one_name && it.label_type == first.label_type)
    };
    if shapes.iter().any(|shape| shape.is_series != first.is_series || !is_alike(shape)) {
        return refuse("joining objects with such labels");
    }
    // Positions in one index can be joined without reading it.
    let index_of = |shape: &Shape| {
        shape
            .frame
            .index()
            .levels
            .iter()
            .map(|it| (it.0.clone(), it.1.ty().clone()))
            .collect::<Vec<_>>()
    };
    let reads_index = !renumbers && shapes.iter().any(|shape| index_of(shape) != index_of(first));
    for (at, shape) in shapes.iter().enumerate().filter(|_| !renumbers) {
        let Some(foreign) = foreign_index(&shape.frame) else { continue };
        let is_plain =
            glue!(call.py, "reading", "is_made_of_its_levels")?.call1((&foreign.index,))?;
        if !is_plain.is_truthy()? || (reads_index && at == 0 && foreign.is_regular) {
            return refuse("joining such an index to another");
        }
    }
    let frame_of = |shape: &Shape| {
        let frame = match shape.is_series && !has_one_name {
            true => Shape::series(&shape.frame, Label::None, shape.only()?.1.clone())?.frame,
            false => shape.frame.clone(),
        };
        if reads_index { with_readable_index(call.py, &frame) } else { Ok(frame) }
    };
    let frames = shapes.iter().map(frame_of).collect::<Deferral<Vec<_>>>()?;
    Ok(first.with(Frame::concatenate(&frames, renumbers)?))
}
