//! Interned types and their C layout.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use once_cell::race::OnceBox;

use crate::fork::{Lazy, Mutex};
use crate::{MergeOp, Scalar};

/// A Weld type. Each distinct type is stored once for the life of the process, so copying and
/// comparing one costs nothing.
#[derive(Clone, Copy)]
pub struct Type(&'static Interned);

/// The outermost constructor of a type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum TypeKind {
    Scalar(Scalar),
    /// One lane wide. It occurs only in signatures: the IR has the scalar in its place.
    Simd(Scalar),
    Str,
    Vec(Type),
    Struct(Vec<Type>),
    Dict(Type, Type),
    Builder(BuilderKind),
}

/// A builder type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum BuilderKind {
    Vec(Type),
    Group(Type, Type),
    Merger(Type, MergeOp),
    DictMerger(Type, Type, MergeOp),
    VecMerger(Type, MergeOp),
}

/// A part of a value that is not a struct, and its byte offset in the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Leaf {
    pub ty: Type,
    pub offset: usize,
}

struct Interned {
    kind: TypeKind,
    size: usize,
    align: usize,
    depth: usize,
    field_offsets: Vec<usize>,
    leaves: OnceBox<Vec<Leaf>>,
}

static TYPES: Lazy<Mutex<HashMap<TypeKind, Type>>> = Lazy::new(Mutex::default);
static SCALARS: Lazy<[Type; 11]> =
    Lazy::new(|| Scalar::ALL.map(|scalar| Type::new(TypeKind::Scalar(scalar))));

impl Type {
    pub fn new(kind: TypeKind) -> Type {
        let mut types = TYPES.lock();
        *types.entry(kind).or_insert_with_key(|kind| Type(Box::leak(Box::new(lay_out(kind)))))
    }

    pub fn str() -> Type {
        Type::new(TypeKind::Str)
    }

    pub fn vec(element: Type) -> Type {
        Type::new(TypeKind::Vec(element))
    }

    pub fn structure(fields: impl IntoIterator<Item = Type>) -> Type {
        Type::new(TypeKind::Struct(fields.into_iter().collect()))
    }

    pub fn dict(key: Type, value: Type) -> Type {
        Type::new(TypeKind::Dict(key, value))
    }

    #[inline]
    pub fn kind(self) -> &'static TypeKind {
        &self.0.kind
    }

    #[inline]
    pub fn as_scalar(self) -> Option<Scalar> {
        match *self.kind() {
            TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn as_builder(self) -> Option<BuilderKind> {
        match *self.kind() {
            TypeKind::Builder(builder) => Some(builder),
            _ => None,
        }
    }

    /// The key and value types of a dictionary.
    pub fn as_dict(self) -> Option<(Type, Type)> {
        match *self.kind() {
            TypeKind::Dict(key, value) => Some((key, value)),
            _ => None,
        }
    }

    /// The element type of a vector, or `i8` for `str`.
    #[inline]
    pub fn element(self) -> Option<Type> {
        match *self.kind() {
            TypeKind::Vec(element) => Some(element),
            TypeKind::Str => Some(Scalar::I8.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn size(self) -> usize {
        self.0.size
    }

    pub fn align(self) -> usize {
        self.0.align
    }

    /// How many types are nested in each other here, this one included.
    pub fn depth(self) -> usize {
        self.0.depth
    }

    /// The fields of a struct with their byte offsets; nothing for any other type.
    #[inline]
    pub fn fields(self) -> impl ExactSizeIterator<Item = (Type, usize)> + DoubleEndedIterator {
        let fields: &[Type] = if let TypeKind::Struct(fields) = self.kind() { fields } else { &[] };
        fields.iter().copied().zip(self.0.field_offsets.iter().copied())
    }

    /// The type with structs flattened, in field order.
    #[inline]
    pub fn leaves(self) -> &'static [Leaf] {
        self.0.leaves.get_or_init(|| {
            let (mut pending, mut leaves) = (vec![Leaf { ty: self, offset: 0 }], Vec::new());
            while let Some(part) = pending.pop() {
                if part.ty.fields().len() == 0 {
                    leaves.push(part);
                }
                let fields = part.ty.fields().rev();
                pending.extend(fields.map(|(ty, at)| Leaf { ty, offset: part.offset + at }));
            }
            Box::new(leaves)
        })
    }

    pub fn holds_builder(self) -> bool {
        self.leaves().iter().any(|leaf| leaf.ty.as_builder().is_some())
    }

    /// Whether a value is made of scalars alone, and so points to no memory.
    #[inline]
    pub fn is_flat(self) -> bool {
        self.leaves().iter().all(|leaf| leaf.ty.as_scalar().is_some())
    }
}

fn lay_out(kind: &TypeKind) -> Interned {
    let mut field_offsets = Vec::new();
    let (size, align) = match kind {
        TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => (scalar.size(), scalar.size()),
        // A builder is one pointer. The C ABI fixes larger sizes for two of them.
        TypeKind::Builder(BuilderKind::Vec(_)) => (24, 8),
        TypeKind::Str | TypeKind::Vec(_) | TypeKind::Builder(BuilderKind::VecMerger(..)) => (16, 8),
        TypeKind::Dict(..) | TypeKind::Builder(_) => (8, 8),
        TypeKind::Struct(fields) => {
            let mut end = 0usize;
            for field in fields {
                let offset = end.next_multiple_of(field.align());
                field_offsets.push(offset);
                end = offset + field.size();
            }
            let align = fields.iter().map(|field| field.align()).max().unwrap_or(1);
            (end.next_multiple_of(align), align)
        }
    };
    let inner = match *kind {
        TypeKind::Scalar(_) | TypeKind::Simd(_) | TypeKind::Str => 0,
        TypeKind::Struct(ref fields) => fields.iter().map(|field| field.depth()).max().unwrap_or(0),
        TypeKind::Vec(part)
        | TypeKind::Builder(
            BuilderKind::Vec(part) | BuilderKind::Merger(part, _) | BuilderKind::VecMerger(part, _),
        ) => part.depth(),
        TypeKind::Dict(key, value)
        | TypeKind::Builder(
            BuilderKind::Group(key, value) | BuilderKind::DictMerger(key, value, _),
        ) => key.depth().max(value.depth()),
    };
    Interned {
        kind: kind.clone(),
        depth: inner + 1,
        size,
        align,
        field_offsets,
        leaves: Default::default(),
    }
}

impl BuilderKind {
    /// The type that `merge` takes.
    pub fn merged(self) -> Type {
        match self {
            BuilderKind::Vec(value) | BuilderKind::Merger(value, _) => value,
            BuilderKind::Group(key, value) | BuilderKind::DictMerger(key, value, _) => {
                Type::structure([key, value])
            }
            BuilderKind::VecMerger(value, _) => Type::structure([Scalar::I64.into(), value]),
        }
    }

    /// Whether it must see merges in order. A dictmerger's entries are in that order.
    pub fn keeps_order(self) -> bool {
        !matches!(self, BuilderKind::Merger(..) | BuilderKind::VecMerger(..))
    }

    /// The type that `result` gives.
    pub fn result(self) -> Type {
        match self {
            BuilderKind::Vec(element) | BuilderKind::VecMerger(element, _) => Type::vec(element),
            BuilderKind::Group(key, value) => Type::dict(key, Type::vec(value)),
            BuilderKind::Merger(value, _) => value,
            BuilderKind::DictMerger(key, value, _) => Type::dict(key, value),
        }
    }

    /// Whether the result shows the order of the merges.
    pub fn result_shows_order(self) -> bool {
        matches!(self, BuilderKind::Vec(_) | BuilderKind::Group(..))
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        SCALARS[scalar as usize]
    }
}

impl From<BuilderKind> for Type {
    fn from(builder: BuilderKind) -> Type {
        Type::new(TypeKind::Builder(builder))
    }
}

impl serde::Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.kind().serialize(to)
    }
}

impl<'de> serde::Deserialize<'de> for Type {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Type, D::Error> {
        TypeKind::deserialize(from).map(Type::new)
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Type) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// The type as a program writes it. Hosts print types on their own stacks, so this does not recurse.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use BuilderKind as Builder;
        enum Piece {
            Type(Type),
            Op(MergeOp),
            Text(&'static str),
        }
        let mut pending = vec![Piece::Type(*self)];
        while let Some(piece) = pending.pop() {
            let ty = match piece {
                Piece::Type(ty) => ty,
                Piece::Op(op) => {
                    write!(f, ", {op}")?;
                    continue;
                }
                Piece::Text(text) => {
                    f.write_str(text)?;
                    continue;
                }
            };
            let (open, parts, op, close): (_, &[Type], _, _) = match *ty.kind() {
                TypeKind::Scalar(scalar) => (scalar.name(), &[], None, ""),
                TypeKind::Simd(scalar) => ("simd[", &[scalar.into()], None, "]"),
                TypeKind::Str => ("str", &[], None, ""),
                TypeKind::Vec(element) => ("vec[", &[element], None, "]"),
                TypeKind::Struct(ref fields) => ("{", fields, None, "}"),
                TypeKind::Dict(key, value) => ("dict[", &[key, value], None, "]"),
                TypeKind::Builder(builder) => match builder {
                    Builder::Vec(element) => ("vecbuilder[", &[element], None, "]"),
                    Builder::Group(key, value) => ("groupbuilder[", &[key, value], None, "]"),
                    Builder::Merger(value, op @ MergeOp::AccurateAdd) => {
                        ("@(accurate: true) merger[", &[value], Some(op), "]")
                    }
                    Builder::Merger(value, op) => ("merger[", &[value], Some(op), "]"),
                    Builder::DictMerger(key, value, op) => {
                        ("dictmerger[", &[key, value], Some(op), "]")
                    }
                    Builder::VecMerger(value, op) => ("vecmerger[", &[value], Some(op), "]"),
                },
            };
            f.write_str(open)?;
            pending.push(Piece::Text(close));
            pending.extend(op.map(Piece::Op));
            let parts = parts.iter().flat_map(|&part| [Piece::Text(", "), Piece::Type(part)]);
            let first = pending.len();
            pending.extend(parts.skip(1));
            pending[first..].reverse();
        }
        Ok(())
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
