//! What the known keys of a configuration mean.

use std::ffi::CStr;
use std::num::IntErrorKind;

use weld::{CacheSettings, Error, ErrorKind, Options, Settings};

use crate::conf::WeldConf;
use crate::dump::{self, Dump};

/// A configuration whose values have all been checked.
pub struct Configured<'a> {
    pub context: Settings,
    effort: Option<u8>,
    pub cache: CacheKeys<'a>,
    pub dump: Option<Dump<'a>>,
}

impl Configured<'_> {
    pub fn from(conf: &WeldConf) -> Result<Configured<'_>, Error> {
        const INTEGER: &str = "a decimal integer";
        let threads = read(conf, c"weld.threads", INTEGER, integer)?;
        let limit = read(conf, c"weld.memory.limit", INTEGER, integer)?;
        let context = Settings {
            threads: threads.map(|threads| usize::try_from(threads).unwrap_or(1)),
            memory_limit: limit.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX)),
            ..Settings::default()
        };
        let effort = read(conf, c"weld.llvm.optimization.level", "0 or more", |text| {
            u8::try_from(integer(text)?.min(u8::MAX.into())).ok()
        })?;

        let amount = |text: &str| u64::try_from(integer(text)?).ok();
        let cache = CacheKeys {
            programs: read(conf, c"weld.cache.programs", "0 or more", amount)?,
            dir: read(conf, c"weld.cache.dir", "UTF-8", Some)?,
            dir_limit: read(conf, c"weld.cache.dirLimit", "0 or more", amount)?,
        };

        let choices = "a comma-separated choice of weld, weldopt, sir, llvm, llvmopt and assembly";
        let dump = Dump {
            folder: read(conf, c"weld.compile.dumpCodeDir", "UTF-8", Some)?,
            stem: read(conf, c"weld.compile.dumpCodeFilename", "UTF-8", Some)?,
            formats: read(conf, c"weld.compile.dumpCodeFormats", choices, dump::formats)?
                .unwrap_or_else(|| dump::FORMATS.to_vec()),
        };
        let flag = |text: &str| text.parse().ok();
        let dumps = read(conf, c"weld.compile.dumpCode", "true or false", flag)?.unwrap_or(false);
        Ok(Configured { context, effort, cache, dump: dumps.then_some(dump) })
    }

    pub fn options(&self) -> Options {
        let stages = self.dump.iter().flat_map(|dump| &dump.formats).map(|format| format.stage);
        let options = Options::new().keep(stages);
        let options = self.context.threads.into_iter().fold(options, Options::threads);
        self.effort.into_iter().fold(options, Options::effort)
    }
}

pub struct CacheKeys<'a> {
    programs: Option<u64>,
    dir: Option<&'a str>,
    dir_limit: Option<u64>,
}

impl CacheKeys<'_> {
    pub fn settings(&self) -> CacheSettings {
        let default = CacheSettings::default();
        CacheSettings {
            programs: self.programs.map_or(default.programs, |count| count as usize),
            dir: self.dir.map_or(default.dir, |dir| (!dir.is_empty()).then(|| dir.into())),
            dir_limit: self.dir_limit.unwrap_or(default.dir_limit),
        }
    }
}

/// The value of `key`, if it is set. `parse` gives nothing for text that is not what is `expected`.
fn read<'a, T>(
    conf: &'a WeldConf,
    key: &CStr,
    expected: &str,
    parse: impl FnOnce(&'a str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let Some(text) = conf.get(key) else { return Ok(None) };
    text.to_str().ok().and_then(parse).map(Some).ok_or_else(|| {
        let message = format!("{} must be {expected}, not {text:?}", key.to_string_lossy());
        Error::new(ErrorKind::Configuration, message)
    })
}

/// Saturates, since every key treats a huge number like a large one.
fn integer(text: &str) -> Option<i64> {
    match text.parse::<i64>().map_err(|error| *error.kind()) {
        Err(IntErrorKind::PosOverflow) => Some(i64::MAX),
        Err(IntErrorKind::NegOverflow) => Some(i64::MIN),
        parsed => parsed.ok(),
    }
}
