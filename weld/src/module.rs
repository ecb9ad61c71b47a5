//! A compiled program, and the three ways to run it: typed, dynamic and raw.

use std::fmt;
use std::time::Duration;

use weld_data::Type;
use weld_ir::{Param, Source};

use crate::compiled::Compiled;
use crate::guard::{on_large_stack, without_panics};
use crate::interpreted::Interpreted;
use crate::pipeline::{self, Record};
use crate::variants::Variants;
use crate::{
    Argument, Context, Data, Error, ErrorKind, Explanation, Input, Options, Output, Phase, Shape,
    Stage, Timed, View, profile,
};

/// A compiled program. Many threads may run it at once, each in its own [`Context`]. Dropping it
/// frees its machine code, and leaves its results valid.
///
/// ```
/// use weld::{Context, Module};
///
/// let module = Module::compile(
///     "|xs: vec[f64], least: f64| let large = filter(xs, |x| x >= least); {large, sum(large)}",
/// )?;
/// let context = Context::new();
/// let (large, total): (&[f64], f64) = module.run(&context, (&[1.0, 5.0, 3.0], 2.0))?;
/// assert_eq!(large, [5.0, 3.0]);
/// assert_eq!(total, 8.0);
/// # Ok::<(), weld::Error>(())
/// ```
pub struct Module {
    source: Source,
    params: Vec<Param>,
    /// The struct of the parameters.
    arguments: Type,
    result: Type,
    engine: Engine,
    record: Record,
}

pub(crate) enum Engine {
    Compiled(Compiled, Option<Box<Variants>>),
    Interpreted(Interpreted),
}

impl Module {
    /// Compiles a program with the default [`Options`].
    pub fn compile(text: &str) -> Result<Module, Error> {
        Module::compile_with(text, &Options::new())
    }

    /// Compiles a program. The work is done on a thread of its own, so it needs little of the
    /// caller's stack, and a bug in the compiler gives an [`ErrorKind::Internal`].
    pub fn compile_with(text: &str, options: &Options) -> Result<Module, Error> {
        on_large_stack(|| pipeline::compile(text, options))
    }

    pub(crate) fn new(
        source: Source,
        params: Vec<Param>,
        result: Type,
        engine: Engine,
        record: Record,
    ) -> Module {
        let arguments = Type::structure(params.iter().map(|param| param.ty));
        Module { source, params, arguments, result, engine, record }
    }

    /// The name and the type of each parameter.
    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// The type of the result.
    pub fn result_type(&self) -> Type {
        self.result
    }

    /// The phases that compilation went through, with the time of each.
    pub fn timings(&self) -> &[(Phase, Duration)] {
        &self.record.timings
    }

    /// The program at a stage, if it passed that stage and [`Options::keep`] named it.
    pub fn listing(&self, stage: Stage) -> Option<&str> {
        self.record.listings.iter().find(|(kept, _)| *kept == stage).map(|(_, text)| text.as_str())
    }

    /// What became of the program's loops. An interpreted program has no such report.
    pub fn explain(&self) -> Option<&Explanation> {
        self.record.explanation.as_ref()
    }

    /// Times the loops of the runs of this program that `work` makes on this thread. Without
    /// [`Options::profile`] there are none.
    pub fn profile<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Timed>) {
        profile::record(&self.record.timed, work)
    }

    /// Runs the program on a tuple of [`Argument`]s, and reads the result as an [`Output`]. No
    /// vector is copied either way. The types are checked before the run.
    ///
    /// A result may point into the context or into the arguments, so it can outlive neither:
    ///
    /// ```compile_fail,E0597
    /// # let module = weld::Module::compile("|xs: vec[i32]| xs").unwrap();
    /// let context = weld::Context::new();
    /// let same: &[i32] = {
    ///     let xs = vec![1, 2, 3];
    ///     module.run(&context, (&xs,)).unwrap()
    /// };
    /// ```
    ///
    /// ```compile_fail,E0502
    /// # let module = weld::Module::compile("[1, 2, 3]").unwrap();
    /// let mut context = weld::Context::new();
    /// let numbers: &[i32] = module.run(&context, ()).unwrap();
    /// context.clear();
    /// println!("{numbers:?}");
    /// ```
    pub fn run<'a, R: Output<'a>>(
        &self,
        context: &'a Context,
        arguments: impl Argument<'a>,
    ) -> Result<R, Error> {
        let arguments = arguments.into_data();
        self.check_arguments(&shape_of(&arguments))?;
        Error::check_output("the result", self.result, &R::Data::SHAPE)?;
        // SAFETY: both layouts were just checked. The arguments and the context live for `'a`.
        unsafe {
            let result = self.run_raw(context, (&raw const arguments).cast())?;
            Ok(R::from_data(result.cast::<R::Data>().read()))
        }
    }

    /// Runs the program on one [`Input`] for each parameter, for a caller that learns the types at
    /// run time. They are checked before the run.
    pub fn run_dynamic<'a>(
        &self,
        context: &'a Context,
        inputs: &'a [Input<'a>],
    ) -> Result<View<'a>, Error> {
        let arguments = Input::pack(inputs, &self.params, self.arguments)?;
        if self.result.holds_builder() {
            let ty = self.result;
            let message = format_args!("the result has type {ty}, and a builder cannot be read");
            return Err(Error::new(ErrorKind::Signature, message));
        }
        // SAFETY: `pack` checked the inputs. They and the context live for `'a`.
        unsafe { Ok(View::new(self.result, self.run_raw(context, arguments.start())?)) }
    }

    /// Runs the program as the C ABI does, and gives the address of the result. Only this way can
    /// builders be passed between runs.
    ///
    /// # Safety
    /// `arguments` points to a struct of all the parameters, laid out as `docs/c-abi.md` says.
    /// What that points to is valid and does not change, during the run and while the result is in
    /// use. A builder in it comes from an earlier run in this context, and is never used again.
    pub unsafe fn run_raw(
        &self,
        context: &Context,
        arguments: *const u8,
    ) -> Result<*const u8, Error> {
        // SAFETY: passed on from the caller.
        without_panics(|| unsafe {
            match &self.engine {
                Engine::Compiled(compiled, variants) => {
                    let mut heap = context.begin_program()?;
                    let variant = variants.as_ref().map(|all| all.choose(arguments, &heap));
                    let variant = variant.transpose()?.flatten();
                    variant.as_deref().unwrap_or(compiled).run(&mut heap, &self.source, arguments)
                }
                Engine::Interpreted(interpreted) => {
                    interpreted.run(context, &self.source, self.arguments, arguments)
                }
            }
        })
    }

    fn check_arguments(&self, given: &Shape) -> Result<(), Error> {
        if given.describes(self.arguments) {
            return Ok(());
        }
        if let Shape::Struct { fields, .. } = given {
            Error::check_count(&self.params, fields.len())?;
            let mut pairs = self.params.iter().zip(*fields);
            if let Some((param, (shape, _))) = pairs.find(|(p, (shape, _))| !shape.describes(p.ty))
            {
                return Err(Error::argument(param, shape));
            }
        }
        let message = format_args!("the arguments must be a tuple, such as `(x,)`, not {given}");
        Err(Error::new(ErrorKind::Signature, message))
    }
}

fn shape_of<'a, T: Data<'a>>(_: &T) -> Shape {
    T::SHAPE
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Module");
        fields.field("params", &self.params).field("result", &self.result).finish_non_exhaustive()
    }
}
