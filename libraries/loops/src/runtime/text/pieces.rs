//! Searching, splitting and joining text.

use std::sync::Arc;

use memchr::memmem;
use weld::ForkSafeLazy;

use super::classes::is_space;
use super::{Outcome, Text, assemble, new_text};
use crate::runtime::lists::List;
use crate::runtime::task::Task;
use crate::{Classes, Layout, Raised, Type};

static TEXT: ForkSafeLazy<Arc<Layout>> =
    ForkSafeLazy::new(|| Layout::of(&Type::Str, &Classes::default()));

/// From this many bytes on it pays to prepare a search.
const LONG: usize = 256;

fn search(text: Text, part: Text) -> Option<usize> {
    let (bytes, wanted) = (text.as_bytes(), part.as_bytes());
    match wanted {
        [] => Some(0),
        _ if bytes.len() >= LONG => memmem::find(bytes, wanted),
        &[first, ..] => {
            memchr::memchr_iter(first, bytes).find(|&at| bytes[at..].starts_with(wanted))
        }
    }
}

pub fn find_text(_: &mut Task, text: Text, part: Text) -> Outcome<i64> {
    Ok(search(text, part).map_or(-1, |at| text.characters_before(at)))
}

pub fn find_last(_: &mut Task, text: Text, part: Text) -> Outcome<i64> {
    Ok(text.as_str().rfind(part.as_str()).map_or(-1, |at| text.characters_before(at)))
}

pub fn count_text(_: &mut Task, text: Text, part: Text) -> Outcome<usize> {
    Ok(match *part.as_bytes() {
        [byte] => memchr::memchr_iter(byte, text.as_bytes()).count(),
        _ => text.as_str().matches(part.as_str()).count(),
    })
}

pub fn has_text(_: &mut Task, text: Text, part: Text) -> Outcome<bool> {
    Ok(text.as_str().contains(part.as_str()))
}

pub fn has_character(_: &mut Task, text: Text, character: char) -> Outcome<bool> {
    Ok(match u8::try_from(character) {
        Ok(byte @ ..128) => memchr::memchr(byte, text.as_bytes()).is_some(),
        _ => text.as_str().contains(character),
    })
}

pub fn starts_with(_: &mut Task, text: Text, part: Text) -> Outcome<bool> {
    Ok(text.as_str().starts_with(part.as_str()))
}

pub fn ends_with(_: &mut Task, text: Text, part: Text) -> Outcome<bool> {
    Ok(text.as_str().ends_with(part.as_str()))
}

/// A list of parts of `text`, in the other order if `is_reversed`.
fn parts<'a>(
    task: &mut Task,
    text: Text,
    parts: impl Iterator<Item = &'a str>,
    is_reversed: bool,
) -> Outcome<*mut List> {
    let item: &Layout = &TEXT;
    // Room for the words of a usual line.
    let list = List::new(&mut task.heap, item, (text.bytes / 5 + 2).min(32))?;
    for part in parts {
        list.reserve(&mut task.heap, item, 1)?;
        // SAFETY: there is room for one more.
        unsafe { list.data.cast::<Text>().add(list.len).write(text.part(part)) };
        list.len += 1;
    }
    if is_reversed {
        // SAFETY: that many were written.
        unsafe { std::slice::from_raw_parts_mut(list.data.cast::<Text>(), list.len) }.reverse();
    }
    Ok(list)
}

/// Cuts at most `most` times, or with no limit if that is negative.
pub fn split_at(
    task: &mut Task,
    text: Text,
    separator: Text,
    most: usize,
    is_from_end: bool,
) -> Outcome<*mut List> {
    let (whole, pieces) = (text.as_str(), most.saturating_add(1));
    match *separator.as_bytes() {
        [] => Err(Raised::fixed("ValueError", "empty separator")),
        _ if is_from_end => parts(task, text, whole.rsplitn(pieces, separator.as_str()), true),
        [byte] => parts(task, text, whole.splitn(pieces, char::from(byte)), false),
        _ => parts(task, text, whole.splitn(pieces, separator.as_str()), false),
    }
}

/// The words of ASCII text, from masks of its spaces, so that no branch follows a word's length.
fn ascii_words(text: &str) -> impl Iterator<Item = &str> {
    let mut was_space = 1;
    let blocks = text.as_bytes().chunks(64).chain([&[][..]]).enumerate();
    let mut edges = blocks.flat_map(move |(number, block)| {
        let spaces = space_mask(block);
        let edges = spaces ^ (spaces << 1 | std::mem::replace(&mut was_space, spaces >> 63));
        let sets = std::iter::successors(Some(edges), |bits| Some(bits & bits.wrapping_sub(1)));
        sets.take_while(|&bits| bits != 0)
            .map(move |bits| 64 * number + bits.trailing_zeros() as usize)
    });
    std::iter::from_fn(move || Some(&text[edges.next()?..edges.next()?]))
}

/// A bit for each of up to 64 bytes of ASCII. Those past the end count as spaces.
fn space_mask(block: &[u8]) -> u64 {
    let mut bytes = [b' '; 64];
    bytes[..block.len()].copy_from_slice(block);
    let flags =
        bytes.map(|byte| u8::from((byte.wrapping_sub(9) < 5) | (byte.wrapping_sub(28) < 5)));
    let gathered =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gathered(eight))
}

pub fn split_words(
    task: &mut Task,
    text: Text,
    most: i64,
    is_from_end: bool,
) -> Outcome<*mut List> {
    if most < 0 && text.is_ascii() {
        return parts(task, text, ascii_words(text.as_str()), false);
    }
    let (mut rest, mut cuts) = (text.as_str(), most);
    let words = std::iter::from_fn(|| {
        let cut = if is_from_end {
            rest = rest.trim_end_matches(is_space);
            rest.rsplit_once(is_space)
                .map(|(before, word)| (word, &rest[..rest.len() - word.len()], before))
        } else {
            rest = rest.trim_start_matches(is_space);
            rest.split_once(is_space).map(|(word, after)| (word, after, after))
        };
        let (word, left, _) = cut.filter(|_| cuts != 0).unwrap_or((rest, "", ""));
        (rest, cuts) = (left, cuts.saturating_sub(1));
        Some(word).filter(|word| !word.is_empty())
    });
    parts(task, text, words, is_from_end)
}

pub fn split_lines(task: &mut Task, text: Text, keeps_ends: bool) -> Outcome<*mut List> {
    let ends_line =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut rest = text.as_str();
    let lines = std::iter::from_fn(|| {
        let end = rest.find(ends_line).unwrap_or(rest.len());
        let ending = rest[end..].chars().next().map_or(0, char::len_utf8);
        let (line, after) =
            rest.split_at(end + ending + usize::from(rest[end..].starts_with("\r\n")));
        rest = after;
        (!line.is_empty()).then(|| if keeps_ends { line } else { &line[..end] })
    });
    parts(task, text, lines, false)
}

fn strip(text: Text, left: bool, right: bool, goes: impl Fn(char) -> bool) -> Outcome<Text> {
    let rest = if left { text.as_str().trim_start_matches(&goes) } else { text.as_str() };
    Ok(text.part(if right { rest.trim_end_matches(&goes) } else { rest }))
}

pub fn strip_space(_: &mut Task, text: Text, left: bool, right: bool) -> Outcome<Text> {
    strip(text, left, right, is_space)
}

pub fn strip_characters(
    _: &mut Task,
    text: Text,
    those: Text,
    left: bool,
    right: bool,
) -> Outcome<Text> {
    strip(text, left, right, |character| those.as_str().contains(character))
}

/// A negative count is a large one.
pub fn replace_text(
    task: &mut Task,
    text: Text,
    old: Text,
    new: Text,
    count: usize,
) -> Outcome<Text> {
    match search(text, old) {
        Some(_) => new_text(task, &text.as_str().replacen(old.as_str(), new.as_str(), count)),
        None => Ok(text),
    }
}

pub fn repeat_text(task: &mut Task, text: Text, times: i64) -> Outcome<Text> {
    let times = times.max(0) as usize;
    let mut whole = assemble(task, [].into_iter(), 0, text.bytes.saturating_mul(times))?;
    (whole.bytes, whole.info) = (text.bytes * times, (text.characters() * times) as u64);
    // SAFETY: the room is new, and holds the text that many times.
    unsafe {
        crate::runtime::lists::tile(whole.data.cast_mut(), whole.bytes, text.data, text.bytes)
    };
    Ok(whole)
}

pub fn join_texts(task: &mut Task, separator: Text, list: List) -> Outcome<Text> {
    // SAFETY: the prelude passes a list of `str`.
    let texts = unsafe { std::slice::from_raw_parts(list.data.cast::<Text>(), list.len) };
    let all = texts.iter().flat_map(|&text| [separator, text]).skip(1);
    assemble(task, all.clone().map(Text::as_str), all.map(Text::characters).sum(), 0)
}

pub fn join_characters(task: &mut Task, separator: Text, list: List) -> Outcome<Text> {
    // SAFETY: the prelude passes a list of characters.
    let characters = unsafe { std::slice::from_raw_parts(list.data.cast::<char>(), list.len) };
    let mut whole = String::with_capacity(list.len);
    for (number, &character) in characters.iter().enumerate() {
        if number > 0 && separator.bytes > 0 {
            whole.push_str(separator.as_str());
        }
        whole.push(character);
    }
    new_text(task, &whole)
}
