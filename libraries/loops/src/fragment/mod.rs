//! From a piece to a Weld program, which Weld then fuses, tiles and vectorizes.
//!
//! The program is pure. What it would store it gives as vectors, and any check of Python's is an
//! `assert`, after whose failure the rounds run in order. It takes every index to be at least 0.
//! Only numbers, and lists and arrays of them, have a form in Weld.

mod builders;
mod control;
mod memory;
mod mergers;
mod ranges;
mod scalars;

use std::fmt::Write;

use rustc_hash::FxHashMap;
use weld::{Literal, Scalar};

use self::builders::{Handle, Open};
use self::control::Round;
use self::ranges::Bounds;
use crate::ir::{Block, Definitions, End, Stmt, Val, Values};
use crate::op::Op;
use crate::{Classes, Order, Type, numbers};

/// A Weld program, and how it meets the values of the sequential one.
pub struct Fragment {
    pub params: String,
    pub body: String,
    /// The names of the numbers that may be compiled in: the extents of an array after its first, and the
    /// last stride of one in any order. Each is told by the input and its place among extents and strides.
    pub extents: Vec<(usize, usize, String)>,
    /// Each has a parameter for every leaf. A list has its items, and an array the span of its
    /// memory, its extents, its strides and the place of its first element.
    pub inputs: Vec<Val>,
    /// The result has the leaves of the piece's own, and then these.
    pub maps: Vec<Map>,
}

/// Elements for a container: a vector, the place of the first, and each loop's count and stride.
pub struct Map {
    pub root: Val,
    pub loops: usize,
}

/// A name in the text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u32);

#[derive(Clone)]
struct Known {
    /// A vector counts as a `u64`.
    scalar: Scalar,
    literal: Option<Literal>,
    /// Whether it is defined outside all loops.
    is_outer: bool,
    bounds: Option<Bounds>,
    /// Whether it comes from a function whose last bits are not those of the C library.
    is_inexact: bool,
}

struct Text<'a> {
    values: &'a Values,
    classes: &'a Classes,
    definitions: Definitions<'a>,
    body: &'a Block,
    names: Vec<Known>,
    leaves: FxHashMap<Val, Vec<Name>>,
    /// The `let`s of the open block.
    code: String,
    /// Those that go before the outermost loop.
    preamble: String,
    rounds: Vec<Round<'a>>,
    /// The branches, and loops without a count, that are open within the outermost loop.
    conditions: usize,
    open: FxHashMap<Handle, Open>,
    /// The containers that it has made, and that nothing else can reach yet.
    own: Vec<Val>,
    /// Those that it has written to.
    filled: Vec<Val>,
    /// Where the elements of each open store go.
    places: FxHashMap<Handle, Vec<String>>,
    /// For a builder that each round of one loop merges into once, the first index for each leaf that is the index.
    swept: FxHashMap<Val, Vec<Option<String>>>,
    maps: Vec<(Map, Vec<String>)>,
    is_expressible: bool,
}

pub fn of_piece(
    body: &Block,
    header: [Val; 4],
    values: &Values,
    classes: &Classes,
) -> Option<Fragment> {
    let End::Return(partial) = body.end else { return None };
    let mut inputs = header[..2].to_vec();
    inputs.extend(body.captures().into_iter().filter(|val| !header[..2].contains(val)));
    let (mut text, params) = Text::of_body(body, &inputs, values, classes)?;
    let (Op::Tuple, parts) = text.definitions.op(partial)? else { return None };
    let is_flat = |val: &Val| {
        !values.ty(*val).has_pointers()
            || values.ty(*val).class().is_some() && !classes.element(values.ty(*val)).has_pointers()
    };
    let mut fields: Vec<_> = text
        .all_of(parts)
        .filter(|_| parts.iter().all(is_flat))?
        .into_iter()
        .map(|name| text.show(name))
        .collect();
    let (maps, described): (Vec<_>, Vec<_>) = std::mem::take(&mut text.maps).into_iter().unzip();
    fields.extend(described.concat());
    let body = format!("{}{{{}}}", text.code, fields.join(", "));
    let axes = |(input, &val): (usize, &Val)| {
        let array = values.ty(val).array();
        let stride = array.filter(|it| it.order == Order::Any).map(|it| 2 * it.rank - 1);
        (1..array.map_or(0, |it| it.rank)).chain(stride).map(move |axis| (input, axis, val))
    };
    let extents = inputs
        .iter()
        .enumerate()
        .flat_map(axes)
        .map(|(input, axis, val)| (input, axis, text.show(text.leaves[&val][1 + axis])))
        .collect();
    (text.is_expressible && !fields.is_empty()).then_some(Fragment {
        params,
        body,
        extents,
        inputs,
        maps,
    })
}

/// A program that gives each of `results` as a vector, with the values that it takes.
pub fn of_function(
    body: &Block,
    results: &[Val],
    values: &Values,
    classes: &Classes,
) -> Option<(String, Vec<Val>)> {
    let inputs = body.captures();
    let (mut text, params) = Text::of_body(body, &inputs, values, classes)?;
    let mut vector = |&val: &Val| {
        let (Some(kinds), leaves) = (values.ty(val).kinds(), text.of(val)?) else {
            return text.first(val);
        };
        builders::merged_as(kinds)?;
        if kinds.slots().count() > 1 {
            text.assert(format_args!("{} != u8({})", text.show(leaves[0]), crate::Kind::Int.tag()));
        }
        Some(format!("[{}]", text.show(leaves[leaves.len() - 1])))
    };
    let fields = results.iter().map(&mut vector).collect::<Option<Vec<_>>>()?;
    let program = format!("|{params}|\n{}{{{}}}", text.code, fields.join(", "));
    (text.is_expressible && text.maps.is_empty()).then_some((program, inputs))
}

impl<'a> Text<'a> {
    /// The statements of `body`, and the parameters for `inputs`.
    fn of_body(
        body: &'a Block,
        inputs: &[Val],
        values: &'a Values,
        classes: &'a Classes,
    ) -> Option<(Text<'a>, String)> {
        let (names, leaves, code, preamble, rounds, conditions) = Default::default();
        let (open, own, filled, places, swept, maps) = Default::default();
        let mut text = Text {
            values,
            classes,
            definitions: body.definitions(),
            body,
            names,
            leaves,
            code,
            preamble,
            rounds,
            conditions,
            open,
            own,
            filled,
            places,
            swept,
            maps,
            is_expressible: true,
        };
        let params = inputs.iter().map(|&val| text.parameter(val)).collect::<Option<Vec<_>>>()?;
        body.stmts.iter().try_for_each(|stmt| text.statement(stmt, body))?;
        Some((text, params.concat().join(", ")))
    }

    fn name(&mut self, scalar: Scalar) -> Name {
        self.names.push(Known {
            scalar,
            literal: None,
            is_outer: self.rounds.is_empty(),
            bounds: None,
            is_inexact: false,
        });
        Name(self.names.len() as u32 - 1)
    }

    fn known(&self, name: Name) -> &Known {
        &self.names[name.0 as usize]
    }

    fn known_mut(&mut self, name: Name) -> &mut Known {
        &mut self.names[name.0 as usize]
    }

    fn show(&self, name: Name) -> String {
        self.known(name).literal.map_or_else(
            || format!("v{}", name.0),
            |literal| format!("({})", weld::literal_text(literal)),
        )
    }

    fn define(&mut self, scalar: Scalar, expression: impl std::fmt::Display) -> Name {
        let name = self.name(scalar);
        _ = writeln!(self.code, "let v{} = {expression};", name.0);
        name
    }

    /// The same for anything but a scalar.
    fn bind(&mut self, expression: impl std::fmt::Display) -> String {
        let name = self.define(Scalar::U64, expression);
        self.show(name)
    }

    fn of(&self, val: Val) -> Option<Vec<Name>> {
        self.leaves.get(&val).cloned()
    }

    fn all_of(&self, vals: &[Val]) -> Option<Vec<Name>> {
        Some(vals.iter().map(|&val| self.of(val)).collect::<Option<Vec<_>>>()?.concat())
    }

    fn first(&self, val: Val) -> Option<String> {
        Some(self.show(*self.leaves.get(&val)?.first()?))
    }

    /// `block` is the one that it is in.
    fn statement(&mut self, stmt: &'a Stmt, block: &'a Block) -> Option<()> {
        self.building(stmt, |this| this.operation(stmt, block))
    }

    fn operation(&mut self, stmt: &'a Stmt, block: &'a Block) -> Option<()> {
        if stmt.region.is_some() {
            return self.nested(stmt)?.is_none().then_some(());
        }
        let shared = stmt.args.iter().skip(usize::from(
            stmt.op.access() != crate::op::Access::Nothing || matches!(stmt.op, Op::Extent(_)),
        ));
        shared.for_each(|arg| self.own.retain(|own| own != arg));
        let args = stmt
            .args
            .iter()
            .map(|&arg| self.of(arg).or_else(|| self.is_open(arg).then(Vec::new)))
            .collect::<Option<Vec<_>>>()?;
        let is_plain = |val: &Val| {
            !self.values.ty(*val).parts().iter().any(|part| part.any(&|ty| ty.array().is_some()))
        };
        let args: Vec<_> = args.iter().map(Vec::as_slice).collect();
        let is_scalar =
            !stmt.args.iter().any(|&arg| self.is_open(arg)) && stmt.results.iter().all(is_plain);
        let lowered = is_scalar.then(|| numbers::lower(self, stmt, self.values, &args)).flatten();
        let leaves =
            lowered.or_else(|| self.on_builder(stmt)).or_else(|| self.on_memory(stmt, block))?;
        match stmt.results[..] {
            [result] => _ = self.leaves.insert(result, leaves),
            [was_merged, value] => self
                .leaves
                .extend([(was_merged, leaves[..1].to_vec()), (value, leaves[1..].to_vec())]),
            _ => {}
        }
        self.is_expressible.then_some(())
    }

    fn ty(&self, val: Val) -> &'a Type {
        self.values.ty(val)
    }
}
