//! The layout of a Rust type, as a constant.

use std::fmt;

use weld_data::{Scalar, Type, TypeKind};

/// How a [`Data`](crate::Data) type lies in memory. It prints as the Weld type that it describes.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A scalar.
    Scalar(Scalar),
    /// The address and the length of some text.
    Str,
    /// The address and the number of elements of this shape.
    Vec(&'static Shape),
    /// A struct.
    Struct {
        /// Its size in bytes.
        size: usize,
        /// Its alignment in bytes.
        align: usize,
        /// The shape and the byte offset of each field.
        fields: &'static [(Shape, usize)],
    },
    /// A dictionary with keys and values of these shapes.
    Dict(&'static Shape, &'static Shape),
}

impl Shape {
    /// Whether values of type `ty` have this layout.
    pub fn describes(&self, ty: Type) -> bool {
        match (*self, ty.kind()) {
            (Shape::Scalar(scalar), _) => ty.as_scalar() == Some(scalar),
            (Shape::Str, _) => ty.element() == Some(Scalar::I8.into()),
            (Shape::Vec(shape), &TypeKind::Vec(element)) => shape.describes(element),
            (Shape::Struct { size, align, fields }, TypeKind::Struct(types)) => {
                (size, align, fields.len()) == (ty.size(), ty.align(), types.len())
                    && fields.iter().zip(ty.fields()).all(|((shape, at), (field, offset))| {
                        *at == offset && shape.describes(field)
                    })
            }
            (Shape::Dict(keys, values), &TypeKind::Dict(key, value)) => {
                keys.describes(key) && values.describes(value)
            }
            _ => false,
        }
    }

    pub(crate) fn to_type(self) -> Type {
        match self {
            Shape::Scalar(scalar) => scalar.into(),
            Shape::Str => Type::str(),
            Shape::Vec(element) => Type::vec(element.to_type()),
            Shape::Struct { fields, .. } => {
                Type::structure(fields.iter().map(|(field, _)| field.to_type()))
            }
            Shape::Dict(key, value) => Type::dict(key.to_type(), value.to_type()),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = self.to_type();
        let note = if self.describes(ty) { "" } else { " in a layout other than C's" };
        write!(f, "{ty}{note}")
    }
}
