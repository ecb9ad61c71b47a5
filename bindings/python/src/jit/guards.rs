//! What must hold for a variant to serve a call, and where its inputs are.
//!
//! Each guard reads one value from the call or from an earlier guard's value. A function is known
//! by its code, so a lambda that is made anew for each call still fits.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use smallvec::SmallVec;
use weld_loops::Constant;

use super::objects::{Known, Object};

/// The number of a guard, and so of the value that it reads.
pub type Slot = usize;
pub type Inputs<'py> = SmallVec<[Object<'py>; 8]>;

pub struct Call<'a, 'py> {
    pub function: &'a Object<'py>,
    pub args: &'a Bound<'py, PyTuple>,
    pub keywords: Option<&'a Bound<'py, PyDict>>,
    pub known: &'static Known,
}

impl<'py> Call<'_, 'py> {
    pub fn py(&self) -> Python<'py> {
        self.function.py()
    }

    /// How many arguments come by position, and how many by name.
    pub fn counts(&self) -> [usize; 2] {
        [self.args.len(), self.keywords.map_or(0, |keywords| keywords.len())]
    }
}

/// Where a value is.
pub enum Place {
    Function,
    Argument(usize),
    Keyword(Py<PyString>),
    Attribute(Slot, Py<PyString>),
    /// In a dictionary.
    Entry(Slot, Py<PyString>),
    /// In a tuple.
    Item(Slot, usize),
}

impl Place {
    pub fn read<'py>(
        &self,
        call: &Call<'_, 'py>,
        values: &[Option<Object<'py>>],
    ) -> Option<Object<'py>> {
        let py = call.py();
        match self {
            Place::Function => Some(call.function.clone()),
            Place::Argument(position) => call.args.get_item(*position).ok(),
            Place::Keyword(name) => call.keywords?.get_item(name.bind(py)).ok()?,
            Place::Attribute(slot, name) => values[*slot].as_ref()?.getattr(name.bind(py)).ok(),
            Place::Entry(slot, name) => {
                values[*slot].as_ref()?.cast::<PyDict>().ok()?.get_item(name.bind(py)).ok()?
            }
            Place::Item(slot, position) => {
                values[*slot].as_ref()?.cast::<PyTuple>().ok()?.get_item(*position).ok()
            }
        }
    }
}

pub enum Expected {
    /// It only leads to other values, or the program never reaches it.
    Anything,
    Absent,
    /// Its type is checked as it is imported.
    Input,
    Object(Py<PyAny>),
    /// This object, or another of the same value.
    Constant(Py<PyAny>, Constant),
    InstanceOf(Py<PyAny>),
    TupleOf(usize),
    SameAs(Slot),
}

impl Expected {
    fn holds(&self, value: &Object<'_>, values: &[Option<Object<'_>>], known: &Known) -> bool {
        let raw = value.as_ptr();
        match self {
            Expected::Anything | Expected::Input => true,
            Expected::Absent => false,
            Expected::Object(object) => object.as_ptr() == raw,
            Expected::Constant(object, constant) => {
                object.as_ptr() == raw || known.constant_of(value).as_ref() == Some(constant)
            }
            Expected::InstanceOf(class) => class.as_ptr() == value.get_type_ptr().cast(),
            Expected::TupleOf(len) => value.cast::<PyTuple>().is_ok_and(|it| it.len() == *len),
            Expected::SameAs(slot) => values[*slot].as_ref().is_some_and(|it| it.as_ptr() == raw),
        }
    }
}

pub struct Guards {
    pub counts: [usize; 2],
    pub all: Vec<(Place, Expected)>,
}

impl Guards {
    /// The values of the inputs, if all guards hold.
    pub fn inputs<'py>(&self, call: &Call<'_, 'py>) -> Option<Inputs<'py>> {
        if call.counts() != self.counts {
            return None;
        }
        let mut values = SmallVec::<[Option<Object<'py>>; 32]>::new();
        let mut inputs = Inputs::new();
        for (place, expected) in &self.all {
            let value = place.read(call, &values);
            let holds = match &value {
                Some(value) => expected.holds(value, &values, call.known),
                None => matches!(expected, Expected::Anything | Expected::Absent),
            };
            if !holds {
                return None;
            }
            if matches!(expected, Expected::Input) {
                inputs.extend(value.clone());
            }
            values.push(value);
        }
        Some(inputs)
    }
}
