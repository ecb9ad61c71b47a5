//! Changes to a program that mostly keep its syntax, so that they reach the checker.

use std::ops::Range;

use fastrand::Rng;

/// Words that can take each other's place.
const KINDS: [&str; 8] = [
    "bool i8 i32 i64 u8 u64 f32 f64 str ?",
    "merger vecmerger",
    "vec vecbuilder simd",
    "map filter sort iterate lookup optlookup keyexists merge min max zip peek shl compare",
    "len sum result flatten tovec serialize assert iter simditer fringeiter broadcast abs",
    "if select for slice rangeiter",
    "0 1 0L 1L 2L 3L 64L 9223372036854775807L 1.0 true",
    "+ - * / % & ^ < >",
];

/// What an operand, `@`, can become.
const FRAMES: [&str; 14] = [
    "{@, @}.$1",
    "lookup([@], 0L)",
    "if(true, @, @)",
    "(let kept = @; kept)",
    "iterate(@, |state| {state, false})",
    "map(@, |item| item)",
    "filter(@, |item| item == item)",
    "slice(@, 1L, 2L)",
    "result(merge(vecbuilder, @))",
    "deserialize[?](serialize(@))",
    "@ + @",
    "-@",
    "[@]",
    "result(@)",
];

pub fn mutate(text: &[u8], seed: u32) -> Vec<u8> {
    let dice = &mut Rng::with_seed(seed.into());
    match dice.u8(..4) {
        0 => cross(text, text, seed),
        1 => {
            let place = dice.choice(operands(text)).unwrap_or_default();
            let frame = dice.choice(FRAMES).expect("there are frames");
            let parts: Vec<_> = frame.split('@').map(str::as_bytes).collect();
            replaced(text, place.clone(), &parts.join(&text[place]))
        }
        _ => {
            let words = words(text);
            let [place, other] = [(); 2].map(|()| dice.choice(&words).cloned().unwrap_or_default());
            let is_listed =
                |kind: &&str| kind.split(' ').any(|it| *it.as_bytes() == text[place.clone()]);
            let kind = KINDS.into_iter().find(is_listed);
            let listed = kind.and_then(|kind| dice.choice(kind.split(' ').collect::<Vec<_>>()));
            replaced(text, place, listed.map_or(&text[other], str::as_bytes))
        }
    }
}

/// Puts an operand of `donor` in the place of one of `stock`.
pub fn cross(stock: &[u8], donor: &[u8], seed: u32) -> Vec<u8> {
    let dice = &mut Rng::with_seed(seed.into());
    let [place, scion] = [stock, donor].map(|text| dice.choice(operands(text)).unwrap_or_default());
    replaced(stock, place, &donor[scion])
}

fn replaced(text: &[u8], place: Range<usize>, new: &[u8]) -> Vec<u8> {
    [&text[..place.start], new, &text[place.end..]].concat()
}

/// Names, numbers and the operators of one character.
fn words(text: &[u8]) -> Vec<Range<usize>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let mut end = 0;
    let word = |run: &[u8]| {
        end += run.len();
        (is_letter(&run[0]) || b"+-*/%&^<>?".contains(&run[0])).then(|| end - run.len()..end)
    };
    text.chunk_by(|a, b| is_letter(a) && is_letter(b)).filter_map(word).collect()
}

/// What stands between brackets and commas, the value of a `let`, and the body of a function.
fn operands(text: &[u8]) -> Vec<Range<usize>> {
    let (mut starts, mut found) = (vec![0], Vec::new());
    for (at, &byte) in text.iter().enumerate() {
        let start = starts.pop().unwrap_or(at);
        match byte {
            b'(' | b'[' | b'{' => starts.extend([start, at + 1]),
            b')' | b']' | b'}' => found.push(start..at),
            b',' | b';' => {
                found.push(start..at);
                starts.push(at + 1);
            }
            b'|' | b'=' | b':' => starts.push(at + 1),
            _ => starts.push(start),
        }
    }
    found.extend(starts.pop().map(|start| start..text.len()));
    found
}
