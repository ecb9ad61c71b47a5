//! The bytes of an input file, mapped so that only the parts that are read cost anything.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use memmap2::{Mmap, UncheckedAdvice};

use crate::interrupt;

#[derive(Clone)]
pub struct Contents(Arc<Storage>);

enum Storage {
    Mapped(Mmap),
    InMemory(Vec<u8>),
}

/// More than this of all pipes and compressed files together goes to temporary files.
const MOST_IN_MEMORY: usize = 64 << 20;
/// A process has too few maps to spend one on less.
const LEAST_IN_A_FILE: usize = 64 << 10;
const BLOCK_BYTES: usize = 2 << 20;

static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

impl Contents {
    /// The path `-` is standard input.
    pub fn stored(path: &Path) -> io::Result<Contents> {
        let file = match path == "-" {
            true => io::stdin().as_fd().try_clone_to_owned()?.into(),
            false => File::open(path)?,
        };
        // The files of `/proc` state no size, and cannot be mapped.
        let metadata = file.metadata()?;
        let is_whole = metadata.is_file() && metadata.len() > 0 && (&file).stream_position()? == 0;
        if is_whole { Contents::mapped(&file) } else { Contents::read(file) }
    }

    /// A reader of what these bytes hold, if they are compressed.
    pub fn decoder(&self) -> io::Result<Option<Box<dyn Read + Send>>> {
        let all = io::Cursor::new(self.clone());
        Ok(Some(match self.as_ref() {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(all)),
            // The second is a frame to be skipped, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::with_buffer(all)?)
            }
            _ => return Ok(None),
        }))
    }

    pub fn decompressed(self) -> io::Result<Contents> {
        self.decoder()?.map_or(Ok(self), Contents::read)
    }

    fn mapped(file: &File) -> io::Result<Contents> {
        // SAFETY: the map is only read. That no other process changes the file meanwhile is
        // a documented condition of using this tool, and is checked before a result is written.
        Ok(Contents(Arc::new(Storage::Mapped(unsafe { Mmap::map(file) }?))))
    }

    pub fn read(mut reader: impl Read) -> io::Result<Contents> {
        let mut start = Vec::new();
        let room = MOST_IN_MEMORY.saturating_sub(IN_MEMORY.load(Relaxed)).max(LEAST_IN_A_FILE);
        if reader.by_ref().take(room as u64).read_to_end(&mut start)? < room {
            IN_MEMORY.fetch_add(start.len(), Relaxed);
            return Ok(start.into());
        }
        let file = tempfile::tempfile().map_err(|cause| {
            let folder = std::env::temp_dir();
            io::Error::other(format!("it needs a temporary file in {}: {cause}", folder.display()))
        })?;
        // One thread writes a block while this one decompresses the next.
        let (mut full, mut next) = (start, Vec::new());
        while !full.is_empty() {
            let mut written = Ok(());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| written = (&file).write_all(&full));
                next.clear();
                next.shrink_to(BLOCK_BYTES);
                next.reserve_exact(BLOCK_BYTES);
                reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut next)
            })?;
            written?;
            std::mem::swap(&mut full, &mut next);
        }
        Contents::mapped(&file)
    }

    pub fn shared(&self) -> Bytes {
        Bytes::from_owner(self.clone())
    }

    /// Ends one step of a scan, which Ctrl-C may stop here.
    pub fn scanned(&self, range: Range<usize>) -> anyhow::Result<()> {
        self.release(range);
        Ok(interrupt::check()?)
    }

    /// Stops counting `range` as this process's memory. It can still be read.
    pub fn release(&self, range: Range<usize>) {
        let Storage::Mapped(map) = &*self.0 else { return };
        let range = range.start.min(map.len())..range.end.min(map.len());
        // SAFETY: the range is inside a shared, read-only map of a file, so its pages come back
        // with the same bytes. A failure merely leaves them in memory.
        let _ = unsafe {
            map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
        };
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Contents {
        Contents(Arc::new(Storage::InMemory(bytes)))
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        match &*self.0 {
            Storage::Mapped(map) => map,
            Storage::InMemory(bytes) => bytes,
        }
    }
}
