//! The compiled programs of the process, by the structure of their graphs.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use weld_data::fork::{Lazy, Mutex};

use super::disk::Disk;
use super::program::{Program, Structure};
use super::saved;
use super::stats::Event;
use crate::guard::on_large_stack;
use crate::recent::Recent;
use crate::variants::Known;
use crate::{Context, Error, ErrorKind, Options};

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

impl CacheSettings {
    fn disk(&self) -> Result<Option<Disk>, Error> {
        let Some(dir) = &self.dir else { return Ok(None) };
        let disk = saved::build().and_then(|_| Ok(Disk::open(dir, self.dir_limit)?));
        disk.map(Some).map_err(|cause| {
            let message = format!("cannot use {} as the cache: {cause}", dir.display());
            Error::new(ErrorKind::Configuration, message)
        })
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
    disk: Option<Disk>,
}

static CACHE: Lazy<Mutex<Cache>> = Lazy::new(|| {
    let settings = CacheSettings::default();
    // No call is at fault for the environment, and the programs can be compiled all the same.
    let disk = settings.disk().inspect_err(|error| log::warn!("{error}")).unwrap_or_default();
    Mutex::new(Cache { entries: Recent::new(settings.programs), disk })
});

/// Sets up the caches of the whole process. What is cached already stays, as far as it fits.
/// Fails, and changes nothing, if the folder cannot be made or is not private.
///
/// ```
/// weld::configure_cache(&weld::CacheSettings { programs: 64, ..Default::default() })?;
/// # Ok::<(), weld::Error>(())
/// ```
pub fn configure_cache(settings: &CacheSettings) -> Result<(), Error> {
    let disk = settings.disk()?;
    let mut cache = CACHE.lock();
    cache.entries.resize(settings.programs);
    cache.disk = disk;
    Ok(())
}

/// The program for `key`. If it must be compiled, that takes the threads of `context`.
pub(super) fn program(key: Key, context: &Context) -> Result<Arc<Program>, Error> {
    let entry = CACHE.lock().entry(&key);
    let mut entry = entry.lock();
    if let Some(program) = &*entry {
        Event::Hit.count();
        return Ok(program.clone());
    }
    // The address of a C function means nothing to another process.
    let disk = CACHE.lock().disk.clone().filter(|_| !key.structure.calls_host());
    let threads = context.threads();
    let compile = || restore_or_compile(&key, disk.as_ref(), threads);
    let program = context.while_preparing(|| on_large_stack(compile))?;
    Ok(entry.insert(Arc::new(program)).clone())
}

fn restore_or_compile(key: &Key, disk: Option<&Disk>, threads: usize) -> Result<Program, Error> {
    match disk.map(|disk| saved::restore(disk, key)) {
        Some(Ok(program)) => {
            Event::DiskHit.count();
            return Ok(program);
        }
        Some(Err(cause)) => log::debug!("the cache on disk has no program: {cause}"),
        None => {}
    }
    let options = Options { image: disk.is_some(), ..Options::new().threads(threads) };
    let mut program = Program::compile(&key.structure, &key.known, &options)?;
    Event::Compile.count();
    if let Some((disk, image)) = disk.zip(program.compiled.code.image.take())
        && let Err(cause) = saved::save(disk, key, &program, &image)
    {
        log::warn!("cannot write to the cache on disk: {cause}");
    }
    Ok(program)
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
