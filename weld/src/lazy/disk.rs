//! A folder of entries that only one user can read or write, and many processes can share.
//!
//! ```text
//! DIR/weld-UID/SHARD/HASH.entry:  | checksum of the rest | length of the key | key | contents |
//! ```
//!
//! An entry appears whole, by a rename. Each shard has its part of the size limit, so that making
//! room looks at few files.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use twox_hash::XxHash3_128;

const SHARDS: u64 = 16;
const ENDING: &str = ".entry";

#[derive(Clone)]
pub struct Disk {
    folder: PathBuf,
    limit: u64,
}

impl Disk {
    /// Makes the user's own folder in `dir`, if need be.
    pub fn open(dir: &Path, limit: u64) -> io::Result<Disk> {
        let folder = path::absolute(dir)?.join(format!("weld-{}", user()));
        make_private(&folder)?;
        Ok(Disk { folder, limit })
    }

    /// The contents that were stored under exactly this key.
    pub fn load(&self, key: &[u8]) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.path(key).1)?;
        // The open file is checked, since its folder could be swapped for another at any time.
        check_private(&file.metadata()?)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let contents = (bytes.split_first_chunk())
            .filter(|(checksum, rest)| **checksum == checksum_of(rest))
            .and_then(|(_, rest)| rest.strip_prefix(&head(key)[..]))
            .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "an entry is damaged"))?;
        // The time only orders the entries for removal, and a folder may be read-only.
        _ = file.set_modified(SystemTime::now());
        Ok(contents.to_vec())
    }

    pub fn store(&self, key: &[u8], contents: &[u8]) -> io::Result<()> {
        let (shard, path) = self.path(key);
        make_private(&self.folder)?;
        make_private(&shard)?;
        let rest = [&head(key), contents].concat();
        // With this ending, what a killed process leaves is removed in its turn.
        let mut file = tempfile::Builder::new().suffix(ENDING).tempfile_in(&shard)?;
        file.write_all(&[&checksum_of(&rest)[..], &rest].concat())?;
        file.persist(path)?;
        trim(&shard, self.limit / SHARDS)
    }

    /// The shard of an entry, and its file.
    fn path(&self, key: &[u8]) -> (PathBuf, PathBuf) {
        let hash = XxHash3_128::oneshot(key);
        let shard = self.folder.join(format!("{:x}", hash as u64 % SHARDS));
        let file = shard.join(format!("{hash:032x}{ENDING}"));
        (shard, file)
    }
}

fn head(key: &[u8]) -> Vec<u8> {
    [&key.len().to_le_bytes(), key].concat()
}

fn checksum_of(bytes: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot(bytes).to_le_bytes()
}

/// Removes the entries that were used least recently. Other processes may be doing the same.
fn trim(shard: &Path, limit: u64) -> io::Result<()> {
    let describe = |file: fs::DirEntry| {
        let metadata = file.metadata().ok()?;
        let is_entry = file.file_name().to_str()?.ends_with(ENDING);
        is_entry.then_some((metadata.modified().ok()?, metadata.len(), file.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(shard)?.flatten().filter_map(describe).collect();
    entries.sort_unstable();
    let mut total = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        total += bytes;
        if total > limit {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    check_private(&fs::symlink_metadata(folder)?)
}

/// Entries are machine code, so whoever can write one can run anything as this user.
fn check_private(metadata: &Metadata) -> io::Result<()> {
    if metadata.uid() == user() && metadata.mode() & 0o077 == 0 {
        return Ok(());
    }
    let message = format!("what it holds for user {} is not private to that user", user());
    Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
}

fn user() -> u32 {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::geteuid() }
}
