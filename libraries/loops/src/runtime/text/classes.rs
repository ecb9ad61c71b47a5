//! Kinds of characters, and their cases.

use unicode_properties::{
    GeneralCategory as Category, GeneralCategoryGroup as Group, UnicodeGeneralCategory,
};

use super::{Outcome, Text, assemble, new_text};
use crate::runtime::task::Task;

/// Python also counts the four separators of ASCII.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

pub fn is_decimal(c: char) -> bool {
    c.is_ascii_digit() || !c.is_ascii() && c.general_category() == Category::DecimalNumber
}

/// Also raised, lowered and circled digits.
fn is_digit(c: char) -> bool {
    is_decimal(c)
        || matches!(u32::from(c), 0xb2 | 0xb3 | 0xb9 | 0x1369..=0x1371 | 0x19da | 0x2070 | 0x2074..=0x2079
            | 0x2080..=0x2089 | 0x2460..=0x2468 | 0x2474..=0x247c | 0x2488..=0x2490 | 0x24ea
            | 0x24f5..=0x24fd | 0x24ff | 0x2776..=0x277e | 0x2780..=0x2788 | 0x278a..=0x2792
            | 0x10a40..=0x10a43 | 0x10e60..=0x10e68 | 0x11052..=0x1105a | 0x1f100..=0x1f10a)
}

/// Also the ideographs for numbers, which Unicode counts as letters.
fn is_numeric(c: char) -> bool {
    const IDEOGRAPHS: &str = "㐅㒃㠪㭍一七万三九二五亖亿什仟仨伍佰億兆兩八六十千卄卅卌叁参參叄四壱壹幺廾廿弌弍弎弐拾捌柒漆玖百肆萬貮貳贰阡陆陌陸零\
        \u{f96b}\u{f973}\u{f978}\u{f9b2}\u{f9d1}\u{f9d3}\u{f9fd}\u{20001}\u{20064}\
        \u{200e2}\u{20121}\u{2092a}\u{20983}\u{2098c}\u{2099c}\u{20aea}\u{20afd}\u{20b19}\
        \u{22390}\u{22998}\u{23b1b}\u{2626d}\u{2f890}";
    c.is_numeric() || !c.is_ascii() && IDEOGRAPHS.contains(c)
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || !c.is_ascii() && c.general_category_group() == Group::Letter
}

fn is_titled(c: char) -> bool {
    !c.is_ascii() && c.general_category() == Category::TitlecaseLetter
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase() || is_titled(c)
}

/// `class` is the method's name after `is`, but for `n`: alnum, `c`: decimal, and `m`: numeric.
pub fn is_of_class(_: &mut Task, text: Text, class: char) -> Outcome<bool> {
    let whole = text.as_str();
    let all = |test: fn(char) -> bool| !whole.is_empty() && whole.chars().all(test);
    let only = |case: fn(char) -> bool| {
        whole.chars().any(case) && whole.chars().all(|c| case(c) || !is_cased(c))
    };
    Ok(match class {
        'a' => all(is_letter),
        'd' => all(is_digit),
        'c' => all(is_decimal),
        'n' => all(|c| is_letter(c) || c.is_numeric()),
        'm' => all(is_numeric),
        's' => all(is_space),
        'l' => only(char::is_lowercase),
        'u' => only(char::is_uppercase),
        _ => text.is_ascii(),
    })
}

/// The form that a character has at the start of a word.
fn push_titled(out: &mut String, c: char) {
    match u32::from(c) {
        // These pairs of letters have a third case, between their other two.
        code @ 0x1c4..=0x1cc => out.extend(char::from_u32((code - 0x1c4) / 3 * 3 + 0x1c5)),
        0x1f1..=0x1f3 => out.push('\u{1f2}'),
        // An iota below a Greek letter stays there.
        code @ 0x1f80..=0x1faf => out.extend(char::from_u32(code | 8)),
        code @ (0x1fb3 | 0x1fc3 | 0x1ff3 | 0x1fbc | 0x1fcc | 0x1ffc) => {
            out.extend(char::from_u32(code & !0xf | 0xc))
        }
        0x1fb2 | 0x1fb4 | 0x1fb7 | 0x1fc2 | 0x1fc4 | 0x1fc7 | 0x1ff2 | 0x1ff4 | 0x1ff7 => {
            out.extend(c.to_uppercase().map(|it| if it == '\u{399}' { '\u{345}' } else { it }))
        }
        // It starts with an apostrophe.
        0x149 => out.extend(c.to_uppercase()),
        // Georgian has capitals, but starts no word with one.
        0x10d0..=0x10ff => out.push(c),
        _ => {
            let mut upper = c.to_uppercase();
            out.extend(upper.next());
            out.extend(upper.flat_map(char::to_lowercase));
        }
    }
}

pub fn fold_case(task: &mut Task, text: Text) -> Outcome<Text> {
    if text.is_ascii() {
        return recase(task, text, 'l');
    }
    let mut folded = String::new();
    for c in text.as_str().chars() {
        let upper = c.to_lowercase().flat_map(char::to_uppercase);
        match c {
            'ı' => folded.push(c),
            // Cherokee folds to its capitals.
            '\u{13a0}'..='\u{13fd}' | '\u{ab70}'..='\u{abbf}' => folded.extend(upper),
            _ => folded.extend(upper.flat_map(char::to_lowercase)),
        }
    }
    new_text(task, &folded)
}

/// `case` is the first letter of the method's name.
pub fn recase(task: &mut Task, text: Text, case: char) -> Outcome<Text> {
    let whole = text.as_str();
    if text.is_ascii() && text.bytes > 1 && matches!(case, 'l' | 'u') {
        let changes = if case == 'l' { b'A'..=b'Z' } else { b'a'..=b'z' };
        if !whole.bytes().any(|byte| changes.contains(&byte)) {
            return Ok(text);
        }
        let new = assemble(task, [whole].into_iter(), text.bytes, 0)?;
        // SAFETY: the copy is new, and stays ASCII.
        for byte in unsafe { std::slice::from_raw_parts_mut(new.data.cast_mut(), new.bytes) } {
            *byte ^= u8::from(changes.contains(byte)) << 5;
        }
        return Ok(new);
    }
    if let (&[byte], 'l' | 'u') = (text.as_bytes(), case) {
        let byte = if case == 'l' { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() };
        return super::from_character(task, byte.into());
    }
    // A sigma's small form depends on its neighbours, so the whole text is lowered at once.
    let (lowered, mut new, mut was_cased) = (whole.to_lowercase(), String::new(), false);
    let mut lowered = lowered.chars();
    for (at, c) in whole.char_indices() {
        let lower = lowered.by_ref().take(c.to_lowercase().len());
        if case == 'u' || case == 's' && c.is_lowercase() {
            new.extend(c.to_uppercase());
        } else if case == 't' && !was_cased || case == 'c' && at == 0 {
            push_titled(&mut new, c);
        } else if case == 's' && !c.is_uppercase() {
            new.push(c);
        } else {
            new.extend(lower);
            was_cased = is_cased(c);
            continue;
        }
        lower.for_each(drop);
        was_cased = is_cased(c);
    }
    new_text(task, &new)
}
