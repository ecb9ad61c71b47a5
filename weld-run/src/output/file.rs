//! The file of `--output`. It is written beside the old one, and takes its place when it is complete.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;
use weld::{Type, View};

use super::{arrow, csv, json, npy};
use crate::signals;

type Out<'a> = BufWriter<Eager<'a>>;

/// The disk is told of this many bytes at a time.
const STEP_BYTES: usize = 4 << 20;

/// A file whose bytes start for the disk as they come, so that little is left to wait for at the end.
struct Eager<'a> {
    file: &'a fs::File,
    /// The bytes that the disk has been told of, and those after them.
    sent: usize,
    unsent: usize,
}

impl Write for Eager<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(&bytes[..bytes.len().min(STEP_BYTES - self.unsent)])?;
        self.unsent += written;
        if self.unsent == STEP_BYTES {
            let (file, start, len) = (self.file.as_raw_fd(), self.sent as _, STEP_BYTES as _);
            // SAFETY: the file is open. It waits for nothing, so `sync_data` still sees any error.
            unsafe { libc::sync_file_range(file, start, len, libc::SYNC_FILE_RANGE_WRITE) };
            (self.sent, self.unsent) = (self.sent + STEP_BYTES, 0);
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Destination {
    path: PathBuf,
    unfinished: NamedTempFile,
    write: fn(&mut Out, View<'_>) -> io::Result<()>,
}

impl Destination {
    /// What can fail without the result fails now, before a long run.
    pub fn open(path: &Path, ty: Type) -> Result<Destination> {
        Destination::new(path, ty).with_context(|| format!("cannot write {}", path.display()))
    }

    fn new(path: &Path, ty: Type) -> Result<Destination> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let write: fn(&mut Out, View<'_>) -> io::Result<()> = match extension.as_str() {
            "csv" => |out, result| csv::write(out, result),
            "json" => |out, result| json::write_line(out, result),
            "parquet" | "pq" => |out, result| arrow::write_parquet(out, result),
            "arrow" | "feather" | "ipc" => |out, result| arrow::write_ipc(out, result),
            "npy" if npy::scalar_of(ty).is_some() => |out, result| npy::write(out, result),
            "npy" => bail!("it holds a scalar or vectors of them, and the result is a {ty}"),
            _ => bail!("the name must end in .csv, .json, .parquet, .arrow or .npy"),
        };
        // A link stays one.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = fs::metadata(&path).ok();
        ensure!(old.as_ref().is_none_or(|it| it.is_file()), "it is no regular file");
        ensure!(old.as_ref().is_none_or(|it| !it.permissions().readonly()), "it is read-only");
        let mode = old.as_ref().map_or(0o666, |it| it.permissions().mode());
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(".weld-run").permissions(Permissions::from_mode(mode));
        let folder = path.parent().unwrap_or(&path);
        ensure!(folder.is_dir(), "its folder does not exist");
        let unfinished = builder.tempfile_in(folder)?;
        signals::remove_at_any_end(unfinished.path());
        old.iter().try_for_each(|it| unfinished.as_file().set_permissions(it.permissions()))?;
        Ok(Destination { path, unfinished, write })
    }

    pub fn replace(self, result: View<'_>) -> Result<()> {
        let Destination { path, unfinished, write } = self;
        let finish = || {
            let file = Eager { file: unfinished.as_file(), sent: 0, unsent: 0 };
            let mut out = BufWriter::with_capacity(1 << 20, file);
            write(&mut out, result).and_then(|()| out.flush())?;
            drop(out);
            unfinished.as_file().sync_data()?;
            unfinished.persist(&path).map(drop).map_err(|it| it.error)
        };
        finish().with_context(|| format!("cannot write {}", path.display()))
    }
}
