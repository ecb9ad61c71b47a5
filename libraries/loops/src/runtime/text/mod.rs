//! Text as UTF-8, and Python's rules for it.

mod classes;
mod numerals;
mod pieces;

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::heap::Heap;
use super::routine::{Callable, Routine};
use super::task::Task;
use crate::Raised;

type Outcome<T> = Result<T, Raised>;

/// The bits of [`Text::info`] that count characters.
pub const CHARACTER_BITS: u32 = 36;
/// Text of up to this many bytes is searched from its start for a character.
const SHORT: usize = 48;
/// Of longer text, the offset of every so manyth character is kept.
const MARK_EVERY: usize = 8;
const MOST_MARKED_TEXTS: usize = 1 << 16;
/// This many texts can grow at their ends by turns.
const GROWING: usize = 8;

/// Each ASCII character, as the text of itself.
pub static ASCII: [u8; 128] = {
    let (mut bytes, mut byte) = ([0; 128], 0);
    while byte < 128 {
        bytes[byte] = byte as u8;
        byte += 1;
    }
    bytes
};

/// A `str`. It is ASCII if it has as many characters as bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    data: *const u8,
    bytes: usize,
    /// The number of characters, and above it 1 plus the host's number for the same text, or 0.
    info: u64,
}

impl Text {
    /// Text of the host's, which may name it by a number.
    ///
    /// # Safety
    /// It has that many characters, fewer than 2^36, and outlives the run and its outcome.
    pub unsafe fn borrowed(text: &str, characters: usize, origin: usize) -> Text {
        let origin = (origin as u64 + 1).checked_mul(1 << CHARACTER_BITS).unwrap_or(0);
        Text { data: text.as_ptr(), bytes: text.len(), info: origin | characters as u64 }
    }

    /// The number that the host gave it.
    pub fn origin(self) -> Option<usize> {
        ((self.info >> CHARACTER_BITS) as usize).checked_sub(1)
    }

    /// The contents. They last as long as the run's memory keeps them.
    pub fn as_str<'a>(self) -> &'a str {
        // SAFETY: all text is made from whole characters.
        unsafe { std::str::from_utf8_unchecked(self.as_bytes()) }
    }

    pub(crate) fn as_bytes<'a>(self) -> &'a [u8] {
        if self.bytes == 0 {
            &[]
        } else {
            // SAFETY: text that is not empty points to its bytes. Zeros stand in for no text.
            unsafe { std::slice::from_raw_parts(self.data, self.bytes) }
        }
    }

    pub(crate) fn len(self) -> usize {
        self.bytes
    }

    fn characters(self) -> usize {
        (self.info & ((1 << CHARACTER_BITS) - 1)) as usize
    }

    fn is_ascii(self) -> bool {
        self.bytes == self.characters()
    }

    /// Two words that tell short text from any other of its length.
    #[inline]
    pub(crate) fn as_words(self) -> Option<[u64; 2]> {
        let (bytes, len) = (self.as_bytes(), self.bytes);
        let four = |at: usize| u64::from(u32::from_ne_bytes(bytes[at..at + 4].try_into().unwrap()));
        match len {
            4..=16 => {
                let inward = (len >> 3).min(1) * 4;
                Some([four(0) << 32 | four(inward), four(len - 4) << 32 | four(len - 4 - inward)])
            }
            1..4 => Some([
                u64::from(u32::from_ne_bytes([bytes[0], bytes[len / 2], bytes[len - 1], 0])),
                0,
            ]),
            _ => None,
        }
    }

    /// A part of its own contents.
    fn part(self, part: &str) -> Text {
        if part.len() == self.bytes {
            return self;
        }
        let characters = if self.is_ascii() { part.len() } else { part.chars().count() };
        Text { data: part.as_ptr(), bytes: part.len(), info: characters as u64 }
    }

    fn characters_before(self, offset: usize) -> i64 {
        self.part(&self.as_str()[..offset]).characters() as i64
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Text) -> bool {
        self.bytes == other.bytes
            && match self.as_words() {
                Some(words) => Some(words) == other.as_words(),
                None => self.as_bytes() == other.as_bytes(),
            }
    }
}

/// What makes indexing and `+=` take constant time.
#[derive(Default)]
pub struct TextCaches {
    /// By the address and the length of the text.
    marks: FxHashMap<(usize, usize), Box<[usize]>>,
    /// The room after recent results of `+`.
    rooms: [Range<usize>; GROWING],
    next_room: usize,
}

impl TextCaches {
    /// Drops what a collection may have freed. Long text has a block of its own, which shows that
    /// it is alive, so it keeps its room. Short text is copied once more.
    pub fn forget_freed(&mut self, heap: &Heap) {
        self.marks = FxHashMap::default();
        for room in &mut self.rooms {
            if !matches!(
                heap.cell_at(std::ptr::without_provenance(room.start)),
                Some((.., Some(_)))
            ) {
                *room = 0..0;
            }
        }
    }
}

/// New text, of these parts one after another, with room for `spare` more bytes.
fn assemble<'a>(
    task: &mut Task,
    parts: impl Iterator<Item = &'a str> + Clone,
    characters: usize,
    spare: usize,
) -> Outcome<Text> {
    let bytes = parts.clone().map(str::len).fold(0, usize::saturating_add);
    if bytes >> CHARACTER_BITS != 0 {
        return Err(Raised::fixed("MemoryError", "a str cannot have 64 GiB"));
    }
    let data = task.heap.allocate(bytes + spare, 1, false)?;
    parts.fold(data, |at, part| {
        // SAFETY: the room is new, and holds all parts.
        unsafe { at.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
        at.wrapping_add(part.len())
    });
    Ok(Text { data, bytes, info: characters as u64 })
}

fn new_text(task: &mut Task, text: &str) -> Outcome<Text> {
    match *text.as_bytes() {
        [byte] => Ok(Text { data: &ASCII[byte as usize], bytes: 1, info: 1 }),
        _ => assemble(task, [text].into_iter(), text.chars().count(), 0),
    }
}

/// The byte at which a character starts, or the length for the one after the last.
fn offset_of(task: &mut Task, text: Text, position: usize) -> usize {
    if text.is_ascii() {
        return position;
    }
    let starts = |from: usize| text.as_str()[from..].char_indices().map(move |(at, _)| from + at);
    let (from, more) = if text.bytes <= SHORT || position < MARK_EVERY {
        (0, position)
    } else {
        let marks = &mut task.text.marks;
        if marks.len() > MOST_MARKED_TEXTS {
            marks.clear();
        }
        let marks = marks.entry((text.data.addr(), text.bytes));
        let marks = marks.or_insert_with(|| starts(0).step_by(MARK_EVERY).collect());
        (marks.get(position / MARK_EVERY).copied().unwrap_or(text.bytes), position % MARK_EVERY)
    };
    starts(from).nth(more).unwrap_or(text.bytes)
}

fn character_at(task: &mut Task, text: Text, position: usize) -> Outcome<char> {
    Ok(text.as_str()[offset_of(task, text, position)..].chars().next().unwrap_or_default())
}

fn from_character(task: &mut Task, character: char) -> Outcome<Text> {
    new_text(task, character.encode_utf8(&mut [0; 4]))
}

/// The characters are all within the text.
fn substring(task: &mut Task, text: Text, start: usize, step: i64, count: usize) -> Outcome<Text> {
    if count == 0 {
        return Ok(text.part(""));
    }
    let last = start.wrapping_add_signed((count as isize - 1) * step as isize);
    let [from, to] = [start.min(last), start.max(last) + 1].map(|at| offset_of(task, text, at));
    let (part, every) = (&text.as_str()[from..to], step.unsigned_abs() as usize);
    match step {
        1 if count == text.characters() => Ok(text),
        1 => Ok(Text { data: part.as_ptr(), bytes: part.len(), info: count as u64 }),
        2.. => new_text(task, &part.chars().step_by(every).collect::<String>()),
        _ => new_text(task, &part.chars().rev().step_by(every).collect::<String>()),
    }
}

/// Writes in place after `a` if that is a recent result. No other text includes those bytes.
fn concatenate(task: &mut Task, a: Text, b: Text) -> Outcome<Text> {
    if a.bytes == 0 || b.bytes == 0 {
        return Ok(if a.bytes == 0 { b } else { a });
    }
    let (characters, end) = (a.characters() + b.characters(), a.data.wrapping_add(a.bytes));
    let known = task.text.rooms.iter().position(|room| room.start == end.addr());
    if let Some(room) = known.map(|it| &mut task.text.rooms[it]).filter(|it| it.len() >= b.bytes) {
        room.start += b.bytes;
        // SAFETY: the room is in the cell of `a`, and nothing has been written there.
        unsafe { end.cast_mut().copy_from_nonoverlapping(b.data, b.bytes) };
        return Ok(Text { bytes: a.bytes + b.bytes, info: characters as u64, ..a });
    }
    let spare = if known.is_some() { a.bytes + 16 } else { 1 };
    let sum = assemble(task, [a.as_str(), b.as_str()].into_iter(), characters, spare)?;
    let caches = &mut task.text;
    caches.next_room = (caches.next_room + usize::from(known.is_none())) % GROWING;
    // A byte short, so that its end is never the start of another cell.
    let start = sum.data.addr() + sum.bytes;
    caches.rooms[known.unwrap_or(caches.next_room)] = start..start + spare - 1;
    Ok(sum)
}

/// The routine that the prelude calls by this name.
pub fn named(name: &str) -> Option<Routine> {
    macro_rules! routines {
        ($($module:ident: $($function:ident)*;)*) => {
            match name {
                $($(stringify!($function) => Some($module::$function.routine()),)*)*
                _ => None,
            }
        };
    }
    routines! {
        self: character_at from_character substring concatenate;
        pieces: find_text find_last count_text has_text has_character starts_with ends_with split_at
            split_words split_lines strip_characters strip_space replace_text repeat_text join_texts
            join_characters;
        classes: is_of_class recase fold_case;
        numerals: parse_int parse_float int_text float_text fixed_text round_digits exact_quotient
            modular_power exact_sum;
    }
}
