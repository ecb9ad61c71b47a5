//! Arguments whose types are known only at run time.

use std::fmt;
use std::mem::MaybeUninit;

use weld_data::{Type, Value};
use weld_ir::Param;

use crate::context::scratch_heap;
use crate::few::Few;
use crate::guard::on_stack_for;
use crate::{Argument, Data, Error, Shape, Slice, View};

/// One argument of [`Module::run_dynamic`](crate::Module::run_dynamic). It can serve many runs, and
/// what it holds counts against no context's memory limit.
///
/// ```
/// use weld::{Context, Input, Module, Value};
///
/// let module = Module::compile(
///     "|names: vec[str], ages: vec[u8], least: u8|
///        map(filter(zip(names, ages), |p| p.$1 >= least), |p| p.$0)",
/// )?;
/// let (names, ages) = (String::from("Ada Bo Cy"), vec![36u8, 7, 61]);
/// let inputs = [
///     Input::collect(names.split(' ')),
///     Input::new(&ages),
///     Input::value(&module.params()[2], &Value::from(18u8))?,
/// ];
/// let context = Context::new();
/// let adults = module.run_dynamic(&context, &inputs)?;
/// assert_eq!(adults.to_value().to_string(), r#"["Ada", "Cy"]"#);
/// # Ok::<(), weld::Error>(())
/// ```
pub struct Input<'a> {
    form: Form,
    bytes: Room,
    /// Holds what the value points to, unless that is borrowed.
    _owner: Box<dyn Send + 'a>,
}

// SAFETY: the value never changes, and its owner is touched only to drop it.
unsafe impl Sync for Input<'_> {}

#[derive(Clone, Copy)]
enum Form {
    Shape(Shape),
    Type(Type),
}

impl<'a> Input<'a> {
    /// A scalar, a slice, a string or any other [`Argument`], which is read in place.
    pub fn new<A: Argument<'a>>(argument: A) -> Input<'a> {
        let data = argument.into_data();
        // SAFETY: these are the bytes of `data`, which points only to what lives for `'a`.
        let bytes = unsafe { Room::copy_of((&raw const data).cast(), size_of::<A::Data>()) };
        Input { form: Form::Shape(A::Data::SHAPE), bytes, _owner: Box::new(()) }
    }

    /// A vector of borrowed pieces, such as strings or slices. Their contents are read in place.
    pub fn collect<A: Argument<'a>>(pieces: impl IntoIterator<Item = A>) -> Input<'a> {
        let pieces: Vec<A::Data> = pieces.into_iter().map(A::into_data).collect();
        let vector = Slice::new(&pieces);
        // SAFETY: these are the bytes of `vector`. Its elements stay put when their owner moves.
        let bytes = unsafe { Room::copy_of((&raw const vector).cast(), size_of_val(&vector)) };
        Input { form: Form::Shape(Slice::<A::Data>::SHAPE), bytes, _owner: Box::new(pieces) }
    }

    /// A copy of `value`. Fails unless it has the type of `param`.
    pub fn value(param: &Param, value: &Value) -> Result<Input<'a>, Error> {
        on_stack_for(param.ty, || Input::copy(param, value))
    }

    /// The same input, for as long as this one is borrowed.
    pub(crate) fn borrowed(&self) -> Input<'_> {
        Input { form: self.form, bytes: Room(self.bytes.0.clone()), _owner: Box::new(()) }
    }

    fn copy(param: &Param, value: &Value) -> Result<Input<'a>, Error> {
        if !value.has_type(param.ty) {
            return Err(Error::argument(param, format_args!("the value {}", value.shortened())));
        }
        let mut heap = scratch_heap();
        let at = heap.store(param.ty, value)?;
        // SAFETY: the heap holds a value of this type there, and all that it points to.
        let bytes = unsafe { Room::copy_of(at, param.ty.size()) };
        Ok(Input { form: Form::Type(param.ty), bytes, _owner: Box::new(heap) })
    }

    /// Lays out one input for each of `params` as the struct `arguments` of their types.
    pub(crate) fn pack(inputs: &[Input], params: &[Param], arguments: Type) -> Result<Room, Error> {
        Error::check_count(params, inputs.len())?;
        let mut room = Room::new(arguments.size());
        for ((input, param), (ty, offset)) in inputs.iter().zip(params).zip(arguments.fields()) {
            let fits = match input.form {
                Form::Shape(shape) => shape.describes(ty),
                Form::Type(given) => given == ty,
            };
            if !fits {
                return Err(Error::argument(param, input.form));
            }
            // SAFETY: the input is a value of the field's type, and so of its size.
            unsafe { input.bytes.start().copy_to(room.start_mut().add(offset), ty.size()) };
        }
        Ok(room)
    }
}

/// Passes on a result of an earlier run, or a part of one.
impl<'a> From<View<'a>> for Input<'a> {
    fn from(view: View<'a>) -> Input<'a> {
        // SAFETY: a view points to a value of its type, which lives for `'a`.
        let bytes = unsafe { Room::copy_of(view.address(), view.ty().size()) };
        Input { form: Form::Type(view.ty()), bytes, _owner: Box::new(()) }
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Input({})", self.form)
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Form::Shape(shape) => shape.fmt(f),
            Form::Type(ty) => ty.fmt(f),
        }
    }
}

/// Uninitialized bytes, aligned for any Weld type. They may move when it does.
pub(crate) struct Room(Few<MaybeUninit<u64>>);

impl Room {
    pub fn new(size: usize) -> Room {
        Room(Few::from_elem(MaybeUninit::uninit(), size.div_ceil(size_of::<u64>())))
    }

    /// # Safety
    /// `size` bytes can be read at `at`.
    pub unsafe fn copy_of(at: *const u8, size: usize) -> Room {
        let mut room = Room::new(size);
        // SAFETY: the room is large enough, and the caller answers for the source.
        unsafe { at.copy_to(room.start_mut(), size) };
        room
    }

    pub fn start(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    pub fn start_mut(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}
