//! A program in the form that the cache on disk keeps. All of this needs a large stack.

use std::error::Error;
use std::sync::Arc;

use weld_data::Type;
use weld_ir::Span;
use weld_llvm::{Image, Isa};
use weld_runtime::abi::Tables;

use super::cache::Key;
use super::disk::Disk;
use super::program::Program;
use crate::compiled::Compiled;
use crate::variants::Dimensions;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The linker's hash of the executable or library that this code is part of.
pub fn build() -> Result<&'static [u8]> {
    Ok(buildid::build_id().ok_or("Weld was linked without --build-id")?)
}

/// All that the machine code depends on. Code is generated for a level of x86-64, not for a model.
fn describe(Key { structure, known }: &Key) -> Result<Vec<u8>> {
    let texts: Vec<_> =
        structure.steps.iter().map(|step| (step.source.text(), &step.part)).collect();
    let graph = (&*structure.inputs, texts, &*structure.operands, &*structure.outputs);
    Ok(postcard::to_stdvec(&(build()?, Isa::host() as u8, graph, known))?)
}

pub fn save(disk: &Disk, key: &Key, program: &Program, image: &Image) -> Result<()> {
    let Compiled { tables, sites, result, .. } = &program.compiled;
    let contents = postcard::to_stdvec(&(image, &**tables, sites, result, &program.dimensions))?;
    Ok(disk.store(&describe(key)?, &contents)?)
}

pub fn restore(disk: &Disk, key: &Key) -> Result<Program> {
    type Contents = (Image, Tables, Vec<Span>, Type, Option<Dimensions>);
    let (image, tables, sites, result, dimensions): Contents =
        postcard::from_bytes(&disk.load(&describe(key)?)?)?;
    // SAFETY: only this user could write the entry. It is intact, and its key names this build and
    // this level of CPU.
    let code = unsafe { image.load() }?;
    let compiled = Compiled { code, tables: Arc::new(tables), sites, result };
    Ok(Program::new(&key.structure, compiled, dimensions))
}
