//! What a value takes once it is copied. A vector that it holds many times is then no longer shared,
//! so a result of a few bytes can be too large for any machine.

use rustc_hash::FxHashMap;
use weld_data::{Fault, Type};

use crate::guard::on_stack_for;
use crate::{Elements, Error, View, ViewKind};

/// About the least that a host spends on an object of its own.
const BYTES_PER_VECTOR: usize = 48;

impl View<'_> {
    /// Fails if a copy of the whole value, with nothing shared, would pass the default memory limit.
    pub fn check_copy(self) -> Result<(), Error> {
        let wanted = on_stack_for(self.ty(), move || Ok(Measure::default().within(self)))?;
        if wanted > weld_runtime::Settings::default().memory_limit {
            return Err(Fault::OutOfMemory { wanted }.into());
        }
        Ok(())
    }
}

/// The bytes of the vectors of vectors seen so far.
#[derive(Default)]
struct Measure(FxHashMap<(Type, usize, usize), usize>);

impl Measure {
    /// The bytes that a value points to.
    fn within(&mut self, view: View<'_>) -> usize {
        match view.kind() {
            ViewKind::Scalar(_) => 0,
            ViewKind::Str(bytes) => BYTES_PER_VECTOR + bytes.len(),
            ViewKind::Struct(fields) => self.sum(0, fields),
            ViewKind::Vec(elements) | ViewKind::Dict(elements) => self.vector(elements),
        }
    }

    fn vector(&mut self, elements: Elements<'_>) -> usize {
        let own = BYTES_PER_VECTOR + elements.len() * elements.ty().size();
        if elements.ty().is_flat() {
            return own;
        }
        let key = (elements.ty(), elements.address().addr(), elements.len());
        if let Some(&bytes) = self.0.get(&key) {
            return bytes;
        }
        let bytes = self.sum(own, elements);
        self.0.insert(key, bytes);
        bytes
    }

    fn sum<'a>(&mut self, start: usize, parts: impl Iterator<Item = View<'a>>) -> usize {
        parts.fold(start, |bytes, part| bytes.saturating_add(self.within(part)))
    }
}
