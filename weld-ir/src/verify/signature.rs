//! The types that each operation takes and gives.

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Scalar, Type, TypeKind};

use crate::{BinaryOp, Check, Op, UnaryOp};

/// The operands and results of a statement, or the parameters and yields of a region.
#[derive(Clone)]
pub struct Arrow {
    pub from: Vec<Type>,
    pub to: Vec<Type>,
}

/// Where a type may occur. Each class lies within the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Numbers,
    Key,
    Data,
    WithBuilders,
    Invalid,
}

/// Remembers facts about types, so that each is walked once.
#[derive(Default)]
pub struct Types {
    classes: FxHashMap<Type, Class>,
    without_simd: FxHashMap<Type, Type>,
}

impl Types {
    pub fn is_value(&mut self, ty: Type) -> bool {
        !matches!(ty.kind(), TypeKind::Struct(_)) && self.class(ty) != Class::Invalid
    }

    /// The types of the values that stand for these written types.
    pub fn leaves(&mut self, types: impl IntoIterator<Item = Type>) -> Vec<Type> {
        types.into_iter().flat_map(Type::leaves).map(|leaf| self.without_simd(leaf.ty)).collect()
    }

    /// What a statement and its regions must look like, given the types that decide it.
    pub fn signature(
        &mut self,
        op: &Op,
        args: &[Type],
        results: &[Type],
    ) -> Result<(Arrow, Vec<Arrow>), String> {
        let [boolean, int, long] = [Scalar::Bool, Scalar::I32, Scalar::I64].map(Type::from);
        let vector_of = |scalar: Scalar| Type::vec(scalar.into());
        let arg = |index: usize| args.get(index).copied().ok_or("it lacks an operand");
        let result = || results.first().copied().ok_or("it lacks a result");
        let mut regions = Vec::new();

        let (from, to) = match op {
            Op::Const(literal) => (vec![], vec![literal.scalar().into()]),
            Op::Text(_) if result()? == Type::str() => (vec![], vec![result()?]),
            Op::Text(_) => (vec![], vec![vector_of(Scalar::I8)]),
            Op::Unary(UnaryOp::Not) => (vec![boolean], vec![boolean]),
            Op::Unary(UnaryOp::Neg | UnaryOp::Abs) => {
                uniform(arg(0)?, 1, |scalar| scalar != Scalar::Bool)?
            }
            Op::Unary(_) | Op::Math(_) => uniform(arg(0)?, 1, Scalar::is_float)?,
            Op::Binary(op) => uniform(arg(0)?, 2, |scalar| match op {
                BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => !scalar.is_float(),
                BinaryOp::Shl | BinaryOp::Shr => scalar.is_integer(),
                BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot | BinaryOp::CopySign => {
                    scalar.is_float()
                }
                _ => scalar != Scalar::Bool,
            })?,
            Op::Product => uniform(arg(0)?, 2, Scalar::is_float)?,
            Op::Compare(_) => (vec![self.within(Class::Key, arg(0)?)?; 2], vec![boolean]),
            Op::Order => (vec![self.within(Class::Key, arg(0)?)?; 2], vec![int]),
            Op::Cast => (vec![scalar(arg(0)?)?.into()], vec![scalar(result()?)?.into()]),
            Op::Select => {
                let ty = self.within(Class::Data, result()?)?;
                (vec![boolean, ty, ty], vec![ty])
            }
            Op::Check(Check::Assert) => (vec![boolean], vec![]),
            Op::Check(Check::Inside) => (vec![boolean, long, long], vec![]),
            Op::Check(Check::KeyFound(key)) => {
                let key = self.within(Class::Key, *key)?;
                (self.leaves([boolean, key]), vec![])
            }

            Op::MakeVec => {
                let row = self.leaves([element(result()?)?]);
                (row.repeat(args.len().div_ceil(row.len())), vec![Type::vec(element(result()?)?)])
            }
            Op::Len => (vec![vector(arg(0)?)?], vec![long]),
            Op::Lookup | Op::Element => (vec![arg(0)?, long], self.leaves([element(arg(0)?)?])),
            Op::Peek => {
                let element = self.within(Class::Key, element(arg(0)?)?)?;
                (vec![arg(0)?, long], self.leaves([element]))
            }
            Op::Word => (vec![Type::vec(Scalar::U8.into()), long], vec![Scalar::U64.into()]),
            Op::Bit => (vec![Type::vec(Scalar::U8.into()), long], vec![boolean]),
            Op::Slice => (vec![vector(arg(0)?)?, long, long], vec![arg(0)?]),
            Op::Pack => {
                scalar(element(arg(0)?)?)?;
                (vec![arg(0)?], vec![arg(0)?])
            }
            Op::Sort => {
                let element = element(arg(0)?)?;
                regions.push(Arrow { from: self.leaves([element, element]), to: vec![int] });
                let operands = [Type::vec(element), long];
                (operands[..args.len().min(2)].to_vec(), vec![Type::vec(element)])
            }
            Op::Trim => {
                let element = element(builder(arg(0)?)?.result())?;
                regions.push(Arrow { from: self.leaves([element, element]), to: vec![int] });
                (vec![BuilderKind::Vec(element).into(), long], vec![])
            }
            Op::Fold(_) => {
                let element = self.within(Class::Numbers, element(builder(arg(0)?)?.result())?)?;
                (vec![BuilderKind::Vec(element).into(), long], vec![])
            }
            Op::Cutoff => (vec![BuilderKind::Vec(element(result()?)?).into()], vec![result()?]),
            Op::Probe => {
                let (key, value) = dict(arg(0)?)?;
                (self.leaves([arg(0)?, key]), self.leaves([boolean, value]))
            }
            Op::ToVec => {
                let (key, value) = dict(arg(0)?)?;
                (vec![arg(0)?], vec![Type::vec(Type::structure([key, value]))])
            }
            Op::Serialize(ty) => {
                let ty = self.within(Class::Data, *ty)?;
                (self.leaves([ty]), vec![vector_of(Scalar::U8)])
            }
            Op::Deserialize(ty) => {
                let ty = self.within(Class::Data, *ty)?;
                (vec![vector_of(Scalar::U8)], self.leaves([ty]))
            }
            Op::Cudf { params, result, .. } => {
                for &ty in args {
                    self.within(Class::Data, ty)?;
                }
                (self.leaves(params.iter().copied()), self.leaves([*result]))
            }

            Op::MemoryLimit | Op::CacheSize => (vec![], vec![long]),
            Op::SameCount => (vec![long; 2], vec![long]),
            Op::RangeCount => (vec![long; 3], vec![long]),
            Op::StridedCount => (vec![long; 4], vec![long]),
            Op::GridCount => {
                let longs = vector_of(Scalar::I64);
                (vec![long, long, longs, longs], vec![long])
            }

            Op::NewBuilder => match builder(result()?)? {
                BuilderKind::VecMerger(element, _) => (vec![Type::vec(element)], vec![result()?]),
                BuilderKind::Merger(value, _) if !args.is_empty() => {
                    (self.leaves([value]), vec![result()?])
                }
                _ => (vec![], vec![result()?]),
            },
            Op::Merge => (self.leaves([arg(0)?, builder(arg(0)?)?.merged()]), vec![]),
            Op::Finish => (vec![arg(0)?], self.leaves([builder(arg(0)?)?.result()])),

            Op::If => {
                regions = vec![Arrow { from: vec![], to: results.to_vec() }; 2];
                (vec![boolean], results.to_vec())
            }
            Op::For => {
                regions.push(Arrow { from: vec![long], to: vec![] });
                (vec![long], vec![])
            }
            Op::Iterate => {
                regions.push(Arrow { from: args.to_vec(), to: [args, &[boolean]].concat() });
                (args.to_vec(), args.to_vec())
            }
        };
        Ok((Arrow { from, to }, regions))
    }

    fn within(&mut self, class: Class, ty: Type) -> Result<Type, String> {
        if self.class(ty) <= class { Ok(ty) } else { Err(unsuitable(ty)) }
    }

    fn class(&mut self, ty: Type) -> Class {
        if let Some(&class) = self.classes.get(&ty) {
            return class;
        }
        let mut provided = |class, parts: &[(Type, Class)]| {
            let valid = parts.iter().all(|&(part, widest)| self.class(part) <= widest);
            if valid { class } else { Class::Invalid }
        };
        let class = match *ty.kind() {
            TypeKind::Scalar(Scalar::Bool) | TypeKind::Str => Class::Key,
            TypeKind::Scalar(_) => Class::Numbers,
            TypeKind::Simd(_) => Class::Invalid,
            TypeKind::Vec(element) => match self.class(element) {
                Class::WithBuilders => Class::Invalid,
                class => class.max(Class::Key),
            },
            TypeKind::Struct(ref fields) => {
                fields.iter().map(|&field| self.class(field)).max().unwrap_or(Class::Invalid)
            }
            TypeKind::Dict(key, value) => {
                provided(Class::Data, &[(key, Class::Key), (value, Class::Data)])
            }
            TypeKind::Builder(builder) => provided(
                Class::WithBuilders,
                &match builder {
                    BuilderKind::Vec(value) => vec![(value, Class::Data)],
                    BuilderKind::Group(key, value) => vec![(key, Class::Key), (value, Class::Data)],
                    BuilderKind::DictMerger(key, value, _) => {
                        vec![(key, Class::Key), (value, Class::Numbers)]
                    }
                    BuilderKind::Merger(value, _) | BuilderKind::VecMerger(value, _) => {
                        vec![(value, Class::Numbers)]
                    }
                },
            ),
        };
        self.classes.insert(ty, class);
        class
    }

    fn without_simd(&mut self, ty: Type) -> Type {
        if let Some(&plain) = self.without_simd.get(&ty) {
            return plain;
        }
        let mut plain = |part| self.without_simd(part);
        let plain = match *ty.kind() {
            TypeKind::Scalar(_) | TypeKind::Str => ty,
            TypeKind::Simd(scalar) => scalar.into(),
            TypeKind::Vec(element) => Type::vec(plain(element)),
            TypeKind::Struct(ref fields) => Type::structure(fields.iter().copied().map(plain)),
            TypeKind::Dict(key, value) => Type::dict(plain(key), plain(value)),
            TypeKind::Builder(builder) => Type::from(match builder {
                BuilderKind::Vec(value) => BuilderKind::Vec(plain(value)),
                BuilderKind::Group(key, value) => BuilderKind::Group(plain(key), plain(value)),
                BuilderKind::Merger(value, op) => BuilderKind::Merger(plain(value), op),
                BuilderKind::VecMerger(value, op) => BuilderKind::VecMerger(plain(value), op),
                BuilderKind::DictMerger(key, value, op) => {
                    BuilderKind::DictMerger(plain(key), plain(value), op)
                }
            }),
        };
        self.without_simd.insert(ty, plain);
        plain
    }
}

/// The operands and the result of an operation within one scalar type.
fn uniform(
    ty: Type,
    operands: usize,
    suits: impl Fn(Scalar) -> bool,
) -> Result<(Vec<Type>, Vec<Type>), String> {
    if suits(scalar(ty)?) { Ok((vec![ty; operands], vec![ty])) } else { Err(unsuitable(ty)) }
}

fn scalar(ty: Type) -> Result<Scalar, String> {
    ty.as_scalar().ok_or_else(|| unsuitable(ty))
}

fn element(ty: Type) -> Result<Type, String> {
    ty.element().filter(|element| element.size() > 0).ok_or_else(|| unsuitable(ty))
}

fn vector(ty: Type) -> Result<Type, String> {
    element(ty).map(|_| ty)
}

fn dict(ty: Type) -> Result<(Type, Type), String> {
    ty.as_dict().ok_or_else(|| unsuitable(ty))
}

fn builder(ty: Type) -> Result<BuilderKind, String> {
    ty.as_builder().ok_or_else(|| unsuitable(ty))
}

fn unsuitable(ty: Type) -> String {
    format!("the operation does not apply to {ty}")
}
