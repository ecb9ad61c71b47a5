//! Lists and arrays as Weld's vectors, which are read in place.

use weld::Scalar;

use super::builders::Handle;
use super::{Name, Text};
use crate::ir::{Block, Stmt, Val};
use crate::numbers::{self, Arith, Logic, Target};
use crate::op::{Op, Operator, Plain};
use crate::{ArrayType, Order, Type};

impl<'a> Text<'a> {
    /// Weld's type for a value in memory.
    pub(super) fn type_text(&self, ty: &Type) -> Option<String> {
        let fields = match ty {
            &Type::List(class) => {
                return Some(format!("vec[vec[{}]]", self.type_text(&self.classes.item(class))?));
            }
            Type::Number(_) | Type::Char => {
                self.leaf_types(ty)?.into_iter().map(|it| it.1).collect()
            }
            Type::Tuple(_) | Type::Optional(_) => {
                let flag = matches!(ty, Type::Optional(_)).then(|| Some("bool".to_owned()));
                flag.into_iter()
                    .chain(ty.parts().iter().map(|part| self.type_text(part)))
                    .collect::<Option<Vec<_>>>()?
            }
            _ => return None,
        };
        match (&fields[..], ty.parts()) {
            ([], _) => None,
            ([only], []) => Some(only.clone()),
            _ => Some(format!("{{{}}}", fields.join(", "))),
        }
    }

    /// The scalar of each leaf that is one, and its type in Weld.
    pub(super) fn leaf_types(&self, ty: &Type) -> Option<Vec<(Option<Scalar>, String)>> {
        let own = match ty {
            Type::Number(kinds) => kinds.leaves().collect(),
            Type::Char => vec![Scalar::I32],
            Type::Optional(_) => vec![Scalar::Bool],
            Type::None | Type::Tuple(_) => Vec::new(),
            &Type::List(class) => {
                return Some(vec![(
                    None,
                    format!("vec[{}]", self.type_text(&self.classes.item(class))?),
                )]);
            }
            _ => return None,
        };
        let parts = ty
            .parts()
            .iter()
            .map(|part| self.leaf_types(part))
            .collect::<Option<Vec<_>>>()?
            .concat();
        Some(
            own.into_iter().map(|scalar| (Some(scalar), scalar.to_string())).chain(parts).collect(),
        )
    }

    /// The leaves of a value in memory.
    fn decode(&mut self, ty: &Type, value: &str) -> Option<Vec<Name>> {
        if let Type::List(_) = ty {
            return Some(vec![self.define(Scalar::U64, format_args!("lookup({value}, 0L)"))]);
        }
        let own = ty.leaf_count() - ty.parts().iter().map(Type::leaf_count).sum::<usize>();
        let field = |number| {
            if own == 1 && ty.parts().is_empty() {
                value.to_owned()
            } else {
                format!("{value}.${number}")
            }
        };
        let scalars = self.leaf_types(ty)?.into_iter().take(own).enumerate();
        let mut leaves = scalars
            .map(|(number, it)| Some(self.define(it.0?, field(number))))
            .collect::<Option<Vec<_>>>()?;
        for (number, part) in ty.parts().iter().enumerate() {
            leaves.extend(self.decode(part, &field(own + number))?);
        }
        Some(leaves)
    }

    pub(super) fn encode(&self, ty: &Type, leaves: &[Name]) -> Option<String> {
        let own = leaves.len() - ty.parts().iter().map(Type::leaf_count).sum::<usize>();
        self.type_text(ty).filter(|_| !ty.has_pointers())?;
        if own == 1 && ty.parts().is_empty() {
            return Some(self.show(leaves[0]));
        }
        let parts =
            numbers::split((ty, leaves)).into_iter().map(|(ty, leaves)| self.encode(ty, leaves));
        let fields = leaves[..own]
            .iter()
            .map(|&leaf| Some(self.show(leaf)))
            .chain(parts)
            .collect::<Option<Vec<_>>>()?;
        Some(format!("{{{}}}", fields.join(", ")))
    }

    /// The parameters for a value from outside.
    pub(super) fn parameter(&mut self, val: Val) -> Option<Vec<String>> {
        let types = match self.ty(val).array() {
            Some(array) => [
                vec![(None, format!("vec[{}]", array.scalar))],
                vec![(Some(Scalar::I64), "i64".into()); 2 * array.rank + 1],
            ]
            .concat(),
            None => self.leaf_types(self.ty(val))?,
        };
        let mut leaves: Vec<_> =
            types.iter().map(|it| self.name(it.0.unwrap_or(Scalar::U64))).collect();
        let params = leaves
            .iter()
            .zip(types)
            .map(|(&name, it)| format!("{}: {}", self.show(name), it.1))
            .collect();
        if let Some(array) = self.ty(val).array() {
            self.imply(array, &mut leaves);
        }
        self.leaves.insert(val, leaves);
        Some(params)
    }

    /// Puts in the leaves of an array what its order tells of them, so that Weld sees it too.
    fn imply(&mut self, ArrayType { rank, order, .. }: ArrayType, leaves: &mut [Name]) {
        let [zero, one] = [0, 1].map(|value| self.number(Scalar::I64, value));
        if (rank, order) == (1, Order::C) {
            leaves[1] = self.define(Scalar::I64, format_args!("len({})", self.show(leaves[0])));
        }
        let (shape, rest) = leaves[1..].split_at_mut(rank);
        let mut axes: Vec<_> = (0..rank).collect();
        match order {
            Order::Any => return,
            Order::Rows => return rest[rank - 1] = one,
            Order::C => axes.reverse(),
            Order::Fortran => {}
        }
        rest[rank] = zero;
        axes.into_iter().fold(one, |stride, axis| {
            rest[axis] = stride;
            self.times(stride, shape[axis])
        });
    }

    fn times(&mut self, a: Name, b: Name) -> Name {
        match (self.known_integer(a), self.known_integer(b)) {
            (Some(1), _) => b,
            (_, Some(1)) => a,
            _ => self.define(Scalar::I64, format_args!("{} * {}", self.show(a), self.show(b))),
        }
    }

    fn strides(&mut self, container: Val) -> Option<Vec<Name>> {
        match self.ty(container).array() {
            Some(array) => Some(self.of(container)?[1 + array.rank..=2 * array.rank].to_vec()),
            None => Some(vec![self.number(Scalar::I64, 1)]),
        }
    }

    pub(super) fn on_memory(&mut self, stmt: &'a Stmt, block: &'a Block) -> Option<Vec<Name>> {
        if stmt.op == Op::Fill
            && self.rounds.is_empty()
            && self.own.contains(&stmt.args[0])
            && self.conditions == 0
        {
            let (mut leaves, element) = (self.of(stmt.args[0])?, self.first(stmt.args[1])?);
            leaves[0] = self.define(
                Scalar::U64,
                format_args!("map({}, |old| {element})", self.show(leaves[0])),
            );
            self.leaves.insert(stmt.args[0], leaves);
            return Some(Vec::new());
        }
        let result = *stmt.results.first()?;
        if stmt.op.creates() {
            self.own.push(result);
        }
        let subject = stmt
            .args
            .first()
            .copied()
            .filter(|&it| !self.is_open(it) || stmt.op == Op::Len && self.is_table(it));
        Some(match stmt.op {
            Op::Position { wraps } => vec![self.position(stmt, wraps, block)?],
            Op::Extent(axis) => vec![self.of(subject?)?[1 + axis]],
            Op::Len if matches!(self.ty(subject?), Type::List(_)) => {
                vec![self.define(Scalar::I64, format_args!("len({})", self.first(subject?)?))]
            }
            Op::Load => {
                let (container, positions) = (subject?, self.all_of(&stmt.args[1..])?);
                let (leaves, strides) = (self.of(container)?, self.strides(container)?);
                let mut terms: Vec<_> = positions
                    .into_iter()
                    .zip(strides)
                    .map(|(position, stride)| self.times(position, stride))
                    .collect();
                terms.extend(
                    leaves[1..].last().filter(|&&first| self.known_integer(first) != Some(0)),
                );
                let index = terms.into_iter().reduce(|a, b| {
                    self.define(Scalar::I64, format_args!("{} + {}", self.show(a), self.show(b)))
                })?;
                let element = self.bind(format_args!(
                    "lookup({}, {})",
                    self.show(leaves[0]),
                    self.show(index)
                ));
                self.decode(self.ty(result), &element)?
            }
            Op::NewArray if self.rounds.is_empty() => {
                let (array, shape) = (self.ty(result).array()?, self.all_of(&stmt.args)?);
                shape
                    .iter()
                    .for_each(|&extent| self.assert(format_args!("{} >= 0L", self.show(extent))));
                let size = shape.iter().copied().reduce(|a, b| self.times(a, b))?;
                let zeros = self.define(
                    Scalar::U64,
                    format_args!(
                        "map(rangeiter(0L, {}, 1L), |i| {}(0))",
                        self.show(size),
                        array.scalar
                    ),
                );
                let mut leaves = [vec![zeros], shape.clone(), vec![zeros; array.rank + 1]].concat();
                self.imply(array, &mut leaves);
                leaves[1] = shape[0];
                leaves
            }
            Op::NewDict => vec![self.truth(false)],
            Op::NewList => {
                let items = stmt
                    .args
                    .iter()
                    .map(|&item| self.encode(self.ty(item), &self.of(item)?))
                    .collect::<Option<Vec<_>>>()?;
                let ty = self.leaf_types(self.ty(result))?.remove(0).1;
                vec![self.define(Scalar::U64, format_args!("[{}] : {ty}", items.join(", ")))]
            }
            Op::Repeat
                if matches!(self.definitions.op(subject?), Some((Op::NewList, [_])))
                    && !self.filled.contains(&subject?) =>
            {
                let (items, times) = (self.first(subject?)?, self.first(stmt.args[1])?);
                let item = self.bind(format_args!("lookup({items}, 0L)"));
                vec![self.define(
                    Scalar::U64,
                    format_args!("map(rangeiter(0L, {times}, 1L), |i| {item})"),
                )]
            }
            _ => return None,
        })
    }

    /// Whether its length is the same while it is a builder.
    fn is_table(&self, val: Val) -> bool {
        matches!(self.definitions.op(val), Some((Op::Repeat, _)))
    }

    fn position(&mut self, stmt: &Stmt, wraps: bool, block: &Block) -> Option<Name> {
        let [mut index, len] = *self.all_of(&stmt.args)?.first_chunk()?;
        if wraps && self.known_integer(index).is_some_and(|known| known < 0) {
            index = self.arith(Arith::Add, len, index);
        }
        // A lookup or a merge in a vector of that very length is the check.
        let is_looked_up = |other: &Stmt| {
            let is_dense = self.ty(other.args[0]).array().is_none_or(|it| it.order == Order::C);
            let measured = self
                .definitions
                .op(stmt.args[1])
                .filter(|it| matches!(it.0, Op::Len | Op::Extent(0)));
            is_dense && measured.is_some_and(|(_, of)| other.args == [of[0], stmt.results[0]])
        };
        let is_merged = |other: &Stmt| {
            let table = other.args.first().and_then(|&it| self.definitions.op(it));
            matches!(other.op, Op::Accumulate(_))
                && other.args[1] == stmt.results[0]
                && matches!(table, Some((Op::Repeat, &[_, size])) if size == stmt.args[1])
        };
        let mut certain = block.stmts.iter().take_while(|it| {
            it.region.is_none()
                || it.inside().block.exits().iter().all(|&exit| exit == it.inside().label)
        });
        if !certain.any(|it| is_merged(it) || it.op == Op::Load && is_looked_up(it))
            && !self.surely_within(index, len)
        {
            self.assert(format_args!("u64({}) < u64({})", self.show(index), self.show(len)));
        }
        Some(index)
    }

    /// Where the elements of a store go: the first, and then the count and the stride of each loop.
    pub(super) fn place_of(&mut self, handle: &Handle) -> Option<Vec<String>> {
        let loops: Vec<_> = self
            .rounds
            .iter()
            .map(|round| round.is_regular.then_some(round.stmt))
            .collect::<Option<_>>()?;
        let strides = self.strides(handle[0]).filter(|_| self.conditions == 0)?;
        let address = |moved: Option<usize>| {
            let term = |(&position, &stride)| {
                Some(format!(
                    "{} * {}",
                    self.at_start(position, &loops, moved)?.0,
                    self.show(stride)
                ))
            };
            Some(
                handle[1..].iter().zip(&strides).map(term).collect::<Option<Vec<_>>>()?.join(" + "),
            )
        };
        let mut place = vec![address(None)?];
        for (number, stmt) in loops.iter().enumerate() {
            let [from, to] = [0, 1].map(|bound| self.at_start(stmt.args[bound], &[], None));
            let next = address(Some(number)).filter(|next| *next != place[0])?;
            place
                .extend([format!("{} - {}", to?.0, from?.0), format!("({next}) - ({})", place[0])]);
        }
        Some(place)
    }

    /// A value that is linear in the indices of `loops`, in their first rounds or with one moved on.
    /// Also tells whether it depends on any.
    fn at_start(&self, val: Val, loops: &[&Stmt], moved: Option<usize>) -> Option<(String, bool)> {
        if let Some(number) = loops.iter().position(|it| it.inside().params[0] == val) {
            let (from, _) = self.at_start(loops[number].args[0], &[], None)?;
            return Some((
                if moved == Some(number) { format!("({from} + 1L)") } else { from },
                true,
            ));
        }
        let name = *self.of(val)?.last()?;
        let known = Text::known(self, name);
        if known.scalar != Scalar::I64 {
            return None;
        }
        if known.is_outer || known.literal.is_some() {
            return Some((self.show(name), false));
        }
        let (op, args) = self.definitions.op(val)?;
        let operand = |number: usize| self.at_start(args[number], loops, moved);
        let symbol = match op {
            Op::Position { wraps: false } | Op::Convert(crate::op::Conversion::Index(_)) => {
                return operand(0);
            }
            Op::Position { .. } => return operand(0).filter(|_| self.of(args[0]) == self.of(val)),
            Op::Binary(Operator::Add) | Op::Plain(Plain::Add) => "+",
            Op::Binary(Operator::Sub) | Op::Plain(Plain::Sub) => "-",
            Op::Binary(Operator::Mul) | Op::Plain(Plain::Mul) => "*",
            _ => return None,
        };
        let (a, b) = (operand(0)?, operand(1)?);
        (symbol != "*" || !(a.1 && b.1))
            .then(|| (format!("({} {symbol} {})", a.0, b.0), a.1 || b.1))
    }
}
