//! Runs a program on vectors that come batch by batch.

use std::thread;
use std::time::{Duration, Instant};

use weld_data::{BuilderKind, Type};
use weld_ir::{Func, Source};
use weld_runtime::{Block, Heap};

use crate::context::scratch_heap;
use crate::guard::{Deep, on_large_stack, on_stack_for};
use crate::{
    Context, Error, ErrorKind, Fields, Input, Module, Options, Phase, View, ViewKind, pipeline,
};

/// Entries of dictionaries that several batches have are merged once there are this many.
const MOST_UNMERGED: usize = 1 << 18;

/// A compiled program that reads some of its vectors in one pass, and so needs only a batch of their
/// rows at a time. Those vectors have equal lengths. Sums of floats are taken batch by batch.
///
/// ```
/// use weld::{Context, Input, Options, Stream};
///
/// let text = "|xs: vec[f64], unit: f64| sum(xs) / unit / f64(len(xs))";
/// let stream = Stream::compile(text, &Options::new(), &[true, false])?.unwrap();
/// let (context, others) = (Context::new(), [Input::new(0.5)]);
/// let (feed, mut totals) = stream.begin(&context, &others)?;
/// for (first_row, batch) in [(0, [1.0, 2.0]), (2, [3.0, 6.0])] {
///     totals.add(feed.run(&Context::new(), first_row, &[Input::new(&batch)])?)?;
/// }
/// assert_eq!(feed.finish(&mut totals)?.get::<f64>()?, 6.0);
///
/// let twice = "|xs: vec[f64]| let total = sum(xs); map(xs, |x| x / total)";
/// assert!(Stream::compile(twice, &Options::new(), &[true])?.is_none());
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Debug)]
pub struct Stream {
    opening: Option<Module>,
    batch: Module,
    ending: Module,
    builders: Vec<BuilderKind>,
    is_streamed: Vec<bool>,
}

/// A run of a [`Stream`] that waits for its batches.
#[derive(Debug)]
pub struct Feed<'a> {
    stream: &'a Stream,
    others: &'a [Input<'a>],
    opened: Option<View<'a>>,
}

/// What one batch has given. It borrows nothing.
pub struct Partial {
    _heap: Heap,
    /// A struct of vectors in that heap.
    value: View<'static>,
}

/// What the batches have given so far. It counts against the memory limit of its context.
pub struct Totals<'a> {
    context: &'a Context,
    parts: Vec<Part>,
    /// The struct of the vectors, and then all arguments, for the ending.
    joined: Vec<[usize; 2]>,
    inputs: Vec<Input<'a>>,
}

/// One vector of the ending.
struct Part {
    builder: BuilderKind,
    /// The elements, and room for more.
    block: Block,
    len: usize,
    /// Holds what the elements point to.
    heap: Heap,
    /// The length after the last merging of equal keys, and the program for that.
    merged: (usize, Option<Module>),
}

impl Stream {
    /// `is_streamed` tells for each parameter whether it comes in batches. It gives nothing if the
    /// program needs one of those whole.
    pub fn compile(
        text: &str,
        options: &Options,
        is_streamed: &[bool],
    ) -> Result<Option<Stream>, Error> {
        let source = || Source::new(&options.source_name, text);
        let start = Instant::now();
        let cut = on_large_stack(|| {
            let func = weld_ir::parse(text).map_err(|error| Error::compile(error, &source()))?;
            Error::check_count(&func.params, is_streamed.len())?;
            let mut pairs = func.params.iter().zip(is_streamed);
            let are_vectors = pairs.all(|it| !it.1 || it.0.ty.element().is_some());
            Ok(are_vectors.then(|| weld_opt::stream(&func, is_streamed)).flatten().map(Deep::new))
        })?;
        let (Some(cut), checking) = (cut, start.elapsed()) else { return Ok(None) };
        let compile = |func: &Func| {
            on_large_stack(|| pipeline::module_of(func.clone(), source(), options, checking))
        };
        let (batch, others) = thread::scope(|scope| {
            let others = || (cut.opening.as_ref().map(compile).transpose(), compile(&cut.ending));
            let is_alone = options.threads.is_some_and(|threads| threads <= 1);
            let helper = (!is_alone).then(|| thread::Builder::new().spawn_scoped(scope, others));
            let batch = compile(&cut.batch);
            (batch, helper.and_then(|it| it.ok()?.join().ok()).unwrap_or_else(others))
        });
        let (builders, is_streamed) = (cut.builders.clone(), is_streamed.to_vec());
        Ok(Some(Stream {
            opening: others.0?,
            batch: batch?,
            ending: others.1?,
            builders,
            is_streamed,
        }))
    }

    /// The phases of compiling the program for a batch, with the time of each.
    pub fn timings(&self) -> &[(Phase, Duration)] {
        self.batch.timings()
    }

    /// Starts a run with one input for each parameter that is not streamed.
    pub fn begin<'a>(
        &'a self,
        context: &'a Context,
        others: &'a [Input<'a>],
    ) -> Result<(Feed<'a>, Totals<'a>), Error> {
        let params = self.ending.params();
        Error::check_count(&params[..params.len() - 1], others.len())?;
        let opened = self.opening.as_ref().map(|it| it.run_dynamic(context, others)).transpose()?;
        let part = |&builder| {
            let (heap, block) =
                (context.begin_run()?.for_one_thread(), Block::new(0, &context.budget)?);
            Ok(Part { builder, block, len: 0, heap, merged: (0, None) })
        };
        let parts = self.builders.iter().map(part).collect::<Result<_, Error>>()?;
        let totals = Totals { context, parts, joined: Vec::new(), inputs: Vec::new() };
        Ok((Feed { stream: self, others, opened }, totals))
    }
}

impl<'a> Feed<'a> {
    /// Runs one batch, which has an input for each streamed parameter. Any thread may do that, in a
    /// context that can be cleared afterwards.
    pub fn run(
        &self,
        context: &Context,
        first_row: usize,
        batch: &[Input],
    ) -> Result<Partial, Error> {
        let wanted = self.stream.is_streamed.iter().filter(|&&is| is).count();
        if batch.len() != wanted {
            let message = format_args!(
                "a batch needs an input for each streamed parameter, {wanted} in all, but has {}",
                batch.len()
            );
            return Err(Error::new(ErrorKind::Signature, message));
        }
        let (mut batch, mut others) = (batch.iter(), self.others.iter());
        let next = |&is_streamed: &bool| if is_streamed { batch.next() } else { others.next() };
        let given = self.stream.is_streamed.iter().filter_map(next).map(Input::borrowed);
        let own = self.opened.map(Input::from).into_iter().chain([Input::new(first_row as i64)]);
        let inputs: Vec<_> = given.chain(own).collect();
        Partial::of(self.stream.batch.run_dynamic(context, &inputs)?)
    }

    /// The program's result, once all batches have been added.
    pub fn finish<'b>(&self, totals: &'b mut Totals<'a>) -> Result<View<'b>, Error> {
        let ty = Type::structure(totals.parts.iter().map(Part::ty));
        totals.joined = totals.parts.iter().map(Part::raw).collect();
        // SAFETY: these are the vectors of the parts, which stay as they are while the result is in use.
        let parts = unsafe { View::new(ty, totals.joined.as_ptr().cast()) };
        totals.inputs = self.others.iter().map(Input::borrowed).chain([parts.into()]).collect();
        self.stream.ending.run_dynamic(totals.context, &totals.inputs)
    }
}

impl Partial {
    fn of(view: View<'_>) -> Result<Partial, Error> {
        on_stack_for(view.ty(), move || {
            let mut heap = scratch_heap();
            // SAFETY: a view points to a live value of its type, and the copy lives as long as the heap.
            let value = unsafe { View::new(view.ty(), heap.copy(view.ty(), view.address())?) };
            Ok(Partial { _heap: heap, value })
        })
    }

    fn vectors(&self) -> Fields<'_> {
        let ViewKind::Struct(fields) = self.value.kind() else { unreachable!("it is a struct") };
        fields
    }
}

impl Totals<'_> {
    /// Batches must be added in the order of their rows.
    ///
    /// # Panics
    /// If it is of another program.
    pub fn add(&mut self, partial: Partial) -> Result<(), Error> {
        assert_eq!(partial.vectors().count(), self.parts.len());
        for (part, vector) in self.parts.iter_mut().zip(partial.vectors()) {
            part.append(vector)?;
            let is_long = part.len > MOST_UNMERGED.max(2 * part.merged.0);
            if is_long && matches!(part.builder, BuilderKind::DictMerger(..)) {
                part.merge_keys(self.context)?;
            }
        }
        Ok(())
    }
}

impl Part {
    fn ty(&self) -> Type {
        Type::vec(self.builder.merged())
    }

    fn raw(&self) -> [usize; 2] {
        [self.block.start().expose_provenance(), self.len]
    }

    fn append(&mut self, mut vector: View<'_>) -> Result<(), Error> {
        let (ty, size) = (self.ty(), self.builder.merged().size());
        assert_eq!(vector.ty(), ty);
        if !self.builder.merged().is_flat() {
            let heap = &mut self.heap;
            // SAFETY: a view points to a live value of its type, and the heap keeps the copy.
            let copy = move || unsafe { Ok(View::new(ty, heap.copy(ty, vector.address())?)) };
            vector = on_stack_for(ty, copy)?;
        }
        let ViewKind::Vec(elements) = vector.kind() else { unreachable!("it is a vector") };
        let (used, added) = (self.len * size, elements.len() * size);
        if used + added > self.block.size() {
            let larger = Block::new((used + added).max(used / 2 * 3), self.heap.budget())?;
            // SAFETY: the new block is apart from the old one, and both hold the elements so far.
            unsafe { larger.start().copy_from_nonoverlapping(self.block.start(), used) };
            self.block = larger;
        }
        // SAFETY: the block has room for these elements.
        unsafe { self.block.start().add(used).copy_from_nonoverlapping(elements.address(), added) };
        self.len += elements.len();
        Ok(())
    }

    /// So its memory follows the keys, and not the batches.
    fn merge_keys(&mut self, like: &Context) -> Result<(), Error> {
        let (ty, builder, raw) = (self.ty(), Type::from(self.builder), self.raw());
        let text = format!("|v: {ty}| {{tovec(result(for(v, {builder}, |b, i, e| merge(b, e))))}}");
        let module = self.merged.1.take().map_or_else(|| Module::compile(&text), Ok)?;
        // SAFETY: it is this part's vector, which changes only after the result has been copied.
        let inputs = [unsafe { View::new(ty, raw.as_ptr().cast()) }.into()];
        let merged = Partial::of(module.run_dynamic(&like.sibling(), &inputs)?)?;
        self.len = 0;
        self.heap.clear();
        merged.vectors().try_for_each(|vector| self.append(vector))?;
        self.merged = (self.len, Some(module));
        Ok(())
    }
}
