//! Between the host's [`Value`]s and the interpreter's leaves.

use weld_data::{Fault, Scalar, Type, TypeKind, Value};

use super::dict::Dict;
use super::limits::{Charge, Memory};
use super::rows::Rows;
use super::slot::Slot;

/// Adds the leaves of `value`, which has the type `ty`, to `out`.
pub fn import(value: &Value, ty: Type, memory: &Memory, out: &mut Vec<Slot>) -> Result<(), Fault> {
    match (value, ty.kind()) {
        (Value::Scalar(literal), _) => out.push(Slot::Scalar(*literal)),
        (Value::Str(bytes), _) => out.push(Rows::of_bytes(Scalar::I8, bytes, memory)?.into()),
        (Value::Struct(fields), _) => {
            for (field, (ty, _)) in fields.iter().zip(ty.fields()) {
                import(field, ty, memory, out)?;
            }
        }
        (Value::Vec(items), &TypeKind::Vec(element)) => {
            let (mut rows, mut leaves) = (Rows::new(element, memory)?, Vec::new());
            for item in items {
                import(item, element, memory, &mut leaves)?;
                rows.push(leaves.drain(..))?;
            }
            out.push(rows.into());
        }
        (Value::Dict(entries), &TypeKind::Dict(key, value)) => {
            let (mut dict, mut leaves) = (Dict::new(key, value, memory)?, Vec::new());
            for entry in entries {
                leaves.clear();
                import(&entry.0, key, memory, &mut leaves)?;
                import(&entry.1, value, memory, &mut leaves)?;
                dict.put(&leaves)?;
            }
            out.push(dict.into());
        }
        _ => unreachable!("the value does not have the type {ty}"),
    }
    Ok(())
}

/// Takes a value of type `ty` from `leaves`. A `Value` shares nothing, so it can be far larger than
/// they are, and `charge` pays for it.
pub fn export(
    ty: Type,
    leaves: &mut dyn Iterator<Item = Slot>,
    charge: &mut Charge,
) -> Result<Value, Fault> {
    if let TypeKind::Struct(fields) = ty.kind() {
        let field = |index, charge: &mut Charge| export(fields[index], leaves, charge);
        return collect(fields.len(), charge, field).map(Value::Struct);
    }
    let slot = leaves.next().expect("there is a slot for each leaf");
    match *ty.kind() {
        TypeKind::Str => {
            let bytes = slot.vector().bytes();
            collect(bytes.len(), charge, |index, _| Ok(bytes[index])).map(Value::Str)
        }
        TypeKind::Vec(element) => {
            let vector = slot.vector();
            let item = |index, charge: &mut Charge| export(element, &mut vector.row(index), charge);
            collect(vector.len(), charge, item).map(Value::Vec)
        }
        TypeKind::Dict(key, value) => {
            let entries = slot.dict().entries(charge.memory())?;
            let entry = |index, charge: &mut Charge| {
                let mut leaves = entries.row(index);
                Ok((export(key, &mut leaves, charge)?, export(value, &mut leaves, charge)?))
            };
            collect(entries.len(), charge, entry).map(Value::Dict)
        }
        _ => Ok(Value::Scalar(slot.scalar())),
    }
}

fn collect<T>(
    count: usize,
    charge: &mut Charge,
    mut item: impl FnMut(usize, &mut Charge) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    let mut items = Vec::new();
    charge.reserve(&mut items, count)?;
    for index in 0..count {
        items.push(item(index, charge)?);
    }
    Ok(items)
}
