//! F-strings, and `str.format` of a constant.

use ruff_python_ast::{self as ast, ConversionFlag, InterpolatedStringElement as Element};

use super::calls::{Keywords, STARRED};
use super::{Flow, Translator, Value};
use crate::Constant;

const UNKNOWN_FORMAT: &str =
    "this format is not compiled; use `{x}`, `{x:5}`, `{n:03d}` or `{x:.2f}`";

/// The padding, the width and the decimals, as the prelude's `_format` takes them.
///
/// A format may have a width, with `0`, `<` or `>` before it, and end in `d` or in `.Nf`.
fn parse_format(spec: &str) -> Option<(&str, i128, i128)> {
    let (padding, rest) = spec.split_at(usize::from(spec.starts_with(['0', '<', '>'])));
    let (width, form) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let decimals = match form {
        "" => -2,
        "d" => -1,
        _ => form.strip_prefix('.')?.strip_suffix('f')?.parse::<u16>().ok()?.into(),
    };
    let width = Some(width.parse::<u16>().unwrap_or(0)).filter(|&it| it > 0 || width.is_empty())?;
    Some((padding, width.into(), decimals))
}

impl<'p> Translator<'p, '_> {
    pub(super) fn formatted(&mut self, string: &'p ast::FStringValue) -> Flow<Value<'p>> {
        let mut pieces = Vec::new();
        for part in string {
            let elements = match part {
                ast::FStringPart::Literal(it) => {
                    pieces.push(self.text(&it.value));
                    continue;
                }
                ast::FStringPart::FString(it) => &it.elements,
            };
            for element in elements {
                pieces.push(match element {
                    Element::Literal(it) => self.text(&it.value),
                    Element::Interpolation(it) => self.interpolated(it)?,
                });
            }
        }
        self.concatenated(pieces)
    }

    fn interpolated(&mut self, field: &'p ast::InterpolatedElement) -> Flow<Value<'p>> {
        let elements = field.format_spec.iter().flat_map(|spec| &spec.elements);
        let spec: Option<String> =
            elements.map(|it| it.as_literal().map(|literal| &*literal.value)).collect();
        let is_plain =
            field.debug_text.is_none() && matches!(field.conversion, ConversionFlag::None);
        let Some(spec) = spec.filter(|_| is_plain) else { return self.refuse(UNKNOWN_FORMAT) };
        let value = self.expression(&field.expression)?;
        self.in_format(value, &spec)
    }

    /// `template.format(...)`
    pub(super) fn filled_in(
        &mut self,
        template: &Value<'p>,
        args: &[Value<'p>],
        keywords: &Keywords<'p>,
    ) -> Flow<Value<'p>> {
        let is_starred = keywords.iter().any(|it| it.0 == STARRED);
        let (Some(Constant::Text(template)), false) = (self.known(template).cloned(), is_starred)
        else {
            return self.refuse("`format` needs a constant text and a fixed number of values; use an f-string, or `join`");
        };
        let (mut rest, mut pieces) = (&*template, Vec::new());
        let (mut unnamed, mut is_numbered) = (0, false);
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                pieces.push(self.text(&rest[..=at]));
                rest = after;
                continue;
            }
            let Some((field, after)) = after.split_once('}').filter(|_| brace == "{") else {
                return self.refuse("a brace in this text has no partner; write it twice");
            };
            let (name, spec) = field.split_once(':').unwrap_or((field, ""));
            if name.contains('!') {
                return self.refuse(UNKNOWN_FORMAT);
            }
            let value = if name.is_empty() {
                unnamed += 1;
                args.get(unnamed - 1)
            } else if let Ok(number) = name.parse::<usize>() {
                is_numbered = true;
                args.get(number)
            } else {
                keywords.iter().find(|it| it.0 == name).map(|it| &it.1)
            };
            let Some(value) = value.filter(|_| unnamed == 0 || !is_numbered) else {
                return self
                    .refuse(format_args!("`{{{field}}}` names no argument here; use an f-string"));
            };
            pieces.extend([self.text(&rest[..at]), self.in_format(value.clone(), spec)?]);
            rest = after;
        }
        pieces.push(self.text(rest));
        self.concatenated(pieces)
    }

    fn in_format(&mut self, value: Value<'p>, spec: &str) -> Flow<Value<'p>> {
        let Some((padding, width, decimals)) = parse_format(spec) else {
            return self.refuse(UNKNOWN_FORMAT);
        };
        let args = vec![value, self.text(padding), self.integer(width), self.integer(decimals)];
        self.prelude("_format", args)
    }

    fn concatenated(&mut self, pieces: Vec<Value<'p>>) -> Flow<Value<'p>> {
        let empty = self.text("");
        pieces.into_iter().try_fold(empty, |all, piece| self.prelude("str__add", vec![all, piece]))
    }
}
