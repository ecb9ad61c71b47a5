//! `serialize` and `deserialize`. The language specification gives the format.

use weld_data::{Fault, Scalar, Type};

use crate::builders::Buffer;
use crate::keyed::Dict;
use crate::memory::Arena;
use crate::raw::{self, RawVec};
use crate::task::Task;

const LENGTH_BYTES: usize = size_of::<i64>();

/// # Safety
/// `at` points to a value of type `ty`.
pub unsafe fn serialize(
    task: &mut Task<'_>,
    home: usize,
    ty: Type,
    at: *const u8,
) -> Result<RawVec, Fault> {
    let mut writer = Writer { task, output: Buffer::new(home) };
    // SAFETY: passed on from the caller.
    unsafe { writer.value(ty, at)? };
    Ok(writer.output.contents())
}

/// # Safety
/// `at` has room for a value of type `ty`.
pub unsafe fn deserialize(
    arenas: &mut [Arena],
    home: usize,
    ty: Type,
    input: &[u8],
    at: *mut u8,
) -> Result<(), Fault> {
    let mut reader = Reader { arenas, home, input, offset: 0 };
    // SAFETY: passed on from the caller.
    unsafe { reader.value(ty, at)? };
    match input.len() - reader.offset {
        0 => Ok(()),
        count => Err(Fault::BytesLeftOver { count }),
    }
}

struct Writer<'t, 'a> {
    task: &'t mut Task<'a>,
    output: Buffer,
}

impl Writer<'_, '_> {
    unsafe fn value(&mut self, ty: Type, at: *const u8) -> Result<(), Fault> {
        for leaf in ty.leaves() {
            // SAFETY: each leaf is read as its own type.
            unsafe {
                let at = at.add(leaf.offset);
                if let Some(element) = leaf.ty.element() {
                    self.vector(element, RawVec::read(at))?;
                } else if let Some((key, value)) = leaf.ty.as_dict() {
                    let dict = at.cast::<*const Dict>().read();
                    self.vector(Type::structure([key, value]), (*dict).contents())?;
                } else {
                    self.bytes(std::slice::from_raw_parts(at, leaf.ty.size()))?;
                }
            }
        }
        Ok(())
    }

    unsafe fn vector(&mut self, element: Type, vector: RawVec) -> Result<(), Fault> {
        self.task.poll()?;
        self.bytes(&vector.len.to_le_bytes())?;
        // SAFETY: these are the vector's own elements.
        unsafe {
            if raw::is_packed(element) {
                return self.bytes(vector.bytes(element));
            }
            vector.elements(element).try_for_each(|at| self.value(element, at))
        }
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let room = self.output.extend(&mut self.task.arenas, bytes.len(), 1)?;
        // SAFETY: the room was just made.
        unsafe { raw::copy(bytes.as_ptr(), room, bytes.len()) };
        Ok(())
    }
}

struct Reader<'a> {
    arenas: &'a mut [Arena],
    home: usize,
    input: &'a [u8],
    offset: usize,
}

impl<'a> Reader<'a> {
    unsafe fn value(&mut self, ty: Type, at: *mut u8) -> Result<(), Fault> {
        for leaf in ty.leaves() {
            // SAFETY: each leaf is written as its own type.
            unsafe {
                let at = at.add(leaf.offset);
                if let Some(element) = leaf.ty.element() {
                    self.vector(element)?.write(at);
                } else if let Some((key, value)) = leaf.ty.as_dict() {
                    at.cast::<*mut Dict>().write(self.dict(key, value)?);
                } else {
                    let (offset, bytes) = (self.offset, self.take(leaf.ty.size())?);
                    if is_bool(leaf.ty) && bytes[0] > 1 {
                        return Err(Fault::BadBool { offset, byte: bytes[0] });
                    }
                    raw::copy(bytes.as_ptr(), at, bytes.len());
                }
            }
        }
        Ok(())
    }

    fn vector(&mut self, element: Type) -> Result<RawVec, Fault> {
        let len = self.length(element)?;
        let vector = RawVec { data: self.arenas[self.home].allocate(len, element.size())?, len };
        // SAFETY: the vector has room for its elements.
        unsafe {
            if raw::is_packed(element) && !element.leaves().iter().any(|leaf| is_bool(leaf.ty)) {
                let bytes = self.take(len * element.size())?;
                raw::copy(bytes.as_ptr(), vector.data, bytes.len());
            } else {
                vector.elements(element).try_for_each(|at| self.value(element, at))?;
            }
        }
        Ok(vector)
    }

    fn dict(&mut self, key: Type, value: Type) -> Result<*mut Dict, Fault> {
        let entry = Type::structure([key, value]);
        let len = self.length(entry)?;
        let Reader { arenas, home, input, offset } = self;
        // SAFETY: the room that `collect` gives holds one entry.
        unsafe {
            Dict::collect(arenas, *home, (key, value), len, |arenas, room| {
                let mut reader = Reader { arenas, home: *home, input, offset: *offset };
                reader.value(entry, room)?;
                *offset = reader.offset;
                Ok(())
            })
        }
    }

    /// Reads a length, and checks that the rest of the input could hold that many elements.
    fn length(&mut self, element: Type) -> Result<usize, Fault> {
        let offset = self.offset;
        let length = i64::from_le_bytes(self.take(LENGTH_BYTES)?.try_into().expect("eight bytes"));
        let len = usize::try_from(length).map_err(|_| Fault::NegativeLength { offset, length })?;
        let least_bytes = |leaf: &weld_data::Leaf| leaf.ty.size().min(LENGTH_BYTES);
        let element_bytes: usize = element.leaves().iter().map(least_bytes).sum();
        if len.saturating_mul(element_bytes) > self.input.len() - self.offset {
            return Err(Fault::InputEndsEarly { len: self.input.len() });
        }
        Ok(len)
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], Fault> {
        let bytes = self.input.get(self.offset..self.offset + count);
        self.offset += count;
        bytes.ok_or(Fault::InputEndsEarly { len: self.input.len() })
    }
}

fn is_bool(ty: Type) -> bool {
    ty.as_scalar() == Some(Scalar::Bool)
}
