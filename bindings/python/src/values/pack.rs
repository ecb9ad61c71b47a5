//! Lays out a Python value as a Weld type.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyMemoryError, PyOverflowError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use rustc_hash::FxHashMap;
use weld::{Literal, Object, Scalar, Type, TypeKind, Value};

use super::{Access, Place, arrow, computed};
use crate::errors::to_python;
use crate::from_python;
use crate::numpy::{NdArray, dtype_of, read_scalar};
use crate::run::evaluate;

/// A vector is its address and its length, and a dictionary is the first word alone.
type Words = [usize; 2];

pub fn pack(
    value: &Bound<'_, PyAny>,
    ty: Type,
    place: &Place<'_>,
    access: Access,
) -> PyResult<Object<'static>> {
    let mut packer = Packer::new(access);
    let mut bytes = smallvec::SmallVec::<[u8; 32]>::from_elem(0, ty.size());
    packer.write(value, ty, place, &mut bytes)?;
    // SAFETY: the bytes are a value of the type, and all that it points to is held.
    unsafe { Object::from_raw(ty, bytes.as_ptr(), packer.held) }
        .map_err(|error| to_python(value.py(), error))
}

/// What a packed value points into.
#[derive(Default)]
struct Held {
    values: Vec<Py<PyAny>>,
    objects: Vec<Object<'static>>,
    rooms: Vec<Vec<u64>>,
}

struct Packer {
    access: Access,
    held: Held,
    /// A container that occurs many times is packed once, by its address. It is held meanwhile.
    seen: FxHashMap<(usize, Type), (Words, usize)>,
    /// The elements of the current container so far, if nothing were shared. `seen` has them too.
    expanded: usize,
}

impl Packer {
    fn new(access: Access) -> Packer {
        Packer { access, held: Held::default(), seen: FxHashMap::default(), expanded: 0 }
    }

    fn count(&mut self, elements: usize) {
        self.expanded = self.expanded.saturating_add(elements);
    }

    /// `into` has the size of the type.
    fn write(
        &mut self,
        value: &Bound<'_, PyAny>,
        ty: Type,
        place: &Place<'_>,
        into: &mut [u8],
    ) -> PyResult<()> {
        let value = &computed(value)?;
        let words = match *ty.kind() {
            TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => {
                [literal(value, scalar, place)?.bits() as usize, 0]
            }
            TypeKind::Struct(_) => return self.structure(value, ty, place, into),
            TypeKind::Str => self.text(value)?.ok_or_else(|| place.wrong_kind(ty, value))?,
            _ => self.container(value, ty, place)?,
        };
        put(words, into);
        Ok(())
    }

    fn structure(
        &mut self,
        value: &Bound<'_, PyAny>,
        ty: Type,
        place: &Place<'_>,
        into: &mut [u8],
    ) -> PyResult<()> {
        let items = items_of(value)?.ok_or_else(|| place.wrong_kind(ty, value))?;
        if items.len() != ty.fields().len() {
            return Err(place.mismatch(ty, format_args!("a sequence of length {}", items.len())));
        }
        items.iter().zip(ty.fields()).enumerate().try_for_each(|(index, (item, (ty, at)))| {
            self.write(&item, ty, &Place::Item(place, index), &mut into[at..at + ty.size()])
        })
    }

    /// The bytes of a `str` or of `bytes`, which never change.
    fn text(&mut self, value: &Bound<'_, PyAny>) -> PyResult<Option<Words>> {
        let bytes = if let Ok(text) = value.cast::<PyString>() {
            let Ok(text) = text.to_str() else {
                let encode = value.py().get_type::<PyString>().getattr("encode")?;
                return self.text(&encode.call1((value, "utf-8", "surrogateescape"))?);
            };
            text.as_bytes()
        } else if let Ok(bytes) = value.cast::<PyBytes>() {
            bytes.as_bytes()
        } else {
            return Ok(None);
        };
        self.held.values.push(value.clone().unbind());
        self.count(bytes.len() / size_of::<Value>());
        Ok(Some([bytes.as_ptr().expose_provenance(), bytes.len()]))
    }

    fn container(
        &mut self,
        value: &Bound<'_, PyAny>,
        ty: Type,
        place: &Place<'_>,
    ) -> PyResult<Words> {
        let key = (value.as_ptr().addr(), ty);
        if let Some(&(words, elements)) = self.seen.get(&key) {
            self.count(elements);
            return Ok(words);
        }
        let before = std::mem::take(&mut self.expanded);
        let words = match *ty.kind() {
            TypeKind::Vec(element) => self.vector(value, ty, element, place)?,
            _ => self.dict(value, ty, place)?,
        };
        self.count(words[1]);
        if !matches!(place, Place::Param(_)) {
            self.held.values.push(value.clone().unbind());
            self.seen.insert(key, (words, self.expanded));
        }
        self.count(before);
        Ok(words)
    }

    fn vector(
        &mut self,
        value: &Bound<'_, PyAny>,
        ty: Type,
        element: Type,
        place: &Place<'_>,
    ) -> PyResult<Words> {
        if let Ok(array) = value.cast::<PyUntypedArray>() {
            return self.array(array, ty, place);
        }
        if let Some(items) = items_of(value)? {
            return self.elements(items.len(), element, |packer, index, into| {
                packer.write(&items.get_item(index)?, element, &Place::Item(place, index), into)
            });
        }
        if matches!(element.as_scalar(), Some(Scalar::I8 | Scalar::U8))
            && let Some(words) = self.text(value)?
        {
            return Ok(words);
        }
        let rows = arrow::import(value, Some(ty), place, self.access)?;
        let rows = rows.ok_or_else(|| place.wrong_kind(ty, value))?;
        evaluate(value.py(), [&rows])?;
        Ok(self.hold(rows))
    }

    /// A new vector, each of whose elements `write` fills in.
    fn elements(
        &mut self,
        len: usize,
        element: Type,
        mut write: impl FnMut(&mut Self, usize, &mut [u8]) -> PyResult<()>,
    ) -> PyResult<Words> {
        let size = len.saturating_mul(element.size());
        let mut room = room_for::<u64>(size.div_ceil(8))?;
        room.resize(size.div_ceil(8), 0);
        // SAFETY: the words hold this many bytes, and any bytes are valid for them.
        let bytes = unsafe { std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size) };
        for (index, into) in bytes.chunks_exact_mut(element.size()).enumerate() {
            write(self, index, into)?;
        }
        let start = room.as_ptr().expose_provenance();
        self.held.rooms.push(room);
        Ok([start, len])
    }

    fn array(
        &mut self,
        array: &Bound<'_, PyUntypedArray>,
        ty: Type,
        place: &Place<'_>,
    ) -> PyResult<Words> {
        let (py, mut value) = (array.py(), array.as_any().clone());
        if NdArray::of(&value).is_none() {
            if value.is_instance(from_python!(py, "numpy.ma", "MaskedArray")?)? {
                return Err(place.mismatch(ty, "a masked array"));
            }
            value = from_python!(py, "numpy", "asarray")?.call1((value,))?;
        }
        let inner = |ty: Type| ty.element().filter(|_| matches!(ty.kind(), TypeKind::Vec(_)));
        let innermost = (0..array.ndim()).try_fold(ty, |ty, _| inner(ty));
        let (wanted, given) = (innermost.and_then(Type::as_scalar), dtype_of(&array.dtype()));
        let scalar = match (wanted, given.map(|dtype| dtype.scalar())) {
            (Some(wanted), Some(given)) if wanted == given => given,
            // Its elements are text, records or objects.
            (None, None) if innermost.is_some() && array.ndim() > 0 => {
                return self.container(&value.call_method0("tolist")?, ty, place);
            }
            _ => return Err(place.wrong_kind(ty, &value)),
        };
        let plain = NdArray::of(&value).expect("it is an array");
        if self.access == Access::Copy || !plain.is_contiguous() || plain.describe().is_err() {
            value = value.call_method0("copy")?;
        }
        if scalar == Scalar::Bool {
            value = proper_booleans(value)?;
        }
        let plain = NdArray::of(&value).expect("it is an array");
        self.count(plain.size());
        let words = self.rows(plain.origin().expose_provenance(), plain.shape(), ty, scalar)?;
        self.held.values.push(value.unbind());
        Ok(words)
    }

    /// Contiguous elements as nested vectors, of which only the tables are new.
    fn rows(&mut self, start: usize, shape: &[usize], ty: Type, of: Scalar) -> PyResult<Words> {
        let (&len, inner) = shape.split_first().expect("a vector has an axis");
        if inner.is_empty() {
            return Ok([start, len]);
        }
        let row = ty.element().expect("the type has a vector for each axis");
        let stride = inner.iter().product::<usize>() * of.size();
        self.elements(len, row, |packer, index, into| {
            packer.rows(start + index * stride, inner, row, of).map(|words| put(words, into))
        })
    }

    fn dict(&mut self, value: &Bound<'_, PyAny>, ty: Type, place: &Place<'_>) -> PyResult<Words> {
        let (Ok(dict), Some((key, item))) = (value.cast::<PyDict>(), ty.as_dict()) else {
            return Err(place.wrong_kind(ty, value));
        };
        let (pairs, entry) = (dict.iter().collect::<Vec<_>>(), Type::structure([key, item]));
        let (_, at) = entry.fields().next_back().expect("an entry has two fields");
        let words = self.elements(pairs.len(), entry, |packer, index, into| {
            let (name, value) = &pairs[index];
            packer.write(name, key, &Place::Key(place, name), &mut into[..key.size()])?;
            packer.write(value, item, &Place::Under(place, name), &mut into[at..at + item.size()])
        })?;
        // A dictionary is made from `Value`s, which share nothing and abort if memory runs out.
        room_for::<Value>(self.expanded)?;
        // SAFETY: the words are a vector of entries, whose memory is held until it is copied.
        let entries = unsafe { Object::from_raw(Type::vec(entry), words.as_ptr().cast(), ()) };
        let dict = entries.and_then(|entries| dict_of(&entries, ty));
        Ok(self.hold(dict.map_err(|error| to_python(value.py(), error))?))
    }

    /// The words of an evaluated vector or dictionary.
    fn hold(&mut self, object: Object<'static>) -> Words {
        let (value, mut words) = (object.value().expect("it is evaluated"), Words::default());
        // SAFETY: a value of either type is at most two words.
        unsafe { value.as_ptr().copy_to(words.as_mut_ptr().cast(), value.ty().size()) };
        self.held.objects.push(object);
        words
    }
}

/// A vector of evaluated vectors of type `ty`, which it keeps alive.
pub fn vector_of(
    py: Python<'_>,
    vectors: &[Object<'static>],
    ty: Type,
) -> PyResult<Object<'static>> {
    let mut packer = Packer::new(Access::InPlace);
    let words = packer.elements(vectors.len(), ty, |packer, index, into| {
        put(packer.hold(vectors[index].clone()), into);
        Ok(())
    })?;
    // SAFETY: the words are a vector of these vectors, and all of them are held.
    unsafe { Object::from_raw(Type::vec(ty), words.as_ptr().cast(), packer.held) }
        .map_err(|error| to_python(py, error))
}

fn room_for<T>(count: usize) -> PyResult<Vec<T>> {
    let (mut room, bytes) = (Vec::new(), count.saturating_mul(size_of::<T>()));
    room.try_reserve_exact(count)
        .map_err(|_| PyMemoryError::new_err(format!("cannot allocate {bytes} bytes")))?;
    // Otherwise an allocation that is never used would be optimized away.
    Ok(std::hint::black_box(room))
}

/// Writes as many of the low bytes as there is room for.
fn put(words: Words, into: &mut [u8]) {
    into.copy_from_slice(&words.map(usize::to_le_bytes).as_flattened()[..into.len()]);
}

/// A list is copied, since converting its items may run code that changes it.
fn items_of<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyTuple>>> {
    match value.cast::<PyList>() {
        Ok(list) => list.as_sequence().to_tuple().map(Some),
        Err(_) => Ok(value.cast::<PyTuple>().ok().cloned()),
    }
}

/// NumPy takes any byte but 0 for true, and Weld only 1. The array is dense.
pub fn proper_booleans(value: Bound<'_, PyAny>) -> PyResult<Bound<'_, PyAny>> {
    let extent = NdArray::of(&value).expect("it is an array").extent();
    let start = std::ptr::with_exposed_provenance::<u8>(extent.start);
    // SAFETY: the array keeps its extent alive, and no Python code runs meanwhile.
    let bytes = unsafe { std::slice::from_raw_parts(start, extent.len()) };
    match bytes.iter().fold(0, |all, byte| all | byte) {
        0 | 1 => Ok(value),
        _ => value.call_method1("view", ("u1",))?.call_method1("astype", ("?",)),
    }
}

fn dict_of(entries: &Object<'_>, ty: Type) -> Result<Object<'static>, weld::Error> {
    let Value::Vec(entries) = entries.evaluate()?.view().to_value() else { unreachable!() };
    let pair = |entry| {
        let Value::Struct(fields) = entry else { unreachable!("an entry is a struct") };
        <[Value; 2]>::try_from(fields).expect("an entry has two fields").into()
    };
    Object::from_value(ty, &Value::Dict(entries.into_iter().map(pair).collect()))
}

fn literal(value: &Bound<'_, PyAny>, scalar: Scalar, place: &Place<'_>) -> PyResult<Literal> {
    let out_of_range =
        || PyOverflowError::new_err(format!("{place} is outside the range of {scalar}"));
    if let Ok(truth) = value.cast::<PyBool>() {
        return Ok(Literal::number(scalar, truth.is_true().into()));
    }
    let (is_int, is_float) = (value.is_instance_of::<PyInt>(), value.is_instance_of::<PyFloat>());
    if is_int && scalar.is_integer() {
        let number: i128 = value.extract().map_err(|_| out_of_range())?;
        let literal = Literal::number(scalar, number as i64);
        return (literal.as_integer() == Some(number)).then_some(literal).ok_or_else(out_of_range);
    }
    if (is_int || is_float) && scalar.is_float() {
        let number: f64 = value.extract().map_err(|_| out_of_range())?;
        let literal = Literal::float(scalar, number);
        let overflows = number.is_finite() && literal.as_float().is_some_and(f64::is_infinite);
        return if overflows { Err(out_of_range()) } else { Ok(literal) };
    }
    let is_numpys = match NdArray::of(value) {
        Some(array) => array.shape().is_empty() && dtype_of(&array.descr()).is_some(),
        None => read_scalar(value).is_some(),
    };
    if !is_numpys {
        return Err(place.wrong_kind(scalar.into(), value));
    }
    // A time counts as its integer.
    let is_time = matches!(value.getattr("dtype")?.getattr("kind")?.extract()?, 'm' | 'M');
    let number = if is_time { value.call_method1("view", ("i8",))? } else { value.clone() };
    literal(&number.call_method0("item")?, scalar, place)
}
