//! Keys as columns of words that order as unsigned numbers. A scalar is one column; text has one
//! for every seven bytes.

use std::mem::MaybeUninit;

use weld_data::{Leaf, Scalar, Type};

use super::Elements;
use super::encoding::Encoding;
use crate::cpu::{Cpu, prefetch};
use crate::raw::RawVec;

/// A word holds this many bytes of a text, and then the number of bytes left, up to one more.
const TEXT_BYTES: usize = 7;
/// About as many cache misses as a core can wait for at once.
const TEXTS_AHEAD: usize = 24;

/// A field to sort by, in the order of the `compare` macro.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct SortKey {
    field: Leaf,
    /// Text has none.
    encoding: Option<Encoding>,
    descending: bool,
    /// Whether the comparator may treat a NaN in its own way.
    pub excludes_nan: bool,
}

impl SortKey {
    /// None unless the field is a scalar, or bytes.
    pub fn new(field: Leaf, descending: bool, excludes_nan: bool) -> Option<SortKey> {
        let is_byte = |element: Type| matches!(element.as_scalar(), Some(Scalar::I8 | Scalar::U8));
        let encoding = field.ty.as_scalar().map(|scalar| Encoding::new(scalar, descending));
        let key = SortKey { field, encoding, descending, excludes_nan };
        (encoding.is_some() || field.ty.element().is_some_and(is_byte)).then_some(key)
    }

    /// Whether this key is NaN in any of the elements, which must have it.
    pub(super) unsafe fn has_nan(self, elements: Elements) -> bool {
        let fields = (0..elements.len).map(|row| elements.at(row).wrapping_add(self.field.offset));
        // SAFETY: passed on from the caller.
        unsafe {
            match self.field.ty.as_scalar() {
                Some(Scalar::F32) => fields.into_iter().any(|at| at.cast::<f32>().read().is_nan()),
                Some(Scalar::F64) => fields.into_iter().any(|at| at.cast::<f64>().read().is_nan()),
                _ => false,
            }
        }
    }
}

/// One column, and all that come after it. Its unsafe methods need elements that have its keys,
/// and that are tied by all the columns before it.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    keys: &'a [SortKey],
    /// The bytes of a text that earlier columns hold.
    skip: usize,
    /// What it is read and sorted with.
    pub cpu: Cpu,
}

impl<'a> Column<'a> {
    pub fn first(keys: &'a [SortKey], cpu: Cpu) -> Option<Column<'a>> {
        (!keys.is_empty()).then_some(Column { keys, skip: 0, cpu })
    }

    pub fn is_text(self) -> bool {
        self.keys[0].encoding.is_none()
    }

    /// Whether elements that tie in it are tied for good.
    pub fn is_last(self) -> bool {
        self.keys.len() == 1 && !self.is_text()
    }

    /// Its encoding, if it holds all there is of elements of this size.
    pub fn of_whole(self, size: usize) -> Option<Encoding> {
        self.keys[0].encoding.filter(|encoding| encoding.size == size)
    }

    /// The column that orders elements which have `word` in this one.
    pub fn after(self, word: u64) -> Option<Column<'a>> {
        let left = if self.keys[0].descending { !word } else { word } as u8;
        if self.is_text() && usize::from(left) > TEXT_BYTES {
            Some(Column { skip: self.skip + TEXT_BYTES, ..self })
        } else {
            Column::first(&self.keys[1..], self.cpu)
        }
    }

    /// The words of consecutive elements, one for each place in `room`.
    pub unsafe fn read(self, elements: Elements, room: &mut [MaybeUninit<u64>]) -> &mut [u64] {
        // SAFETY: passed on from the caller. Either way fills the room.
        unsafe {
            if let Some(encoding) = self.of_whole(elements.size) {
                encoding.encode(self.cpu, elements.at(0), room);
                return room.assume_init_mut();
            }
            self.read_each(room, move |row| elements.at(row))
        }
    }

    /// The words of the elements at the addresses that `element` gives.
    pub unsafe fn read_each(
        self,
        room: &mut [MaybeUninit<u64>],
        element: impl Fn(usize) -> *mut u8,
    ) -> &mut [u64] {
        let key = self.keys[0];
        let field = move |row: usize| element(row).wrapping_add(key.field.offset);
        // SAFETY: passed on from the caller. Either way fills the room.
        unsafe {
            match key.encoding {
                Some(encoding) => encoding.gather(room, field),
                None => self.read_text(room, move |row| RawVec::read(field(row))),
            }
            room.assume_init_mut()
        }
    }

    unsafe fn read_text(self, room: &mut [MaybeUninit<u64>], text: impl Fn(usize) -> RawVec) {
        let flip = if self.keys[0].descending { u64::MAX } else { 0 };
        let rest = move |text: RawVec| text.data.wrapping_add(self.skip);
        self.cpu.run(
            #[inline(always)]
            move |cpu| {
                // The processor does not overlap the cache misses of masked loads by itself.
                (0..room.len().min(TEXTS_AHEAD)).for_each(|row| prefetch(rest(text(row))));
                for row in 0..room.len() {
                    prefetch(rest(text((row + TEXTS_AHEAD).min(room.len() - 1))));
                    let (data, left) = (rest(text(row)), text(row).len - self.skip);
                    // SAFETY: text that is tied so far has the skipped bytes.
                    let [bytes, _] =
                        unsafe { cpu.load_short(RawVec { data, len: left.min(TEXT_BYTES) }) };
                    room[row].write((bytes.swap_bytes() | left.min(TEXT_BYTES + 1) as u64) ^ flip);
                }
            },
        );
    }
}

/// The least and the greatest of some words.
#[inline]
pub fn extent(cpu: Cpu, words: &[u64]) -> (u64, u64) {
    let widen = |(least, most): (u64, u64), &word: &u64| (least.min(word), most.max(word));
    cpu.run(
        #[inline(always)]
        |_| words.iter().fold((u64::MAX, 0), widen),
    )
}

/// Looks at all words, which is faster than stopping early unless they are far from sorted.
#[inline]
pub fn is_sorted(cpu: Cpu, words: &[u64]) -> bool {
    let pairs = words.iter().zip(words.iter().skip(1));
    cpu.run(
        #[inline(always)]
        |_| pairs.fold(true, |all, (first, second)| all & (first <= second)),
    )
}
