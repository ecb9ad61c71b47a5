//! The storage of a vector, a builder or a dictionary's values.

use weld_data::{Fault, Literal, Scalar, Type};

use super::limits::{Charge, Memory};
use super::slot::Slot;

/// A growing sequence of values of one type, each given and read as its leaves.
pub struct Rows {
    element: Type,
    len: usize,
    /// The leaves that are scalars, little-endian and without padding, row after row.
    scalars: Vec<u8>,
    /// The other leaves, row after row.
    nested: Vec<Slot>,
    /// How much of `scalars` and of `nested` one row takes.
    row_size: (u32, u32),
    charge: Charge,
}

impl Rows {
    pub fn new(element: Type, memory: &Memory) -> Result<Rows, Fault> {
        let mut charge = memory.charge();
        charge.add(size_of::<Rows>())?;
        let mut row_size = (0, 0);
        for leaf in element.leaves() {
            match leaf.ty.as_scalar() {
                Some(scalar) => row_size.0 += scalar.size() as u32,
                None => row_size.1 += 1,
            }
        }
        Ok(Rows { element, len: 0, scalars: Vec::new(), nested: Vec::new(), row_size, charge })
    }

    /// `byte` is `i8` or `u8`.
    pub fn of_bytes(byte: Scalar, bytes: &[u8], memory: &Memory) -> Result<Rows, Fault> {
        let mut rows = Rows::new(byte.into(), memory)?;
        rows.push_bytes(bytes)?;
        Ok(rows)
    }

    pub fn element(&self) -> Type {
        self.element
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The contents, if the elements are bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.scalars
    }

    /// Adds elements, if they are bytes.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.charge.reserve(&mut self.scalars, bytes.len())?;
        self.scalars.extend_from_slice(bytes);
        self.len += bytes.len();
        Ok(())
    }

    pub fn push(&mut self, leaves: impl IntoIterator<Item = Slot>) -> Result<(), Fault> {
        self.charge.reserve(&mut self.scalars, self.row_size.0 as usize)?;
        self.charge.reserve(&mut self.nested, self.row_size.1 as usize)?;
        for leaf in leaves {
            match leaf {
                Slot::Scalar(literal) => self.scalars.extend(bytes_of(literal)),
                nested => self.nested.push(nested),
            }
        }
        self.len += 1;
        Ok(())
    }

    pub fn row(&self, index: usize) -> impl Iterator<Item = Slot> {
        places(self.element, self.row_size, index).map(|place| self.read(place))
    }

    /// Replaces each leaf of a row by `combine(old, new)`.
    pub fn update(&mut self, index: usize, leaves: &[Slot], combine: impl Fn(Slot, &Slot) -> Slot) {
        for (place, new) in places(self.element, self.row_size, index).zip(leaves) {
            let combined = combine(self.read(place), new);
            match place {
                Place::Scalar(_, at) => (self.scalars[at..].iter_mut())
                    .zip(bytes_of(combined.scalar()))
                    .for_each(|(old, new)| *old = new),
                Place::Nested(at) => self.nested[at] = combined,
            }
        }
    }

    fn read(&self, place: Place) -> Slot {
        match place {
            Place::Scalar(scalar, at) => literal_at(&self.scalars[at..], scalar).into(),
            Place::Nested(at) => self.nested[at].clone(),
        }
    }
}

#[derive(Clone, Copy)]
enum Place {
    Scalar(Scalar, usize),
    Nested(usize),
}

fn places(element: Type, row_size: (u32, u32), index: usize) -> impl Iterator<Item = Place> {
    let (mut byte, mut nested) = (index * row_size.0 as usize, index * row_size.1 as usize);
    element.leaves().iter().map(move |leaf| match leaf.ty.as_scalar() {
        Some(scalar) => {
            byte += scalar.size();
            Place::Scalar(scalar, byte - scalar.size())
        }
        None => {
            nested += 1;
            Place::Nested(nested - 1)
        }
    })
}

fn bytes_of(literal: Literal) -> impl Iterator<Item = u8> {
    literal.bits().to_le_bytes().into_iter().take(literal.scalar().size())
}

/// The scalar that `bytes` begins with.
pub fn literal_at(bytes: &[u8], scalar: Scalar) -> Literal {
    // One load where there is room for it: `from_bits` drops the bytes that follow the scalar.
    let bits = match bytes.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    };
    Literal::from_bits(scalar, bits)
}
