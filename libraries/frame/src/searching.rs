//! Regular expressions on a column of text. The `regex` crate runs between two programs.

use std::sync::Mutex;

use regex::bytes::Regex;
use weld::Slice;

use crate::pattern::Pattern;
use crate::plan::{BLOCK_ROWS, Expr, Id, Order, Shared, Sink, elements_of, formula};
use crate::{Column, Result};

/// Where in a text a regular expression must match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Span {
    Anywhere,
    Start,
    Whole,
}

impl Column {
    /// Whether each text matches. A missing one is as in [`Column::text_test`]. It refuses what Python
    /// and RE2 might answer differently, and may run a program to see whether the texts allow that.
    pub fn text_matches(
        &self,
        pattern: &str,
        span: Span,
        heeds_case: bool,
        missing: Option<bool>,
    ) -> Result<Column> {
        // pandas warns of groups in a search, and moves the anchors of a whole match. Its versions
        // differ on whether a `^` at the start holds for each alternative.
        let is_fit = |own: &Pattern| match span {
            Span::Anywhere => !own.has_group,
            Span::Start => !(pattern.starts_with('^') && pattern.contains('|')),
            Span::Whole => !own.has_anchor,
        };
        let own =
            Pattern::read(pattern).filter(|own| is_fit(own) && (heeds_case || pattern.is_ascii()));
        let Some(own) = own else { return self.refuse("this regular expression") };
        let (start, end) = [("", ""), ("^", ""), ("^", "$")][span as usize];
        let text = format!("{start}(?{}:{}){end}", if heeds_case { "" } else { "i" }, own.text);
        let own = Pattern { text, needs_ascii: own.needs_ascii || !heeds_case, ..own };
        self.passing(formula!("$a > 0L", self.matches(own, false)?), missing)
    }

    /// How often a regular expression matches in each text, without overlaps.
    pub fn text_count(&self, pattern: &str) -> Result<Column> {
        match Pattern::read(pattern).filter(Pattern::has_same_matches) {
            Some(own) => self.counting(self.matches(own, true)?),
            None => self.refuse("counting this regular expression"),
        }
    }

    /// The number of all matches in each text, or of its first one.
    fn matches(&self, pattern: Pattern, wants_all: bool) -> Result<Expr> {
        let text = self.text()?;
        let has_any = |test: &str| formula!(format!("len(filter($a, |c| {test})) > 0L"), text);
        let disputed = [
            pattern.needs_ascii.then(|| text.has_non_ascii(&self.rows)),
            pattern.needs_no_controls.then(|| has_any("(c == u8(11)) | (c - u8(28) < u8(4))")),
            pattern.needs_one_line.then(|| has_any("c == u8(10)")),
        ];
        let is_disputed =
            Expr::any(disputed.into_iter().flatten()).map(|any| any.and(self.valid.clone()));
        let regex = match Regex::new(&pattern.text) {
            Ok(regex) if !self.has_row(is_disputed)? => regex,
            _ => return self.refuse("this regular expression on such text"),
        };
        let sinks = [text.clone(), formula!("0L")].map(Sink::appending);
        let both = Sink::several(sinks).over(&self.rows, Order::Kept);
        let (id, depth) = (Id::of((&pattern, wants_all, &both)), both.depth);
        let both = both.private();
        let counts = Shared::new(id, depth, move |planner| {
            let texts = planner.object(&Shared::code("|both| both.$0", &[&both]).kept())?;
            let [mut counts] = planner.own_fields(&both, [1])?;
            let texts = texts.value().expect("it was due").get::<&[Slice<u8>]>()?;
            // SAFETY: it holds these, and its memory is its own.
            let blocks = unsafe { elements_of::<i64>(&mut counts) }.chunks_mut(BLOCK_ROWS);
            let blocks: Vec<_> = blocks.zip(texts.chunks(BLOCK_ROWS)).map(Mutex::new).collect();
            planner.context().try_share(blocks.len(), &|block| {
                // A clone has scratch memory of its own.
                let (regex, mut block) = (regex.clone(), blocks[block].lock().expect("it is ours"));
                let (counts, texts) = &mut *block;
                for (count, text) in counts.iter_mut().zip(texts.iter().map(Slice::as_slice)) {
                    *count = match wants_all {
                        true => regex.find_iter(text).count() as i64,
                        false => regex.is_match(text).into(),
                    };
                }
            })?;
            Ok(counts.to_object()?)
        });
        Ok(Expr::read(&counts.kept(), &self.rows.rank()))
    }
}
