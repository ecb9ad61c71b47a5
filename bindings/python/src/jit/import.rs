//! Writes Python's objects into the memory of a run, and checks on the way that they fit.
//!
//! Objects go in batches. Their addresses are gathered first, which starts to load them all, and
//! then one tight loop converts them. Text and the originals of containers are only borrowed, so no
//! Python code may run until the run is exported, unless the [`Loan`] is secured.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::ffi;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use weld_loops::{
    ArrayType, Class, Container, Dict, Flavor, Form, Kind, Kinds, Layout, List, Raised, Run, Text,
    write_header,
};

use super::arrays::{Given, overlaps};
use super::objects::{
    Known, Object, PausedCollector, Raw, Sort, has_keys, int_at, is_frozen, listed, prefetch,
};

/// Enough to keep a core's loads in flight, and few enough for its first cache.
const BATCH: usize = 32;
/// Copying a container of this length again costs about as much as remembering it.
const SHORT: usize = 16;

/// Why the inputs are not in the run.
pub enum Unfit {
    /// They are not what the kernel was compiled for.
    Mismatch,
    Raised(Box<Raised>),
    Error(Box<PyErr>),
}

impl From<Raised> for Unfit {
    fn from(raised: Raised) -> Unfit {
        Unfit::Raised(raised.into())
    }
}

impl From<PyErr> for Unfit {
    fn from(error: PyErr) -> Unfit {
        Unfit::Error(error.into())
    }
}

#[inline(always)]
fn require(fits: bool) -> Result<(), Unfit> {
    if fits { Ok(()) } else { Err(Unfit::Mismatch) }
}

/// The objects that a run points to without a reference. Text names its own by its number here.
#[derive(Default)]
pub struct Loan {
    objects: Vec<Raw>,
    is_secured: AtomicBool,
}

// SAFETY: the objects are only touched by an attached thread.
unsafe impl Send for Loan {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loan {}

impl Loan {
    #[inline]
    pub fn object(&self, number: usize) -> Raw {
        self.objects[number]
    }

    /// Takes references, so that Python code may run.
    ///
    /// # Safety
    /// Unless it is secured already, nothing has freed an object since the import.
    pub unsafe fn secure(&self, _attached: Python<'_>) {
        if !self.is_secured.swap(true, Relaxed) {
            // SAFETY: passed on from the caller.
            self.objects.iter().for_each(|&object| unsafe { ffi::Py_INCREF(object) });
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if *self.is_secured.get_mut() {
            // SAFETY: securing took these references.
            Python::attach(|_| self.objects.iter().for_each(|&it| unsafe { ffi::Py_DECREF(it) }));
        }
    }
}

/// A container of the caller's that the program may write to.
pub struct Changeable<'k> {
    pub container: &'k Container,
    /// A dictionary's header starts with that of a list.
    pub header: *mut List,
    /// Its length before the run.
    pub len: usize,
}

/// What the export needs to know of the import.
#[derive(Default)]
pub struct Imported<'k, 'py> {
    pub loan: Loan,
    pub changeable: Vec<Changeable<'k>>,
    pub arrays: Vec<Given<'py>>,
    /// The classes of the arrays that share memory, in order.
    pub overlapping: Vec<Class>,
    /// Whether another thread could change what was read.
    pub needs_lock: bool,
    /// The items of sets and deques, which have no positions to read them at.
    snapshots: Vec<Object<'py>>,
}

/// What a kernel allows of its inputs, besides their layout.
#[derive(Clone, Copy)]
pub struct Terms {
    /// Whether it writes to any list or dictionary of the caller's.
    pub changes_containers: bool,
    /// Whether a writable array may stand among arrays that are not.
    pub mixes_access: bool,
}

/// # Safety
/// `layout` is that of the run's inputs.
pub unsafe fn import<'k, 'py>(
    py: Python<'py>,
    known: &Known,
    run: &mut Run<'_>,
    layout: &'k Layout,
    terms: Terms,
    inputs: &[Object<'py>],
) -> Result<Imported<'k, 'py>, Unfit> {
    let (_paused, room) = (PausedCollector::new(py), run.inputs());
    let (headers, done) = (FxHashMap::default(), Imported::default());
    let mut importer = Importer { py, known, run, terms, headers, done };
    for (input, (offset, layout)) in inputs.iter().zip(layout.fields()) {
        let column = Column { layout, start: room.wrapping_add(*offset), stride: 0 };
        // SAFETY: the room has this field, and the input is alive.
        unsafe { importer.column(&[input.as_ptr()], column, Reach::Input)? };
        if let Form::Array(ty) = layout.form {
            // An array of another order deserves code of its own.
            require(importer.done.arrays.last().is_some_and(|array| array.ty == ty))?;
        }
    }
    let mut done = importer.done;
    for [a, b] in overlaps(&mut done.arrays) {
        require(a == b)?;
        done.overlapping.push(a);
    }
    Ok(done)
}

/// Room for values of one layout, at regular steps.
#[derive(Clone, Copy)]
struct Column<'k> {
    layout: &'k Layout,
    start: *mut u8,
    stride: usize,
}

impl<'k> Column<'k> {
    #[inline(always)]
    fn at(self, row: usize) -> *mut u8 {
        self.start.wrapping_add(row * self.stride)
    }

    fn rows_from(self, row: usize) -> Column<'k> {
        Column { start: self.at(row), ..self }
    }

    fn part(self, offset: usize, layout: &'k Layout) -> Column<'k> {
        Column { layout, start: self.start.wrapping_add(offset), ..self }
    }

    fn field(self, number: usize) -> Column<'k> {
        let (offset, layout) = &self.layout.fields()[number];
        self.part(*offset, layout)
    }
}

/// How often the import may come by the place that holds an object.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Input,
    Once,
    /// It is within a tuple that may be read several times.
    Repeatedly,
}

impl Reach {
    /// # Safety
    /// The object is alive.
    #[inline]
    unsafe fn may_repeat(self, object: Raw) -> bool {
        // SAFETY: passed on from the caller.
        self != Reach::Once || unsafe { ffi::Py_REFCNT(object) } > 1
    }
}

struct Importer<'i, 'r, 'k, 'py> {
    py: Python<'py>,
    known: &'i Known,
    run: &'i mut Run<'r>,
    terms: Terms,
    /// Those of the containers that may come again.
    headers: FxHashMap<Raw, (Class, *mut List)>,
    done: Imported<'k, 'py>,
}

/// Each unsafe method requires live objects, and room for as many values in its column.
impl<'k> Importer<'_, '_, 'k, '_> {
    unsafe fn column(
        &mut self,
        objects: &[Raw],
        to: Column<'k>,
        reach: Reach,
    ) -> Result<(), Unfit> {
        let mut rows = objects.iter().copied().enumerate();
        // SAFETY: passed on from the caller. Each value is written as its layout says.
        unsafe {
            match &to.layout.form {
                Form::Never => require(objects.is_empty()),
                Form::None => require(objects.iter().all(|&object| object == ffi::Py_None())),
                Form::Number(kinds) => self.numbers(objects, to, *kinds),
                Form::Str => self.texts(objects, to),
                Form::Tuple(_) => self.tuples(objects, to, reach),
                Form::Char => rows.try_for_each(|(row, object)| {
                    let mut characters = text_at(object)?.chars();
                    let (Some(only), None) = (characters.next(), characters.next()) else {
                        return Err(Unfit::Mismatch);
                    };
                    to.at(row).cast::<u32>().write(only.into());
                    Ok(())
                }),
                Form::Optional(offset, inner) => rows.try_for_each(|(row, object)| {
                    if object == ffi::Py_None() {
                        to.layout.write_zero(to.at(row));
                        return Ok(());
                    }
                    to.at(row).write(1);
                    self.column(&[object], to.rows_from(row).part(*offset, inner), reach)
                }),
                Form::List(of) | Form::Dict(of) => rows.try_for_each(|(row, object)| {
                    write_header(to.at(row), self.container(object, of, reach)?.cast());
                    Ok(())
                }),
                Form::Array(ty) => {
                    rows.try_for_each(|(row, object)| self.array(object, *ty, to.at(row)))
                }
            }
        }
    }

    unsafe fn numbers(&self, objects: &[Raw], to: Column<'k>, kinds: Kinds) -> Result<(), Unfit> {
        let mut rows = objects.iter().copied().enumerate();
        // SAFETY: passed on from the caller. A number of one kind is its value and nothing else.
        unsafe {
            match kinds.only() {
                Some(Kind::Float) => rows.try_for_each(|(row, object)| {
                    require(ffi::PyFloat_CheckExact(object) != 0)?;
                    to.at(row).cast::<f64>().write(ffi::PyFloat_AsDouble(object));
                    Ok(())
                }),
                Some(Kind::Int) => rows.try_for_each(|(row, object)| {
                    let Some(value) = int_at(object) else { return Err(Unfit::Mismatch) };
                    to.at(row).cast::<i64>().write(value);
                    Ok(())
                }),
                _ => rows.try_for_each(|(row, object)| match self.known.number_at(object) {
                    Some((kind, bits)) if kinds.has(kind) => {
                        to.layout.write_number(to.at(row), kind, bits);
                        Ok(())
                    }
                    _ => Err(Unfit::Mismatch),
                }),
            }
        }
    }

    unsafe fn texts(&mut self, objects: &[Raw], to: Column<'k>) -> Result<(), Unfit> {
        let first = self.done.loan.objects.len();
        self.done.loan.objects.extend_from_slice(objects);
        for (row, &object) in objects.iter().enumerate() {
            // SAFETY: passed on from the caller. A `str` keeps its UTF-8, and is in the loan.
            unsafe {
                let text = text_at(object)?;
                let characters = ffi::PyUnicode_GetLength(object) as usize;
                to.at(row).cast::<Text>().write(Text::borrowed(text, characters, first + row));
            }
        }
        Ok(())
    }

    /// There are at most [`BATCH`] objects.
    unsafe fn tuples(
        &mut self,
        objects: &[Raw],
        to: Column<'k>,
        reach: Reach,
    ) -> Result<(), Unfit> {
        let (len, mut inner) = (to.layout.fields().len(), Reach::Once);
        let mut batch = [ptr::null_mut(); BATCH];
        // SAFETY: passed on from the caller. A tuple keeps its items alive.
        unsafe {
            for &object in objects {
                require(ffi::PyTuple_CheckExact(object) != 0)?;
                require(ffi::Py_SIZE(object) as usize == len)?;
                if reach.may_repeat(object) {
                    inner = Reach::Repeatedly;
                }
            }
            for field in 0..len {
                for (item, &object) in batch.iter_mut().zip(objects) {
                    *item = prefetch(ffi::PyTuple_GetItem(object, field as isize));
                }
                self.column(&batch[..objects.len()], to.field(field), inner)?;
            }
        }
        Ok(())
    }

    unsafe fn array(&mut self, object: Raw, ty: ArrayType, at: *mut u8) -> Result<(), Unfit> {
        // SAFETY: passed on from the caller.
        let object = unsafe { Bound::from_borrowed_ptr(self.py, object) };
        let array = Given::of(object, ty.class).map_err(|_| Unfit::Mismatch)?;
        let own = array.ty;
        require(
            (own.scalar, own.rank, own.order.join(ty.order)) == (ty.scalar, ty.rank, ty.order),
        )?;
        require(own.is_writable == ty.is_writable || (own.is_writable && self.terms.mixes_access))?;
        // SAFETY: the room is for an array of this rank.
        unsafe { array.strided().write(at) };
        self.done.arrays.push(array);
        Ok(())
    }

    unsafe fn container(
        &mut self,
        raw: Raw,
        of: &'k Container,
        reach: Reach,
    ) -> Result<*mut List, Unfit> {
        // SAFETY: passed on from the caller. The count is read before it goes up.
        let (may_repeat, object) =
            unsafe { (reach.may_repeat(raw), Bound::from_borrowed_ptr(self.py, raw)) };
        let sort = self.known.sort_of(&object);
        require(match sort {
            Some(Sort::Tuple | Sort::Range) => of.flavor == Flavor::Tuple,
            _ => sort == Some(Sort::Container(of.flavor)),
        })?;
        let (len, is_frozen) = (object.len()?, is_frozen(of.flavor));
        let is_remembered =
            reach == Reach::Input || (may_repeat && (self.terms.changes_containers || len > SHORT));
        if is_remembered && let Some(&(class, header)) = self.headers.get(&raw) {
            if class == of.class {
                return Ok(header);
            }
            require(is_frozen)?;
        }
        let header = if has_keys(of.flavor) {
            self.run.new_dict(of, len)?.cast::<List>()
        } else {
            self.run.new_list(of, len)?
        };
        let inner = if is_frozen && may_repeat { Reach::Repeatedly } else { Reach::Once };
        // SAFETY: the header is new, and has room for the items of the object, which has its flavor.
        unsafe {
            (*header).origin = raw.cast();
            let to = Column { layout: &of.element, start: (*header).data, stride: of.element.size };
            match sort {
                Some(Sort::Container(Flavor::List)) => {
                    self.items(len, |n| ffi::PyList_GetItem(raw, n), to, inner)?;
                }
                Some(Sort::Tuple) => {
                    self.items(len, |n| ffi::PyTuple_GetItem(raw, n), to, inner)?
                }
                _ if has_keys(of.flavor) && !of.flavor.is_set() => self.entries(raw, len, to)?,
                _ => {
                    let snapshot = listed(&object)?;
                    require(snapshot.len() == len)?;
                    let (list, to) =
                        (snapshot.as_ptr(), if of.flavor.is_set() { to.field(0) } else { to });
                    self.done.snapshots.push(snapshot.into_any());
                    self.items(len, |n| ffi::PyList_GetItem(list, n), to, inner)?;
                }
            }
            if has_keys(of.flavor) {
                self.run.index(of, header.cast::<Dict>())?;
            }
        }
        if is_remembered {
            self.headers.insert(raw, (of.class, header));
        }
        if of.is_changed && !is_frozen {
            self.done.changeable.push(Changeable { container: of, header, len });
        }
        self.done.needs_lock |= !is_frozen;
        self.done.loan.objects.push(raw);
        Ok(header)
    }

    unsafe fn items(
        &mut self,
        len: usize,
        item_at: impl Fn(isize) -> Raw,
        to: Column<'k>,
        reach: Reach,
    ) -> Result<(), Unfit> {
        let mut batch = [ptr::null_mut(); BATCH];
        for start in (0..len).step_by(BATCH) {
            let batch = &mut batch[..BATCH.min(len - start)];
            for (row, item) in batch.iter_mut().enumerate() {
                *item = prefetch(item_at((start + row) as isize));
            }
            // SAFETY: passed on from the caller.
            unsafe { self.column(batch, to.rows_from(start), reach)? };
        }
        Ok(())
    }

    unsafe fn entries(&mut self, dict: Raw, len: usize, to: Column<'k>) -> Result<(), Unfit> {
        let (mut keys, mut items) = ([ptr::null_mut(); BATCH], [ptr::null_mut(); BATCH]);
        let mut cursor = 0;
        for start in (0..len).step_by(BATCH) {
            let (count, to) = (BATCH.min(len - start), to.rows_from(start));
            // SAFETY: passed on from the caller. A dictionary keeps its keys and items alive.
            unsafe {
                for row in 0..count {
                    require(
                        ffi::PyDict_Next(dict, &mut cursor, &mut keys[row], &mut items[row]) != 0,
                    )?;
                    prefetch(keys[row]);
                    prefetch(items[row]);
                }
                self.column(&keys[..count], to.field(0), Reach::Once)?;
                self.column(&items[..count], to.field(1), Reach::Once)?;
            }
        }
        Ok(())
    }
}

/// # Safety
/// The object outlives the result, and the thread is attached.
#[inline(always)]
unsafe fn text_at<'a>(object: Raw) -> Result<&'a str, Unfit> {
    let mut len = 0;
    // SAFETY: only a `str` is asked, which gives its length in bytes and keeps its UTF-8.
    unsafe {
        require(ffi::PyUnicode_CheckExact(object) != 0)?;
        let start = ffi::PyUnicode_AsUTF8AndSize(object, &mut len);
        if start.is_null() {
            // The survey says what is wrong with it.
            ffi::PyErr_Clear();
            return Err(Unfit::Mismatch);
        }
        Ok(std::str::from_utf8_unchecked(std::slice::from_raw_parts(start.cast(), len as usize)))
    }
}
