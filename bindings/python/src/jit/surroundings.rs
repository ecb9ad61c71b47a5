//! Finds what the arguments and the outer names of a call stand for, and notes a guard for each.

use std::sync::Arc;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyModule, PyString, PyTuple};
use rustc_hash::FxHashMap;
use weld::ForkSafeMutex;
use weld_loops::{Binding, Constant, Function, Kind, Program, Type};

use super::definitions::Definition;
use super::guards::{Call, Expected, Guards, Place, Slot};
use super::is_jitted;
use super::objects::{Object, Sort};
use super::survey::{Refusal, Survey, why_refused};
use crate::capture::Fused;
use crate::errors::unsupported;
use crate::from_python;

/// One call into a library can lead to thousands.
const MOST_FUNCTIONS: usize = 256;

/// By a function's code and an outer name, the one value that it has had, or `None` after a change.
pub struct History(ForkSafeMutex<FxHashMap<(usize, String), Option<Constant>>>);

impl History {
    pub fn new() -> History {
        History(ForkSafeMutex::new(FxHashMap::default()))
    }

    fn is_steady(&self, user: &Definition, name: &str, value: &Constant) -> bool {
        let mut all = self.0.lock();
        let key = (user.code.as_ptr().addr(), name.to_owned());
        let seen = all.entry(key).or_insert_with(|| Some(value.clone()));
        seen.take_if(|seen| *seen != *value);
        seen.is_some()
    }
}

/// A program, and the calls that it serves.
pub struct Surveyed {
    pub program: Program,
    pub guards: Guards,
    /// What each [`Binding::Exception`] stands for.
    pub exceptions: Vec<Py<PyAny>>,
    /// Whether some arrays are writable and some are not.
    pub mixes_access: bool,
}

pub fn survey(call: &Call<'_, '_>, history: &History) -> PyResult<Surveyed> {
    let surroundings = Surroundings {
        call,
        history,
        survey: Survey::new(call.known),
        guards: Vec::new(),
        values: Vec::new(),
        first_slots: FxHashMap::default(),
        members: FxHashMap::default(),
        functions: Vec::new(),
        inputs: Vec::new(),
        exceptions: Vec::new(),
    };
    surroundings.finish()
}

struct Surroundings<'a, 'py> {
    call: &'a Call<'a, 'py>,
    history: &'a History,
    survey: Survey<'py>,
    guards: Vec<(Place, Expected)>,
    values: Vec<Option<Object<'py>>>,
    /// By the address of a function or of what holds names.
    first_slots: FxHashMap<usize, Slot>,
    /// By holder and name, so that a global of two functions is one input.
    members: FxHashMap<(Slot, String), Option<(Binding, Slot)>>,
    functions: Vec<(Slot, Arc<Definition>)>,
    inputs: Vec<Type>,
    exceptions: Vec<Py<PyAny>>,
}

impl<'py> Surroundings<'_, 'py> {
    fn finish(mut self) -> PyResult<Surveyed> {
        let (call, py) = (self.call, self.call.py());
        let slot = self.read(Place::Function);
        let name = call.function.getattr("__qualname__")?.to_string();
        if let Binding::Refused(reason) = self.function(slot, &name)? {
            return Err(unsupported(py, reason));
        }
        let (definition, mut args, mut keywords) = (self.functions[0].1.clone(), vec![], vec![]);
        for position in 0..call.args.len() {
            let parameter = definition.parameters.get(position).cloned();
            let parameter = parameter.unwrap_or_else(|| format!("args[{position}]"));
            args.push(self.argument(Place::Argument(position), &parameter, &name)?);
        }
        for key in call.keywords.into_iter().flat_map(|keywords| keywords.keys()) {
            let parameter = key.extract::<String>()?;
            let binding =
                self.argument(Place::Keyword(self.name(&parameter)), &parameter, &name)?;
            keywords.push((parameter, binding));
        }
        let mut functions = Vec::new();
        while let Some((slot, definition)) = self.functions.get(functions.len()).cloned() {
            let defaults = self.defaults(slot, &definition)?;
            let outer = self.outer(slot, &definition)?;
            functions.push(Function { source: definition.source.clone(), outer, defaults });
        }
        let mixes_access = self.survey.mixes_access();
        let classes = self.survey.finish().map_err(|reason| unsupported(py, reason))?;
        Ok(Surveyed {
            program: Program { functions, args, keywords, inputs: self.inputs, classes },
            guards: Guards { counts: call.counts(), all: self.guards },
            exceptions: self.exceptions,
            mixes_access,
        })
    }

    fn name(&self, name: &str) -> Py<PyString> {
        PyString::intern(self.call.py(), name).unbind()
    }

    fn read(&mut self, place: Place) -> Slot {
        let value = place.read(self.call, &self.values);
        self.values.push(value);
        self.guards.push((place, Expected::Anything));
        self.values.len() - 1
    }

    fn attribute(&mut self, holder: Slot, name: &str) -> Slot {
        self.read(Place::Attribute(holder, self.name(name)))
    }

    fn expect(&mut self, slot: Slot, expected: Expected) {
        self.guards[slot].1 = expected;
    }

    fn value(&self, slot: Slot) -> Object<'py> {
        self.values[slot]
            .clone()
            .unwrap_or_else(|| self.call.py().None().into_bound(self.call.py()))
    }

    /// The first slot with the same object, which it must have in later calls too.
    fn first_of(&mut self, slot: Slot) -> Slot {
        let address = self.value(slot).as_ptr().addr();
        let first = *self.first_slots.entry(address).or_insert(slot);
        if first != slot {
            self.expect(slot, Expected::SameAs(first));
        }
        first
    }

    fn argument(&mut self, place: Place, parameter: &str, function: &str) -> PyResult<Binding> {
        let slot = self.read(place);
        match self.bind(slot, parameter, None)? {
            Binding::Refused(reason) => {
                Err(unsupported(self.call.py(), format!("{function}: the argument {reason}")))
            }
            binding => Ok(binding),
        }
    }

    fn defaults(&mut self, slot: Slot, user: &Definition) -> PyResult<FxHashMap<String, Binding>> {
        let (function, mut places) = (self.value(slot), Vec::new());
        if let Ok(values) = function.getattr("__defaults__")?.cast_into::<PyTuple>() {
            let holder = self.attribute(slot, "__defaults__");
            self.expect(holder, Expected::TupleOf(values.len()));
            for (name, position) in user.parameters.iter().rev().zip((0..values.len()).rev()) {
                places.push((name.clone(), Place::Item(holder, position)));
            }
        }
        if let Ok(values) = function.getattr("__kwdefaults__")?.cast_into::<PyDict>() {
            let holder = self.attribute(slot, "__kwdefaults__");
            for name in values.keys().extract::<Vec<String>>()? {
                let place = Place::Entry(holder, self.name(&name));
                places.push((name, place));
            }
        }
        let mut defaults = FxHashMap::default();
        for (name, place) in places {
            let slot = self.read(place);
            let binding = self.bind(slot, &name, Some(user))?;
            defaults.insert(name, binding);
        }
        Ok(defaults)
    }

    fn outer(&mut self, function: Slot, user: &Definition) -> PyResult<FxHashMap<String, Binding>> {
        let (mut outer, mut scopes) = (FxHashMap::default(), FxHashMap::default());
        let mut firsts: FxHashMap<&str, Option<(Binding, Slot)>> = FxHashMap::default();
        for path in user.source.paths() {
            if !firsts.contains_key(path[0]) {
                firsts.insert(path[0], self.variable(function, user, path[0], &mut scopes)?);
            }
            let (mut found, mut len) = (firsts[path[0]].clone(), 1);
            while let Some((binding, slot)) = found.take() {
                if let (Binding::Module, Some(name)) = (&binding, path.get(len)) {
                    let (label, place) =
                        (path[..=len].join("."), Place::Attribute(slot, self.name(name)));
                    let missing = (Binding::Refused(format!("`{label}` does not exist")), slot);
                    found = self.member((slot, name), place, &label, user)?.or(Some(missing));
                }
                outer.insert(path[..len].join("."), binding);
                len += 1;
            }
        }
        Ok(outer)
    }

    /// Looks a name up as Python does. `scopes` has the attributes of the function read so far.
    fn variable(
        &mut self,
        function: Slot,
        user: &Definition,
        name: &str,
        scopes: &mut FxHashMap<&'static str, Slot>,
    ) -> PyResult<Option<(Binding, Slot)>> {
        let mut scope = |this: &mut Self, attribute: &'static str| {
            *scopes.entry(attribute).or_insert_with(|| {
                let slot = this.attribute(function, attribute);
                this.first_of(slot)
            })
        };
        if let Some(position) = user.cells.iter().position(|cell| cell == name) {
            let closure = scope(self, "__closure__");
            let cell = self.read(Place::Item(closure, position));
            let cell = self.first_of(cell);
            let place = Place::Attribute(cell, self.name("cell_contents"));
            return self.member((cell, ""), place, name, user);
        }
        if user.globals.iter().any(|global| global == name) {
            for attribute in ["__globals__", "__builtins__"] {
                let holder = scope(self, attribute);
                let place = Place::Entry(holder, self.name(name));
                if let Some(found) = self.member((holder, name), place, name, user)? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// What a holder has under a name, and the slot through which its own attributes are read.
    fn member(
        &mut self,
        (holder, name): (Slot, &str),
        place: Place,
        label: &str,
        user: &Definition,
    ) -> PyResult<Option<(Binding, Slot)>> {
        let key = (holder, name.to_owned());
        if let Some(found) = self.members.get(&key) {
            return Ok(found.clone());
        }
        let slot = self.read(place);
        let found = match self.values[slot].clone() {
            None => {
                self.expect(slot, Expected::Absent);
                None
            }
            Some(module) if module.is_instance_of::<PyModule>() => {
                self.expect(slot, Expected::Object(module.unbind()));
                Some((Binding::Module, self.first_of(slot)))
            }
            Some(_) => Some((self.bind(slot, label, Some(user))?, slot)),
        };
        self.members.insert(key, found.clone());
        Ok(found)
    }

    /// What the value in the last slot stands for. An argument has no `user`.
    fn bind(&mut self, slot: Slot, label: &str, user: Option<&Definition>) -> PyResult<Binding> {
        let (py, value) = (self.call.py(), self.value(slot));
        if self.call.known.sort_of(&value).is_some() {
            return self.data(slot, label, user);
        }
        if is_jitted(&value) || value.is_instance_of::<Fused>() {
            self.expect(slot, Expected::InstanceOf(value.get_type().into_any().unbind()));
            let wrapped = self.attribute(slot, "__wrapped__");
            return self.bind(wrapped, label, user);
        }
        // SAFETY: the object is alive.
        let binding = if unsafe { ffi::PyExceptionClass_Check(value.as_ptr()) } != 0 {
            self.exceptions.push(value.clone().unbind());
            Binding::Exception(self.exceptions.len() - 1)
        } else if let Some(name) = builtin_name(&value)? {
            Binding::Builtin(name.into())
        } else if value.get_type().is(from_python!(py, "types", "FunctionType")?) {
            return self.function(slot, label);
        } else {
            return Ok(Binding::Refused(format!("`{label}` {}", why_refused(&value)?)));
        };
        self.expect(slot, Expected::Object(value.unbind()));
        Ok(binding)
    }

    fn data(&mut self, slot: Slot, label: &str, user: Option<&Definition>) -> PyResult<Binding> {
        let (known, value) = (self.call.known, self.value(slot));
        if let Some(user) = user {
            if let Some(constant) = known.constant_of(&value) {
                if self.history.is_steady(user, label, &constant) {
                    self.expect(slot, Expected::Constant(value.unbind(), constant.clone()));
                    return Ok(Binding::Constant(constant));
                }
            } else if known.sort_of(&value) == Some(Sort::Number(Kind::Int)) {
                let nearest = if value.lt(0)? { i128::MIN } else { i128::MAX };
                let huge = value.extract::<i128>().unwrap_or(nearest);
                self.expect(slot, Expected::Object(value.unbind()));
                return Ok(Binding::Huge(huge));
            }
        }
        match self.survey.input(value, label) {
            Ok(ty) => {
                self.expect(slot, Expected::Input);
                self.inputs.push(ty);
                Ok(Binding::Input(self.inputs.len() - 1))
            }
            Err(Refusal::Unsupported(reason)) => Ok(Binding::Refused(reason)),
            Err(Refusal::Error(error)) => Err(error),
        }
    }

    /// Its own names are looked up later, so that a long chain of calls takes no stack.
    fn function(&mut self, slot: Slot, label: &str) -> PyResult<Binding> {
        let function = self.value(slot);
        self.expect(slot, Expected::InstanceOf(function.get_type().into_any().unbind()));
        let slot = self.first_of(slot);
        if let Some(number) = self.functions.iter().position(|known| known.0 == slot) {
            return Ok(Binding::Function(number));
        }
        if self.functions.len() == MOST_FUNCTIONS {
            return Ok(Binding::Refused(format!(
                "`{label}` is one of more than {MOST_FUNCTIONS} functions: compile a smaller part"
            )));
        }
        let code = self.attribute(slot, "__code__");
        Ok(match Definition::of(&function, &self.value(code))? {
            Ok(definition) => {
                self.expect(code, Expected::Object(definition.code.clone_ref(function.py())));
                self.functions.push((slot, definition));
                Binding::Function(self.functions.len() - 1)
            }
            Err(reason) => Binding::Refused(format!("`{label}` {reason}")),
        })
    }
}

fn builtin_name(value: &Object<'_>) -> PyResult<Option<String>> {
    let name = from_python!(value.py(), "weld._jit_host", "builtin_name")?.call1((value,))?;
    name.extract::<Option<String>>()
}
