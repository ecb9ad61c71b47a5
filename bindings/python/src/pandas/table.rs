//! A frame or a series that is put off.

use pyo3::prelude::*;
use weld::ForkSafeMutex;
use weld_frame::{Column, Frame, Label};

use super::glue;
use super::labels::{LabelType, labels_to_python};
use crate::operations::{Deferral, refuse};

/// A series is a frame of one column, whose label is its name.
#[derive(Clone)]
pub struct Shape {
    pub frame: Frame,
    pub is_series: bool,
    pub label_type: LabelType,
}

pub struct Table {
    pub shape: Shape,
    /// Makes the result of the frame or the series, if that is something else.
    pub finish: Option<Py<PyAny>>,
    /// The result. No other code has it, so it never changes.
    object: ForkSafeMutex<Option<Py<PyAny>>>,
}

impl Table {
    pub fn new(shape: Shape, finish: Option<Py<PyAny>>) -> Table {
        Table { shape, finish, object: ForkSafeMutex::new(None) }
    }

    pub fn object<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.object.lock().as_ref().map(|object| object.bind(py).clone())
    }

    pub fn is_evaluated(&self) -> bool {
        self.object.lock().is_some()
    }

    pub fn complete(&self, object: Bound<'_, PyAny>) {
        let old = self.object.lock().replace(object.unbind());
        drop(old);
    }
}

impl Shape {
    /// With labels whose type is inferred.
    pub fn new(frame: Frame, is_series: bool) -> Shape {
        Shape { label_type: LabelType::of(&frame), frame, is_series }
    }

    /// Of the same kind.
    pub fn with(&self, frame: Frame) -> Shape {
        Shape { label_type: self.label_type.widened_for(&frame), frame, is_series: self.is_series }
    }

    /// A frame that has labels of this one, and perhaps more.
    pub fn with_frame(&self, frame: Frame) -> Deferral<Shape> {
        if frame.position(&Label::None).is_some() {
            return refuse("a column without a label");
        }
        Ok(Shape { is_series: false, ..self.with(frame) })
    }

    /// A series of the rows of `frame`.
    pub fn series(frame: &Frame, name: Label, column: Column) -> Deferral<Shape> {
        Ok(Shape::new(frame.with_columns(vec![(name, column)])?, true))
    }

    /// pandas' index of its labels.
    pub fn columns_index<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let labels = labels_to_python(py, &self.labels())?;
        glue!(py, "building", "columns_index")?.call1((labels, self.label_type as usize))
    }

    pub fn labels(&self) -> Vec<Label> {
        self.frame.columns().iter().map(|(label, _)| label.clone()).collect()
    }

    /// The name and the values of a series.
    pub fn only(&self) -> Deferral<&(Label, Column)> {
        if self.is_series {
            Ok(&self.frame.columns()[0])
        } else {
            refuse("this operation on a frame")
        }
    }

    pub fn as_frame(&self) -> Deferral<&Frame> {
        if self.is_series { refuse("this operation on a series") } else { Ok(&self.frame) }
    }

    /// With each column changed.
    pub fn map(
        &self,
        mut change: impl FnMut(&Label, &Column) -> Deferral<Column>,
    ) -> Deferral<Shape> {
        let changed =
            |(label, column): &(Label, Column)| Ok((label.clone(), change(label, column)?));
        let columns = self.frame.columns().iter().map(changed).collect::<Deferral<_>>()?;
        Ok(self.with(self.frame.with_columns(columns)?))
    }
}
