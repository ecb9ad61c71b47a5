//! A value for each row, as a formula of the row's address. None can fail, so they may be computed
//! in any order and for any row.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;
use weld::Literal;

use super::rows::KEPT_SHARE;
use super::{Case, Id, Rows, Shared, TextSource};

/// `formula!("$a + $b", x, y)`
macro_rules! formula {
    ($text:expr $(, $arg:expr)* $(,)?) => {
        $crate::plan::Expr::formula($text, vec![$($arg.clone()),*])
    };
}
pub(crate) use formula;

#[derive(Clone)]
pub struct Expr(Arc<Node>);

pub struct Node {
    pub id: Id,
    pub kind: Kind,
    /// A bit for each position of the address that it reads.
    pub positions: u64,
    /// The rows among which it needs the row's number.
    pub ranks: SmallVec<[Id; 1]>,
    /// About its operations, where reading a number is 1.
    pub cost: f32,
    pub depth: u32,
    /// Whether it reads at another address than the row's own, and so in any order.
    pub is_gathered: bool,
}

#[derive(Hash)]
pub enum Kind {
    /// One position of the address. It is -1 where a left join has found nothing.
    Position(usize),
    /// The row's number among these rows, whose address is the start of its own.
    Rank(Rows),
    /// An argument of the program.
    Literal(Literal),
    Shared(Shared),
    /// An element, or zero outside the vector.
    Read(Shared, Expr),
    /// Weld text in which `$a`, `$b` and so on are the arguments.
    Formula(Cow<'static, str>, Vec<Expr>),
    Struct(Vec<Expr>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
    /// The number of the block of [`BLOCK_ROWS`](super::BLOCK_ROWS) that a position is in.
    Block(Expr),
    /// One of an array's texts, or else an empty one.
    Text(Expr, TextSource),
    /// A text whose ASCII letters have one case.
    Recased(Expr, Case),
    /// The first value if a boolean is true, and else the second, which may have another type.
    Planned(Shared, [Expr; 2]),
    /// A condition that holds for most rows.
    Likely(Expr),
    /// The value at another address.
    At(Expr, Vec<Expr>),
}

impl std::ops::Deref for Expr {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Expr) -> bool {
        self.id == other.id
    }
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl weld_array::Formula for Expr {
    fn literal(literal: Literal) -> Expr {
        Expr::literal(literal)
    }

    fn apply(text: String, args: Vec<Expr>) -> Expr {
        Expr::formula(text, args)
    }
}

impl Expr {
    pub(super) fn new(kind: Kind) -> Expr {
        Expr::costing(kind, 0.0)
    }

    pub(super) fn costing(kind: Kind, more: f32) -> Expr {
        let (mut positions, mut ranks, mut cost, mut depth) = (0, SmallVec::new(), more, 0);
        let mut is_gathered = matches!(kind, Kind::At(..));
        let mut include = |arg: &Expr| {
            is_gathered |= arg.is_gathered;
            (positions, cost, depth) =
                (positions | arg.positions, cost + arg.cost, arg.depth.max(depth));
            let new: SmallVec<[Id; 1]> =
                arg.ranks.iter().filter(|id| !ranks.contains(*id)).copied().collect();
            ranks.extend(new);
        };
        match &kind {
            Kind::Position(at) => positions = 1 << at,
            Kind::Rank(rows) => {
                (positions, depth) = ((1 << rows.width) - 1, rows.depth);
                ranks.push(rows.id);
            }
            Kind::Literal(_) => {}
            Kind::Shared(shared) => depth = shared.depth,
            Kind::Read(vector, at) => {
                include(at);
                (cost, depth) = (cost + 1.0, depth.max(vector.depth));
            }
            Kind::Formula(_, args) | Kind::Struct(args) | Kind::All(args) | Kind::Any(args) => {
                args.iter().for_each(include);
            }
            Kind::Block(inner)
            | Kind::Likely(inner)
            | Kind::Text(inner, _)
            | Kind::Recased(inner, _) => include(inner),
            Kind::Planned(_, both) => both.iter().for_each(include),
            Kind::At(inner, address) => {
                inner.used_of(address).for_each(include);
                (cost, depth) = (cost + inner.cost, depth + inner.depth);
            }
        }
        let id = Id::of(&kind);
        Expr(Arc::new(Node {
            id,
            kind,
            positions,
            ranks,
            cost: cost.min(1e6),
            depth: depth + 1,
            is_gathered,
        }))
    }

    pub fn position(at: usize) -> Expr {
        Expr::new(Kind::Position(at))
    }

    /// The address of a row with this many positions, from position `first` on.
    pub fn positions(first: usize, count: usize) -> Vec<Expr> {
        (first..first + count).map(Expr::position).collect()
    }

    pub(super) fn rank(rows: &Rows) -> Expr {
        Expr::new(Kind::Rank(rows.clone()))
    }

    pub fn literal(value: impl Into<Literal>) -> Expr {
        Expr::new(Kind::Literal(value.into()))
    }

    pub fn shared(shared: &Shared) -> Expr {
        Expr::new(Kind::Shared(shared.clone()))
    }

    pub fn read(vector: &Shared, at: &Expr) -> Expr {
        Expr::new(Kind::Read(vector.clone(), at.clone()))
    }

    pub fn block(position: &Expr) -> Expr {
        Expr::new(Kind::Block(position.clone()))
    }

    pub fn likely(&self) -> Expr {
        Expr::new(Kind::Likely(self.clone()))
    }

    pub fn formula(text: impl Into<Cow<'static, str>>, args: Vec<Expr>) -> Expr {
        Expr::new(Kind::Formula(text.into(), args))
    }

    /// The same formula, which is tested after cheaper ones.
    pub fn costly(&self, cost: f32) -> Expr {
        Expr::costing(Kind::Formula("$a".into(), vec![self.clone()]), cost)
    }

    pub fn structure(fields: Vec<Expr>) -> Expr {
        Expr::new(Kind::Struct(fields))
    }

    pub fn field(&self, at: usize) -> Expr {
        match &self.kind {
            Kind::Struct(fields) => fields[at].clone(),
            _ => formula!(format!("$a.${at}"), self),
        }
    }

    pub fn not(&self) -> Expr {
        formula!("!$a", self)
    }

    pub fn select(&self, yes: &Expr, no: &Expr) -> Expr {
        formula!("select($a, $b, $c)", self, yes, no)
    }

    /// Nothing if there is no condition.
    pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        let parts = conditions.into_iter().flat_map(|condition| match &condition.kind {
            Kind::All(parts) => parts.clone(),
            _ => vec![condition],
        });
        joined(parts, Kind::All)
    }

    pub fn any(conditions: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        let parts = conditions.into_iter().flat_map(|condition| match &condition.kind {
            Kind::Any(parts) => parts.clone(),
            _ => vec![condition],
        });
        joined(parts, Kind::Any)
    }

    pub fn and(&self, other: impl Into<Option<Expr>>) -> Expr {
        Expr::all([self.clone()].into_iter().chain(other.into())).expect("there is one")
    }

    pub fn or(&self, other: impl Into<Option<Expr>>) -> Expr {
        Expr::any([self.clone()].into_iter().chain(other.into())).expect("there is one")
    }

    /// The parts of an address that it reads.
    pub(super) fn used_of<'a, T>(&self, address: &'a [T]) -> impl Iterator<Item = &'a T> {
        let positions = self.positions;
        address.iter().enumerate().filter(move |(at, _)| positions >> at & 1 == 1).map(|it| it.1)
    }

    /// Its value at the row whose address is given by other formulas.
    pub fn at(&self, address: &[Expr]) -> Expr {
        let is_unmoved = |(at, to): (usize, &Expr)| {
            self.positions >> at & 1 == 0 || matches!(to.kind, Kind::Position(own) if own == at)
        };
        let each = |parts: &[Expr]| parts.iter().map(|part| part.at(address)).collect();
        match &self.kind {
            _ if address.iter().enumerate().all(is_unmoved) => self.clone(),
            &Kind::Position(at) => address[at].clone(),
            Kind::All(parts) => Expr::new(Kind::All(each(parts))),
            Kind::Any(parts) => Expr::new(Kind::Any(each(parts))),
            Kind::Likely(inner) => inner.at(address).likely(),
            Kind::Text(inner, source) => inner.at(address).of_source(source.clone()),
            Kind::Recased(inner, case) => inner.at(address).recased(*case),
            Kind::At(inner, first) => inner.at(&each(first)),
            _ => Expr::new(Kind::At(self.clone(), address.to_vec())),
        }
    }

    /// The vector and the index, if it does nothing but read.
    pub fn as_read(&self) -> Option<(&Shared, Expr)> {
        match &self.kind {
            Kind::Read(vector, at) => Some((vector, at.clone())),
            Kind::At(inner, address) => {
                inner.as_read().map(|(vector, at)| (vector, at.at(address)))
            }
            _ => None,
        }
    }

    /// Conditions that all hold exactly when it does. What all alternatives share is one of them.
    pub(super) fn conjuncts(&self) -> Vec<Expr> {
        match &self.kind {
            Kind::All(parts) => parts.iter().flat_map(Expr::conjuncts).collect(),
            Kind::Any(parts) => {
                let alternatives: Vec<_> = parts.iter().map(Expr::conjuncts).collect();
                let mut common = alternatives[0].clone();
                common.retain(|part| alternatives.iter().all(|own| own.contains(part)));
                let rest = |own: Vec<Expr>| {
                    Expr::all(own.into_iter().filter(|part| !common.contains(part)))
                };
                let rests: Option<Vec<_>> = alternatives.into_iter().map(rest).collect();
                common.extend(rests.and_then(Expr::any));
                common
            }
            _ => vec![self.clone()],
        }
    }

    /// The part of the rows for which it is expected to hold.
    pub(super) fn kept_share(&self) -> f32 {
        if let Kind::Likely(_) = self.kind { 1.0 } else { KEPT_SHARE }
    }

    /// A condition that follows from it, and reads only these positions.
    pub(super) fn implied(&self, positions: u64) -> Option<Expr> {
        let implied = |part: &Expr| part.implied(positions);
        match &self.kind {
            _ if self.positions & !positions == 0 => Some(self.clone()),
            Kind::All(parts) => Expr::all(parts.iter().filter_map(implied)),
            Kind::Any(parts) => Expr::any(parts.iter().map(implied).collect::<Option<Vec<_>>>()?),
            _ => None,
        }
    }
}

fn joined(parts: impl Iterator<Item = Expr>, kind: fn(Vec<Expr>) -> Kind) -> Option<Expr> {
    let mut distinct: Vec<Expr> = Vec::new();
    for part in parts {
        if !distinct.contains(&part) {
            distinct.push(part);
        }
    }
    if distinct.len() > 1 { Some(Expr::new(kind(distinct))) } else { distinct.pop() }
}
