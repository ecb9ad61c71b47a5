//! Tells whether a file is still as it was when it was opened.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct Stamp {
    pub path: PathBuf,
    then: Metadata,
}

impl Stamp {
    /// Only a regular file has one.
    pub fn of(path: &Path) -> Option<Stamp> {
        let path = if path == "-" { Path::new("/dev/stdin") } else { path };
        Some(Stamp { path: path.into(), then: path.metadata().ok().filter(Metadata::is_file)? })
    }

    /// Whether it is the same file, under any name.
    pub fn is_of(&self, file: &Metadata) -> bool {
        (self.then.dev(), self.then.ino()) == (file.dev(), file.ino())
    }

    /// Whether it has been written to, which its map shows too.
    pub fn is_changed(&self) -> bool {
        let version = |it: &Metadata| (it.len(), it.mtime(), it.mtime_nsec());
        let now = self.path.metadata();
        now.is_ok_and(|now| self.is_of(&now) && version(&now) != version(&self.then))
    }

    /// Whether another file has taken its name, which leaves its map as it was.
    pub fn is_replaced(&self) -> bool {
        self.path.metadata().is_ok_and(|now| !self.is_of(&now))
    }
}
