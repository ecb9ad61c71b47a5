//! What the spans of a program refer to: one source, or those of several fragments.

use weld_ir::{Location, Source, Span};

pub trait Text {
    /// The source that holds `span`, and the same place within it.
    fn resolve(&self, span: Span) -> (&Source, Span);

    fn location(&self, span: Span) -> Location {
        let (source, span) = self.resolve(span);
        source.locate(span)
    }
}

impl Text for Source {
    fn resolve(&self, span: Span) -> (&Source, Span) {
        (self, span)
    }
}

/// Sources as if they stood one after the other, each with where it starts.
pub struct Joined<'a>(Vec<(u32, &'a Source)>);

impl<'a> Joined<'a> {
    /// A byte lies between two sources, so that the end of one is not the start of the next.
    pub fn new(sources: impl IntoIterator<Item = &'a Source>) -> Joined<'a> {
        let place = |next: &mut u32, source: &'a Source| {
            Some((std::mem::replace(next, *next + source.text().len() as u32 + 1), source))
        };
        Joined(sources.into_iter().scan(0, place).collect())
    }

    pub fn offsets(self) -> impl Iterator<Item = u32> {
        self.0.into_iter().map(|(offset, _)| offset)
    }

    pub fn find(&self, span: Span) -> (&'a Source, Span) {
        let (offset, source) = self.0[self.0.partition_point(|&(at, _)| at <= span.start) - 1];
        (source, span.moved(-i64::from(offset)))
    }
}

impl Text for Joined<'_> {
    fn resolve(&self, span: Span) -> (&Source, Span) {
        self.find(span)
    }
}
