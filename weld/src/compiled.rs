//! Runs machine code.

use weld_data::Type;
use weld_ir::{Source, Span};
use weld_llvm::Code;
use weld_opt::Plan;
use weld_runtime::Failure;

use crate::guard::Deep;
use crate::variants::Variants;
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
        variants: Option<&Variants>,
        context: &Context,
        source: &Source,
        arguments: *const u8,
    ) -> Result<*const u8, Error> {
        let mut heap = context.begin_run()?;
        heap.canceller().reset();
        let long_from = heap.settings().grain.long_from();
        // SAFETY: passed on from the caller.
        let variant =
            variants.map(|variants| unsafe { variants.choose(arguments, long_from, source) });
        let variant = variant.transpose()?.flatten();
        let Compiled { plan, code, result } = variant.as_deref().unwrap_or(self);
        // SAFETY: the code was generated from this plan, and the caller answers for the arguments.
        let outcome = unsafe { heap.run(code.entry(), &plan.tables, arguments, *result) };
        outcome.map_err(|Failure { fault, site }| {
            Error::run(fault, source, site.map_or(Span::default(), |site| plan.span_of(site)))
        })
    }
}
