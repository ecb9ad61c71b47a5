//! The arguments of one call, as they are read.

use std::sync::Arc;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;
use weld_array::{Array, DType, Dims, Operand, Scalar};

use super::{Deferral, Refusal, refuse};
use crate::deferred::{Arg, Product, Recipe, Step};
use crate::from_python;
use crate::numpy::{dtype_of, read_scalar, to_numpy};

/// What NumPy takes to start on an operation, in nanoseconds.
const CALL_COST: f32 = 400.0;
/// What it takes for a byte of an array in the caches, and for one of a larger array.
const BYTE_COSTS: [f32; 2] = [0.012, 0.05];
const CACHED_BYTES: usize = 4 << 20;
/// A longer list of numbers is NumPy's to convert.
const MOST_LISTED: usize = 64;

/// Knows which objects stand for deferred work, and how to read the others.
pub trait Source<'py> {
    /// The array that an object is, if it is one.
    fn find(&mut self, object: &Bound<'py, PyAny>) -> Deferral<Option<Found>>;

    fn is_deferred(&self, object: &Bound<'py, PyAny>) -> bool;

    /// The step of a frame or a series, if the object is one.
    fn table(&mut self, _object: &Bound<'py, PyAny>) -> Deferral<Option<Arc<Step>>> {
        Ok(None)
    }
}

pub struct Found {
    pub array: Array,
    /// The same for NumPy.
    pub arg: Arg,
}

type Arguments<'py> = SmallVec<[Option<Bound<'py, PyAny>>; 8]>;

pub struct Call<'a, 'py> {
    pub py: Python<'py>,
    source: &'a mut dyn Source<'py>,
    args: &'a [Bound<'py, PyAny>],
    keywords: Option<&'a Bound<'py, PyDict>>,
    params: &'static [&'static str],
    /// The arguments that nothing has read yet, by their parameters.
    unread: Arguments<'py>,
    found: SmallVec<[(usize, Arg); 2]>,
    /// The most elements that an operand has, or that the operation visits.
    pub size: usize,
    memory_cost: f32,
    /// If the result is a tuple, its arrays after the first.
    pub others: Option<Vec<Array>>,
}

impl<'a, 'py> Call<'a, 'py> {
    pub fn new(
        py: Python<'py>,
        source: &'a mut dyn Source<'py>,
        params: &'static [&'static str],
        args: &'a [Bound<'py, PyAny>],
        keywords: Option<&'a Bound<'py, PyDict>>,
    ) -> Deferral<Self> {
        let unread = bind(params, args, keywords)?;
        Ok(Call {
            py,
            source,
            args,
            keywords,
            params,
            unread,
            found: SmallVec::new(),
            size: 0,
            memory_cost: 0.0,
            others: None,
        })
    }

    pub fn has(&self, param: &str) -> bool {
        self.params.iter().zip(&self.unread).any(|(&own, given)| own == param && given.is_some())
    }

    /// The argument, even if it is `None`.
    pub fn take_any(&mut self, param: &str) -> Option<Bound<'py, PyAny>> {
        self.unread[self.params.iter().position(|&own| own == param)?].take()
    }

    /// The argument, unless it is `None`.
    pub fn take(&mut self, param: &str) -> Option<Bound<'py, PyAny>> {
        self.take_any(param).filter(|object| !object.is_none())
    }

    pub fn require(&mut self, param: &str) -> Deferral<Bound<'py, PyAny>> {
        self.take(param).map_or_else(|| refuse("an operand that is `None` or left out"), Ok)
    }

    pub fn operand(&mut self, param: &str) -> Deferral<Operand> {
        let object = self.require(param)?;
        self.operand_of(&object)
    }

    pub fn operand_of(&mut self, object: &Bound<'py, PyAny>) -> Deferral<Operand> {
        if let Ok(number) = object.cast_exact::<PyFloat>() {
            return Ok(number.value().into());
        }
        if object.is_exact_instance_of::<PyInt>() {
            return object
                .extract()
                .map(Operand::Int)
                .or_else(|_| refuse("an integer of this size"));
        }
        self.array_of(object).map(Operand::Array)
    }

    pub fn array(&mut self, param: &str) -> Deferral<Array> {
        let object = self.require(param)?;
        self.array_of(&object)
    }

    pub fn array_of(&mut self, object: &Bound<'py, PyAny>) -> Deferral<Array> {
        let found = match self.source.find(object)? {
            None if is_short_list(object) => {
                self.source.find(&from_python!(self.py, "numpy", "array")?.call1((object,))?)?
            }
            found => found,
        };
        let Some(Found { array, arg }) = found else {
            let truth =
                object.cast_exact::<PyBool>().ok().map(|truth| Array::scalar(truth.is_true()));
            let refusal =
                || refuse(format_args!("an operand of type {}", object.get_type().name()?));
            return truth.or_else(|| read_scalar(object)).map_or_else(refusal, Ok);
        };
        self.found.push((object.as_ptr().addr(), arg));
        self.count(&array);
        Ok(array)
    }

    pub fn arrays(&mut self, param: &str) -> Deferral<Vec<Array>> {
        let parts = items_of(&self.require(param)?)
            .map_or_else(|| refuse("a sequence of this type"), Ok)?;
        parts.iter().map(|part| self.array_of(part)).collect()
    }

    /// Operands that have been read, as arrays that NumPy can read now.
    pub fn values_of<'b>(
        &self,
        objects: impl Iterator<Item = &'b Bound<'py, PyAny>>,
    ) -> Deferral<Vec<Bound<'py, PyAny>>>
    where
        'py: 'b,
    {
        let (mut values, mut pending) = (Vec::new(), Vec::new());
        for object in objects {
            match self.arg_of(object) {
                Arg::Value(value) if !value.step.is_evaluated() => pending.push(value.step),
                Arg::Value(value) => values.push(to_numpy(self.py, &value.array)?),
                _ => values.push(object.clone()),
            }
        }
        if pending.is_empty() { Ok(values) } else { Err(Refusal::NeedsSteps(pending)) }
    }

    /// The operands so far cost nothing to read.
    pub fn forget_operands(&mut self) {
        (self.size, self.memory_cost) = (0, 0.0);
    }

    fn count(&mut self, array: &Array) {
        let size = array.known_size();
        let bytes = size.saturating_mul(array.dtype().scalar().size());
        self.size = self.size.max(size);
        self.memory_cost += bytes as f32 * BYTE_COSTS[usize::from(bytes > CACHED_BYTES)];
    }

    /// A number whose value shapes the work, and so must be known now.
    fn known<T: FromPyObjectOwned<'py>>(
        &self,
        object: &Bound<'py, PyAny>,
        may_be_float: bool,
    ) -> Deferral<T> {
        if self.source.is_deferred(object) {
            return Err(Refusal::NeedsValues);
        }
        let is_plain = object.is_exact_instance_of::<PyInt>()
            || (may_be_float && object.is_exact_instance_of::<PyFloat>())
            || read_scalar(object).is_some_and(|scalar| match scalar.dtype() {
                DType::Number(Scalar::F64) => may_be_float,
                DType::Number(Scalar::I64) => true,
                // As floats, narrower numbers would be computed with in their own type.
                DType::Number(scalar) => scalar.is_integer() && !may_be_float,
                _ => false,
            });
        let number = is_plain.then(|| object.extract().ok()).flatten();
        number.map_or_else(
            || refuse(format_args!("a setting of type {}", object.get_type().name()?)),
            Ok,
        )
    }

    pub fn integer_of<T: FromPyObjectOwned<'py>>(&self, object: &Bound<'py, PyAny>) -> Deferral<T> {
        self.known(object, false)
    }

    pub fn float_of(&self, object: &Bound<'py, PyAny>) -> Deferral<f64> {
        self.known(object, true)
    }

    pub fn integer<T: FromPyObjectOwned<'py>>(&mut self, param: &str, default: T) -> Deferral<T> {
        self.take_any(param).map_or(Ok(default), |object| self.integer_of(&object))
    }

    pub fn optional_integer(&mut self, param: &str) -> Deferral<Option<isize>> {
        self.take(param).map(|object| self.integer_of(&object)).transpose()
    }

    /// The argument `axis`, unless that is `None`.
    pub fn axis(&mut self, default: isize) -> Deferral<Option<isize>> {
        if self.has("axis") { self.optional_integer("axis") } else { Ok(Some(default)) }
    }

    pub fn float(&mut self, param: &str, default: f64) -> Deferral<f64> {
        self.take_any(param).map_or(Ok(default), |object| self.float_of(&object))
    }

    /// One integer or a tuple of them.
    pub fn integers_of<T: FromPyObjectOwned<'py>>(
        &self,
        object: &Bound<'py, PyAny>,
    ) -> Deferral<Dims<T>> {
        match object.cast_exact::<PyTuple>() {
            Ok(items) => items.iter().map(|item| self.integer_of(&item)).collect(),
            Err(_) => Ok([self.integer_of(object)?].into_iter().collect()),
        }
    }

    pub fn flag(&mut self, param: &str, default: bool) -> Deferral<bool> {
        match self
            .take_any(param)
            .map(|object| object.cast_exact::<PyBool>().map(|flag| flag.is_true()).ok())
        {
            None => Ok(default),
            Some(flag) => flag.map_or_else(|| refuse(format_args!("this `{param}`")), Ok),
        }
    }

    pub fn text(&mut self, param: &str, default: &str) -> Deferral<String> {
        let text = self
            .take(param)
            .map(|object| object.cast_exact::<PyString>().map(ToString::to_string).ok());
        text.unwrap_or(Some(default.into()))
            .map_or_else(|| refuse(format_args!("this `{param}`")), Ok)
    }

    pub fn dtype(&mut self) -> Deferral<Option<DType>> {
        let Some(object) = self.take("dtype") else { return Ok(None) };
        let is_name = object.is_exact_instance_of::<PyString>()
            || object.is_exact_instance_of::<PyType>()
            || object.is_instance_of::<PyArrayDescr>();
        let dtype = is_name.then(|| dtype_of(&PyArrayDescr::new(self.py, &object).ok()?)).flatten();
        dtype.map_or_else(|| refuse("this `dtype`"), |dtype| Ok(Some(dtype)))
    }

    pub fn arity(&self) -> usize {
        self.args.len()
    }

    /// Makes the result a tuple, and gives its first array.
    pub fn tuple(&mut self, mut arrays: Vec<Array>) -> Deferral<Array> {
        if arrays.is_empty() {
            return refuse("an array of no axes");
        }
        self.others = Some(arrays.split_off(1));
        Ok(arrays.remove(0))
    }

    /// Refuses an argument that nothing has read.
    pub fn finish(&self) -> Deferral<()> {
        match self.unread.iter().position(Option::is_some) {
            Some(at) => {
                refuse(format_args!("the argument `{}`", self.params[at].trim_start_matches('_')))
            }
            None => Ok(()),
        }
    }

    pub fn is_deferred(&self, object: &Bound<'py, PyAny>) -> bool {
        self.source.is_deferred(object)
    }

    /// The step of a frame or a series, if the object is one.
    pub fn table_of(&mut self, object: &Bound<'py, PyAny>) -> Deferral<Option<Arc<Step>>> {
        let Some(step) = self.source.table(object)? else { return Ok(None) };
        let frame = &step.table().expect("it is one").shape.frame;
        self.size = self.size.max(frame.estimated_len() as usize * frame.columns().len());
        self.replace_arg(object, Arg::Table(step.clone()));
        Ok(Some(step))
    }

    /// The column that an array, which has been read, has the values of.
    pub fn column_behind(&self, object: &Bound<'py, PyAny>) -> Option<weld_frame::Column> {
        let Arg::Value(value) = self.arg_of(object) else { return None };
        let Product::Column(whole) = &value.step.product else { return None };
        whole.column().filter(|_| whole.array().layout().is_same(value.array.layout())).cloned()
    }

    /// Has the replay get `arg` in the place of an object.
    pub fn replace_arg(&mut self, object: &Bound<'py, PyAny>, arg: Arg) {
        self.found.push((object.as_ptr().addr(), arg));
    }

    /// The keywords that no parameter has, if the last is `**`.
    pub fn other_keywords(&self) -> Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let is_other =
            |name: &Bound<'py, PyAny>| !self.params.iter().any(|own| name.eq(own).unwrap_or(false));
        self.keywords.into_iter().flatten().filter(|(name, _)| is_other(name)).collect()
    }

    /// Calls another function with the same arguments, of which none is deferred.
    pub fn repeat_on(&self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        function.call(PyTuple::new(self.py, self.args)?, self.keywords)
    }

    /// The arguments and the keywords, for the replay.
    pub fn all_args(&self) -> (Vec<Arg>, Vec<(Py<PyAny>, Arg)>) {
        let keywords = self.keywords.map(|all| self.entries_of(all)).unwrap_or_default();
        (self.args.iter().map(|arg| self.arg_of(arg)).collect(), keywords)
    }

    fn entries_of(&self, dict: &Bound<'py, PyDict>) -> Vec<(Py<PyAny>, Arg)> {
        dict.iter().map(|(key, value)| (key.unbind(), self.arg_of(&value))).collect()
    }

    /// An argument as NumPy will get it. A list is copied, since it may change meanwhile.
    pub fn arg_of(&self, object: &Bound<'py, PyAny>) -> Arg {
        if let Some((_, arg)) = self.found.iter().find(|found| found.0 == object.as_ptr().addr()) {
            return arg.clone_ref(self.py);
        }
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            return Arg::Dict(self.entries_of(dict));
        }
        match items_of(object).map(|items| items.iter().map(|item| self.arg_of(item)).collect()) {
            Some(items) if object.is_instance_of::<PyList>() => Arg::List(items),
            Some(items) => Arg::Tuple(items),
            None => Arg::Object(object.clone().unbind()),
        }
    }

    /// The step whose result is `array`, for NumPy to compute by `function` without the arguments
    /// that direct it into another array. `cost` is NumPy's time to compute an element.
    pub fn step(
        &mut self,
        name: &'static str,
        function: &Bound<'py, PyAny>,
        array: Array,
        cost: f32,
    ) -> Step {
        let is_kept = |name: &str| name != "out" && name != "where";
        let arg = |(object, &param): (&Bound<'py, PyAny>, &&str)| match is_kept(param) {
            true => self.arg_of(object),
            false => Arg::Object(self.py.None()),
        };
        let args = self.args.iter().zip(self.params).map(arg).collect();
        let keywords = self.keywords.into_iter().flatten().filter_map(|(name, value)| {
            let name = name.cast_into::<PyString>().ok()?;
            is_kept(&name.to_cow().ok()?).then(|| (name.into_any().unbind(), self.arg_of(&value)))
        });
        let recipe = Recipe {
            function: Some(function.clone().unbind()),
            args,
            keywords: keywords.collect(),
        };
        self.count(&array);
        let mut step = Step::new(name, array, Some(recipe));
        step.cost = CALL_COST + self.memory_cost + cost * self.size as f32;
        step
    }
}

/// The argument of each parameter. Those that start with `_` have no keyword.
pub fn bind<'py>(
    params: &[&str],
    args: &[Bound<'py, PyAny>],
    keywords: Option<&Bound<'py, PyDict>>,
) -> Deferral<Arguments<'py>> {
    let by_position =
        params.iter().position(|param| param.starts_with('*')).unwrap_or(params.len());
    if args.len() > by_position {
        return refuse(format_args!("a call with {} arguments", args.len()));
    }
    let mut bound: Arguments<'py> = (0..params.len()).map(|at| args.get(at).cloned()).collect();
    for (name, value) in keywords.into_iter().flatten() {
        let name = name.cast::<PyString>().map_err(PyErr::from)?.to_cow()?;
        match params.iter().position(|&param| param == name && !param.starts_with(['_', '*'])) {
            Some(at) if bound[at].is_none() => bound[at] = Some(value),
            None if params.last() == Some(&"**") && !name.starts_with("engine") => {}
            _ => return refuse(format_args!("the argument `{name}`")),
        }
    }
    Ok(bound)
}

pub fn items_of<'py>(object: &Bound<'py, PyAny>) -> Option<Vec<Bound<'py, PyAny>>> {
    let tuple = object.cast_exact::<PyTuple>().map(|items| items.iter().collect());
    tuple.or_else(|_| object.cast_exact::<PyList>().map(|items| items.iter().collect())).ok()
}

fn is_short_list(object: &Bound<'_, PyAny>) -> bool {
    let is_number = |item: Bound<'_, PyAny>| {
        item.is_exact_instance_of::<PyInt>() || item.is_exact_instance_of::<PyFloat>()
    };
    object
        .cast_exact::<PyList>()
        .is_ok_and(|list| list.len() <= MOST_LISTED && list.iter().all(is_number))
}
