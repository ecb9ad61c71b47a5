//! Whether a loop over rows can run on each partition of a table, and how their states then combine.
//!
//! That takes a loop that could run in pieces, and that never sees the number of a row.

use super::piece::{Piece, loop_in};
use super::roles::{Role, Start};
use super::targets::Target;
use super::{Obstacle, Surroundings, report};
use crate::build::{Build, Writer};
use crate::front::{self, Typed};
use crate::ir::{Block, End, Place, Stmt, Val, ValSet};
use crate::op::{Builder, Op, Operator, Plain, Update};
use crate::{Binding, Constant, Error, Kind, Program, Type, passes};

/// Where a part of the loop's state is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// In these positions of the tuple that the function returns. The key of a best value is first.
    Results(Vec<usize>),
    /// In the array or the list that is this argument, element by element.
    Elements(usize),
    /// Under the keys of the dictionary or the set that is this argument.
    Keys(usize),
    /// In what is appended to this argument, or stored into it for each row.
    Rows(usize),
}

/// A part of the state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// Where it is.
    pub holder: Holder,
    /// How two values combine: `add`, `mul`, `and`, `or` and `xor` fold them, `min` and `max` choose the best, and
    /// `flag` takes one that has changed. `last` follows the order of the rows, so its value is lost.
    pub combination: &'static str,
    /// The types of the parts of an item, a key's first, as NumPy names them.
    pub fields: Vec<&'static str>,
}

/// The states of a function that is one loop over the arguments at the positions `rows`, and that returns
/// a tuple of the loop's variables. The inner error says why it cannot be distributed.
pub fn states_over(program: &Program, rows: &[usize]) -> Result<Result<Vec<State>, String>, Error> {
    weld::native::with_large_stack(|| {
        let Typed { mut entry, callees, mut classes } = front::translate(program)?;
        passes::simplify(&mut entry.body, &mut entry.values);
        let mut around = Surroundings::of(&callees);
        around.enter(&entry);
        let param = |arg: &Binding| match arg {
            &Binding::Input(number) => Some(entry.params[number]),
            _ => None,
        };
        let args: Vec<_> = program.args.iter().map(param).collect();
        let rows = rows.iter().filter_map(|&at| args[at]).collect();
        let mut writer = Writer::new(&mut entry.values, &mut classes, Place::default());
        Ok(states(&entry.body, &args, rows, &around, &mut writer))
    })?
}

fn states(
    body: &Block,
    args: &[Option<Val>],
    rows: ValSet,
    around: &Surroundings,
    writer: &mut Writer,
) -> Result<Vec<State>, String> {
    let ordered = |what: &str| format!("{what}, and a distributed table has no order");
    let exits = || ordered("it may end at some row");
    let stmt = match (loop_in(body), &body.end) {
        (Some(at), End::Return(_)) => &body.stmts[at],
        _ if body.all().iter().any(|it| it.op == Op::For) => return Err(exits()),
        _ => return Ok(Vec::new()),
    };
    let mut has_exit = stmt.inside().block.exits().iter().any(|&it| it != stmt.inside().label);
    stmt.inside().block.walk(&mut |block| has_exit |= matches!(block.end, End::Return(_)));
    if has_exit {
        return Err(exits());
    }
    if !reads_own_row(body, stmt, &rows, writer) {
        return Err(ordered("it uses the number of a row, another row, or how many there are"));
    }
    let piece = match Piece::of(stmt, around, true, writer) {
        Err(Obstacle::Idle) => return Ok(Vec::new()),
        piece => piece.map_err(|obstacle| report::explain(obstacle, writer))?,
    };

    let definitions = body.definitions();
    let returned = definitions.op(body.end.args()[0]).map_or(&[][..], |it| it.1);
    let mut states = Vec::new();
    let (promotion, numbers) = piece.promotion.as_ref().expect("a piece has one");
    for promoted in &promotion.all {
        let position = |&state: &usize| {
            returned
                .iter()
                .position(|&it| definitions.narrowest(it) == stmt.results[numbers[state]])
        };
        let positions = promoted.states.iter().map(position).collect::<Option<_>>();
        let combination = match promoted.builder {
            Builder::Last if promoted.is_flag() => "flag",
            Builder::Last => "last",
            Builder::Fold(op) => name_of(Update::Fold(op)),
            Builder::Best(comparison) => name_of(Update::Best(comparison)),
        };
        let positions = positions.filter(|_| !promoted.has_score());
        let holder = Holder::Results(positions.ok_or("its best value is chosen by no variable")?);
        states.push(State { holder, combination, fields: Vec::new() });
    }
    for target in &piece.targets {
        let name = report::name_of(target.root, writer);
        let at = args.iter().position(|&arg| arg == Some(target.root));
        let at = at.ok_or_else(|| format!("it writes to {name}, which is no local variable"))?;
        let (holder, combination) = match &target.role {
            Role::Owned if rows.contains(&target.root) => (Holder::Rows(at), ""),
            Role::Appended => (Holder::Rows(at), ""),
            Role::Table(update @ (Update::Fold(_) | Update::Best(_)), _) => {
                (Holder::Elements(at), name_of(*update))
            }
            Role::Logged(_) if stores_one_value(stmt, target, writer) => {
                (Holder::Elements(at), "flag")
            }
            Role::Keyed(Update::Last | Update::First, _)
                if stores_one_value(stmt, target, writer) =>
            {
                (Holder::Keys(at), "flag")
            }
            Role::Keyed(update @ (Update::Fold(_) | Update::Best(_)), start) => {
                if !is_neutral(*update, start.as_ref()) {
                    return Err(format!("each partition would start the new keys of {name} anew"));
                }
                (Holder::Keys(at), name_of(*update))
            }
            _ => return Err(ordered(&format!("{name} follows the order of the rows"))),
        };
        let fields = fields_of(&writer.classes.element(&writer.ty(target.root)));
        states.push(State { holder, combination, fields });
    }
    Ok(states)
}

fn name_of(update: Update) -> &'static str {
    match update {
        Update::Fold(Operator::Mul) => "mul",
        Update::Fold(Operator::And) => "and",
        Update::Fold(Operator::Or) => "or",
        Update::Fold(Operator::Xor) => "xor",
        Update::Fold(_) => "add",
        Update::Best(comparison) if comparison.holds(std::cmp::Ordering::Less) => "min",
        _ => "max",
    }
}

/// Whether a missing key may start from this in every partition.
fn is_neutral(update: Update, start: Option<&Start>) -> bool {
    match (name_of(update), start) {
        (_, None) | ("min" | "max" | "and" | "or", _) => true,
        ("mul", Some(Start::Constant(it))) => [Constant::int(1), Constant::float(1.0)].contains(it),
        (_, Some(Start::Constant(it))) => !it.is_true(),
        _ => false,
    }
}

fn stores_one_value(stmt: &Stmt, target: &Target, writer: &Writer) -> bool {
    let (block, reached) =
        (&stmt.inside().block, writer.classes.reached_from(&writer.ty(target.root)));
    let is_own = |it: &&Stmt| {
        let class = || writer.ty(it.args[0]).class().map(|class| writer.classes.find(class));
        it.op.writes() && class().is_some_and(|class| reached.contains(&class))
    };
    let definitions = block.definitions();
    let value = |store: &Stmt| {
        let mut val = definitions.narrowest(store.args[store.args.len() - 1]);
        if let Some((Op::Convert(_), &[own])) = definitions.op(val) {
            val = own;
        }
        writer.values.constant(val)
    };
    let mut values = block.all().into_iter().filter(is_own).map(value);
    values.next().flatten().is_some_and(|first| values.all(|it| it == Some(first)))
}

fn fields_of(ty: &Type) -> Vec<&'static str> {
    match ty {
        Type::Tuple(parts) => parts.iter().flat_map(fields_of).collect(),
        Type::Optional(inner) => fields_of(inner),
        Type::None | Type::Never => Vec::new(),
        Type::Str | Type::Char => vec!["str"],
        Type::Number(kinds) if kinds.has_float() => vec!["float64"],
        Type::Number(kinds) if kinds.iter().all(|it| it.scalar() == Kind::Bool.scalar()) => {
            vec!["bool"]
        }
        Type::Number(_) => vec!["int64"],
        _ => vec!["object"],
    }
}

/// Whether the loop's index only picks its row of `tables`, and their length only bounds it.
fn reads_own_row(body: &Block, main: &Stmt, tables: &ValSet, writer: &Writer) -> bool {
    let (mut tables, mut lengths) = (tables.clone(), ValSet::default());
    let mut indices = ValSet::from_iter([main.inside().params[0]]);
    let is_zero = |val: &Val| writer.values.int(*val) == Some(0);
    for stmt in body.all() {
        let (set, allowed) = match (&stmt.op, &stmt.args[..]) {
            (Op::For, [from, to, ..]) if std::ptr::eq(stmt, main) && is_zero(from) => {
                (None, if lengths.contains(to) { 2 } else { 0 })
            }
            (Op::Len | Op::Extent(0), [it]) if tables.contains(it) => (Some(&mut lengths), 1),
            (Op::Extent(_), _) => (None, 1),
            (Op::Narrow(1..) | Op::Row(1..), [it, ..]) if tables.contains(it) => {
                (Some(&mut tables), 1)
            }
            (Op::Plain(Plain::Min), [a, b]) if lengths.contains(a) && lengths.contains(b) => {
                (Some(&mut lengths), 2)
            }
            (Op::Compare(_), [a, b]) if lengths.contains(a) && lengths.contains(b) => (None, 2),
            (Op::Position { .. }, [at, len]) if indices.contains(at) && lengths.contains(len) => {
                (Some(&mut indices), 2)
            }
            (Op::Plain(Plain::Add) | Op::Binary(Operator::Add), [a, b])
                if is_zero(a) && indices.contains(b) =>
            {
                (Some(&mut indices), 2)
            }
            (Op::Load | Op::Store | Op::Row(0), [it, at, ..])
                if tables.contains(it) && indices.contains(at) =>
            {
                (None, 2)
            }
            _ => (None, 0),
        };
        set.into_iter().for_each(|set| set.extend(&stmt.results));
        let is_bound = |val| [&tables, &lengths, &indices].iter().any(|set| set.contains(val));
        if stmt.args[allowed..].iter().any(is_bound) {
            return false;
        }
    }
    let mut escapes = false;
    let is_bound = |val| [&tables, &lengths, &indices].iter().any(|set| set.contains(val));
    body.walk(&mut |block| escapes |= block.end.args().iter().any(is_bound));
    !escapes
}
