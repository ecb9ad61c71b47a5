//! Columns as files of raw numbers, or of lines of text.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weld::Str;

use crate::Result;

pub trait Number: Copy + 'static {
    /// NumPy's name of the type.
    const DTYPE: &str;

    fn read(bytes: &[u8]) -> Self;
    fn bytes(self) -> impl AsRef<[u8]>;
}

macro_rules! numbers {
    ($($number:ty = $dtype:literal),*) => {$(
        impl Number for $number {
            const DTYPE: &str = $dtype;

            fn read(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().expect("a chunk is one number long"))
            }

            fn bytes(self) -> impl AsRef<[u8]> {
                self.to_ne_bytes()
            }
        }
    )*};
}

numbers!(u8 = "uint8", i16 = "int16", i64 = "int64", f32 = "float32", f64 = "float64");

pub struct Folder {
    path: PathBuf,
    keeps_results: Cell<bool>,
    saving: Cell<Duration>,
}

impl Folder {
    pub fn new(path: &str) -> Self {
        Self { path: path.into(), keeps_results: Cell::new(false), saving: Cell::default() }
    }

    /// Inputs are leaked, since they are needed until the process ends.
    pub fn numbers<T: Number>(&self, name: &str) -> Result<&'static [T]> {
        let bytes = fs::read(self.path.join(format!("{name}.{}", T::DTYPE)))?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(T::read).collect::<Vec<_>>().leak())
    }

    pub fn texts(&self, name: &str) -> Result<&'static [Str<'static>]> {
        let text = fs::read_to_string(self.path.join(format!("{name}.txt")))?.leak();
        Ok(text.lines().map(Str::from).collect::<Vec<_>>().leak())
    }

    pub fn keep_results(&self, keeps: bool) {
        self.keeps_results.set(keeps);
    }

    /// Saves column number `position` of the result, if results are kept.
    pub fn save<T: Number>(&self, position: u8, column: impl Iterator<Item = T>) -> Result<()> {
        if !self.keeps_results.get() {
            return Ok(());
        }
        let start = Instant::now();
        let path = self.path.join(format!("result{position}.{}", T::DTYPE));
        let mut file = BufWriter::new(File::create(path)?);
        for number in column {
            file.write_all(number.bytes().as_ref())?;
        }
        file.flush()?;
        self.saving.set(self.saving.get() + start.elapsed());
        Ok(())
    }

    /// Since this was last asked.
    pub fn time_spent_saving(&self) -> Duration {
        self.saving.take()
    }
}
