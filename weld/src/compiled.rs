//! Runs machine code.

use weld_data::Type;
use weld_ir::{Source, Span};
use weld_llvm::Code;
use weld_opt::Plan;
use weld_runtime::Failure;

use crate::guard::Deep;
use crate::{Context, Error};

pub struct Compiled {
    plan: Deep<Plan>,
    code: Code,
    result: Type,
}

impl Compiled {
    pub fn new(plan: Plan, code: Code, result: Type) -> Compiled {
        Compiled { plan: Deep::new(plan), code, result }
    }

    /// # Safety
    /// As for [`Module::run_raw`](crate::Module::run_raw).
    pub unsafe fn run(
        &self,
        context: &Context,
        source: &Source,
        arguments: *const u8,
    ) -> Result<*const u8, Error> {
        let mut heap = context.begin_run()?;
        // SAFETY: the code was generated from this plan, and the caller answers for the arguments.
        let outcome =
            unsafe { heap.run(self.code.entry(), &self.plan.tables, arguments, self.result) };
        outcome.map_err(|Failure { fault, site }| {
            Error::run(fault, source, site.map_or(Span::default(), |site| self.plan.span_of(site)))
        })
    }
}
