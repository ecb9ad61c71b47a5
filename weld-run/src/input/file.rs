//! The bytes of an input file, mapped so that only the parts that are read cost anything.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::{Mmap, UncheckedAdvice};

#[derive(Clone)]
pub struct Contents(Arc<Storage>);

enum Storage {
    Mapped(Mmap),
    Piped(Vec<u8>),
}

impl Contents {
    pub fn open(path: &Path) -> io::Result<Contents> {
        let mut file = File::open(path)?;
        let storage = if file.metadata()?.is_file() {
            // SAFETY: the map is only read. That no other process changes the file meanwhile is
            // a documented condition of using this tool.
            Storage::Mapped(unsafe { Mmap::map(&file) }?)
        } else {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Storage::Piped(bytes)
        };
        Ok(Contents(Arc::new(storage)))
    }

    pub fn shared(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    /// Stops counting `range` as this process's memory. It can still be read.
    pub fn release(&self, range: Range<usize>) {
        let Storage::Mapped(map) = &*self.0 else { return };
        assert!(range.end <= map.len());
        // SAFETY: the range is inside a shared, read-only map of a file, so its pages come back
        // with the same bytes. A failure merely leaves them in memory.
        let _ = unsafe {
            map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
        };
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        match &*self.0 {
            Storage::Mapped(map) => map,
            Storage::Piped(bytes) => bytes,
        }
    }
}
