//! An array as data nodes for its buffers, and a fragment that reads its rows out of them.
//!
//! The fragment reads with `peek`, `bit` and `slice`, which cannot fail. So the optimizer moves it
//! to wherever a row is needed, and the vector of the rows is never stored.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::Array;
use arrow_buffer::{BooleanBuffer, Buffer};
use arrow_data::MAX_INLINE_VIEW_LEN;
use arrow_schema::Field;
use weld_data::{Scalar, Type};

use super::check::{Column, check};
use super::export::Imported;
use super::types::{Bounds, Layout};
use crate::{Error, Fragment, Object, Slice};

/// The rows of an array as a lazy vector, which shares the array's memory and keeps it alive. Fails
/// if the array has a null at any level, is malformed, or is of a type that Weld cannot read.
pub fn import(array: &dyn Array) -> Result<Object<'static>, Error> {
    let field = Field::new("", array.data_type().clone(), false);
    rows(&check(array.to_data(), &field, false)?)
}

/// As [`import`], but wherever `field` or a field inside it is nullable, a `T` is read as
/// `{bool, T}`: whether there is a value, and the value or else zero. A null anywhere else is an
/// error.
///
/// ```
/// use weld::Lazy;
/// use weld::arrow::{self, array::Int32Array, schema::DataType, schema::Field};
///
/// let ages = Int32Array::from(vec![Some(36), None, Some(7)]);
/// assert!(arrow::import(&ages).is_err());
///
/// let ages = arrow::import_as(&ages, &Field::new("age", DataType::Int32, true))?;
/// let known = Lazy::<Vec<(bool, i32)>>::from_object(ages)?.filter(|(is_known, _)| is_known);
/// assert_eq!(known.map(|(_, age)| age).min().evaluate()?, 7);
/// # Ok::<(), weld::Error>(())
/// ```
pub fn import_as(array: &dyn Array, field: &Field) -> Result<Object<'static>, Error> {
    rows(&check(array.to_data(), field, true)?)
}

fn rows(column: &Column) -> Result<Object<'static>, Error> {
    if let Some(numbers) = plain_numbers(column) {
        return Ok(numbers);
    }
    let mut reader = Reader { args: Vec::new() };
    let (len, row) = (reader.count(column.data.len()), reader.row(column, false));
    let params: Vec<_> = (0..reader.args.len()).map(|number| format!("a{number}")).collect();
    let code = format!("|{}| map(rangeiter(0L, {len}, 1L), |i| {row})", params.join(", "));
    let rows = Fragment::new(&code).named("arrow::import").apply(&reader.args)?;
    let row = rows.ty().element().expect("it is a map");
    Ok(rows.with_note(Arc::new(Imported::of(column, row))))
}

/// The array's own memory, if that is the vector of its rows.
fn plain_numbers(column: &Column) -> Option<Object<'static>> {
    let Layout::Numbers(scalar) = column.layout else { return None };
    (!column.is_nullable).then(|| entries(column, scalar.into(), column.data.len()))
}

/// Up to `count` entries of an array's first buffer, which has one for each row.
fn entries(column: &Column, entry: Type, count: usize) -> Object<'static> {
    let (buffer, size) = (&column.data.buffers()[0], entry.size());
    let rest = buffer.slice((column.data.offset() * size).min(buffer.len()));
    lend(Type::vec(entry), rest.slice_with_length(0, (count * size).min(rest.len())))
}

/// A whole buffer as a vector of numbers, or as text.
fn lend(vector: Type, buffer: Buffer) -> Object<'static> {
    let size = vector.element().expect("it is a vector").size();
    let (data, len) = (buffer.as_ptr(), buffer.len() / size);
    // SAFETY: any bytes are numbers, `check` found them aligned, and the buffer keeps them.
    unsafe { Object::from_parts(vector, (data, len), vec![addresses(&buffer)], buffer) }
}

fn addresses<T>(elements: &[T]) -> Range<usize> {
    let Range { start, end } = elements.as_ptr_range();
    start.expose_provenance()..end.addr()
}

/// Writes the code that reads row `i`. Where `is_masked`, the variable `valid` is false for the
/// rows that must read as zero.
struct Reader {
    args: Vec<Object<'static>>,
}

impl Reader {
    fn pass(&mut self, arg: Object<'static>) -> String {
        self.args.push(arg);
        format!("a{}", self.args.len() - 1)
    }

    fn count(&mut self, count: usize) -> String {
        self.pass(Object::new(count as i64))
    }

    fn row(&mut self, column: &Column, is_masked: bool) -> String {
        if !column.is_nullable {
            return self.value(column, is_masked);
        }
        let valid = match &column.nulls {
            Some(nulls) => self.bit(nulls.inner()),
            None => "true".into(),
        };
        let valid = masked(valid, "false", is_masked);
        format!("(let valid = {valid}; {{valid, {}}})", self.value(column, true))
    }

    fn bit(&mut self, bits: &BooleanBuffer) -> String {
        let bytes = self.pass(lend(Type::vec(Scalar::U8.into()), bits.inner().clone()));
        format!("bit({bytes}, i + {})", self.count(bits.offset()))
    }

    fn peek(&mut self, column: &Column, entry: impl Into<Type>) -> String {
        format!("peek({}, i)", self.pass(entries(column, entry.into(), column.data.len())))
    }

    fn value(&mut self, column: &Column, is_masked: bool) -> String {
        let (data, children) = (&column.data, &column.children);
        match column.layout {
            Layout::Numbers(scalar) => {
                masked(self.peek(column, scalar), &format!("{scalar}(0)"), is_masked)
            }
            Layout::Bits => {
                let bits = BooleanBuffer::new(data.buffers()[0].clone(), data.offset(), data.len());
                masked(self.bit(&bits), "false", is_masked)
            }
            Layout::Bytes(row, bounds) => {
                let bytes = data.buffers().last().expect("the array was checked");
                let bytes = self.pass(lend(row, bytes.clone()));
                self.span(column, bounds, is_masked, &format!("slice({bytes}, start, size)"))
            }
            Layout::Views(row) => self.view(column, row, is_masked),
            Layout::List(_, bounds) => {
                let items = match plain_numbers(&children[0]) {
                    Some(numbers) => format!("slice({}, start, size)", self.pass(numbers)),
                    None => {
                        let item = self.row(&children[0], false);
                        format!("map(rangeiter(0L, size, 1L), |j| let i = start + j; {item})")
                    }
                };
                self.span(column, bounds, is_masked, &items)
            }
            Layout::Struct(_) => {
                let fields = children.iter().map(|child| self.row(child, is_masked));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            Layout::Dictionary(key, _) => {
                let key = self.peek(column, key);
                format!("(let i = i64({key}); {})", self.value(&children[0], is_masked))
            }
        }
    }

    /// Binds the `start` and the `size` of a row for `items`.
    fn span(&mut self, column: &Column, bounds: Bounds, is_masked: bool, items: &str) -> String {
        let (start, size) = match bounds {
            Bounds::Fixed(size) => (format!("i * {size}L"), format!("{size}L")),
            Bounds::Offsets(offset) => {
                let offsets = self.pass(entries(column, offset.into(), column.data.len() + 1));
                (
                    format!("i64(peek({offsets}, i))"),
                    format!("i64(peek({offsets}, i + 1L)) - start"),
                )
            }
        };
        let size = masked(size, "0L", is_masked);
        format!("(let start = max({start}, 0L); let size = {size}; {items})")
    }

    /// A view is four words: the size, and then the bytes themselves if they fit, or else a prefix,
    /// the number of a buffer and a position in it.
    fn view(&mut self, column: &Column, row: Type, is_masked: bool) -> String {
        let (views, buffers) = column.data.buffers().split_first().expect("it was checked");
        let view = self.peek(column, Type::structure([Type::from(Scalar::U32); 4]));
        let views = self.pass(lend(row, views.slice(16 * column.data.offset())));

        let address = |buffer: &Buffer| {
            // SAFETY: the buffers and the table of them have one owner, which reads neither.
            Slice::new(unsafe { std::slice::from_raw_parts(buffer.as_ptr(), buffer.len()) })
        };
        let table: Vec<Slice<'static, u8>> = buffers.iter().map(address).collect();
        let parts = (table.as_ptr().cast(), table.len());
        let extent = buffers.iter().map(|it| addresses(it)).chain([addresses(&table)]).collect();
        let owner = (table, buffers.to_vec());
        // SAFETY: each entry has the layout of a `row`, and stays put when the table moves.
        let table = self.pass(unsafe { Object::from_parts(Type::vec(row), parts, extent, owner) });

        let size = masked("i64(view.$0)".into(), "0L", is_masked);
        format!(
            "(let view = {view}; let fits = view.$0 <= u32({MAX_INLINE_VIEW_LEN}); \
             slice(select(fits, {views}, peek({table}, i64(view.$2))), \
             max(select(fits, 16L * i + 4L, i64(view.$3)), 0L), {size}))"
        )
    }
}

fn masked(value: String, zero: &str, is_masked: bool) -> String {
    if is_masked { format!("select(valid, {value}, {zero})") } else { value }
}
