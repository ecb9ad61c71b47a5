//! The types of a column that no parameter names, as in the REPL.

use arrow_schema::DataType;
use weld::{Scalar, Type};

use super::nested;
use super::source::Source;

impl Source {
    /// The types that may fit a name, the best first.
    pub fn likely_types(&self, position: usize) -> Vec<Type> {
        let table = self.files().first().map(|file| &file.table);
        let plain = [Scalar::I64.into(), Scalar::F64.into(), Scalar::Bool.into()];
        let stated = table.and_then(|it| type_of(&it.data_type(position)?));
        let elements = stated.map_or(plain.to_vec(), |it| vec![it]);
        let flagged = elements.iter().map(|&it| Type::structure([Scalar::Bool.into(), it]));
        let all: Vec<_> = elements.iter().copied().chain(flagged).chain([Type::str()]).collect();
        let vectors = all.iter().map(|&it| Type::vec(it));
        match table.map(|_| self.is_scalar(position)) {
            Some(true) => all,
            Some(false) => vectors.collect(),
            None => vectors.chain(plain).chain([Type::str()]).collect(),
        }
    }
}

/// The type that takes a column's values.
fn type_of(stored: &DataType) -> Option<Type> {
    Some(match stored {
        _ if nested::is_text(stored) => Type::str(),
        DataType::Boolean => Scalar::Bool.into(),
        DataType::Dictionary(_, values) => type_of(values)?,
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Type::vec(type_of(item.data_type())?)
        }
        DataType::Struct(fields) if !fields.is_empty() => Type::structure(
            fields.iter().map(|it| type_of(it.data_type())).collect::<Option<Vec<_>>>()?,
        ),
        DataType::Map(entries, _) => {
            let mut pair = type_of(entries.data_type())?.fields().map(|it| it.0);
            Type::dict(pair.next()?, pair.next()?)
        }
        _ if stored.is_decimal() => Scalar::F64.into(),
        _ => weld::arrow::scalar_of(stored).unwrap_or(Scalar::F64).into(),
    })
}
