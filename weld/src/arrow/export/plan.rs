//! The fragments of a vector that its array needs. All are evaluated as one program, so the vector
//! itself is stored only if it is one of them.

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use weld_data::{Scalar, TypeKind};

use super::spans::{Stored, Survey, numbers, viewable};
use super::target::Target;
use super::workers::Workers;
use super::{unchanged, views};
use crate::arrow::types::{Bounds, Layout};
use crate::{Error, Fragment, Object};

/// Four flags make half a byte. Wider strides than that are not read in vector registers.
const PACK: &str = "|flags|
  let halves = map(rangeiter(0L, (len(flags) + 3L) / 4L, 1L), |i|
    u8(peek(flags, 4L * i)) + u8(2) * u8(peek(flags, 4L * i + 1L))
      + u8(4) * u8(peek(flags, 4L * i + 2L)) + u8(8) * u8(peek(flags, 4L * i + 3L)));
  map(rangeiter(0L, (len(halves) + 1L) / 2L, 1L), |i|
    peek(halves, 2L * i) + u8(16) * peek(halves, 2L * i + 1L))";

/// The lazy parts of an array.
pub struct Plan<'a, 'f> {
    target: Target<'f>,
    /// Evaluating it shows any error of the work that made the rows. An unchanged array has no other
    /// use for it.
    len: Object<'a>,
    validity: Option<Object<'a>>,
    content: Content<'a, 'f>,
    /// For rows of a fixed size, the first that has another, or else `i64::MAX`.
    misfit: Option<Object<'a>>,
}

enum Content<'a, 'f> {
    /// The whole array, with an imported one's buffers.
    Unchanged(ArrayData),
    /// The buffers and the children, which the program writes.
    Written(Vec<Object<'a>>, Vec<Plan<'a, 'f>>),
    /// Rows of bytes or numbers that lie somewhere already, and for a list the array of its items.
    Spans(Object<'a>, Option<Target<'f>>),
}

fn apply<'a, const N: usize>(code: &str, args: [&Object<'a>; N]) -> Result<Object<'a>, Error> {
    Fragment::new(code).named("arrow::export").apply(args)
}

fn column<'a>(rows: &Object<'a>, index: usize) -> Result<Object<'a>, Error> {
    apply(&format!("|rows| map(rows, |row| row.${index})"), [rows])
}

impl<'a, 'f> Plan<'a, 'f> {
    /// `shown` says of each row whether it lies under no null, if any may. It runs only for fixed
    /// sizes.
    pub fn of(
        rows: &Object<'a>,
        mut shown: Option<Object<'a>>,
        target: Target<'f>,
        workers: &Workers,
    ) -> Result<Self, Error> {
        let unfit = || target.cannot(format_args!("be made of {}", rows.ty()));
        let TypeKind::Vec(mut row) = *rows.ty().kind() else { return Err(unfit()) };
        let len_of = |rows: &Object<'a>| apply("|rows| len(rows)", [rows]);
        if let Some(array) = unchanged::array(rows, &target, workers) {
            let (len, content) = (len_of(&rows.unsliced())?, Content::Unchanged(array));
            return Ok(Plan { target, len, validity: None, content, misfit: None });
        }

        let (mut values, mut validity) = (rows.clone(), None);
        if let Some(value) = target.nullable_value(row) {
            let flags = column(rows, 0)?;
            (row, values, validity) = (value, column(rows, 1)?, Some(apply(PACK, [&flags])?));
            shown = Some(match shown {
                Some(outer) => apply("|a, b| map(zip(a, b), |p| p.$0 & p.$1)", [&outer, &flags])?,
                None => flags,
            });
        }

        let mut misfit = None;
        if let (Some(Bounds::Fixed(size)), Some(_)) = (target.layout.bounds(), row.element()) {
            let all = || apply("|rows| map(rows, |row| true)", [rows]);
            misfit =
                Some(apply(&first_misfit(size), [&shown.clone().map_or_else(all, Ok)?, &values])?);
        }
        // New rows are written straight to their place, and a null of a fixed size needs padding.
        let can_stay =
            |values: &Object| (misfit.is_none() || shown.is_none()) && !values.may_write_its_rows();
        let content = match (target.layout, row.kind()) {
            (Layout::Numbers(scalar), _) if row == scalar.into() => {
                Content::Written(vec![values], Vec::new())
            }
            (Layout::Bits, TypeKind::Scalar(Scalar::Bool)) => {
                Content::Written(vec![apply(PACK, [&values])?], Vec::new())
            }
            _ if target.takes_bytes_of(row) => {
                let can_stay = can_stay(&values);
                // What lies under a null need not be UTF-8, and takes no room.
                if validity.is_some() {
                    values =
                        apply("|rows| map(rows, |row| slice(row.$1, 0L, -i64(row.$0)))", [rows])?;
                }
                if can_stay {
                    Content::Spans(own_copy(&values)?, None)
                } else {
                    let bounds = target.layout.bounds().unwrap_or(Bounds::Offsets(Scalar::I64));
                    let (offsets, bytes) = flattened(&values, bounds)?;
                    Content::Written(offsets.into_iter().chain([bytes]).collect(), Vec::new())
                }
            }
            (Layout::List(item, bounds), &TypeKind::Vec(own)) => {
                let item = target.child(item)?;
                if matches!(item.layout, Layout::Numbers(it) if own == it.into())
                    && can_stay(&values)
                {
                    Content::Spans(own_copy(&values)?, Some(item))
                } else {
                    let spread = |shown| apply(&spread(bounds), [shown, &values]);
                    let shown = shown.as_ref().map(spread).transpose()?;
                    let (offsets, items) = flattened(&values, bounds)?;
                    let items = Plan::of(&items, shown, item, workers)?;
                    Content::Written(Vec::from_iter(offsets), vec![items])
                }
            }
            (Layout::Struct(fields), TypeKind::Struct(types)) if fields.len() == types.len() => {
                let children = fields.iter().enumerate().map(|(index, field)| {
                    Plan::of(&column(&values, index)?, shown.clone(), target.child(field)?, workers)
                });
                Content::Written(Vec::new(), children.collect::<Result<_, _>>()?)
            }
            _ => return Err(unfit()),
        };
        Ok(Plan { target, len: len_of(rows)?, validity, content, misfit })
    }

    pub fn collect<'p>(&'p self, objects: &mut Vec<&'p Object<'a>>) {
        objects.extend([&self.len].into_iter().chain(&self.validity).chain(&self.misfit));
        match &self.content {
            Content::Unchanged(_) => {}
            Content::Spans(rows, _) => objects.push(rows),
            Content::Written(buffers, children) => {
                objects.extend(buffers);
                children.iter().for_each(|child| child.collect(objects));
            }
        }
    }

    /// The array, once all its objects have values.
    pub fn assemble(&self, workers: &Workers) -> Result<ArrayData, Error> {
        let number = |object: &Object| object.evaluate()?.get::<i64>();
        let buffer = |object: &Object| Ok::<_, Error>(numbers(object.evaluate()?));
        let (target, len) = (&self.target, number(&self.len)? as usize);
        let misfit = self.misfit.as_ref().map(number).transpose()?;
        if let Some(row) = misfit.filter(|&row| row < i64::MAX) {
            return Err(target.cannot(format_args!("hold row {row}, which has another size")));
        }
        let validity = self.validity.as_ref().map(buffer).transpose()?;
        let nulls = validity.map(|bits| NullBuffer::new(BooleanBuffer::new(bits, 0, len)));

        let is_views = matches!(target.layout, Layout::Views(_));
        let (buffers, children) = match &self.content {
            Content::Unchanged(array) => return Ok(array.clone()),
            Content::Spans(rows, _) if is_views => {
                let rows = rows.evaluate()?;
                let kept = viewable(rows, workers);
                return views::array(&Stored::of(rows), &kept, nulls, target, workers);
            }
            Content::Spans(rows, item) => {
                self.joined(&Survey::of(rows.evaluate()?, workers), item.as_ref(), workers)?
            }
            Content::Written(buffers, children) => {
                let buffers = buffers.iter().map(buffer).collect::<Result<Vec<_>, _>>()?;
                if is_views {
                    let offsets = buffers[0].typed_data::<i64>();
                    return views::array_between(offsets, &buffers[1], nulls, target, workers);
                }
                let children = children.iter().map(|child| child.assemble(workers));
                let children = children.collect::<Result<Vec<_>, _>>()?;
                let items =
                    children.first().map(ArrayData::len).or(buffers.last().map(Buffer::len));
                target.check_reach(items.unwrap_or(0))?;
                (buffers, children)
            }
        };
        target
            .build(target.builder(len).nulls(nulls).buffers(buffers).child_data(children), workers)
    }

    /// The buffers and the child of a layout that has the items of all rows side by side.
    fn joined(
        &self,
        rows: &Survey,
        item: Option<&Target>,
        workers: &Workers,
    ) -> Result<(Vec<Buffer>, Vec<ArrayData>), Error> {
        self.target.check_reach(rows.item_count())?;
        let items = rows.items(workers)?;
        let mut buffers = match self.target.layout.bounds() {
            Some(Bounds::Offsets(Scalar::I32)) => vec![rows.offsets::<i32>(workers)?],
            Some(Bounds::Offsets(_)) => vec![rows.offsets::<i64>(workers)?],
            _ => Vec::new(),
        };
        let Some(item) = item else {
            buffers.push(items);
            return Ok((buffers, Vec::new()));
        };
        Ok((buffers, vec![item.build(item.builder(rows.item_count()).add_buffer(items), workers)?]))
    }
}

/// The same rows, whose table of addresses goes with the plan rather than stay with the host's object.
fn own_copy<'a>(rows: &Object<'a>) -> Result<Object<'a>, Error> {
    if rows.value().is_some() { Ok(rows.clone()) } else { apply("|rows| rows", [rows]) }
}

/// The offsets, if there are any, and the items of all rows.
fn flattened<'a>(
    rows: &Object<'a>,
    bounds: Bounds,
) -> Result<(Option<Object<'a>>, Object<'a>), Error> {
    Ok(match bounds {
        Bounds::Offsets(offset) => {
            (Some(apply(&offsets(offset), [rows])?), apply("|rows| flatten(rows)", [rows])?)
        }
        Bounds::Fixed(size) => (None, apply(&padded(size), [rows])?),
    })
}

/// The running total of the rows' lengths. It wraps if they are too long.
fn offsets(offset: Scalar) -> String {
    format!(
        "|rows|
  let sizes = map(rows, |row| {offset}(len(row)));
  result(iterate({{0L, {offset}(0), appender[{offset}]}}, |s|
    {{{{s.$0 + 1L, s.$1 + peek(sizes, s.$0), merge(s.$2, s.$1)}}, s.$0 < len(sizes)}}).$2)"
    )
}

fn first_misfit(size: usize) -> String {
    format!(
        "|shown, rows| result(for(zip(shown, rows), merger[i64, min], |b, i, row|
  if(row.$0 && len(row.$1) != {size}L, merge(b, i), b)))"
    )
}

/// A null takes as many items as any other row.
fn padded(size: usize) -> String {
    format!("|rows| flatten(map(rows, |row| map(rangeiter(0L, {size}L, 1L), |i| peek(row, i))))")
}

/// Each row's flag, once for each of its items.
fn spread(bounds: Bounds) -> String {
    let size = match bounds {
        Bounds::Fixed(size) => format!("{size}L"),
        Bounds::Offsets(_) => "len(row.$1)".into(),
    };
    format!(
        "|flags, rows|
  flatten(map(zip(flags, rows), |row| map(rangeiter(0L, {size}, 1L), |i| row.$0)))"
    )
}
