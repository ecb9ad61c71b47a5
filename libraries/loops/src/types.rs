//! Types, and the classes of containers that may be one object.
//!
//! A container's type is its *class*. The class holds the type of the items, which widens as the
//! program is read. Classes are joined where their objects meet, so two never share memory.

use std::sync::Arc;

use weld::Scalar;
use weld_array::DType;

use crate::{Kind, Kinds};

/// Deeper types come from containers that hold themselves.
pub const MOST_DEPTH: usize = 24;

/// What a value may be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Type {
    /// The item of a container that is always empty.
    Never,
    None,
    Number(Kinds),
    /// A `str` of one character, kept as its code point.
    Char,
    Str,
    Tuple(Arc<[Type]>),
    Optional(Arc<Type>),
    /// A list, a deque, or a tuple whose length is not fixed.
    List(Class),
    /// Any dictionary. A set is one whose items are `None`.
    Dict(Class),
    Array(ArrayType),
}

/// All containers that may be the same object, or share memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Class(pub(crate) u32);

/// The type of an `ndarray`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub struct ArrayType {
    pub scalar: Scalar,
    pub rank: usize,
    pub order: Order,
    pub is_writable: bool,
    pub class: Class,
}

/// What is known of an array's strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// Dense, with the last axis fastest. A dense array of one axis is always this.
    C,
    /// Dense, with the first axis fastest.
    Fortran,
    /// The last axis has no gaps.
    Rows,
    /// Nothing.
    Any,
}

impl Order {
    /// What holds for both.
    #[must_use]
    pub fn join(self, other: Order) -> Order {
        match (self, other) {
            _ if self == other => self,
            (Order::C | Order::Rows, Order::C | Order::Rows) => Order::Rows,
            _ => Order::Any,
        }
    }
}

/// The Python type of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Flavor {
    List,
    Tuple,
    Deque,
    Dict,
    Counter,
    DefaultDict(Factory),
    Set,
    FrozenSet,
    Array,
}

/// What makes the missing values of a `defaultdict`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factory {
    /// One of [`Factory::BUILTINS`].
    Builtin(&'static str),
    /// A function of the program, by the number of the place that names it.
    Function(u32),
}

impl Factory {
    /// The types that serve as factories.
    pub const BUILTINS: [&str; 7] = ["int", "float", "bool", "str", "list", "dict", "set"];
}

impl Flavor {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Flavor::List => "list",
            Flavor::Tuple => "tuple",
            Flavor::Deque => "deque",
            Flavor::Dict => "dict",
            Flavor::Counter => "Counter",
            Flavor::DefaultDict(_) => "defaultdict",
            Flavor::Set => "set",
            Flavor::FrozenSet => "frozenset",
            Flavor::Array => "ndarray",
        }
    }

    /// Whether it has keys and no values.
    pub fn is_set(self) -> bool {
        matches!(self, Flavor::Set | Flavor::FrozenSet)
    }
}

impl Type {
    pub(crate) const BOOL: Type = Type::of(Kind::Bool);
    pub(crate) const INT: Type = Type::of(Kind::Int);
    pub(crate) const FLOAT: Type = Type::of(Kind::Float);

    /// A number of one kind.
    pub const fn of(kind: Kind) -> Type {
        Type::Number(Kinds::of(kind))
    }

    pub(crate) fn kinds(&self) -> Option<Kinds> {
        if let Type::Number(kinds) = self { Some(*kinds) } else { None }
    }

    pub(crate) fn class(&self) -> Option<Class> {
        match *self {
            Type::List(class) | Type::Dict(class) | Type::Array(ArrayType { class, .. }) => {
                Some(class)
            }
            _ => None,
        }
    }

    pub(crate) fn array(&self) -> Option<ArrayType> {
        if let Type::Array(array) = self { Some(*array) } else { None }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Type::Char | Type::Str)
    }

    /// The fields of a tuple, or what an optional value may hold.
    pub(crate) fn parts(&self) -> &[Type] {
        match self {
            Type::Tuple(fields) => fields,
            Type::Optional(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// Whether it or a part passes `test`. It does not look into containers.
    pub(crate) fn any(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.any(test))
    }

    pub(crate) fn has_pointers(&self) -> bool {
        self.any(&|ty| ty.class().is_some() || *ty == Type::Str)
    }

    /// The classes of the containers that it holds directly.
    pub(crate) fn classes(&self) -> Vec<Class> {
        self.class().into_iter().chain(self.parts().iter().flat_map(Type::classes)).collect()
    }

    /// The registers that a value takes.
    pub(crate) fn leaf_count(&self) -> usize {
        let own = match self {
            Type::Never | Type::None | Type::Tuple(_) => 0,
            Type::Number(kinds) => kinds.leaves().count(),
            Type::Char | Type::Optional(_) | Type::List(_) | Type::Dict(_) => 1,
            Type::Str => 3,
            Type::Array(array) => 1 + 2 * array.rank,
        };
        own + self.parts().iter().map(Type::leaf_count).sum::<usize>()
    }

    pub(crate) fn size(&self) -> usize {
        1 + self.parts().iter().map(Type::size).sum::<usize>()
    }
}

/// What a program does with the containers of a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses(u8);

impl Uses {
    /// Some are the caller's.
    pub const GIVEN: Uses = Uses(1);
    /// The caller's arrays share memory, with each other or within themselves.
    pub const OVERLAPPING: Uses = Uses(2);
    pub(crate) const CHANGED: Uses = Uses(4);
    /// Keys are looked up, so a dictionary needs its index.
    pub(crate) const SEARCHED: Uses = Uses(8);
    /// Keys are removed, which leaves dead entries.
    pub(crate) const THINNED: Uses = Uses(16);
}

#[derive(Clone, Debug)]
struct Facts {
    flavor: Flavor,
    key: Type,
    item: Type,
    uses: Uses,
}

/// Two types have no common one.
#[derive(Debug)]
pub struct Conflict;

/// The classes of a program.
#[derive(Clone, Debug, Default)]
pub struct Classes {
    parents: Vec<Class>,
    facts: Vec<Facts>,
    /// Whether anything was learned since this was last cleared.
    pub(crate) has_grown: bool,
}

impl Classes {
    /// A class of containers that hold nothing yet.
    pub fn fresh(&mut self, flavor: Flavor) -> Class {
        let class = Class(self.parents.len() as u32);
        self.parents.push(class);
        let item = if flavor.is_set() { Type::None } else { Type::Never };
        self.facts.push(Facts { flavor, key: Type::Never, item, uses: Uses::default() });
        class
    }

    /// The one name of a class and of all that it was joined with.
    pub(crate) fn find(&self, mut class: Class) -> Class {
        while self.parents[class.0 as usize] != class {
            class = self.parents[class.0 as usize];
        }
        class
    }

    fn facts(&self, class: Class) -> &Facts {
        &self.facts[self.find(class).0 as usize]
    }

    fn facts_mut(&mut self, class: Class) -> &mut Facts {
        let class = self.find(class);
        &mut self.facts[class.0 as usize]
    }

    pub(crate) fn flavor(&self, class: Class) -> Flavor {
        self.facts(class).flavor
    }

    pub(crate) fn key(&self, class: Class) -> Type {
        self.current(&self.facts(class).key)
    }

    pub(crate) fn item(&self, class: Class) -> Type {
        self.current(&self.facts(class).item)
    }

    /// What a position in a container holds. For a dictionary that is a key and its item.
    pub(crate) fn element(&self, container: &Type) -> Type {
        match *container {
            Type::List(class) => self.item(class),
            Type::Dict(class) => Type::Tuple([self.key(class), self.item(class)].into()),
            Type::Array(array) => Type::of(Kind::Numpy(array.scalar)),
            _ => unreachable!("only a container has elements"),
        }
    }

    pub(crate) fn is(&self, class: Class, uses: Uses) -> bool {
        self.facts(class).uses.0 & uses.0 != 0
    }

    /// Notes a use of the class.
    pub fn mark(&mut self, class: Class, uses: Uses) {
        self.facts_mut(class).uses.0 |= uses.0;
    }

    /// The type, with each class by its one name.
    pub(crate) fn current(&self, ty: &Type) -> Type {
        match ty {
            Type::Tuple(fields) => Type::Tuple(fields.iter().map(|ty| self.current(ty)).collect()),
            Type::Optional(inner) => Type::Optional(self.current(inner).into()),
            &Type::List(class) => Type::List(self.find(class)),
            &Type::Dict(class) => Type::Dict(self.find(class)),
            Type::Array(array) => {
                Type::Array(ArrayType { class: self.find(array.class), ..*array })
            }
            other => other.clone(),
        }
    }

    /// Lets the class hold items of this type too, and gives the type of its items.
    pub fn hold(&mut self, class: Class, item: &Type) -> Result<Type, Conflict> {
        self.widen(class, item, |facts| &mut facts.item)
    }

    /// The same for keys.
    pub fn hold_key(&mut self, class: Class, key: &Type) -> Result<Type, Conflict> {
        self.widen(class, key, |facts| &mut facts.key)
    }

    fn widen(
        &mut self,
        class: Class,
        ty: &Type,
        part: fn(&mut Facts) -> &mut Type,
    ) -> Result<Type, Conflict> {
        let before = part(self.facts_mut(class)).clone();
        let after = self.join(&before, ty)?;
        if after != self.current(&before) {
            if self.is_endless(&after, class, 0) {
                return Err(Conflict);
            }
            *part(self.facts_mut(class)) = after.clone();
            self.has_grown = true;
        }
        Ok(after)
    }

    /// Whether `ty` holds containers of `class` at some depth, or is too deep to tell.
    fn is_endless(&self, ty: &Type, class: Class, depth: usize) -> bool {
        let within = |ty: &Type| self.is_endless(ty, class, depth + 1);
        depth > MOST_DEPTH
            || ty.parts().iter().any(within)
            || ty.class().is_some_and(|own| {
                let facts = self.facts(own);
                self.find(own) == self.find(class) || within(&facts.key) || within(&facts.item)
            })
    }

    /// The least type that holds the values of both. Their containers become one class.
    pub fn join(&mut self, a: &Type, b: &Type) -> Result<Type, Conflict> {
        Ok(match (a, b) {
            _ if a == b => self.current(a),
            (Type::Never, other) | (other, Type::Never) => self.current(other),
            (Type::Number(a), Type::Number(b)) => Type::Number(a.with(*b)),
            _ if a.is_text() && b.is_text() => Type::Str,
            (Type::None | Type::Optional(_), _) | (_, Type::None | Type::Optional(_)) => {
                let [a, b] = [a, b].map(|ty| match ty {
                    Type::None => &Type::Never,
                    Type::Optional(inner) => inner,
                    other => other,
                });
                Type::Optional(self.join(a, b)?.into())
            }
            (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
                let fields = a.iter().zip(b.iter()).map(|(a, b)| self.join(a, b));
                Type::Tuple(fields.collect::<Result<_, _>>()?)
            }
            (&Type::List(a), &Type::List(b)) => Type::List(self.unite(a, b)?),
            (&Type::Dict(a), &Type::Dict(b)) => Type::Dict(self.unite(a, b)?),
            (Type::Array(a), Type::Array(b)) if (a.scalar, a.rank) == (b.scalar, b.rank) => {
                Type::Array(ArrayType {
                    order: a.order.join(b.order),
                    is_writable: a.is_writable && b.is_writable,
                    class: self.unite(a.class, b.class)?,
                    ..*a
                })
            }
            _ => return Err(Conflict),
        })
    }

    /// Makes one class of two.
    pub fn unite(&mut self, a: Class, b: Class) -> Result<Class, Conflict> {
        let (a, b) = (self.find(a), self.find(b));
        let (kept, gone) = (a.min(b), a.max(b));
        if kept != gone {
            let (own, other) = (self.facts(kept), self.facts(gone).clone());
            if own.flavor != other.flavor
                || self.is_endless(&own.item, gone, 0)
                || self.is_endless(&other.item, kept, 0)
            {
                return Err(Conflict);
            }
            self.hold_key(kept, &other.key)?;
            self.hold(kept, &other.item)?;
            self.mark(kept, other.uses);
            let (kept, gone) = (self.find(kept), self.find(gone));
            self.parents[gone.0 as usize] = kept;
            self.has_grown = true;
        }
        Ok(self.find(kept))
    }

    /// The classes of all containers that a value of this type leads to.
    pub(crate) fn reached_from(&self, ty: &Type) -> Vec<Class> {
        let within = |class| [self.key(class), self.item(class)].map(|ty| self.reached_from(&ty));
        let own = ty.classes();
        own.iter().flat_map(|&class| within(class)).flatten().chain(own.clone()).collect()
    }

    /// The type as Python's annotations would have it.
    pub(crate) fn show(&self, ty: &Type) -> String {
        let list =
            |types: &[Type]| types.iter().map(|ty| self.show(ty)).collect::<Vec<_>>().join(", ");
        match ty {
            Type::Never => "...".into(),
            Type::None => "None".into(),
            Type::Number(kinds) => kinds.to_string(),
            Type::Char | Type::Str => "str".into(),
            Type::Tuple(fields) => format!("tuple[{}]", list(fields)),
            Type::Optional(inner) => format!("{} | None", self.show(inner)),
            Type::Array(array) => {
                format!("{}-d array of {}", array.rank, DType::from(array.scalar))
            }
            &Type::List(class) => {
                format!("{}[{}]", self.flavor(class).name(), self.show(&self.item(class)))
            }
            &Type::Dict(class) => {
                let (flavor, parts) = (self.flavor(class), [self.key(class), self.item(class)]);
                format!("{}[{}]", flavor.name(), list(&parts[..2 - usize::from(flavor.is_set())]))
            }
        }
    }
}
