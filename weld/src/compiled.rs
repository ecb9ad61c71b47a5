//! Runs machine code.

use std::sync::Arc;

use weld_data::{FloatModes, Type};
use weld_ir::Span;
use weld_llvm::Code;
use weld_runtime::abi::Tables;
use weld_runtime::{Failure, Heap};

use crate::Error;
use crate::text::Text;

pub struct Compiled {
    pub code: Code,
    pub tables: Arc<Tables>,
    /// The place of each site that can fail, from site 1 on.
    pub sites: Vec<Span>,
    pub result: Type,
}

impl Compiled {
    /// # Safety
    /// As for [`Module::run_raw`](crate::Module::run_raw).
    pub unsafe fn run(
        &self,
        heap: &mut Heap,
        text: &impl Text,
        arguments: *const u8,
    ) -> Result<*const u8, Error> {
        // SAFETY: the code was generated with these tables, and the caller answers for the arguments.
        let run = || unsafe { heap.run(self.code.entry(), &self.tables, arguments, self.result) };
        FloatModes::STANDARD.during(run).map_err(|Failure { fault, site }| {
            Error::run(fault, text, site.map_or(Span::default(), |site| self.sites[site - 1]))
        })
    }
}
