//! Arrow's types, by how their values lie in memory.

use std::slice;

use arrow_schema::{DataType, Field, FieldRef};
use weld_data::{Scalar, Type, TypeKind};

use crate::{Error, ErrorKind};

/// Deeper types are refused, so that walking one needs little stack.
pub const DEEPEST: usize = 64;

const NUMBERS: [(Scalar, DataType); 10] = [
    (Scalar::I8, DataType::Int8),
    (Scalar::I16, DataType::Int16),
    (Scalar::I32, DataType::Int32),
    (Scalar::I64, DataType::Int64),
    (Scalar::U8, DataType::UInt8),
    (Scalar::U16, DataType::UInt16),
    (Scalar::U32, DataType::UInt32),
    (Scalar::U64, DataType::UInt64),
    (Scalar::F32, DataType::Float32),
    (Scalar::F64, DataType::Float64),
];

/// Where each row of text or of a list starts and ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Bounds {
    /// At offsets of this type.
    Offsets(Scalar),
    Fixed(usize),
}

#[derive(Clone, Copy)]
pub enum Layout<'t> {
    Numbers(Scalar),
    Bits,
    /// The type is that of a row: `str` or `vec[u8]`.
    Bytes(Type, Bounds),
    Views(Type),
    List(&'t FieldRef, Bounds),
    Struct(&'t [FieldRef]),
    /// The types of the keys and of the values.
    Dictionary(Scalar, &'t DataType),
}

impl<'t> Layout<'t> {
    pub fn of(data_type: &'t DataType, path: &[&str]) -> Result<Layout<'t>, Error> {
        if path.len() > DEEPEST {
            return Err(super::refusal(&[], format_args!("has more than {DEEPEST} levels")));
        }
        let unknown = || super::refusal(path, format_args!("has the unsupported type {data_type}"));
        Layout::find(data_type).ok_or_else(unknown)
    }

    fn find(data_type: &'t DataType) -> Option<Layout<'t>> {
        use DataType::*;
        let [short, long] = [Scalar::I32, Scalar::I64].map(Bounds::Offsets);
        let fixed = |size: &i32| usize::try_from(*size).ok().map(Bounds::Fixed);
        let bytes = || Type::vec(Scalar::U8.into());
        Some(match data_type {
            Boolean => Layout::Bits,
            Utf8 => Layout::Bytes(Type::str(), short),
            LargeUtf8 => Layout::Bytes(Type::str(), long),
            Utf8View => Layout::Views(Type::str()),
            Binary => Layout::Bytes(bytes(), short),
            LargeBinary => Layout::Bytes(bytes(), long),
            FixedSizeBinary(size) => Layout::Bytes(bytes(), fixed(size)?),
            BinaryView => Layout::Views(bytes()),
            List(item) | Map(item, _) => Layout::List(item, short),
            LargeList(item) => Layout::List(item, long),
            FixedSizeList(item, size) => Layout::List(item, fixed(size)?),
            Struct(fields) if !fields.is_empty() => Layout::Struct(fields),
            Dictionary(key, value) => Layout::Dictionary(scalar_of(key)?, value),
            _ => Layout::Numbers(scalar_of(data_type)?),
        })
    }

    pub fn bounds(self) -> Option<Bounds> {
        match self {
            Layout::Bytes(_, bounds) | Layout::List(_, bounds) => Some(bounds),
            _ => None,
        }
    }

    pub fn children(self) -> &'t [FieldRef] {
        match self {
            Layout::List(item, _) => slice::from_ref(item),
            Layout::Struct(fields) => fields,
            _ => &[],
        }
    }
}

/// The numbers that an array of this type is a plain vector of, if it is one. Dates, times,
/// timestamps and durations are their integers.
pub fn scalar_of(data_type: &DataType) -> Option<Scalar> {
    use DataType::*;
    match data_type {
        Date32 | Time32(_) => Some(Scalar::I32),
        Date64 | Time64(_) | Timestamp(..) | Duration(_) => Some(Scalar::I64),
        _ => NUMBERS.iter().find(|(_, number)| number == data_type).map(|&(scalar, _)| scalar),
    }
}

/// The field that [`export`](super::export) uses for a vector of this type. Nothing in it is
/// nullable, offsets have 64 bits, and a struct's fields are named `0`, `1` and so on.
pub fn field_of(vector: Type) -> Result<Field, Error> {
    let field = match *vector.kind() {
        TypeKind::Vec(row) if row.depth() <= DEEPEST => field("", row),
        _ => None,
    };
    field.ok_or_else(|| {
        Error::new(ErrorKind::Signature, format_args!("{vector} cannot be an Arrow array"))
    })
}

fn field(name: &str, row: Type) -> Option<Field> {
    let data_type = match row.kind() {
        TypeKind::Scalar(Scalar::Bool) => DataType::Boolean,
        TypeKind::Scalar(scalar) => NUMBERS.into_iter().find(|(own, _)| own == scalar)?.1,
        TypeKind::Str => DataType::LargeUtf8,
        TypeKind::Vec(item) => DataType::LargeList(field("item", *item)?.into()),
        TypeKind::Struct(types) => {
            let fields = types.iter().enumerate().map(|(index, &ty)| field(&index.to_string(), ty));
            DataType::Struct(fields.collect::<Option<_>>()?)
        }
        _ => return None,
    };
    Some(Field::new(name, data_type, false))
}
