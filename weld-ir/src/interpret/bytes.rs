//! The format of `serialize` and `deserialize`.

use weld_data::{Fault, Literal, Scalar, Type};

use super::dict::Dict;
use super::limits::Memory;
use super::rows::{Rows, literal_at};
use super::slot::Slot;

pub fn serialize(leaves: &[Slot], memory: &Memory) -> Result<Rows, Fault> {
    write_all(leaves, |literal| literal, memory)
}

/// Serializes a key so that all keys that are the same get the same bytes.
pub fn serialize_key(leaves: &[Slot], memory: &Memory) -> Result<Rows, Fault> {
    write_all(leaves, Literal::as_key, memory)
}

type Normalize = fn(Literal) -> Literal;

fn write_all(leaves: &[Slot], normalize: Normalize, memory: &Memory) -> Result<Rows, Fault> {
    let mut out = Rows::new(Scalar::U8.into(), memory)?;
    leaves.iter().try_for_each(|leaf| write(leaf, normalize, &mut out))?;
    Ok(out)
}

fn write(slot: &Slot, normalize: Normalize, out: &mut Rows) -> Result<(), Fault> {
    match slot {
        Slot::Vector(vector) => {
            out.push_bytes(&(vector.len() as i64).to_le_bytes())?;
            vector.leaves().try_for_each(|leaf| write(&leaf, normalize, out))
        }
        Slot::Dict(dict) => {
            out.push_bytes(&(dict.values.len() as i64).to_le_bytes())?;
            dict.serialized_keys().enumerate().try_for_each(|(index, key)| {
                out.push_bytes(key)?;
                dict.values.row(index).try_for_each(|leaf| write(&leaf, normalize, out))
            })
        }
        _ => {
            let literal = normalize(slot.scalar());
            out.push_bytes(&literal.bits().to_le_bytes()[..literal.scalar().size()])
        }
    }
}

/// Adds to `out` the leaves of the value that all of `input` holds.
pub fn deserialize(
    input: &[u8],
    ty: Type,
    memory: &Memory,
    out: &mut Vec<Slot>,
) -> Result<(), Fault> {
    let mut reader = Reader { input, offset: 0, memory };
    reader.value(ty, out)?;
    match reader.left() {
        0 => Ok(()),
        count => Err(Fault::BytesLeftOver { count }),
    }
}

struct Reader<'a> {
    input: &'a [u8],
    offset: usize,
    memory: &'a Memory,
}

impl Reader<'_> {
    fn value(&mut self, ty: Type, out: &mut Vec<Slot>) -> Result<(), Fault> {
        for leaf in ty.leaves() {
            out.push(self.leaf(leaf.ty)?);
        }
        Ok(())
    }

    fn leaf(&mut self, ty: Type) -> Result<Slot, Fault> {
        let mut leaves = Vec::new();
        if let Some(element) = ty.element() {
            let mut rows = Rows::new(element, self.memory)?;
            for _ in 0..self.length()? {
                self.value(element, &mut leaves)?;
                rows.push(leaves.drain(..))?;
            }
            Ok(rows.into())
        } else if let Some((key, value)) = ty.as_dict() {
            let mut dict = Dict::new(key, value, self.memory)?;
            for _ in 0..self.length()? {
                leaves.clear();
                self.value(key, &mut leaves)?;
                self.value(value, &mut leaves)?;
                dict.put(&leaves)?;
            }
            Ok(dict.into())
        } else {
            Ok(self.scalar(ty.as_scalar().expect("no builder is serialized"))?.into())
        }
    }

    fn length(&mut self) -> Result<usize, Fault> {
        let offset = self.offset;
        let length = self.scalar(Scalar::I64)?.bits() as i64;
        let count =
            usize::try_from(length).map_err(|_| Fault::NegativeLength { offset, length })?;
        // Every element takes at least one byte.
        self.require(count)?;
        Ok(count)
    }

    fn scalar(&mut self, scalar: Scalar) -> Result<Literal, Fault> {
        self.require(scalar.size())?;
        let (offset, byte) = (self.offset, self.input[self.offset]);
        if scalar == Scalar::Bool && byte > 1 {
            return Err(Fault::BadBool { offset, byte });
        }
        self.offset += scalar.size();
        Ok(literal_at(&self.input[offset..], scalar))
    }

    fn require(&self, bytes: usize) -> Result<(), Fault> {
        if bytes <= self.left() {
            Ok(())
        } else {
            Err(Fault::InputEndsEarly { len: self.input.len() })
        }
    }

    fn left(&self) -> usize {
        self.input.len() - self.offset
    }
}
