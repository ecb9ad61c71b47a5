//! Compiles a program anew for a long run whose inner loops are short.
//!
//! Only the arguments choose the variant, so a run gives the same bits whatever ran before it.

use std::sync::{Arc, Mutex, PoisonError};

use weld_data::{Scalar, Type};
use weld_ir::{Func, Source};
use weld_opt::{Dimension, SHORT};

use crate::compiled::Compiled;
use crate::cudf::Addresses;
use crate::guard::{Deep, on_large_stack};
use crate::{Error, Options, pipeline};

const MOST_KEPT: usize = 8;
/// Larger programs take too long to compile again.
const MOST_VALUES: usize = 4096;

type Known = Vec<(Dimension, i64)>;

pub struct Variants {
    checked: Deep<Func>,
    arguments: Type,
    dimensions: Vec<Dimension>,
    options: Options,
    c_functions: Addresses,
    /// The most recently used is last.
    kept: Mutex<Vec<(Known, Arc<Compiled>)>>,
}

impl Variants {
    /// A copy of the program as it was checked, if it is small enough to have variants.
    pub fn candidate(checked: &Func) -> Option<Func> {
        (checked.values.count() <= MOST_VALUES).then(|| checked.clone())
    }

    pub fn new(
        checked: Func,
        optimized: &Func,
        options: &Options,
        c_functions: Addresses,
    ) -> Option<Variants> {
        let dimensions = Some(weld_opt::dimensions(optimized)).filter(|found| !found.is_empty())?;
        let options = Options { listings: Vec::new(), ..options.clone() };
        let arguments = checked.argument_type()?;
        Some(Variants {
            checked: Deep::new(checked),
            arguments,
            dimensions,
            options,
            c_functions,
            kept: Mutex::default(),
        })
    }

    /// The variant for these arguments, if they hold `long_from` elements or more and some dimension is short.
    ///
    /// # Safety
    /// `arguments` points to arguments for the program.
    pub unsafe fn choose(
        &self,
        arguments: *const u8,
        long_from: usize,
        source: &Source,
    ) -> Result<Option<Arc<Compiled>>, Error> {
        let leaves = self.arguments.leaves();
        let measure = |leaf: usize| {
            let at = arguments.wrapping_add(leaves[leaf].offset);
            // SAFETY: each leaf is read as its type, and a vector's length is its second word.
            unsafe {
                match leaves[leaf].ty.as_scalar() {
                    Some(Scalar::I32) => at.cast::<i32>().read().into(),
                    Some(_) => at.cast::<i64>().read(),
                    None => at.cast::<i64>().add(1).read(),
                }
            }
        };
        let vectors = (0..leaves.len()).filter(|&leaf| leaves[leaf].ty.element().is_some());
        if vectors.map(|leaf| measure(leaf) as usize).fold(0, usize::saturating_add) < long_from {
            return Ok(None);
        }
        let measured = self.dimensions.iter().map(|&leaf| (leaf, measure(leaf)));
        let known: Known = measured.filter(|(_, value)| SHORT.contains(value)).collect();
        if known.is_empty() { Ok(None) } else { self.get(known, source).map(Some) }
    }

    fn get(&self, known: Known, source: &Source) -> Result<Arc<Compiled>, Error> {
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let found =
            kept().iter().find(|(key, _)| *key == known).map(|(_, variant)| variant.clone());
        let compile = || {
            let mut func = Func::clone(&self.checked);
            weld_opt::specialize(&mut func, &known);
            pipeline::compile_variant(func, source, &self.options, &self.c_functions).map(Arc::new)
        };
        let variant = found.map_or_else(|| on_large_stack(compile), Ok)?;
        let mut kept = kept();
        kept.retain(|(key, _)| *key != known);
        kept.push((known, variant.clone()));
        if kept.len() > MOST_KEPT {
            kept.remove(0);
        }
        Ok(variant)
    }
}
