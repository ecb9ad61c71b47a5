//! Text, which is measured and cut in bytes.

use super::{Handle, IntoLazy, Lazy};

/// Text. Lengths and positions count bytes, so a slice need not be UTF-8.
impl<'a, H: Handle> Lazy<'a, String, H> {
    /// The number of bytes.
    #[track_caller]
    pub fn len(&self) -> Lazy<'a, i64, H> {
        self.call("len")
    }

    /// Whether there are no bytes.
    #[track_caller]
    pub fn is_empty(&self) -> Lazy<'a, bool, H> {
        self.bytes().is_empty()
    }

    /// The bytes as a vector.
    #[track_caller]
    pub fn bytes(&self) -> Lazy<'a, Vec<u8>, H> {
        Lazy::record(|s| code!("map({}, |byte| u8(byte))", s.read(self)))
    }

    /// Up to `count` bytes from `start` on, or all the rest if `count` is negative. A negative
    /// `start` is a run error.
    #[track_caller]
    pub fn slice(&self, start: impl IntoLazy<'a, i64>, count: impl IntoLazy<'a, i64>) -> Self {
        self.part(start, count)
    }

    /// Whether the text starts with `part`.
    #[track_caller]
    pub fn starts_with(&self, part: impl IntoLazy<'a, String>) -> Lazy<'a, bool, H> {
        Lazy::record(|s| code!("slice({}, 0L, len({p})) == {p}", s.read(self), p = s.read(part)))
    }

    /// Whether the text ends with `part`.
    #[track_caller]
    pub fn ends_with(&self, part: impl IntoLazy<'a, String>) -> Lazy<'a, bool, H> {
        Lazy::record(|s| {
            let (text, part) = (s.read(self), s.read(part));
            code!("slice({text}, max(len({text}) - len({part}), 0L), -1L) == {part}")
        })
    }

    /// Whether `part` is anywhere in the text.
    ///
    /// ```
    /// let cities = weld::Lazy::new(&["Oslo", "Lima", "Tallinn", "Berlin"]);
    /// let found = cities.filter(|city| city.contains("lin") & !city.starts_with("T"));
    /// assert_eq!(found.evaluate()?, ["Berlin"]);
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn contains(&self, part: impl IntoLazy<'a, String>) -> Lazy<'a, bool, H> {
        Lazy::record(|s| {
            let (text, part) = (s.read(self), s.read(part));
            let starts = code!("rangeiter(0L, len({text}) - len({part}) + 1L, 1L)");
            code!("len(filter({starts}, |at| slice({text}, at, len({part})) == {part})) > 0L")
        })
    }
}
