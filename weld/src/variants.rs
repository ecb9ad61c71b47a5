//! Compiles a program anew for a long run whose inner loops are short.
//!
//! Only the arguments choose the variant, so a run gives the same bits whatever ran before it.

use std::sync::Arc;

use weld_data::fork::Mutex;
use weld_data::{Scalar, Type};
use weld_ir::Func;
use weld_opt::Dimension;
use weld_runtime::Heap;

use crate::compiled::Compiled;
use crate::cudf::Addresses;
use crate::guard::{Deep, on_large_stack};
use crate::recent::Recent;
use crate::{Error, Options, pipeline};

const MOST_KEPT: usize = 8;
/// Larger programs take too long to compile again.
const MOST_VALUES: usize = 4096;

/// The dimensions that a variant fixes, with their values. The general program fixes none.
pub type Known = Vec<(Dimension, i64)>;

/// The arguments that choose among a program's variants.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Dimensions {
    arguments: Type,
    found: Vec<Dimension>,
}

impl Dimensions {
    pub fn of(optimized: &Func) -> Option<Dimensions> {
        let found = Some(weld_opt::dimensions(optimized)).filter(|found| !found.is_empty())?;
        Some(Dimensions { arguments: optimized.argument_type()?, found })
    }

    /// Those that are short, and for rows the same in all, if the arguments make for a long run in `heap`.
    ///
    /// # Safety
    /// `arguments` points to arguments for the program.
    pub unsafe fn known(&self, arguments: *const u8, heap: &Heap) -> Known {
        let leaves = self.arguments.leaves();
        let at = |leaf: usize| arguments.wrapping_add(leaves[leaf].offset);
        // SAFETY: each leaf is read as its type, and a vector's length is its second word.
        let size = |leaf: usize| unsafe {
            match leaves[leaf].ty.as_scalar() {
                Some(Scalar::I32) => at(leaf).cast::<i32>().read().into(),
                Some(_) => at(leaf).cast::<i64>().read(),
                None => at(leaf).cast::<i64>().add(1).read(),
            }
        };
        let vectors = (0..leaves.len()).filter(|&leaf| leaves[leaf].ty.element().is_some());
        let all_rows = vectors.map(|leaf| size(leaf) as usize).fold(0, usize::saturating_add);
        // SAFETY: it is called for vectors, whose data is their first word.
        let data = |leaf: usize| unsafe { at(leaf).cast::<*const u8>().read() };
        let guess = |dimension: Dimension| match dimension {
            Dimension::Size(leaf) => size(leaf),
            Dimension::Rows { leaf, .. } if size(leaf) == 0 => 0,
            // SAFETY: there is a first row, and its length is its second word.
            Dimension::Rows { leaf, .. } => unsafe { data(leaf).cast::<i64>().add(1).read() },
        };
        let short =
            self.found.iter().map(|&it| (it, guess(it))).filter(|it| it.0.is_worth_fixing(it.1));
        let in_rows = short.clone().map(|(dimension, len)| match dimension {
            Dimension::Size(_) => 0,
            Dimension::Rows { leaf, .. } => (size(leaf) * (len - 1)) as usize,
        });
        if in_rows.fold(all_rows, usize::saturating_add) < heap.settings().grain.long_from() {
            return Known::new();
        }
        let holds = |&(dimension, len): &(Dimension, i64)| {
            let Dimension::Rows { leaf, is_swept, .. } = dimension else { return true };
            let rows = size(leaf) as usize;
            // A run that picks a few rows of a large table must not pay for reading them all.
            let is_affordable = is_swept || rows <= all_rows - rows;
            // SAFETY: the leaf is a vector of that many vectors.
            is_affordable && unsafe { heap.all_have_length(data(leaf), rows, len as usize) }
        };
        short.filter(holds).collect()
    }
}

pub struct Variants {
    checked: Deep<Func>,
    dimensions: Dimensions,
    options: Options,
    c_functions: Addresses,
    kept: Mutex<Recent<Known, Arc<Compiled>>>,
}

impl Variants {
    /// Whether a program is small enough to have variants.
    pub fn are_affordable(checked: &Func) -> bool {
        checked.values.count() <= MOST_VALUES
    }

    pub fn new(
        checked: Func,
        optimized: &Func,
        options: &Options,
        c_functions: Addresses,
    ) -> Option<Variants> {
        Some(Variants {
            dimensions: Dimensions::of(optimized)?,
            checked: Deep::new(checked),
            options: Options { listings: Vec::new(), ..options.clone() },
            c_functions,
            kept: Mutex::new(Recent::new(MOST_KEPT)),
        })
    }

    /// The variant for these arguments, unless the general program is the one to run.
    ///
    /// # Safety
    /// `arguments` points to arguments for the program.
    pub unsafe fn choose(
        &self,
        arguments: *const u8,
        heap: &Heap,
    ) -> Result<Option<Arc<Compiled>>, Error> {
        // SAFETY: passed on from the caller.
        let known = unsafe { self.dimensions.known(arguments, heap) };
        if known.is_empty() { Ok(None) } else { self.get(known).map(Some) }
    }

    fn get(&self, known: Known) -> Result<Arc<Compiled>, Error> {
        if let Some(variant) = self.kept.lock().get(&known) {
            return Ok(variant);
        }
        let variant = on_large_stack(|| {
            let mut func = Func::clone(&self.checked);
            weld_opt::specialize(&mut func, &known);
            Ok(Arc::new(pipeline::compile_checked(func, &self.options, &self.c_functions)?.0))
        })?;
        self.kept.lock().insert(known, variant.clone(), 1);
        Ok(variant)
    }
}
