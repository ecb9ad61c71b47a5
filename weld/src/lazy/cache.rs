//! The compiled programs of the process, by the structure of their graphs.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use weld_data::fork::{Lazy, Mutex};

use super::program::{Program, Structure};
use super::recent::Recent;
use super::stats::Event;
use crate::guard::on_large_stack;
use crate::variants::Known;
use crate::{Error, Options};

/// A program counts once more for each time that its fragments have this size, since its key
/// keeps their IR alive.
const SIZE_PER_PROGRAM: usize = 512;

/// How much compiled code the lazy graph keeps, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheSettings {
    /// The most programs in memory, by default 512. One of many fragments counts as several.
    pub programs: usize,
    /// The folder of the cache on disk. By default that of `WELD_CACHE_DIR`, or else there is none.
    pub dir: Option<PathBuf>,
    /// The most bytes on disk, by default 256 MiB.
    pub dir_limit: u64,
}

impl Default for CacheSettings {
    fn default() -> CacheSettings {
        let dir = env::var_os("WELD_CACHE_DIR").filter(|dir| !dir.is_empty());
        CacheSettings { programs: 512, dir: dir.map(PathBuf::from), dir_limit: 256 << 20 }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub structure: Arc<Structure>,
    pub known: Known,
}

/// Locked while its program is compiled, so that other threads wait for that one.
type Entry = Arc<Mutex<Option<Arc<Program>>>>;

struct Cache {
    entries: Recent<Key, Entry>,
}

static CACHE: Lazy<Mutex<Cache>> = Lazy::new(|| {
    let settings = CacheSettings::default();
    Mutex::new(Cache { entries: Recent::new(settings.programs) })
});

/// Sets up the caches of the whole process. What is cached already stays, as far as it fits.
pub fn configure_cache(settings: CacheSettings) -> Result<(), Error> {
    let mut cache = CACHE.lock();
    cache.entries.resize(settings.programs);
    Ok(())
}

/// The program for `key`. If it must be compiled, that takes up to `threads` threads.
pub(super) fn program(key: Key, threads: usize) -> Result<Arc<Program>, Error> {
    let entry = CACHE.lock().entry(&key);
    let mut entry = entry.lock();
    if let Some(program) = &*entry {
        Event::Hit.count();
        return Ok(program.clone());
    }
    let options = Options::new().threads(threads);
    let program = on_large_stack(|| Program::compile(&key.structure, &key.known, &options))?;
    Event::Compile.count();
    Ok(entry.insert(Arc::new(program)).clone())
}

impl Cache {
    fn entry(&mut self, key: &Key) -> Entry {
        self.entries.get(key).unwrap_or_else(|| {
            let size: usize = key.structure.steps.iter().map(|step| step.size).sum();
            let entry = Entry::default();
            self.entries.insert(key.clone(), entry.clone(), 1 + size / SIZE_PER_PROGRAM);
            entry
        })
    }
}
