//! A lazy vector as an array. Each buffer is a fragment of the vector, and all are evaluated as one
//! program, so the vector itself is stored only if it is one of them.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use weld_data::{Scalar, Type, TypeKind};

use super::types::{Bounds, Layout};
use super::{field_of, refusal, views};
use crate::{Context, Error, Evaluated, Fragment, Object};

/// Four flags make half a byte. Wider strides than that are not read in vector registers.
const PACK: &str = "|flags|
  let halves = map(rangeiter(0L, (len(flags) + 3L) / 4L, 1L), |i|
    u8(peek(flags, 4L * i)) + u8(2) * u8(peek(flags, 4L * i + 1L))
      + u8(4) * u8(peek(flags, 4L * i + 2L)) + u8(8) * u8(peek(flags, 4L * i + 3L)));
  map(rangeiter(0L, (len(halves) + 1L) / 2L, 1L), |i|
    peek(halves, 2L * i) + u8(16) * peek(halves, 2L * i + 1L))";

/// Evaluates a vector as an array of the type that [`field_of`] gives.
///
/// The array shares the memory of the result and keeps it alive. Only numbers that still lie in
/// borrowed data are copied.
pub fn export(vector: &Object<'_>) -> Result<ArrayRef, Error> {
    export_as(vector, &field_of(vector.ty())?)
}

/// As [`export`], in the layout of `field`. Wherever that or a field inside it is nullable, a
/// `{bool, T}` is a `T` that is null unless the `bool` is true.
///
/// Fails if the types do not fit, if text is not UTF-8, if 32-bit offsets are too few, or if a row
/// is not of a fixed size that the field states.
///
/// ```
/// use weld::Lazy;
/// use weld::arrow::{self, array::cast::AsArray, schema::DataType, schema::Field};
///
/// let words = Lazy::new(&["fuse", "", "loops"]).map(|word| (!word.is_empty(), word));
/// let array = arrow::export_as(words.as_object()?, &Field::new("", DataType::Utf8, true))?;
/// assert!(array.as_string::<i32>().iter().eq([Some("fuse"), None, Some("loops")]));
/// # Ok::<(), weld::Error>(())
/// ```
pub fn export_as(vector: &Object<'_>, field: &Field) -> Result<ArrayRef, Error> {
    Ok(export_all([(vector, field)], &Context::new())?.remove(0))
}

/// As [`export_as`] for several vectors, such as the columns of a record batch. They are evaluated
/// as one program, with the settings and the canceller of `context`.
pub fn export_all<'a: 'o, 'o>(
    columns: impl IntoIterator<Item = (&'o Object<'a>, &'o Field)>,
    context: &Context,
) -> Result<Vec<ArrayRef>, Error> {
    let plans = columns.into_iter().map(|(rows, field)| {
        if !matches!(rows.ty().kind(), TypeKind::Vec(_)) {
            return Err(misfit_type(&[field.name()], field.data_type(), rows));
        }
        Plan::of(rows.clone(), apply("|rows| map(rows, |row| true)", [rows])?, field, &[])
    });
    let plans = plans.collect::<Result<Vec<_>, _>>()?;
    let mut objects = Vec::new();
    plans.iter().for_each(|plan| plan.collect(&mut objects));
    Object::evaluate_all_in(objects, context)?;
    plans.iter().map(|plan| plan.assemble().map(make_array)).collect()
}

/// The lazy parts of an array.
struct Plan<'a, 'f> {
    path: Vec<&'f str>,
    data_type: &'f DataType,
    layout: Layout<'f>,
    len: Object<'a>,
    validity: Option<Object<'a>>,
    buffers: Vec<Object<'a>>,
    children: Vec<Plan<'a, 'f>>,
    /// For rows of a fixed size, the first that has another, or else `i64::MAX`.
    misfit: Option<Object<'a>>,
}

fn apply<'a, const N: usize>(code: &str, args: [&Object<'a>; N]) -> Result<Object<'a>, Error> {
    Fragment::new(code).named("arrow::export").apply(args)
}

fn misfit_type(path: &[&str], data_type: &DataType, rows: &Object) -> Error {
    refusal(path, format_args!("of {data_type} cannot be made of {}", rows.ty()))
}

/// Tells a struct with its validity from a struct whose first field happens to be a `bool`.
fn has_fields_of(layout: Layout, value: Type) -> bool {
    !matches!(layout, Layout::Struct(fields) if fields.len() != value.fields().len())
}

fn column<'a>(rows: &Object<'a>, index: usize) -> Result<Object<'a>, Error> {
    apply(&format!("|rows| map(rows, |row| row.${index})"), [rows])
}

impl<'a, 'f> Plan<'a, 'f> {
    /// `shown` says of each row whether it lies under no null. It runs only for fixed sizes.
    fn of(
        rows: Object<'a>,
        mut shown: Object<'a>,
        field: &'f Field,
        outer: &[&'f str],
    ) -> Result<Self, Error> {
        let (path, data_type) = ([outer, &[field.name()]].concat(), field.data_type());
        let layout = Layout::of(data_type, &path)?;
        let unfit = || misfit_type(&path, data_type, &rows);
        let mut row = rows.ty().element().expect("the rows are a vector");

        let (mut values, mut flags) = (rows.clone(), None);
        if let TypeKind::Struct(fields) = row.kind()
            && let [flag, value] = fields[..]
            && flag == Scalar::Bool.into()
            && field.is_nullable()
            && has_fields_of(layout, value)
        {
            (row, flags, values) = (value, Some(column(&rows, 0)?), column(&rows, 1)?);
            shown = apply("|a, b| map(zip(a, b), |p| p.$0 & p.$1.$0)", [&shown, &rows])?;
        }

        let (mut buffers, mut children, mut misfit) = (Vec::new(), Vec::new(), None);
        let mut items = |values: &Object<'a>, bounds| match bounds {
            Bounds::Offsets(offset) => {
                buffers.push(apply(&offsets(offset), [values])?);
                apply("|rows| flatten(rows)", [values])
            }
            Bounds::Fixed(size) => {
                misfit = Some(apply(&first_misfit(size), [&shown, values])?);
                apply(&padded(size), [values])
            }
        };
        // What lies under a null need not be UTF-8, and takes no room.
        let texts = || match flags {
            Some(_) => apply("|rows| map(rows, |row| slice(row.$1, 0L, -i64(row.$0)))", [&rows]),
            None => Ok(rows.clone()),
        };
        let is_bytes = |wanted: Type| {
            row == wanted || row == Type::str() || row == Type::vec(Scalar::I8.into())
        };
        let last = match (layout, row.kind()) {
            (Layout::Numbers(scalar), _) if row == scalar.into() => Some(values),
            (Layout::Bits, TypeKind::Scalar(Scalar::Bool)) => Some(apply(PACK, [&values])?),
            (Layout::Bytes(wanted, bounds), _) if is_bytes(wanted) => {
                Some(items(&texts()?, bounds)?)
            }
            (Layout::Views(wanted), _) if is_bytes(wanted) => {
                Some(items(&texts()?, Bounds::Offsets(Scalar::I64))?)
            }
            (Layout::List(item, bounds), TypeKind::Vec(_)) => {
                let shown = apply(&spread(bounds), [&shown, &values])?;
                children.push(Plan::of(items(&values, bounds)?, shown, item, &path)?);
                None
            }
            (Layout::Struct(fields), TypeKind::Struct(types)) if fields.len() == types.len() => {
                for (index, field) in fields.iter().enumerate() {
                    children.push(Plan::of(column(&values, index)?, shown.clone(), field, &path)?);
                }
                None
            }
            _ => return Err(unfit()),
        };
        buffers.extend(last);
        let validity = flags.as_ref().map(|flags| apply(PACK, [flags])).transpose()?;
        let len = apply("|rows| len(rows)", [&rows])?;
        Ok(Plan { path, data_type, layout, len, validity, buffers, children, misfit })
    }

    fn collect<'p>(&'p self, objects: &mut Vec<&'p Object<'a>>) {
        objects.extend(self.buffers.iter().chain(&self.validity).chain(&self.misfit));
        objects.push(&self.len);
        self.children.iter().for_each(|child| child.collect(objects));
    }

    /// Arrow checks all that it is given, and so that text is UTF-8.
    fn assemble(&self) -> Result<ArrayData, Error> {
        let number = |object: &Object| object.evaluate()?.get::<i64>();
        let buffer = |object: &Object| Ok::<_, Error>(shared(object.evaluate()?));
        let buffers = self.buffers.iter().map(buffer).collect::<Result<Vec<_>, _>>()?;
        let children = self.children.iter().map(Plan::assemble).collect::<Result<Vec<_>, _>>()?;

        if let Some(row) =
            self.misfit.as_ref().map(number).transpose()?.filter(|&row| row < i64::MAX)
        {
            let cause =
                format!("of {} cannot hold row {row}, which has another size", self.data_type);
            return Err(refusal(&self.path, cause));
        }
        if let Layout::Bytes(_, Bounds::Offsets(Scalar::I32))
        | Layout::List(_, Bounds::Offsets(Scalar::I32)) = self.layout
            && let items = children.first().map_or_else(|| buffers[1].len(), ArrayData::len)
            && i32::try_from(items).is_err()
        {
            let cause =
                format!("of {} cannot hold {items} items; use a large type", self.data_type);
            return Err(refusal(&self.path, cause));
        }

        let with_offsets = match self.data_type {
            DataType::Utf8View => DataType::LargeUtf8,
            DataType::BinaryView => DataType::LargeBinary,
            other => other.clone(),
        };
        let data = ArrayData::builder(with_offsets)
            .len(number(&self.len)? as usize)
            .null_bit_buffer(self.validity.as_ref().map(buffer).transpose()?)
            .buffers(buffers)
            .child_data(children)
            .build()
            .map_err(|flaw| refusal(&self.path, format_args!("cannot be made: {flaw}")))?;
        match self.layout {
            Layout::Views(_) => views::of(data, self.data_type)
                .ok_or_else(|| refusal(&self.path, "cannot hold a row of 1 GiB or more as a view")),
            _ => Ok(data),
        }
    }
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

/// The memory of a vector of numbers.
fn shared(vector: &Evaluated<'_>) -> Buffer {
    let (bytes, owner) = vector.bytes_and_owner();
    let Some(owner) = owner else { return bytes.into() };
    let (start, owner) = (NonNull::from(bytes).cast(), Arc::new(AssertUnwindSafe(owner)));
    // SAFETY: the owner keeps these bytes, and never changes them.
    unsafe { Buffer::from_custom_allocation(start, bytes.len(), owner) }
}
