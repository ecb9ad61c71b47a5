//! Random types, and how a program writes them.

use weld_data::{BuilderKind, MergeOp, Scalar, Type, TypeKind};

use super::Generator;

pub const MERGE_OPS: [MergeOp; 6] =
    [MergeOp::Add, MergeOp::Add, MergeOp::Add, MergeOp::Mul, MergeOp::Min, MergeOp::Max];

impl Generator {
    pub fn number_type(&self) -> Scalar {
        self.dice.pick(if self.dice.percent(88) { &self.palette } else { &Scalar::ALL[1..] })
    }

    pub fn scalar_type(&self) -> Scalar {
        if self.dice.percent(6) { Scalar::Bool } else { self.number_type() }
    }

    /// What a merging builder combines.
    fn numbers_type(&self) -> Type {
        choose!(self.dice,
            5 => self.number_type().into(),
            1 => self.struct_of(Self::numbers_type),
        )
    }

    /// A key type, and so a type that an input may have.
    pub fn key_type(&self) -> Type {
        choose!(self.dice,
            24 => self.scalar_type().into(),
            4 => self.struct_of(Self::key_type),
            1 => self.struct_of(|g| g.dice.pick(&Scalar::ALL).into()),
            4 => Type::vec(self.key_type()),
            2 => Type::str(),
        )
    }

    pub fn any_type(&self) -> Type {
        let known = self.peek_var(|var| var.ty.as_scalar().is_none() && var.ty.leaves().len() < 5);
        choose!(self.dice,
            40 => self.key_type(),
            4 => known.map_or_else(|| self.key_type(), |var| var.ty),
            1 => self.dict_type(),
            1 => self.struct_of(Self::any_type),
        )
    }

    /// Is more often one that points to memory.
    pub fn state_type(&self) -> Type {
        choose!(self.dice,
            3 => self.any_type(),
            3 => Type::vec(self.key_type()),
            1 => self.dict_type(),
            1 => Type::structure([Type::vec(self.key_type()), self.any_type()]),
        )
    }

    fn dict_type(&self) -> Type {
        Type::dict(self.key_type(), self.any_type())
    }

    pub fn builder_type(&self) -> Type {
        let op = self.dice.pick(&MERGE_OPS);
        choose!(self.dice,
            7 => BuilderKind::Vec(self.any_type()).into(),
            7 => BuilderKind::Merger(self.numbers_type(), op).into(),
            3 => BuilderKind::DictMerger(self.key_type(), self.numbers_type(), op).into(),
            2 => BuilderKind::Group(self.key_type(), self.any_type()).into(),
            3 => BuilderKind::VecMerger(self.numbers_type(), op).into(),
            3 => self.struct_of(Self::builder_type),
        )
    }

    fn struct_of(&self, field: fn(&Self) -> Type) -> Type {
        Type::structure((0..self.dice.pick(&[1, 2, 2, 2, 2, 3, 3])).map(|_| field(self)))
    }

    /// The type, or an alias of it, or with the synonyms of its builders.
    pub fn type_text(&mut self, ty: Type) -> String {
        let text = ty.to_string();
        choose!(self.dice,
            12 => text,
            3 => text.replace("vecbuilder", "appender").replace("groupbuilder", "groupmerger"),
            1 if !holds(ty, &|part| part.as_builder().is_some()) => {
                let alias = self.name("T");
                self.parts.aliases.push(format!("type {alias} = {text};"));
                alias
            },
        )
    }

    /// What may follow a name that is being bound: mostly nothing.
    pub fn ascription(&mut self, ty: Type) -> String {
        choose!(self.dice,
            30 => String::new(),
            3 => format!(": {}", self.type_text(ty)),
            1 => ": ?".into(),
        )
    }
}

/// Whether the type or any part of it passes `test`. It does not look into builders.
pub fn holds(ty: Type, test: &dyn Fn(Type) -> bool) -> bool {
    test(ty)
        || match *ty.kind() {
            TypeKind::Vec(element) => holds(element, test),
            TypeKind::Struct(ref fields) => fields.iter().any(|&field| holds(field, test)),
            TypeKind::Dict(key, value) => holds(key, test) || holds(value, test),
            _ => false,
        }
}

pub fn holds_float(ty: Type) -> bool {
    holds(ty, &|part| part.as_scalar().is_some_and(Scalar::is_float))
}

pub fn is_key(ty: Type) -> bool {
    !holds(ty, &|part| part.as_dict().is_some())
}

pub fn is_numbers(ty: Type) -> bool {
    ty.leaves().iter().all(|leaf| leaf.ty.as_scalar().is_some_and(|scalar| scalar != Scalar::Bool))
}

pub fn is_vector(ty: Type) -> bool {
    ty.element().is_some()
}

pub fn field_types(ty: Type) -> Vec<Type> {
    ty.fields().map(|(field, _)| field).collect()
}
