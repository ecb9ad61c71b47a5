//! Removes the scopes that join no paths.
//!
//! | A scope | Becomes |
//! |---|---|
//! | that one jump leaves | its body, with what followed in place of that jump |
//! | after which there is only a jump | its body, which jumps there itself |
//!
//! In a piece, a branch of which one side only gives up becomes a check.

use crate::Type;
use crate::error::IRREGULAR;
use crate::ir::{Block, End, Label, Renaming, Stmt, Val, Values, rename};
use crate::op::Op;

pub fn restructure(block: &mut Block, values: &mut Values) {
    let mut renaming = Renaming::default();
    visit(block, values, &mut renaming);
    block.rename(&renaming);
}

fn visit(block: &mut Block, values: &mut Values, renaming: &mut Renaming) {
    block.children_mut().for_each(|child| visit(child, values, renaming));
    simplify_end(block, values);
    for at in (0..block.stmts.len()).rev() {
        let stmt = &block.stmts[at];
        if stmt.op != Op::Scope {
            continue;
        }
        let (label, inner) = (stmt.inside().label, &stmt.inside().block);
        let (outside_loops, all) =
            (count_jumps(inner, label, false), count_jumps(inner, label, true));
        let is_last = at + 1 == block.stmts.len() && matches!(block.end, End::Jump(..));
        if all > outside_loops.min(1) && !is_last {
            continue;
        }
        let mut rest =
            Block { stmts: block.stmts.split_off(at + 1), end: std::mem::take(&mut block.end) };
        let Some(Stmt { results, region: Some(mut region), .. }) = block.stmts.pop() else {
            unreachable!("it is a scope")
        };
        rename(rest.end.args_mut(), renaming);
        let mut rest = Some(rest);
        for_jumps(&mut region.block, label, &mut |site, args| {
            let given = results.iter().copied().zip(args);
            let mut new =
                if is_last { rest.clone() } else { rest.take() }.expect("there is one jump");
            if is_last {
                new.rename(&given.collect())
            } else {
                renaming.extend(given)
            }
            site.stmts.extend(new.stmts);
            site.end = new.end;
        });
        simplify_end(&mut region.block, values);
        block.stmts.extend(region.block.stmts);
        block.end = region.block.end;
    }
    lift_arithmetic(block);
    if gives_up(block) && block.exits().is_empty() {
        block.stmts.clear();
    }
}

/// What a scope computes first is then known after it.
fn lift_arithmetic(block: &mut Block) {
    for mut stmt in std::mem::take(&mut block.stmts) {
        if stmt.op == Op::Scope {
            let inner = &mut stmt.inside_mut().block.stmts;
            let count = inner.iter().take_while(|it| it.op.is_arithmetic()).count();
            block.stmts.extend(inner.drain(..count));
        }
        block.stmts.push(stmt);
    }
}

fn count_jumps(block: &Block, label: Label, enters_loops: bool) -> usize {
    let regions =
        block.stmts.iter().filter(|stmt| enters_loops || !stmt.is_loop()).filter_map(Stmt::block);
    let within: usize =
        regions.chain(block.end.sides()).map(|it| count_jumps(it, label, enters_loops)).sum();
    within + usize::from(matches!(block.end, End::Jump(own, _) if own == label))
}

fn for_jumps(block: &mut Block, label: Label, replace: &mut impl FnMut(&mut Block, Vec<Val>)) {
    block.children_mut().for_each(|child| for_jumps(child, label, replace));
    if let End::Jump(own, args) = &block.end
        && *own == label
    {
        let args = args.clone();
        replace(block, args);
    }
}

fn gives_up(block: &Block) -> bool {
    matches!(block.end, End::Fail(fault, _) if std::ptr::eq(fault, &IRREGULAR))
}

fn simplify_end(block: &mut Block, values: &mut Values) {
    let End::Branch(mut condition, ref mut sides) = block.end else { return };
    let failing = sides.iter().position(|side| side.stmts.is_empty() && gives_up(side));
    if let Some(End::Fail(_, place)) = failing.map(|side| sides[side].end.clone()) {
        if failing == Some(0) {
            let args = vec![std::mem::replace(&mut condition, values.fresh(Type::BOOL))];
            block.stmts.push(Stmt {
                op: Op::Not,
                args,
                results: vec![condition],
                region: None,
                place,
            });
        }
        block.stmts.push(Stmt {
            op: Op::Check(&IRREGULAR),
            args: vec![condition],
            results: Vec::new(),
            region: None,
            place,
        });
    } else if sides[0].as_jump().is_none() || sides[0].as_jump() != sides[1].as_jump() {
        return;
    }
    let taken = std::mem::take(&mut sides[usize::from(failing == Some(0))]);
    block.stmts.extend(taken.stmts);
    block.end = taken.end;
}
