//! The rounds of a loop as they usually go. A round that goes otherwise gives up, and runs in order.

use weld::Scalar;

use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::{Block, End, Renaming, Stmt, Val, ValSet};
use crate::op::{Op, Operator};
use crate::{Kind, Type};

/// Makes every way out of the loop give up. Tells whether any was a `break` or a `return`.
pub fn without_exits(stmt: &mut Stmt) -> bool {
    let (place, region) = (stmt.place, stmt.inside_mut());
    let (exits, label, mut has_exit) = (region.block.exits(), region.label, false);
    region.block.walk_mut(&mut |block| {
        has_exit |= match &block.end {
            End::Branch(..) => return,
            End::Jump(own, _) if *own == label || !exits.contains(own) => return,
            end => matches!(end, End::Jump(..) | End::Return(_)),
        };
        block.end = End::Fail(&IRREGULAR, place);
    });
    has_exit
}

/// Takes it that the variables which are tested for `None`, and never set to it, have a value
/// already. Gives their first values.
pub fn without_nones(stmt: &mut Stmt, writer: &mut Writer) -> Vec<Val> {
    let whole = Block::of(stmt.clone());
    let (definitions, jumps) = (whole.definitions(), whole.jumps());
    let nests = whole.all().into_iter().filter(|nest| nest.region.is_some());
    // Each value that paths join in, with what they bring.
    let mut joins = Vec::new();
    for (nest, (number, &target)) in
        nests.flat_map(|nest| nest.targets().iter().enumerate().map(move |it| (nest, it)))
    {
        let sent = jumps.get(&nest.inside().label).into_iter().flatten().map(|args| args[number]);
        joins.push((
            target,
            sent.chain(nest.args.get(nest.bounds() + number).copied()).collect::<Vec<_>>(),
        ));
        joins.extend((nest.op == Op::For).then(|| (nest.results[number], vec![target])));
    }
    let (mut assumed, mut tests) = (Vec::new(), Vec::new());
    for &first in stmt.args[2..].iter().filter(|&&val| matches!(writer.ty(val), Type::Optional(_)))
    {
        let mut flows = ValSet::from_iter([first]);
        while let Some((target, _)) = joins.iter().find(|(target, sent)| {
            !flows.contains(target) && sent.iter().any(|it| flows.contains(it))
        }) {
            flows.insert(*target);
        }
        let has_value = |val: &Val| {
            flows.contains(val)
                || !matches!(writer.ty(definitions.narrowest(*val)), Type::None | Type::Optional(_))
        };
        let own: Vec<_> = whole
            .all()
            .into_iter()
            .filter(|it| it.op == Op::IsNone && flows.contains(&it.args[0]))
            .collect();
        if !own.is_empty()
            && joins.iter().filter(|it| flows.contains(&it.0)).all(|it| it.1.iter().all(has_value))
        {
            assumed.push(first);
            tests.extend(own.iter().map(|test| test.results[0]));
        }
    }
    let no = writer.truth_value(false);
    stmt.inside_mut().block.rename(&tests.into_iter().map(|test| (test, no)).collect::<Renaming>());
    assumed
}

/// Evaluates both sides of `flag or test` and `flag and test`, which makes them folds.
pub fn without_short_circuits(stmt: &mut Stmt, writer: &mut Writer) {
    let whole = Block::of(stmt.clone());
    let definitions = whole.definitions();
    let is_flag = |writer: &Writer, val| {
        writer
            .ty(val)
            .kinds()
            .is_some_and(|it| it.is_within(&[Kind::Bool, Kind::Numpy(Scalar::Bool)]))
    };
    stmt.inside_mut().block.walk_mut(&mut |block| {
        let End::Branch(condition, sides) = &block.end else { return };
        let flag = if let Some((Op::Truth, &[flag])) = definitions.op(*condition) {
            flag
        } else {
            *condition
        };
        if definitions.of(flag).is_none_or(|it| it.region.is_none()) || !is_flag(writer, flag) {
            return;
        }
        for (decided, op) in [(0, Operator::Or), (1, Operator::And)] {
            let (Some((label, kept)), End::Jump(own, args)) =
                (sides[decided].as_jump(), &sides[1 - decided].end)
            else {
                continue;
            };
            let changed: Vec<_> =
                (0..kept.len()).filter(|&at| *own == label && args[at] != kept[at]).collect();
            let rest = Block { stmts: sides[1 - decided].stmts.clone(), end: End::Unreachable };
            let is_pure = rest.exits().is_empty()
                && rest.all().iter().all(|it| !it.op.has_effect() && it.op != Op::While);
            if let (&[at], true) = (&changed[..], is_pure)
                && kept[at] == flag
                && is_flag(writer, args[at])
            {
                let (mut args, test) = (args.clone(), definitions.narrowest(args[at]));
                let (stmts, ()) = writer.aside(|writer| {
                    let both = writer.binary(op, flag, test);
                    args[at] = writer.widen(both, &writer.ty(flag));
                });
                block.stmts.extend(rest.stmts.into_iter().chain(stmts));
                block.end = End::Jump(label, args);
                return;
            }
        }
    });
}

/// Writes as loops what fills a row of an array from before the loop, so that each store has a place.
pub fn element_by_element(stmt: &mut Stmt, writer: &mut Writer) {
    fn along(writer: &mut Writer, write: &Stmt, positions: &[Val]) {
        let (array, source) = (write.args[0], write.args[1]);
        if writer.ty(array).array().is_some_and(|it| it.rank > positions.len()) {
            let count = writer.extent(array, positions.len());
            writer.count(count, &[], |writer, position, _| {
                along(writer, write, &[positions, &[position]].concat());
                Vec::new()
            });
        } else {
            let element =
                if write.op == Op::Fill { source } else { writer.load(source, positions) };
            writer.store(array, positions, element);
        }
    }
    let whole = Block::of(stmt.clone());
    let definitions = whole.definitions();
    let is_part = |mut val: Val| {
        let own = val;
        while let Some((Op::Row(_) | Op::Narrow(_), args)) = definitions.op(val) {
            val = args[0];
        }
        val != own && definitions.of(val).is_none()
    };
    writer.rewrite(&mut stmt.inside_mut().block, &mut |writer, stmt| {
        let class = |number: usize| writer.ty(stmt.args[number]).class();
        if matches!(stmt.op, Op::Fill | Op::Assign) && is_part(stmt.args[0]) && class(0) != class(1)
        {
            along(writer, &stmt, &[]);
        } else {
            writer.stmts.push(stmt);
        }
    });
}
