//! Gives equal values one name, forwards stores to loads, and sees through views, tuples and widening.
//!
//! A read is equal to an earlier one while nothing has written to its class. Constants move to the top.

use rustc_hash::FxHashMap;

use crate::ir::{Block, End, Label, Place, Renaming, Stmt, Val, ValSet, Values, rename};
use crate::op::{Access, Op, Plain};
use crate::{Class, Constant, Type};

/// An operation, its operands, its type, and the write that it comes after.
type Key = (Op, Vec<Val>, Type, u32);

/// The last write to the elements and to the length of each class. `None` stands for all classes.
type Writes = FxHashMap<Option<Class>, [u32; 2]>;

struct Numbering<'a> {
    values: &'a mut Values,
    renaming: Renaming,
    /// What is visible here, and the order in which it became so.
    known: FxHashMap<Key, Val>,
    learned: Vec<Key>,
    truths: Vec<(Val, bool)>,
    definitions: FxHashMap<Val, (Op, Vec<Val>)>,
    /// The values of the block that are not reached yet.
    ahead: ValSet,
    jumps: FxHashMap<Label, Vec<Vec<Val>>>,
    writes: Writes,
    clock: u32,
    constants: Vec<Stmt>,
    stmts: Vec<Stmt>,
    place: Place,
}

pub fn number(block: &mut Block, values: &mut Values) {
    let ahead = block.all().into_iter().flat_map(Stmt::defined).collect();
    let jumps = block
        .jumps()
        .into_iter()
        .map(|(label, all)| (label, all.into_iter().map(<[_]>::to_vec).collect()))
        .collect();
    let (renaming, known, learned, truths, definitions, writes, clock, constants, stmts, place) =
        Default::default();
    let mut numbering = Numbering {
        values,
        renaming,
        known,
        learned,
        truths,
        definitions,
        ahead,
        jumps,
        writes,
        clock,
        constants,
        stmts,
        place,
    };
    *block = numbering.block(std::mem::take(block));
    block.stmts.splice(..0, numbering.constants);
}

impl Numbering<'_> {
    fn block(&mut self, mut block: Block) -> Block {
        let (outer, learned, truths) =
            (std::mem::take(&mut self.stmts), self.learned.len(), self.truths.len());
        let end = loop {
            block.stmts.into_iter().for_each(|stmt| self.statement(stmt));
            rename(block.end.args_mut(), &self.renaming);
            let End::Branch(mut condition, mut sides) = block.end else { break block.end };
            if let Some((Op::Not, &[opposite])) = self.definition(condition) {
                condition = opposite;
                sides.reverse();
            }
            let Some(holds) = self.truth(condition) else {
                let (before, mut holds) = (self.writes.clone(), true);
                break End::Branch(
                    condition,
                    Box::new(sides.map(|side| {
                        self.truths.push((condition, std::mem::replace(&mut holds, false)));
                        let side = self.block(side);
                        self.truths.pop();
                        self.writes = before.clone();
                        side
                    })),
                );
            };
            block = std::mem::take(&mut sides[usize::from(!holds)]);
        };
        self.learned.drain(learned..).for_each(|key| _ = self.known.remove(&key));
        self.truths.truncate(truths);
        Block { stmts: std::mem::replace(&mut self.stmts, outer), end }
    }

    fn definition(&self, val: Val) -> Option<(&Op, &[Val])> {
        self.definitions.get(&val).map(|(op, args)| (op, &args[..]))
    }

    fn truth(&self, val: Val) -> Option<bool> {
        self.values
            .constant(val)
            .map(Constant::is_true)
            .or_else(|| Some(self.truths.iter().find(|it| it.0 == val)?.1))
    }

    fn note_write(&mut self, stmt: &Stmt) {
        let class = match stmt.op {
            Op::Call(_) | Op::Divide(_) => None,
            _ if stmt.op.writes() => self.values.ty(stmt.args[0]).class(),
            _ => return,
        };
        self.clock += 1;
        let last = self.writes.entry(class).or_default();
        *last = [self.clock, if stmt.op.access() == Access::Writes { last[1] } else { self.clock }];
    }

    fn key(&self, op: &Op, args: &[Val], ty: &Type) -> Key {
        let class = args
            .first()
            .and_then(|&val| self.values.ty(val).class())
            .filter(|_| op.access() != Access::Nothing);
        let last = |class| {
            self.writes.get(&class).map_or(0, |it| it[usize::from(op.access() == Access::Measures)])
        };
        (
            op.clone(),
            args.to_vec(),
            ty.clone(),
            class.map_or(0, |class| last(Some(class)).max(last(None))),
        )
    }

    fn learn(&mut self, key: Key, val: Val) {
        self.known.insert(key.clone(), val);
        self.learned.push(key);
    }

    fn statement(&mut self, mut stmt: Stmt) {
        rename(&mut stmt.args, &self.renaming);
        self.place = stmt.place;
        if stmt.region.is_some() {
            return self.nested(stmt);
        }
        stmt.results.iter().for_each(|result| _ = self.ahead.remove(result));
        let ty = stmt.results.first().map_or(Type::None, |&result| self.values.ty(result).clone());
        if let Some(same) = self.reduce(&mut stmt, &ty) {
            return self.renaming.extend(stmt.results.first().map(|&result| (result, same)));
        }
        let Stmt { op, args, .. } = &stmt;
        if let (Op::Extend, Some(new)) = (op, self.stmts.last())
            && (&new.op, &new.results[..]) == (&Op::NewList, &args[1..])
        {
            for item in new.args.clone() {
                self.statement(Stmt { op: Op::Append, args: vec![args[0], item], ..stmt.clone() });
            }
            return;
        }
        let reads_memory =
            op.reads_deeply() && args.iter().any(|&arg| !self.values.ty(arg).classes().is_empty());
        if op.has_effect() || op.creates() || reads_memory || matches!(op, Op::Close | Op::MayWin) {
            self.note_write(&stmt);
            if let (Op::Store | Op::Put, Some((&value, place))) = (op, args.split_last()) {
                let read = if *op == Op::Store { Op::Load } else { Op::Get };
                self.learn(self.key(&read, place, self.values.ty(value)), value);
            }
        } else {
            let (key, result) =
                (self.key(op, args, &ty), stmt.results.first().copied().unwrap_or(Val(u32::MAX)));
            if let Some(&same) = self.known.get(&key) {
                return self.renaming.extend((same != result).then_some((result, same)));
            }
            if let Op::Const(_) | Op::Zero = op {
                self.known.insert(key, result);
                return self.constants.push(stmt);
            }
            self.learn(key, result);
        }
        self.definitions.extend(
            stmt.results.first().map(|&result| (result, (stmt.op.clone(), stmt.args.clone()))),
        );
        self.stmts.push(stmt);
    }

    fn nested(&mut self, mut stmt: Stmt) {
        for (number, &target) in stmt.targets().iter().enumerate() {
            let mut sent: Vec<_> = self
                .jumps
                .get(&stmt.inside().label)
                .into_iter()
                .flatten()
                .map(|args| args[number])
                .collect();
            sent.extend(stmt.args.get(stmt.bounds() + number));
            rename(&mut sent, &self.renaming);
            sent.retain(|&val| val != target);
            if let Some(&only) = sent
                .first()
                .filter(|only| !self.ahead.contains(only) && sent.iter().all(|it| it == *only))
            {
                self.renaming.extend(
                    [target].iter().chain(stmt.results.get(number)).map(|&val| (val, only)),
                );
            }
        }
        let mut region = stmt.region.take().expect("it has one");
        let note_all = |this: &mut Self, block: &Block| {
            block.all().into_iter().for_each(|inner| this.note_write(inner))
        };
        if stmt.is_loop() {
            note_all(self, &region.block);
        }
        region.params.iter().for_each(|param| _ = self.ahead.remove(param));
        region.block = self.block(region.block);
        note_all(self, &region.block);
        stmt.results.iter().for_each(|result| _ = self.ahead.remove(result));
        self.stmts.push(Stmt { region: Some(region), ..stmt });
    }

    fn add(&mut self, op: Op, args: &[Val], ty: Type) -> Val {
        let mut results = vec![self.values.fresh(ty)];
        if let Op::Const(constant) = &op {
            self.values.know(results[0], constant.clone());
        }
        self.statement(Stmt {
            op,
            args: args.to_vec(),
            results: results.clone(),
            region: None,
            place: self.place,
        });
        rename(&mut results, &self.renaming);
        results[0]
    }

    fn constant(&mut self, constant: Constant) -> Val {
        self.add(Op::Const(constant.clone()), &[], constant.ty())
    }

    /// A value that the statement is equal to. Or it gives the statement simpler operands.
    fn reduce(&mut self, stmt: &mut Stmt, ty: &Type) -> Option<Val> {
        if matches!(stmt.op, Op::Compare(_) | Op::Convert(_) | Op::Truth) {
            for arg in stmt.args.iter_mut().filter(|arg| self.values.ty(**arg).kinds().is_some()) {
                if let Some((Op::Widen, &[narrow])) = self.definition(*arg) {
                    *arg = narrow;
                }
            }
        }
        let &first = stmt.args.first()?;
        let (inner, from) = self.definitions.get(&first).cloned().unwrap_or((Op::Zero, Vec::new()));
        let ints: Vec<_> = stmt.args.iter().map(|&arg| self.values.int(arg)).collect();
        let source = from.first().map(|&val| self.values.ty(val).clone());
        let truth = |this: &mut Self, holds| Some(this.constant(Constant::bool(holds)));
        match (&stmt.op, inner, &ints[..]) {
            (Op::Widen | Op::Convert(_) | Op::Truth, ..) if self.values.ty(first) == ty => {
                Some(first)
            }
            (Op::Widen, Op::Widen, _) => Some(self.add(Op::Widen, &from, ty.clone())),
            (&Op::Field(number), Op::Tuple, _) => Some(from[number]),
            (Op::Not, Op::Not, _) | (Op::Truth, Op::Verdict, _) => Some(from[0]),
            (Op::IsNone, Op::Widen, _) if !matches!(source, Some(Type::Optional(_))) => {
                truth(self, source == Some(Type::None))
            }
            (Op::Unwrap, Op::Widen, _)
                if !matches!(source, Some(Type::Optional(_) | Type::None)) =>
            {
                Some(self.add(Op::Widen, &from, ty.clone()))
            }
            (Op::Not | Op::Truth, ..) => truth(self, self.truth(first)? == (stmt.op == Op::Truth)),
            (Op::Select, ..) => Some(stmt.args[if self.truth(first)? { 1 } else { 2 }]),
            (Op::Check(_), inner, _) => {
                let opposite =
                    from.first().filter(|_| inner == Op::Not).and_then(|&val| self.truth(val));
                (self.truth(first) == Some(true) || opposite == Some(false)).then_some(first)
            }
            (&Op::Compare(comparison), _, &[Some(a), Some(b)]) => {
                truth(self, comparison.holds(a.cmp(&b)))
            }
            (&Op::Plain(op), _, &[Some(a), Some(b)]) => {
                let all =
                    [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.min(b), a.max(b)];
                Some(self.constant(Constant::int(all[op as usize])))
            }
            (Op::Plain(Plain::Add | Plain::Sub), _, [_, Some(0)])
            | (Op::Plain(Plain::Mul), _, [_, Some(1)]) => Some(first),
            (Op::Plain(Plain::Add), _, [Some(0), _]) => Some(stmt.args[1]),
            (Op::Plain(Plain::Min), ..) if stmt.args[1] == first => Some(first),
            (Op::Position { wraps: true }, _, [Some(0..), _]) => {
                Some(self.add(Op::Position { wraps: false }, &stmt.args, Type::INT))
            }
            (Op::Put, ..) => {
                let key = self.key(&Op::Get, &stmt.args[..2], self.values.ty(stmt.args[2]));
                (self.known.get(&key) == Some(&stmt.args[2])).then_some(first)
            }
            (Op::Assign, ..) => (stmt.args[1] == first).then_some(first),
            (&Op::Extent(axis), view, _) => {
                let axis = match view {
                    Op::Reshape => return Some(from[1 + axis]),
                    Op::Narrow(own) if own == axis => return Some(from[3]),
                    Op::Narrow(_) => axis,
                    Op::Row(gone) => axis + usize::from(axis >= gone),
                    Op::Transpose => source?.array()?.rank - 1 - axis,
                    _ => return None,
                };
                Some(self.add(Op::Extent(axis), &from[..1], Type::INT))
            }
            (Op::Load | Op::Store, view @ (Op::Row(_) | Op::Narrow(_) | Op::Transpose), _) => {
                match view {
                    Op::Row(axis) => stmt.args.insert(1 + axis, from[1]),
                    Op::Narrow(axis) => {
                        let offset = self.add(
                            Op::Plain(Plain::Mul),
                            &[stmt.args[1 + axis], from[2]],
                            Type::INT,
                        );
                        stmt.args[1 + axis] =
                            self.add(Op::Plain(Plain::Add), &[from[1], offset], Type::INT);
                    }
                    _ => stmt.args[1..=source?.array()?.rank].reverse(),
                }
                stmt.args[0] = from[0];
                self.reduce(stmt, ty)
            }
            _ => None,
        }
    }
}
