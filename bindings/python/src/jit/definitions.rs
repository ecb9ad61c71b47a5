//! The parsed source of functions, by their code objects.

use std::sync::Arc;

use pyo3::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use weld::ForkSafeMutex;
use weld_loops::Source;

use super::objects::Object;
use crate::from_python;

const MOST_DEFINITIONS: usize = 4096;

static DEFINITIONS: ForkSafeMutex<FxHashMap<usize, Arc<Definition>>> =
    ForkSafeMutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// What all functions with one code object share.
pub struct Definition {
    /// Holding it keeps its address from being used again.
    pub code: Py<PyAny>,
    pub source: Arc<Source>,
    /// The names that it, or a function within it, looks up in its module.
    pub globals: Vec<String>,
    /// The names of its closure's cells, in order.
    pub cells: Vec<String>,
    /// The parameters that can be given by position.
    pub parameters: Vec<String>,
}

impl Definition {
    /// The inner error says why the function has no source that can be compiled.
    pub fn of(function: &Object<'_>, code: &Object<'_>) -> PyResult<Result<Arc<Self>, String>> {
        let (py, key) = (function.py(), code.as_ptr().addr());
        let kept = DEFINITIONS.lock().get(&key).cloned();
        if let Some(definition) = kept {
            return Ok(Ok(definition));
        }
        let found = from_python!(py, "weld._jit_host", "definition_of")?.call1((function, code))?;
        if let Ok(reason) = found.extract::<String>() {
            return Ok(Err(reason));
        }
        let (text, file, line, globals): (String, String, usize, Vec<String>) = found.extract()?;
        let source = match Source::parse(&text, &file, line) {
            Ok(source) => Arc::new(source),
            Err(error) => return Ok(Err(format!("cannot be read: {error}"))),
        };
        let cells: Vec<String> = code.getattr("co_freevars")?.extract()?;
        let mut parameters: Vec<String> = code.getattr("co_varnames")?.extract()?;
        parameters.truncate(code.getattr("co_argcount")?.extract::<usize>()?);
        let code = code.clone().unbind();
        let definition = Arc::new(Definition { code, source, globals, cells, parameters });
        let mut all = DEFINITIONS.lock();
        let forgotten = (all.len() >= MOST_DEFINITIONS).then(|| std::mem::take(&mut *all));
        let replaced = all.insert(key, definition.clone());
        drop((all, forgotten, replaced));
        Ok(Ok(definition))
    }
}
