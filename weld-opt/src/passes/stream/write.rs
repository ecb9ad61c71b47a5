//! Writes the three programs.

use rustc_hash::FxHashSet;
use weld_data::{BuilderKind, Scalar, Type};
use weld_ir::{BinaryOp, Func, Op, Param, Region, Span, Stmt, Val, Values};

use super::{Role, Sorted, Streamed};
use crate::passes::edit::{Writer, count_builder, each_region, is_builder, plain};
use crate::passes::facts::is_heavy;

/// What the batches hand on: a builder, or a length. And the ending's vector of that.
type Handed = Vec<(Val, Val)>;

pub fn all(sorted: &Sorted, is_streamed: &[bool]) -> Option<Streamed> {
    let func = &sorted.func;
    let others = func.params.iter().zip(is_streamed).filter(|it| !it.1).map(|it| it.0.clone());
    let params: Vec<_> = others.collect();
    let leaves = func.body.params.iter().copied().filter(|it| sorted.roles[it] == Role::Early);
    let leaves: Vec<_> = leaves.collect();

    let (mut ending, handed) = write_ending(sorted)?;
    let vectors: Vec<_> = handed.iter().map(|it| it.1).collect();
    ending.params = [&params[..], &[struct_param("parts", &vectors, &ending.values)]].concat();
    ending.body.params = [&leaves[..], &vectors].concat();

    let (batch, builders, opened) = write_batch(sorted, &handed)?;
    let opening = (!opened.is_empty()).then(|| Func {
        params,
        result: struct_param("", &opened, &func.values).ty,
        body: Region {
            params: leaves,
            stmts: needed_for(&opened, func, |_| true).0,
            yields: opened,
        },
        values: func.values.clone(),
    });
    Some(Streamed { opening, batch, builders, ending })
}

fn struct_param(name: &str, leaves: &[Val], values: &Values) -> Param {
    Param { name: name.into(), ty: Type::structure(leaves.iter().map(|&it| values.ty(it))) }
}

/// The statements that compute some values, as far as they pass the test. It also gives the values that
/// they need of other statements.
fn needed_for(wanted: &[Val], func: &Func, test: impl Fn(&Stmt) -> bool) -> (Vec<Stmt>, Vec<Val>) {
    let mut needed = FxHashSet::from_iter(wanted.iter().copied());
    let (mut stmts, mut missing) = (Vec::new(), Vec::new());
    for stmt in func.body.stmts.iter().rev() {
        let (inputs, results) =
            (stmt.inputs(), stmt.results.iter().filter(|it| needed.contains(it)));
        let fills = inputs.iter().any(|it| is_builder(&func.values, *it) && needed.contains(it));
        if !test(stmt) {
            missing.extend(results);
        } else if fills || results.count() > 0 {
            needed.extend(inputs);
            stmts.push(stmt.clone());
        }
    }
    stmts.reverse();
    (stmts, missing)
}

fn write_ending(sorted: &Sorted) -> Option<(Func, Handed)> {
    let Func { body, values, result, .. } = &sorted.func;
    let in_turn = || body.stmts.iter().zip(sorted.is_for_rows.iter().copied());
    let late = in_turn().filter(|it| !it.1).flat_map(|it| it.0.inputs());
    let mut needed: FxHashSet<_> = late.chain(body.yields.iter().copied()).collect();
    if body.params.iter().any(|it| needed.contains(it) && sorted.roles[it] != Role::Early) {
        return None;
    }

    let (mut values, mut stmts, mut handed) = (values.clone(), Vec::new(), Handed::new());
    let mut writer = Writer { values: &mut values, stmts: &mut stmts, span: Span::default() };
    let mut merge_all = |of: Val, builder: Val, writer: &mut Writer| {
        handed.push((of, writer.merge_all(builder)));
    };
    for (stmt, is_for_rows) in in_turn() {
        if is_for_rows && stmt.op == Op::Finish && needed.contains(&stmt.results[0]) {
            needed.insert(stmt.args[0]);
        }
    }
    for (stmt, is_for_rows) in in_turn() {
        writer.span = stmt.span;
        match stmt.op {
            _ if !is_for_rows => writer.stmts.push(stmt.clone()),
            Op::For => {
                for handle in stmt.inputs() {
                    let is_fed = is_builder(writer.values, handle);
                    if is_fed && needed.contains(&handle) && is_last_feeder(sorted, stmt, handle) {
                        merge_all(handle, handle, &mut writer);
                    }
                }
            }
            _ if !needed.contains(&stmt.results[0]) => {}
            Op::Finish => writer.stmts.push(stmt.clone()),
            _ => {
                let total = writer.value(Op::NewBuilder, &[], count_builder());
                merge_all(stmt.results[0], total, &mut writer);
                writer.stmts.push(plain(Op::Finish, vec![total], stmt.results.clone(), stmt.span));
            }
        }
    }
    // The batches have the builders that nothing here fills or finishes.
    stmts.retain(|it| {
        it.op != Op::NewBuilder
            || needed.contains(&it.results[0])
            || !sorted.builders.contains_key(&it.results[0])
    });
    let body = Region { params: Vec::new(), stmts, yields: body.yields.clone() };
    (!handed.is_empty())
        .then_some((Func { params: Vec::new(), result: *result, body, values }, handed))
}

fn is_last_feeder(sorted: &Sorted, stmt: &Stmt, handle: Val) -> bool {
    let mut stmts = sorted.func.body.stmts.iter().zip(&sorted.is_for_rows).rev();
    let last = stmts.find(|it| *it.1 && it.0.op == Op::For && it.0.inputs().contains(&handle));
    last.is_some_and(|last| std::ptr::eq(last.0, stmt))
}

/// It also gives the builder of each vector that it hands on, and the values that it needs of the opening.
fn write_batch(sorted: &Sorted, handed: &Handed) -> Option<(Func, Vec<BuilderKind>, Vec<Val>)> {
    let func = &sorted.func;
    let own = func.body.stmts.iter().zip(&sorted.is_for_rows).filter(|it| *it.1).map(|it| it.0);
    let (mut values, mut stmts, mut made) = (func.values.clone(), Vec::new(), FxHashSet::default());
    let first_row = values.fresh(Scalar::I64.into());
    let mut writer = Writer { values: &mut values, stmts: &mut stmts, span: Span::default() };
    let mut finished = Vec::new();
    for stmt in own {
        let mut stmt = stmt.clone();
        writer.span = stmt.span;
        if stmt.op == Op::For {
            for handle in stmt.inputs().into_iter().filter(|&it| is_builder(&func.values, it)) {
                let new = &func.body.stmts[sorted.builders[&handle].0];
                if let Some(BuilderKind::VecMerger(value, op)) = func.values.ty(handle).as_builder()
                {
                    // A batch hands on only the elements that it has changed.
                    (sorted.roles[&new.args[0]] == Role::Early).then_some(())?;
                    writer.values.retype(
                        handle,
                        BuilderKind::DictMerger(Scalar::I64.into(), value, op).into(),
                    );
                    check_indices(&mut stmt.regions[0], handle, new.args[0], writer.values);
                }
                if made.insert(handle) {
                    writer.stmts.push(plain(Op::NewBuilder, vec![], vec![handle], new.span));
                }
            }
            count_from(&mut stmt.regions[0], first_row, sorted, writer.values);
        } else if stmt.op == Op::Finish {
            finished.push((stmt.args[0], stmt.results[0]));
        }
        writer.stmts.push(stmt);
    }

    let (mut yields, mut builders) = (Vec::new(), Vec::new());
    for &(val, _) in handed {
        let kind = writer.values.ty(val).as_builder();
        builders.push(kind.unwrap_or(count_builder()));
        yields.push(match (kind, finished.iter().find(|it| it.0 == val)) {
            (None, _) => writer.value(Op::MakeVec, &[val], Type::vec(Scalar::I64.into())),
            (_, Some(&(_, vector))) => vector,
            (Some(kind), None) => {
                let results = writer.values.fresh_leaves(kind.result());
                writer.stmts.push(plain(Op::Finish, vec![val], results.clone(), writer.span));
                writer.merges_of(kind, &results)
            }
        });
    }

    let rest = Region { params: func.body.params.clone(), stmts, yields };
    let captured: Vec<_> = rest.captures().into_iter().filter(|&it| it != first_row).collect();
    let is_brief =
        |stmt: &Stmt| stmt.regions.is_empty() && !is_heavy(stmt) && stmt.op != Op::Finish;
    let (early, opened) = needed_for(&captured, func, is_brief);
    let mut params = func.params.clone();
    params.extend((!opened.is_empty()).then(|| struct_param("opened", &opened, &values)));
    params.push(Param { name: "first_row".into(), ty: Scalar::I64.into() });
    let body = Region {
        params: [&rest.params[..], &opened, &[first_row]].concat(),
        stmts: [early, rest.stmts].concat(),
        yields: rest.yields,
    };
    let result = struct_param("", &body.yields, &values).ty;
    Some((Func { params, result, body, values }, builders, opened))
}

/// Makes each merge fail outside the vector, as a vecmerger's does.
fn check_indices(body: &mut Region, handle: Val, vector: Val, values: &mut Values) {
    let element = values.ty(vector).element().expect("it is a vector");
    each_region(body, &mut |region| {
        for stmt in std::mem::take(&mut region.stmts) {
            if stmt.op == Op::Merge && stmt.args[0] == handle {
                let (args, unused) = (vec![vector, stmt.args[1]], values.fresh_leaves(element));
                region.stmts.push(plain(Op::Lookup, args, unused, stmt.span));
            }
            region.stmts.push(stmt);
        }
    });
}

/// Makes the index that of all rows, but where it picks the batch's own.
fn count_from(body: &mut Region, first_row: Val, sorted: &Sorted, values: &mut Values) {
    let (whole, own) = (body.params[0], values.fresh(Scalar::I64.into()));
    each_region(body, &mut |region| {
        for stmt in region.stmts.iter_mut().filter(|it| matches!(it.op, Op::Element | Op::Lookup)) {
            match sorted.roles.get(&stmt.args[0]) {
                Some(Role::Part(_)) => stmt.args[1] = own,
                // A check that has made it valid may now be in the ending.
                Some(_) => stmt.op = Op::Lookup,
                None => {}
            }
        }
    });
    body.params[0] = own;
    let sum = plain(Op::Binary(BinaryOp::Add), vec![first_row, own], vec![whole], Span::default());
    body.stmts.insert(0, sum);
}
