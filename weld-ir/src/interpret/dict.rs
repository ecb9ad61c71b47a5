//! Dictionaries, with their entries in the order in which the keys first came.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use weld_data::{Fault, Type};

use super::bytes;
use super::limits::{Charge, Memory};
use super::rows::Rows;
use super::slot::Slot;

/// Numbers distinct keys. They are kept serialized, with one NaN and one zero, so that two keys are
/// the same if their bytes are.
pub struct Keys {
    ty: Type,
    serialized: IndexSet<Box<[u8]>, FxBuildHasher>,
    charge: Charge,
}

impl Keys {
    pub fn new(ty: Type, memory: &Memory) -> Keys {
        Keys { ty, serialized: IndexSet::default(), charge: memory.charge() }
    }

    /// Splits the leaves of an entry into the key's number, which is the next if the key is new,
    /// and the value.
    pub fn insert<'a>(&mut self, entry: &'a [Slot]) -> Result<(usize, &'a [Slot]), Fault> {
        /// A pointer, a length, a hash and a place in the table.
        const ENTRY_BYTES: usize = 4 * size_of::<usize>();

        let (key, value) = entry.split_at(self.ty.leaves().len());
        let key = bytes::serialize_key(key, self.charge.memory())?;
        if let Some(index) = self.serialized.get_index_of(key.bytes()) {
            return Ok((index, value));
        }
        self.charge.add(ENTRY_BYTES + key.len())?;
        let wanted = ENTRY_BYTES * self.serialized.len();
        self.serialized.try_reserve(1).map_err(|_| Fault::OutOfMemory { wanted })?;
        Ok((self.serialized.insert_full(key.bytes().into()).0, value))
    }
}

pub struct Dict {
    pub keys: Keys,
    /// One row for each key.
    pub values: Rows,
}

impl Dict {
    pub fn new(key: Type, value: Type, memory: &Memory) -> Result<Dict, Fault> {
        Ok(Dict { keys: Keys::new(key, memory), values: Rows::new(value, memory)? })
    }

    /// Adds an entry, or replaces the value under its key.
    pub fn put(&mut self, entry: &[Slot]) -> Result<(), Fault> {
        let (index, value) = self.keys.insert(entry)?;
        if index == self.values.len() {
            return self.values.push(value.iter().cloned());
        }
        self.values.update(index, value, |_, new| new.clone());
        Ok(())
    }

    /// Adds to `out` whether the key is present, then its value or zeros.
    pub fn probe(&self, key: &[Slot], memory: &Memory, out: &mut Vec<Slot>) -> Result<(), Fault> {
        let found = self.keys.serialized.get_index_of(bytes::serialize_key(key, memory)?.bytes());
        out.push(found.is_some().into());
        match found {
            Some(index) => out.extend(self.values.row(index)),
            None => {
                for leaf in self.values.element().leaves() {
                    out.push(Slot::zero(leaf.ty, memory)?);
                }
            }
        }
        Ok(())
    }

    pub fn serialized_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.keys.serialized.iter().map(|key| &**key)
    }

    /// The entries as structs of key and value.
    pub fn entries(&self, memory: &Memory) -> Result<Rows, Fault> {
        let mut entries =
            Rows::new(Type::structure([self.keys.ty, self.values.element()]), memory)?;
        let mut leaves = Vec::new();
        for (index, key) in self.serialized_keys().enumerate() {
            bytes::deserialize(key, self.keys.ty, memory, &mut leaves)?;
            entries.push(leaves.drain(..).chain(self.values.row(index)))?;
        }
        Ok(entries)
    }
}
