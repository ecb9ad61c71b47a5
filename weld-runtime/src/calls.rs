//! The functions that generated code calls.
//!
//! Each takes the running task and further words, and gives a word. Types are numbers in
//! [`crate::abi::Tables::types`], and `home` is the number of the arena to allocate in.

use std::panic::{self, AssertUnwindSafe};
use std::slice;

use weld_data::{BuilderKind, Fault, Literal, Type, counts};

use crate::abi::{Kernel, Relation};
use crate::builders::Buffer;
use crate::heap::Failure;
use crate::keyed::{BATCH_ROWS, Batch, Dict, EMPTY_DICT};
use crate::raw::{self, RawVec};
use crate::sort::Sorter;
use crate::task::Task;
use crate::threads::{LoopCall, run_loop};
use crate::{keys, marshal, memory, serial, transpose};

/// What a call gives when it fails. The caller must then return the number of its site.
pub const FAILED: i64 = -1;

/// What a call can give to generated code.
trait Word {
    fn word(self) -> i64;
}

impl Word for () {
    fn word(self) -> i64 {
        0
    }
}

impl Word for i64 {
    fn word(self) -> i64 {
        self
    }
}

impl<T> Word for *mut T {
    fn word(self) -> i64 {
        self.expose_provenance() as i64
    }
}

impl Task<'_> {
    fn ty(&self, number: usize) -> Type {
        self.run.tables.types[number]
    }

    /// Keeps failures, and panics too, from crossing into generated code.
    #[inline]
    fn answer<T: Word>(&mut self, call: impl FnOnce(&mut Self) -> Result<T, Failure>) -> i64 {
        self.failure = Some(match panic::catch_unwind(AssertUnwindSafe(|| call(self))) {
            Ok(Ok(value)) => return value.word(),
            Ok(Err(failure)) => failure,
            Err(_) => Fault::Internal("the runtime panicked".into()).into(),
        });
        FAILED
    }
}

macro_rules! calls {
    ($(
        $(#[$doc:meta])*
        $name:ident($task:ident $(, $param:ident: $ty:ty)*) -> $result:ty $body:block
    )*) => {
        /// A function of the runtime.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Call {
            $($(#[$doc])* $name,)*
        }

        impl Call {
            pub fn name(self) -> &'static str {
                match self {
                    $(Call::$name => concat!("weld.", stringify!($name)),)*
                }
            }

            /// How many words it takes after the task.
            pub fn arity(self) -> usize {
                match self {
                    $(Call::$name => <[&str]>::len(&[$(stringify!($param)),*]),)*
                }
            }

            pub fn address(self) -> usize {
                match self {$(
                    Call::$name => {
                        unsafe extern "C" fn call(task: &mut Task<'_> $(, $param: $ty)*) -> i64 {
                            #[allow(unused_unsafe)]
                            // SAFETY: generated code passes what the call's documentation asks for,
                            // and owns the builders that it passes.
                            task.answer(|$task| -> Result<$result, Failure> { unsafe { $body } })
                        }
                        call as *const () as usize
                    }
                )*}
            }
        }
    };
}

calls! {
    /// Fails if the task should stop.
    Poll(task) -> () {
        Ok(task.poll()?)
    }
    FailBounds(_task, index: i64, len: i64) -> () {
        Err(Fault::OutOfBounds { index, len }.into())
    }
    /// Fails unless `first + lane * stride` is inside the vector for each lane whose bit is set.
    CheckLanes(_task, first: i64, stride: i64, running: u64, len: i64) -> () {
        let index = |lane: u32| first.wrapping_add(stride * i64::from(lane));
        let is_inside = |index: &i64| (0..len).contains(index);
        if running == 0 || [running.trailing_zeros(), running.ilog2()].map(index).iter().all(is_inside) {
            return Ok(());
        }
        let outside = (0..u64::BITS).filter(|lane| running >> lane & 1 == 1).map(index).find(|index| !is_inside(index));
        outside.map_or(Ok(()), |index| Err(Fault::OutOfBounds { index, len }.into()))
    }
    FailSlice(_task, start: i64) -> () {
        Err(Fault::NegativeSlice { start }.into())
    }
    FailZip(_task, left: i64, right: i64) -> () {
        Err(Fault::ZipLengths { left, right }.into())
    }
    /// Takes the type and the bits of the dividend.
    FailDivision(task, ty: usize, bits: u64) -> () {
        let scalar = task.ty(ty).as_scalar().expect("a dividend is a scalar");
        Err(Fault::DivisionByZero { dividend: Literal::from_bits(scalar, bits) }.into())
    }
    FailKey(task, ty: usize, key: *const u8) -> () {
        Err(Fault::MissingKey { key: marshal::read_value(task.ty(ty), key) }.into())
    }
    FailAssertion(_task) -> () {
        Err(Fault::Assertion.into())
    }

    RangeCount(_task, start: i64, end: i64, step: i64) -> i64 {
        Ok(counts::range(start, end, step)?)
    }
    StridedCount(_task, len: i64, start: i64, end: i64, step: i64) -> i64 {
        Ok(counts::strided(len, start, end, step)?)
    }
    /// `layout` points to the shape and the strides.
    GridCount(_task, len: i64, start: i64, layout: &[RawVec; 2]) -> i64 {
        Ok(counts::grid(len, start, layout[0].as_slice(), layout[1].as_slice())?)
    }

    MemoryLimit(task) -> i64 {
        Ok(task.run.budget.limit().try_into().unwrap_or(i64::MAX))
    }
    CacheSize(task) -> i64 {
        Ok(task.run.settings.grain.cache_bytes() as i64)
    }
    Allocate(task, home: usize, bytes: usize) -> *mut u8 {
        Ok(task.arenas[home].allocate(1, bytes)?)
    }
    /// Frees everything in an arena.
    Reset(task, home: usize) -> () {
        task.arenas[home].reset();
        Ok(())
    }
    /// Frees what the state of an `iterate` does not reach.
    Collect(task, home: usize, ty: usize, state: *const u8) -> () {
        let ty = task.ty(ty);
        memory::collect(&mut task.arenas[home], task.run.settings.grain.garbage, ty, state);
        Ok(())
    }
    /// Moves the last state of an `iterate` to another arena, and updates it in place.
    Evacuate(task, from: usize, to: usize, ty: usize, state: *mut u8) -> () {
        let ty = task.ty(ty);
        let [from, to] = task.arenas.get_disjoint_mut([from, to]).expect("two arenas");
        Ok(memory::evacuate(from, to, ty, state)?)
    }

    NewBuffer(task, home: usize) -> *mut Buffer {
        Ok(task.arenas[home].place(Buffer::new(home))?)
    }
    /// A buffer with a copy of `len` elements of `size` bytes.
    CopyBuffer(task, home: usize, data: *const u8, len: usize, size: usize) -> *mut Buffer {
        let mut buffer = Buffer::new(home);
        raw::copy(data, buffer.extend(&mut task.arenas, len, size)?, len * size);
        Ok(task.arenas[home].place(buffer)?)
    }
    /// Copies the vectors of all lanes into columns. Both addresses lead to a word for each lane.
    ToColumns(task, home: usize, rows: *const *const u8, lens: *const usize, lanes: usize, size: usize) -> *mut u8 {
        let (rows, lens) = (slice::from_raw_parts(rows, lanes), slice::from_raw_parts(lens, lanes));
        Ok(transpose::to_columns(task.run.settings.grain.keyed.cpu(), &mut task.arenas[home], rows, lens, size)?)
    }
    /// Copies a buffer of columns into one row for each lane, beside it.
    ToRows(task, buffer: &Buffer, lanes: usize, size: usize) -> *mut u8 {
        Ok(transpose::to_rows(task.run.settings.grain.keyed.cpu(), &mut task.arenas[buffer.home], buffer.contents(), lanes, size)?)
    }
    /// Makes room for `count` more elements of `size` bytes.
    Reserve(task, buffer: &mut Buffer, count: usize, size: usize) -> () {
        Ok(buffer.reserve(&mut task.arenas, count, size)?)
    }
    /// Folds a buffer as a merger of type `ty` combines. An element is `lanes` of its values. Never fails.
    Fold(task, buffer: &mut Buffer, len: usize, lanes: usize, ty: usize) -> () {
        let Some(BuilderKind::Merger(value, op)) = task.ty(ty).as_builder() else { unreachable!("it is a merger") };
        buffer.fold(value, op, len, lanes);
        Ok(())
    }
    /// `form` is a number in [`crate::abi::Tables::forms`].
    NewDict(task, home: usize, form: usize) -> *mut Dict {
        let (form, cpu) = (task.run.tables.forms[form], task.run.settings.grain.keyed.cpu());
        Ok(task.arenas[home].place(Dict::new(form, cpu, home))?)
    }
    EmptyDict(_task) -> *mut Dict {
        Ok((&raw const *EMPTY_DICT).cast_mut())
    }
    /// Merges `len` rows, whose columns are `stride` words apart.
    MergeBatch(task, dict: &mut Dict, data: *mut u64, stride: usize, len: usize) -> () {
        Ok(dict.merge(&mut task.arenas, Batch { data, stride, len })?)
    }
    /// See [`Dict::seed`]. The batch is empty. Never fails.
    SeedBatch(_task, dict: &mut Dict, data: *mut u64, stride: usize, lanes: usize) -> i64 {
        Ok(dict.seed(Batch { data, stride, len: 0 }, lanes) as i64)
    }
    /// See [`Dict::hold`].
    HoldKeys(task, dict: &mut Dict, data: *mut u64, stride: usize, first: usize, len: usize) -> i64 {
        Ok(dict.hold(&mut task.arenas, Batch { data, stride, len }, first)? as i64)
    }
    /// Hands the fields of a shared table's values to `count` empty dictmergers.
    SplitDict(task, shared: &mut Dict, members: *const *mut Dict, count: usize) -> () {
        Ok(shared.split(slice::from_raw_parts(members, count), &mut task.arenas, task.run)?)
    }
    /// `is_probed` is 1 if keys may be looked up in the result.
    FinishDict(task, dict: &mut Dict, is_probed: usize) -> () {
        Ok(dict.finish(&mut task.arenas, Some(task.run), is_probed == 1)?)
    }
    /// See [`Dict::probe`]. All columns are `width` words apart. Never fails.
    ProbeLanes(_task, dict: &Dict, data: *mut u64, width: usize, lanes: u64, words: u64, answers: *mut u64) -> () {
        let keys = Batch { data, stride: width, len: width };
        dict.probe(keys, Some(lanes), words, Batch { data: answers, ..keys });
        Ok(())
    }
    /// See [`Dict::probe`]. The keys are in a batch of full size. Never fails.
    ProbeBatch(_task, dict: &Dict, data: *mut u64, len: usize, words: u64, answers: *mut u64, stride: usize) -> () {
        dict.probe(Batch { data, stride: BATCH_ROWS, len }, None, words, Batch { data: answers, stride, len });
        Ok(())
    }
    /// Gives the address of the value of one key, or null. Never fails.
    ProbeOne(_task, dict: &Dict, key: *mut u64) -> *mut u8 {
        Ok(dict.probe_one(key))
    }

    /// Gives 1 or 0.
    SameBytes(_task, left: *mut u8, right: *mut u8, len: usize) -> i64 {
        let [left, right] = [left, right].map(|data| RawVec { data, len }.as_slice::<u8>());
        Ok((left == right).into())
    }
    /// Gives the [`crate::abi::Relation`] of two vectors, in the total order if `total` is 1.
    Relate(task, element: usize, total: usize, left: *mut u8, left_len: usize, right: *mut u8, right_len: usize) -> i64 {
        let (left, right) = (RawVec { data: left, len: left_len }, RawVec { data: right, len: right_len });
        let element = task.ty(element);
        // Vectors that share their elements can be far longer to compare than their memory suggests.
        let step = if element.is_flat() { 1 << 20 } else { 1 };
        for first in (0..left_len.min(right_len)).step_by(step) {
            let part = |whole: RawVec| RawVec { data: whole.data.add(first * element.size()), len: step.min(whole.len - first) };
            match keys::relate_vectors(element, part(left), part(right), total == 1) {
                Relation::Equal => task.poll()?,
                relation => return Ok(relation as i64),
            }
        }
        Ok(Relation::from(left_len.cmp(&right_len)) as i64)
    }

    Serialize(task, home: usize, ty: usize, value: *const u8, output: *mut u8) -> () {
        serial::serialize(task, home, task.ty(ty), value)?.write(output);
        Ok(())
    }
    Deserialize(task, home: usize, ty: usize, data: *mut u8, len: usize, output: *mut u8) -> () {
        let (ty, input) = (task.ty(ty), RawVec { data, len }.as_slice());
        Ok(serial::deserialize(&mut task.arenas, home, ty, input, output)?)
    }
    /// Gives the data of the sorted vector, which is valid up to `limit`. `number` is that of the
    /// sort in the tables. `merge` is null if its keys always give the order.
    Sort(task, number: usize, merge: Option<Kernel>, env: *const u8, limit: usize, home: usize, data: *mut u8, len: usize) -> *mut u8 {
        Sorter::new(task, number, merge, env).sorted(task, home, RawVec { data, len }, limit)
    }
    /// May drop the elements that such a sort would put beyond `limit`.
    Trim(task, number: usize, merge: Option<Kernel>, env: *const u8, limit: usize, buffer: &mut Buffer) -> () {
        Sorter::new(task, number, merge, env).trim(task, buffer, limit)
    }
    /// Runs loop `number` of the tables. [`LoopCall`] describes the other words.
    RunLoop(task, number: usize, kernel: Kernel, splitting_kernel: Option<Kernel>, census: Option<Kernel>, env: *const u8, states: *mut *mut u8, per_row: *const i64, rows: usize, row_cost: u64) -> () {
        let info = &task.run.tables.loops[number];
        let states = slice::from_raw_parts_mut(states, info.builders.len());
        let per_row = slice::from_raw_parts(per_row, info.builders.len());
        run_loop(task, LoopCall { info, kernel, splitting_kernel, census, env, states, per_row, rows, row_cost })
    }
}
