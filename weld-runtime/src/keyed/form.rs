//! All that the runtime needs to know of one type of dictionary, worked out once.

use std::collections::HashMap;
use std::fmt;

use weld_data::fork::{Lazy, Mutex};
use weld_data::{MergeOp, Scalar, Type};

use crate::keys::is_bitwise;
use crate::raw;

pub const WORD: usize = 8;
/// Keys with more fields than this get no dense index.
pub const MOST_DIGITS: usize = 4;

/// The longest vector of a key that a batch holds a copy of.
pub const HELD_BYTES: usize = 64;

/// How a dictionary gets its values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Filling {
    /// By a dictmerger, with an operator for each leaf of the value.
    Merged(Vec<MergeOp>),
    /// By a groupbuilder. Until it is finished, each value starts with its entry's number.
    Grouped,
    /// Whole, one entry at a time.
    Set,
}

/// An entry is the struct of a key and a value. A row of a batch is these columns of words:
///
/// ```text
/// | the key, in its C layout | its code, if the key holds vectors | each part of what is merged |
/// ```
///
/// In the key, padding is zero and floats are normalized. A part is in the low bytes of its word.
#[derive(Debug)]
pub struct Form {
    pub key: Type,
    pub value: Type,
    pub value_offset: usize,
    pub size: usize,
    pub filling: Filling,
    pub key_words: usize,
    /// The columns before those of the parts.
    pub key_columns: usize,
    pub(super) parts: Vec<Part>,
    /// The size of what one merge brings.
    pub(super) merged_size: usize,
    /// The bits of the key's last word that belong to it.
    pub(super) last_word: u64,
    pub(super) vectors: Vec<KeyVector>,
    /// Empty unless the keys can have a dense index.
    pub(super) digits: Vec<Digit>,
    /// A bit for each of the first words of a value that points to a vector's elements.
    pub(super) value_pointers: u64,
    /// An entry that nothing was merged into, with zeros for its key.
    pub(super) blank: Vec<u64>,
}

/// A scalar or a word of what is merged.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub offset: usize,
    pub scalar: Scalar,
}

/// A vector in a key. Its data is in column `word`, and its length in the next.
#[derive(Clone, Copy, Debug)]
pub struct KeyVector {
    pub word: usize,
    pub element: Type,
    pub is_bitwise: bool,
}

/// An integer field of a key.
#[derive(Clone, Copy, Debug)]
pub struct Digit {
    pub word: usize,
    shift: u32,
    mask: u64,
    sign: u64,
}

impl Digit {
    /// An unsigned number in the order of the field's values.
    #[inline(always)]
    pub fn of(self, word: u64) -> u64 {
        (word >> self.shift & self.mask) ^ self.sign
    }
}

impl Form {
    /// Like a type, each form is kept for the life of the process, and so outlives any module.
    pub fn of(key: Type, value: Type, filling: Filling) -> &'static Form {
        type Known = HashMap<(Type, Type, Filling), &'static Form>;
        static FORMS: Lazy<Mutex<Known>> = Lazy::new(Mutex::default);
        let mut forms = FORMS.lock();
        forms.entry((key, value, filling)).or_insert_with_key(|(_, _, filling)| {
            Box::leak(Box::new(Form::new(key, value, filling.clone())))
        })
    }

    /// That of one table for several dictmergers with the same keys. Its value has a field for each.
    pub fn shared_by(forms: &[&Form]) -> &'static Form {
        let ops = forms.iter().flat_map(|form| match &form.filling {
            Filling::Merged(ops) => ops.iter().copied(),
            _ => unreachable!("only dictmergers share a table"),
        });
        let value = Type::structure(forms.iter().map(|form| form.value));
        Form::of(forms[0].key, value, Filling::Merged(ops.collect()))
    }

    /// That of a table whose keys are the codes of these.
    pub(super) fn of_codes(&'static self) -> &'static Form {
        if self.vectors.is_empty() {
            return self;
        }
        let code = Type::structure(std::iter::repeat_n(Scalar::U64.into(), self.key_words));
        Form::of(code, self.value, self.filling.clone())
    }

    fn new(key: Type, value: Type, filling: Filling) -> Form {
        let entry = Type::structure([key, value]);
        let (_, value_offset) = entry.fields().next_back().expect("an entry has a value");
        let merged = match filling {
            Filling::Grouped => value.element().expect("a group is a vector"),
            _ => value,
        };
        let (key_words, parts) = (key.size().div_ceil(WORD), parts(merged));
        let mut blank = vec![0; entry.size().div_ceil(WORD)];
        if let Filling::Merged(ops) = &filling {
            for (part, op) in parts.iter().zip(ops) {
                let offset = value_offset + part.offset;
                blank[offset / WORD] |= op.identity(part.scalar).bits() << (8 * (offset % WORD));
            }
        }
        let vector = |leaf: &weld_data::Leaf| {
            let element = leaf.ty.element()?;
            Some(KeyVector { word: leaf.offset / WORD, element, is_bitwise: is_bitwise(element) })
        };
        Form {
            key,
            value,
            value_offset,
            size: entry.size(),
            filling,
            key_words,
            key_columns: if key.is_flat() { key_words } else { 2 * key_words },
            parts,
            merged_size: merged.size(),
            last_word: u64::MAX >> (8 * (WORD * key_words - key.size())),
            vectors: key.leaves().iter().filter_map(vector).collect(),
            digits: digits(key).unwrap_or_default(),
            value_pointers: (value.leaves().iter().filter_map(vector))
                .fold(0, |bits, it| bits | 1u64.unbounded_shl(it.word as u32)),
            blank,
        }
    }

    pub fn columns(&self) -> usize {
        self.key_columns + self.parts.len()
    }

    /// The room that a batch needs for each row, after its columns, if it holds copies of keys.
    pub fn held_bytes(&self) -> usize {
        HELD_BYTES * self.vectors.len()
    }

    /// Whether keys hold vectors, and the bytes of each tell its value.
    #[inline(always)]
    pub(super) fn has_text_keys(&self) -> bool {
        !self.vectors.is_empty() && self.vectors.iter().all(|vector| vector.is_bitwise)
    }

    /// The first of the columns that are hashed and compared: the code, or else the key itself.
    #[inline(always)]
    pub(super) fn first_code(&self) -> usize {
        self.key_columns - self.key_words
    }

    /// A part of a dictmerger's value before any merge, in the low bytes of a word.
    pub(super) fn identity(&self, part: Part) -> u64 {
        let offset = self.value_offset + part.offset;
        self.blank[offset / WORD] >> (8 * (offset % WORD))
    }

    /// How much of a value changes while the dictionary is filled.
    pub(super) fn state_size(&self) -> usize {
        if self.filling == Filling::Grouped { size_of::<u32>() } else { self.value.size() }
    }

    /// The words of a key in memory, as a batch holds them.
    ///
    /// # Safety
    /// `key` points to a key of this form, and `words` are zeros, as many as it has words.
    pub(super) unsafe fn pack_key(&self, key: *const u8, words: &mut [u64]) {
        for leaf in self.key.leaves() {
            // SAFETY: each leaf is read as its own type, and written to its own place.
            unsafe {
                let from = key.add(leaf.offset);
                let to = words.as_mut_ptr().cast::<u8>().add(leaf.offset);
                match leaf.ty.as_scalar() {
                    Some(scalar) => raw::write_scalar(raw::read_scalar(scalar, from).as_key(), to),
                    None => raw::copy(from, to, leaf.ty.size()),
                }
            }
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "dict[{}, {}]", self.key, self.value)
    }
}

impl serde::Serialize for Form {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.key, self.value, &self.filling).serialize(to)
    }
}

impl<'de> serde::Deserialize<'de> for &'static Form {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (key, value, filling) = serde::Deserialize::deserialize(from)?;
        Ok(Form::of(key, value, filling))
    }
}

fn parts(ty: Type) -> Vec<Part> {
    let of_leaf = |leaf: &weld_data::Leaf| {
        let scalar = leaf.ty.as_scalar().unwrap_or(Scalar::U64);
        let offsets = (leaf.offset..leaf.offset + leaf.ty.size()).step_by(WORD);
        offsets.map(move |offset| Part { offset, scalar })
    };
    ty.leaves().iter().flat_map(of_leaf).collect()
}

fn digits(key: Type) -> Option<Vec<Digit>> {
    let digit = |leaf: &weld_data::Leaf| {
        let scalar = leaf.ty.as_scalar().filter(|scalar| !scalar.is_float())?;
        let mask = u64::MAX >> (64 - 8 * scalar.size());
        let sign = if scalar.is_signed() { mask / 2 + 1 } else { 0 };
        Some(Digit { word: leaf.offset / WORD, shift: 8 * (leaf.offset % WORD) as u32, mask, sign })
    };
    (key.leaves().len() <= MOST_DIGITS).then(|| key.leaves().iter().map(digit).collect())?
}
