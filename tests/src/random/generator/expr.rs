//! Program text, with its type and what is known about its value.

use std::fmt;

use weld_data::Type;

/// The length assumed of a vector about which nothing is known, such as an element of another.
pub const TYPICAL_LEN: usize = 6;

/// A length or a count. The generator makes the inputs too, so it often knows one exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Exactly(usize),
    /// Unknown, but the same wherever the same name occurs.
    Named {
        name: usize,
        estimate: usize,
    },
    About(usize),
}

impl Extent {
    pub fn estimate(self) -> usize {
        let (Extent::Exactly(size) | Extent::Named { estimate: size, .. } | Extent::About(size)) =
            self;
        size
    }

    pub fn exact(self) -> Option<usize> {
        if let Extent::Exactly(size) = self { Some(size) } else { None }
    }

    pub fn vague(self) -> Extent {
        Extent::About(self.estimate())
    }

    pub fn is_same(self, other: Extent) -> bool {
        self == other && self != self.vague()
    }

    pub fn is_at_most(self, other: Extent) -> bool {
        self.is_same(other) || self.exact().zip(other.exact()).is_some_and(|(a, b)| a <= b)
    }

    pub fn or(self, other: Extent) -> Extent {
        if self == other { self } else { Extent::About(self.estimate().max(other.estimate())) }
    }

    pub fn plus(self, other: Extent) -> Extent {
        match (self, other) {
            (Extent::Exactly(0), only) | (only, Extent::Exactly(0)) => only,
            (Extent::Exactly(a), Extent::Exactly(b)) => Extent::Exactly(a + b),
            _ => Extent::About(self.estimate() + other.estimate()),
        }
    }

    /// The total over a loop of this count, whose body has the extent `each`.
    pub fn times(self, each: Extent) -> Extent {
        match (self, each) {
            (_, Extent::Exactly(1)) => self,
            (Extent::Exactly(a), Extent::Exactly(b)) => Extent::Exactly(a * b),
            _ => Extent::About(self.estimate() * each.estimate()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    /// Can be an operand without more parentheses.
    pub text: String,
    pub ty: Type,
    /// For each leaf: the length of a vector or dictionary, the number of merges that this
    /// expression adds to a builder, or a number that an index is below.
    pub extents: Vec<Extent>,
}

impl Expr {
    pub fn new(ty: Type, text: String) -> Expr {
        Expr { text, ty, extents: vec![Extent::About(TYPICAL_LEN); ty.leaves().len()] }
    }

    pub fn structure(fields: Vec<Expr>) -> Expr {
        Expr {
            text: format!("{{{}}}", commas(&fields)),
            ty: Type::structure(fields.iter().map(|field| field.ty)),
            extents: fields.into_iter().flat_map(|field| field.extents).collect(),
        }
    }

    pub fn extent(&self) -> Extent {
        self.extents[0]
    }

    pub fn with(mut self, extent: Extent) -> Expr {
        self.extents.fill(extent);
        self
    }

    /// Other text for the same value.
    pub fn written(&self, text: String) -> Expr {
        Expr { text, ..self.clone() }
    }

    /// Text that gives either this value or `other`.
    pub fn or(&self, other: &Expr, text: String) -> Expr {
        self.combined(other, Extent::or, text)
    }

    pub fn combined(&self, other: &Expr, by: fn(Extent, Extent) -> Extent, text: String) -> Expr {
        let extents = self.extents.iter().zip(&other.extents).map(|(&a, &b)| by(a, b)).collect();
        Expr { text, ty: self.ty, extents }
    }

    /// Nothing, unless this is a struct.
    pub fn fields(&self) -> Vec<Expr> {
        let mut extents = self.extents.iter().copied();
        let field = |(index, (ty, _)): (usize, (Type, usize))| Expr {
            text: format!("{self}.${index}"),
            ty,
            extents: extents.by_ref().take(ty.leaves().len()).collect(),
        };
        self.ty.fields().enumerate().map(field).collect()
    }

    /// The type of this vector's elements.
    pub fn element(&self) -> Type {
        self.ty.element().expect("the expression is a vector")
    }

    /// Whether this is a variable or a field of one.
    pub fn is_path(&self) -> bool {
        !self.text.contains(['(', '[', '{', '"'])
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub fn commas<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
