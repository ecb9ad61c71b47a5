//! How values lie in memory. Fields are laid out as in C, so Weld reads the same bytes in place.
//!
//! | Type | Its leaves |
//! |---|---|
//! | a number | the tag if it has several kinds, then its slots |
//! | `str` | as [`Text`](crate::Text) |
//! | optional | whether it is there, then the value or zeros |
//! | a list or a dictionary | the address of its header and a 1, which to Weld is a vector of one header |
//! | an array | the address of its first element, the extents, and the strides in elements |

use std::sync::Arc;

use weld::{Literal, Scalar};

use crate::runtime::EMPTY;
use crate::{ArrayType, Class, Classes, Flavor, Kind, Kinds, Type, Uses};

/// The place of every part of a value.
#[derive(Debug)]
pub struct Layout {
    /// In bytes, which is also the distance between items.
    pub size: usize,
    align: usize,
    /// What the value is.
    pub form: Form,
    pub(crate) leaves: Vec<(usize, Leaf)>,
    pub(crate) has_pointers: bool,
}

/// The outermost level of a [`Layout`]. A part comes with its offset.
#[derive(Debug)]
#[expect(missing_docs, reason = "they are those of `Type`")]
pub enum Form {
    Never,
    None,
    Number(Kinds),
    Char,
    Str,
    Tuple(Vec<(usize, Arc<Layout>)>),
    Optional(usize, Arc<Layout>),
    List(Container),
    Dict(Container),
    Array(ArrayType),
}

/// A list or a dictionary.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Container {
    pub class: Class,
    pub flavor: Flavor,
    /// For a dictionary, a tuple of a key and its item.
    pub element: Arc<Layout>,
    /// Whether the program may write to it.
    pub is_changed: bool,
    pub(crate) is_searched: bool,
}

/// What a register holds of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leaf {
    Scalar(Scalar),
    Address,
    Header,
}

impl Leaf {
    fn size(self) -> usize {
        match self {
            Leaf::Scalar(scalar) => scalar.size(),
            Leaf::Address => 8,
            Leaf::Header => 16,
        }
    }
}

const WORD: Leaf = Leaf::Scalar(Scalar::I64);

/// Lays out one part after another.
#[derive(Default)]
struct Packer {
    end: usize,
    align: usize,
    leaves: Vec<(usize, Leaf)>,
}

impl Packer {
    fn place(&mut self, size: usize, align: usize) -> usize {
        let offset = self.end.next_multiple_of(align);
        (self.end, self.align) = (offset + size, self.align.max(align));
        offset
    }

    fn leaves(&mut self, leaves: impl IntoIterator<Item = Leaf>) {
        for leaf in leaves {
            let offset = self.place(leaf.size(), leaf.size().min(8));
            self.leaves.push((offset, leaf));
        }
    }

    fn part(&mut self, part: Arc<Layout>) -> (usize, Arc<Layout>) {
        let start = self.place(part.size, part.align);
        self.leaves.extend(part.leaves.iter().map(|&(offset, leaf)| (start + offset, leaf)));
        (start, part)
    }
}

impl Layout {
    /// Whether the program may write to a list or a dictionary that a value leads to.
    pub fn has_changes(&self) -> bool {
        match &self.form {
            Form::List(of) | Form::Dict(of) => of.is_changed || of.element.has_changes(),
            Form::Optional(_, inner) => inner.has_changes(),
            _ => self.fields().iter().any(|field| field.1.has_changes()),
        }
    }

    pub(crate) fn of(ty: &Type, classes: &Classes) -> Arc<Layout> {
        let mut packer = Packer { align: 1, ..Packer::default() };
        let container = |class| Container {
            class: classes.find(class),
            flavor: classes.flavor(class),
            element: Layout::of(&classes.element(ty), classes),
            is_changed: classes.is(class, Uses::CHANGED),
            is_searched: classes.is(class, Uses::SEARCHED),
        };
        match ty {
            Type::Number(kinds) => packer.leaves(kinds.leaves().map(Leaf::Scalar)),
            Type::Char => packer.leaves([Leaf::Scalar(Scalar::I32)]),
            Type::Str => packer.leaves([Leaf::Address, WORD, WORD]),
            Type::Optional(_) => packer.leaves([Leaf::Scalar(Scalar::Bool)]),
            Type::List(_) | Type::Dict(_) => packer.leaves([Leaf::Header]),
            Type::Array(array) => {
                packer.leaves([Leaf::Address].into_iter().chain(vec![WORD; 2 * array.rank]));
            }
            Type::Never | Type::None | Type::Tuple(_) => {}
        }
        let mut parts: Vec<_> =
            ty.parts().iter().map(|part| packer.part(Layout::of(part, classes))).collect();
        let form = match *ty {
            Type::Never => Form::Never,
            Type::None => Form::None,
            Type::Number(kinds) => Form::Number(kinds),
            Type::Char => Form::Char,
            Type::Str => Form::Str,
            Type::Tuple(_) => Form::Tuple(parts),
            Type::Optional(_) => {
                let (offset, inner) = parts.remove(0);
                Form::Optional(offset, inner)
            }
            Type::List(class) => Form::List(container(class)),
            Type::Dict(class) => Form::Dict(container(class)),
            Type::Array(array) => {
                Form::Array(ArrayType { class: classes.find(array.class), ..array })
            }
        };
        let Packer { end, align, leaves } = packer;
        let (size, has_pointers) = (end.next_multiple_of(align), ty.has_pointers());
        Arc::new(Layout { size, align, form, leaves, has_pointers })
    }

    /// The fields of a tuple, with their offsets.
    pub fn fields(&self) -> &[(usize, Arc<Layout>)] {
        if let Form::Tuple(fields) = &self.form { fields } else { &[] }
    }

    /// Writes what stands in for no value, which is `None` where that is allowed.
    ///
    /// # Safety
    /// `at` is room for this layout.
    pub unsafe fn write_zero(&self, at: *mut u8) {
        // SAFETY: every leaf is within the room.
        unsafe {
            at.write_bytes(0, self.size);
            for &(offset, _) in self.leaves.iter().filter(|leaf| leaf.1 == Leaf::Header) {
                write_header(at.add(offset), (&raw const EMPTY).cast_mut().cast());
            }
        }
    }

    /// Writes a number from its bits.
    ///
    /// # Safety
    /// `at` is room for this layout, which is that of a number that may have this kind.
    #[inline]
    pub unsafe fn write_number(&self, at: *mut u8, kind: Kind, bits: u64) {
        // SAFETY: every leaf is within the room.
        unsafe {
            if self.leaves.len() == 1 {
                return write_bits(at, self.size, bits);
            }
            at.write(kind.tag());
            let value = Literal::from_bits(kind.scalar(), bits);
            for &(offset, leaf) in &self.leaves[1..] {
                let Leaf::Scalar(slot) = leaf else { continue };
                write_bits(at.add(offset), slot.size(), in_slot(value, slot).bits());
            }
        }
    }

    /// Reads a number.
    ///
    /// # Safety
    /// `at` holds a value of this layout, which is that of a number of these kinds.
    #[inline]
    pub unsafe fn read_number(&self, at: *const u8, kinds: Kinds) -> (Kind, Literal) {
        // SAFETY: the tag comes first, and every leaf is within the value.
        unsafe {
            let (kind, offset) = kinds.only().map(|kind| (kind, 0)).unwrap_or_else(|| {
                let kind = Kind::from_tag(at.read());
                let slot =
                    self.leaves[1..].iter().find(|leaf| leaf.1 == Leaf::Scalar(kind.scalar()));
                // Zeros that stand in for no value may have the tag of no slot.
                (kind, slot.map_or(0, |slot| slot.0))
            });
            let scalar = kind.scalar();
            (kind, Literal::from_bits(scalar, read_bits(at.add(offset), scalar.size())))
        }
    }
}

/// What a slot holds of a number. A float leaves the slots of integers at 0.
pub(crate) fn in_slot(value: Literal, slot: Scalar) -> Literal {
    match (value.as_float(), slot.is_float()) {
        _ if value.scalar() == slot => value,
        (Some(float), true) => Literal::float(slot, float),
        (Some(_), false) => Literal::number(slot, 0),
        (None, _) => {
            let integer = value.as_integer().unwrap_or(value.bits().into());
            match slot {
                Scalar::Bool => (integer != 0).into(),
                _ if slot.is_float() => Literal::float(slot, integer as f64),
                _ => Literal::from_bits(slot, integer as u64),
            }
        }
    }
}

/// Writes the value of a list or a dictionary.
///
/// # Safety
/// `at` is room for one.
pub unsafe fn write_header(at: *mut u8, header: *mut u8) {
    // SAFETY: the room has two words.
    unsafe {
        at.cast::<*mut u8>().write(header);
        at.cast::<usize>().add(1).write(1);
    }
}

/// # Safety
/// `at` is aligned room for a scalar of this size.
#[inline]
unsafe fn write_bits(at: *mut u8, size: usize, bits: u64) {
    // SAFETY: passed on from the caller.
    unsafe {
        match size {
            8 => at.cast::<u64>().write(bits),
            4 => at.cast::<u32>().write(bits as u32),
            2 => at.cast::<u16>().write(bits as u16),
            _ => at.write(bits as u8),
        }
    }
}

/// # Safety
/// `at` holds an aligned scalar of this size.
#[inline]
pub(crate) unsafe fn read_bits(at: *const u8, size: usize) -> u64 {
    // SAFETY: passed on from the caller.
    unsafe {
        match size {
            8 => at.cast::<u64>().read(),
            4 => at.cast::<u32>().read().into(),
            2 => at.cast::<u16>().read().into(),
            _ => at.read().into(),
        }
    }
}
