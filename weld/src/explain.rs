//! What became of a program's loops, in terms of its text.

use std::fmt;

use weld_ir::{Location, Span};
use weld_opt::{FusionNotes, LoopReport, Relation};

use crate::text::Text;

/// The most characters of an excerpt.
const EXCERPT: usize = 48;
/// Loops below this depth are not indented further.
const DEEPEST_INDENT: usize = 8;

/// Which loops were fused, vectorized and made parallel, and why not. It prints as a report.
///
/// ```
/// let module = weld::Module::compile(
///     "|xs: vec[f64]| let squares = map(xs, |x| x * x); sum(filter(squares, |s| s < 9.0))",
/// )?;
/// let explanation = module.explain().unwrap();
/// let [only] = &explanation.loops[..] else { panic!("{explanation}") };
/// assert_eq!(only.sources.len(), 3);
/// assert!(only.lanes.is_ok() && only.parallel.is_ok());
/// assert!(explanation.stored.is_empty());
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The loops that run, each before those nested in it.
    pub loops: Vec<Loop>,
    /// The vectors that are stored: `first` builds one, and `second` reads it.
    pub stored: Vec<Unfused>,
    /// Other loops of one scope that stay apart, though they are of one length or run over inputs.
    pub apart: Vec<Unfused>,
}

/// A loop of the compiled program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// How many loops are around it.
    pub depth: usize,
    /// The loops of the text that it is made of, in the order of the text.
    pub sources: Vec<Excerpt>,
    /// How many iterations it runs at once, or why it is not vectorized.
    pub lanes: Result<usize, &'static str>,
    /// When it is spread over threads, or why it never is.
    pub parallel: Result<&'static str, &'static str>,
}

/// Two pieces of work that were not fused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unfused {
    /// The one that runs first.
    pub first: Excerpt,
    /// The one that runs later.
    pub second: Excerpt,
    /// Why they stay apart.
    pub reason: String,
}

/// A place in the program, with the start of what is written there.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Excerpt {
    /// Where it starts.
    pub location: Location,
    /// Its first few words, on one line.
    pub text: String,
    /// If it is in a macro, the call in the program's expression that led there.
    pub call: Option<Location>,
}

impl Explanation {
    pub(crate) fn new(
        loops: &[LoopReport],
        notes: &FusionNotes,
        source: &impl Text,
    ) -> Explanation {
        let summarize = |report: &LoopReport| {
            let own = std::slice::from_ref(&report.span);
            let spans = notes.loops.get(&report.index).map_or(own, Vec::as_slice);
            let sources = spans.iter().map(|&span| Excerpt::new(source, span)).collect();
            Loop { depth: report.depth, sources, lanes: report.lanes, parallel: report.parallel }
        };
        let unfused = |relation| {
            let notes = notes.unfused.iter().filter(|note| note.relation == relation);
            let describe = |note: &weld_opt::Unfused| Unfused {
                first: Excerpt::new(source, note.first),
                second: Excerpt::new(source, note.second),
                reason: note.reason.describe(|span| source.location(span).to_string()),
            };
            notes.map(describe).collect()
        };
        Explanation {
            loops: loops.iter().map(summarize).collect(),
            stored: unfused(Relation::Stored),
            apart: unfused(Relation::Siblings),
        }
    }
}

impl Excerpt {
    pub(crate) fn new(text: &impl Text, span: Span) -> Excerpt {
        let (source, span) = text.resolve(span);
        let whole = source.text().get(span.start as usize..span.end as usize).unwrap_or_default();
        let words = whole.split(|c: char| c.is_whitespace() || c.is_control());
        let spaced =
            words.filter(|word| !word.is_empty()).flat_map(|w| " ".chars().chain(w.chars()));
        let mut characters = spaced.skip(1);
        let mut text: String = characters.by_ref().take(EXCERPT).collect();
        if characters.next().is_some() {
            text.push_str("...");
        }
        Excerpt {
            location: source.locate(span),
            text,
            call: span.call().map(|call| source.locate(call)),
        }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}", self.location, self.text)?;
        self.call.iter().try_for_each(|call| write!(f, "  (reached from {call})"))
    }
}

/// Several lines, each ended by a newline.
impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.loops.is_empty() {
            writeln!(f, "no loops")?;
        }
        for (number, summary) in (1..).zip(&self.loops) {
            summary.write(f, number)?;
        }
        for Unfused { first, second, reason } in &self.stored {
            writeln!(f, "stored vector: {reason}\n  built by {first}\n  read by  {second}")?;
        }
        for Unfused { first, second, reason } in &self.apart {
            writeln!(f, "not fused: {reason}\n  {first}\n  {second}")?;
        }
        Ok(())
    }
}

impl Loop {
    fn write(&self, f: &mut fmt::Formatter<'_>, number: usize) -> fmt::Result {
        let indent = "  ".repeat(self.depth.min(DEEPEST_INDENT));
        match self.sources.len() {
            1 => writeln!(f, "{indent}loop {number}")?,
            count => writeln!(f, "{indent}loop {number}, fused from {count}")?,
        }
        for source in &self.sources {
            writeln!(f, "{indent}  {source}")?;
        }
        match self.lanes {
            Ok(lanes) => writeln!(f, "{indent}  vectorized: {lanes} lanes")?,
            Err(reason) => writeln!(f, "{indent}  not vectorized: {reason}")?,
        }
        match self.parallel {
            Ok(when) => writeln!(f, "{indent}  parallel: {when}"),
            Err(reason) => writeln!(f, "{indent}  not parallel: {reason}"),
        }
    }
}
