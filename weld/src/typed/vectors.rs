//! Borrowed vectors, strings and dictionaries in Weld's layout.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;

use crate::{Argument, Data, Output, Shape, Struct2};

/// A `vec[T]`: a `&'a [T]` in C's layout, for use inside other vectors and structs.
///
/// ```
/// use weld::{Context, Module, Slice};
///
/// let module = Module::compile("|rows: vec[vec[i32]]| map(rows, |row| slice(row, 1L, -1L))")?;
/// let rows = [vec![1, 2, 3], vec![4]];
/// let rows: Vec<Slice<i32>> = rows.iter().map(|row| Slice::new(row)).collect();
/// let context = Context::new();
/// let tails: &[Slice<i32>] = module.run(&context, (&rows,))?;
/// assert_eq!(*tails[0], [2, 3]);
/// assert!(tails[1].is_empty());
/// # Ok::<(), weld::Error>(())
/// ```
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    /// May be anything when there are no elements.
    data: *const T,
    len: usize,
    elements: PhantomData<&'a [T]>,
}

// SAFETY: it is a shared borrow of its elements.
unsafe impl<T: Sync> Send for Slice<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Slice<'_, T> {}

impl<'a, T> Slice<'a, T> {
    /// Borrows `elements`.
    pub fn new(elements: &'a [T]) -> Self {
        Slice { data: elements.as_ptr(), len: elements.len(), elements: PhantomData }
    }

    /// The elements, for as long as they live.
    pub fn as_slice(&self) -> &'a [T] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: the data of a vector that is not empty is valid, and lives for `'a`.
        unsafe { std::slice::from_raw_parts(self.data, self.len) }
    }

    /// The address and the number of the elements.
    pub(crate) fn raw_parts(self) -> (*const T, usize) {
        (self.data, self.len)
    }
}

// SAFETY: the fields are those of a vector, whose elements are `Data` too.
unsafe impl<'a, T: Data<'a>> Data<'a> for Slice<'a, T> {
    const SHAPE: Shape = Shape::Vec(&T::SHAPE);
}

impl<T> Deref for Slice<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<'a, T> From<&'a [T]> for Slice<'a, T> {
    fn from(elements: &'a [T]) -> Self {
        Slice::new(elements)
    }
}

impl<'a, T> IntoIterator for Slice<'a, T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.as_slice().iter()
    }
}

impl<T: fmt::Debug> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl<T: PartialEq> PartialEq for Slice<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl<T: Eq> Eq for Slice<'_, T> {}

impl<T: PartialOrd> PartialOrd for Slice<'_, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.as_slice().partial_cmp(other.as_slice())
    }
}

impl<T: Ord> Ord for Slice<'_, T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_slice().cmp(other.as_slice())
    }
}

impl<T: Hash> Hash for Slice<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_slice().hash(state);
    }
}

impl<'a, T: Data<'a>> Argument<'a> for &'a [T] {
    type Data = Slice<'a, T>;

    fn into_data(self) -> Slice<'a, T> {
        Slice::new(self)
    }
}

impl<'a, T: Data<'a>, const N: usize> Argument<'a> for &'a [T; N] {
    type Data = Slice<'a, T>;

    fn into_data(self) -> Slice<'a, T> {
        Slice::new(self)
    }
}

impl<'a, T: Data<'a>> Argument<'a> for &'a Vec<T> {
    type Data = Slice<'a, T>;

    fn into_data(self) -> Slice<'a, T> {
        Slice::new(self)
    }
}

impl<'a, T: Data<'a>> Output<'a> for &'a [T] {
    type Data = Slice<'a, T>;

    fn from_data(data: Slice<'a, T>) -> &'a [T] {
        data.as_slice()
    }
}

/// A `str`, or a `vec[i8]` taken as text. It need not be UTF-8, since a program may cut a string
/// anywhere. It prints with U+FFFD in place of what is not.
///
/// ```
/// use weld::{Context, Module, Str};
///
/// let module = Module::compile("|text: str, bytes: i64| slice(text, 0L, bytes)")?;
/// let context = Context::new();
/// let whole: Str = module.run(&context, ("año", 3i64))?;
/// assert_eq!(whole.to_str(), Ok("añ"));
/// let cut: Str = module.run(&context, ("año", 2i64))?;
/// assert_eq!(cut.as_bytes(), b"a\xc3");
/// # Ok::<(), weld::Error>(())
/// ```
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Str<'a>(Slice<'a, u8>);

impl<'a> Str<'a> {
    /// The bytes of the text.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0.as_slice()
    }

    /// The text, if it is UTF-8.
    pub fn to_str(self) -> Result<&'a str, std::str::Utf8Error> {
        str::from_utf8(self.as_bytes())
    }
}

// SAFETY: it is a vector of bytes, and any bytes will do.
unsafe impl<'a> Data<'a> for Str<'a> {
    const SHAPE: Shape = Shape::Str;
}

impl<'a> From<&'a [u8]> for Str<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Str(Slice::new(bytes))
    }
}

impl<'a> From<&'a str> for Str<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        text.as_bytes().into()
    }
}

impl PartialEq<&str> for Str<'_> {
    fn eq(&self, text: &&str) -> bool {
        self.as_bytes() == text.as_bytes()
    }
}

impl fmt::Display for Str<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&String::from_utf8_lossy(self.as_bytes()), f)
    }
}

impl fmt::Debug for Str<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&String::from_utf8_lossy(self.as_bytes()), f)
    }
}

impl<'a> Argument<'a> for &'a str {
    type Data = Str<'a>;

    fn into_data(self) -> Str<'a> {
        self.into()
    }
}

impl<'a> Argument<'a> for &'a String {
    type Data = Str<'a>;

    fn into_data(self) -> Str<'a> {
        self.as_str().into()
    }
}

/// A `dict[K, V]` that a run has made. It can be read, and passed to later runs.
///
/// ```
/// use weld::{Context, Dict, Module, Str, Struct2};
///
/// let count = Module::compile(
///     "|words: vec[str]|
///        result(for(words, dictmerger[str, i64, +], |b, i, w| merge(b, {w, 1L})))",
/// )?;
/// let find = Module::compile("|counts: dict[str, i64], word: str| lookup(counts, word)")?;
///
/// let words = ["to", "be", "to"].map(Str::from);
/// let context = Context::new();
/// let counts: Dict<Str, i64> = count.run(&context, (&words,))?;
/// assert_eq!(counts.entries(), [Struct2("to".into(), 2), Struct2("be".into(), 1)]);
/// assert_eq!(find.run::<i64>(&context, (counts, "to"))?, 2);
/// # Ok::<(), weld::Error>(())
/// ```
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Dict<'a, K, V> {
    table: *const u8,
    entries: PhantomData<&'a [Struct2<K, V>]>,
}

// SAFETY: it is a shared borrow of a finished table, which never changes.
unsafe impl<K: Sync, V: Sync> Send for Dict<'_, K, V> {}
// SAFETY: as for `Send`.
unsafe impl<K: Sync, V: Sync> Sync for Dict<'_, K, V> {}

impl<'a, K: Copy, V: Copy> Dict<'a, K, V> {
    /// Each key with its value, in the order in which the keys were first merged.
    pub fn entries(self) -> &'a [Struct2<K, V>] {
        // SAFETY: only a run makes a `Dict`, from a table with these entries that lives for `'a`.
        let (data, len) = unsafe { weld_runtime::dict_entries(self.table) };
        Slice { data: data.cast(), len, elements: PhantomData }.as_slice()
    }

    /// The entries as tuples, which collect into a `HashMap`.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (K, V)> + 'a {
        self.entries().iter().map(|&Struct2(key, value)| (key, value))
    }
}

// SAFETY: a dictionary is one pointer, and its keys and values are `Data` too.
unsafe impl<'a, K: Data<'a>, V: Data<'a>> Data<'a> for Dict<'a, K, V> {
    const SHAPE: Shape = Shape::Dict(&K::SHAPE, &V::SHAPE);
}

impl<K: Copy + fmt::Debug, V: Copy + fmt::Debug> fmt::Debug for Dict<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
