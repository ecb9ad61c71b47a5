//! Tools for changing the IR: renaming values, copying statements and writing new ones.

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Literal, MergeOp, Scalar, Type, TypeKind};
use weld_ir::{BinaryOp, CompareOp, Op, Region, Span, Stmt, Val, Values};

/// Values that stand for other values.
#[derive(Default)]
pub struct Renames(FxHashMap<Val, Val>);

impl Renames {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, mut val: Val) -> Val {
        while let Some(&other) = self.0.get(&val) {
            val = other;
        }
        val
    }

    pub fn insert(&mut self, from: Val, to: Val) {
        // Looking `to` up now keeps a long chain of renames from being followed at each use.
        let to = self.get(to);
        if from != to {
            self.0.insert(from, to);
        }
    }

    pub fn insert_all(&mut self, from: &[Val], to: &[Val]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.insert(from, to));
    }

    pub fn remove(&mut self, from: Val) {
        self.0.remove(&from);
    }

    pub fn apply(&self, vals: &mut [Val]) {
        vals.iter_mut().for_each(|val| *val = self.get(*val));
    }

    /// Renames every use in `region`, at any depth.
    pub fn apply_within(&self, region: &mut Region) {
        if self.is_empty() {
            return;
        }
        for stmt in &mut region.stmts {
            self.apply(&mut stmt.args);
            stmt.regions.iter_mut().for_each(|inner| self.apply_within(inner));
        }
        self.apply(&mut region.yields);
    }

    /// Gives each of `vals` a new name.
    pub fn refresh(&mut self, vals: &mut [Val], values: &mut Values) {
        for val in vals {
            let fresh = values.fresh(values.ty(*val));
            self.insert(std::mem::replace(val, fresh), fresh);
        }
    }

    /// Gives a new name to all that `region` defines, so that it can stand beside its original.
    pub fn refresh_within(&mut self, region: &mut Region, values: &mut Values) {
        self.refresh(&mut region.params, values);
        for stmt in &mut region.stmts {
            self.apply(&mut stmt.args);
            stmt.regions.iter_mut().for_each(|inner| self.refresh_within(inner, values));
            self.refresh(&mut stmt.results, values);
        }
        self.apply(&mut region.yields);
    }
}

/// Drops the statements for which `replace` names other values, and renames the uses of their
/// results. It sees the statements in program order, with their operands already renamed.
pub fn replace_stmts(
    region: &mut Region,
    renames: &mut Renames,
    replace: &mut impl FnMut(&mut Stmt) -> Option<Vec<Val>>,
) {
    region.stmts.retain_mut(|stmt| {
        renames.apply(&mut stmt.args);
        if let Some(others) = replace(stmt) {
            renames.insert_all(&stmt.results, &others);
            return false;
        }
        stmt.regions.iter_mut().for_each(|inner| replace_stmts(inner, renames, replace));
        true
    });
    renames.apply(&mut region.yields);
}

/// For each vector, the leaves of the element that has just been merged into it.
pub type Elements = FxHashMap<Val, Vec<Val>>;

/// Gives a loop body another index, and the `elements` in place of reading them.
pub fn forward_elements(body: &mut Region, index: Val, elements: &Elements) {
    let mut renames = Renames::default();
    renames.insert(body.params[0], index);
    replace_stmts(body, &mut renames, &mut |stmt| match (&stmt.op, &stmt.args[..]) {
        (Op::Element, &[vector, at]) if at == index => elements.get(&vector).cloned(),
        _ => None,
    });
}

/// Visits `region`, then the regions that it holds after the visit.
pub fn each_region(region: &mut Region, visit: &mut impl FnMut(&mut Region)) {
    visit(region);
    for inner in region.stmts.iter_mut().flat_map(|stmt| &mut stmt.regions) {
        each_region(inner, visit);
    }
}

/// Visits each use of a value by `stmt` or within it, along with the statement that uses it. What
/// a region yields is used by the statement that holds the region.
pub fn each_use<'a>(stmt: &'a Stmt, visit: &mut impl FnMut(Val, &'a Stmt)) {
    stmt.walk(&mut |user| {
        let yields = user.regions.iter().flat_map(|region| &region.yields);
        user.args.iter().chain(yields).for_each(|&val| visit(val, user));
    });
}

/// The number of statements in `stmt`, itself included.
pub fn size(stmt: &Stmt) -> usize {
    let mut size = 0;
    stmt.walk(&mut |_| size += 1);
    size
}

/// How many regions lie within each other in `stmt`.
pub fn depth(stmt: &Stmt) -> usize {
    let within = |region: &Region| 1 + region.stmts.iter().map(depth).max().unwrap_or(0);
    stmt.regions.iter().map(within).max().unwrap_or(0)
}

/// Keeps the items whose flag is set.
pub fn retain_flagged<T>(items: &mut Vec<T>, flags: &[bool]) {
    let mut flags = flags.iter();
    items.retain(|_| flags.next() == Some(&true));
}

pub fn is_builder(values: &Values, val: Val) -> bool {
    values.ty(val).as_builder().is_some()
}

/// A type that has these leaves, of which there is at least one.
pub fn structure_of(leaves: Vec<Type>) -> Type {
    if let [only] = leaves[..] { only } else { Type::structure(leaves) }
}

/// A statement without regions.
pub fn plain(op: Op, args: Vec<Val>, results: Vec<Val>, span: Span) -> Stmt {
    Stmt { op, args, results, regions: Vec::new(), span }
}

/// A branch that has no results and does nothing unless `condition` is `taken`.
pub fn only_if(condition: Val, taken: bool, stmts: Vec<Stmt>, span: Span) -> Stmt {
    let mut regions = vec![Region::default(); 2];
    regions[usize::from(!taken)].stmts = stmts;
    Stmt { op: Op::If, args: vec![condition], results: Vec::new(), regions, span }
}

pub fn count_builder() -> BuilderKind {
    BuilderKind::Merger(Scalar::I64.into(), MergeOp::Add)
}

/// Appends new statements that share one span.
pub struct Writer<'a> {
    pub values: &'a mut Values,
    pub stmts: &'a mut Vec<Stmt>,
    pub span: Span,
}

impl Writer<'_> {
    pub fn value(&mut self, op: Op, args: &[Val], ty: impl Into<Type>) -> Val {
        let result = self.values.fresh(ty.into());
        self.stmts.push(plain(op, args.to_vec(), vec![result], self.span));
        result
    }

    pub fn constant(&mut self, literal: impl Into<Literal>) -> Val {
        let literal = literal.into();
        self.value(Op::Const(literal), &[], literal.scalar())
    }

    pub fn merge(&mut self, handle: Val, leaves: &[Val]) {
        self.stmts.push(plain(Op::Merge, [&[handle], leaves].concat(), Vec::new(), self.span));
    }

    /// Merges each element of a new vector, and gives that.
    pub fn merge_all(&mut self, handle: Val) -> Val {
        let element = self.values.ty(handle).as_builder().expect("it is one").merged();
        let vector = self.values.fresh(Type::vec(element));
        let count = self.value(Op::Len, &[vector], Scalar::I64);
        self.for_loop(count, |writer, index| {
            let leaves = writer.values.fresh_leaves(element);
            writer.stmts.push(plain(Op::Element, vec![vector, index], leaves.clone(), writer.span));
            writer.merge(handle, &leaves);
        });
        vector
    }

    /// From a builder's result, a vector whose elements give that again when they are merged.
    pub fn merges_of(&mut self, kind: BuilderKind, result: &[Val]) -> Val {
        match kind {
            BuilderKind::Vec(_) => result[0],
            BuilderKind::Merger(..) => self.value(Op::MakeVec, result, Type::vec(kind.merged())),
            _ => self.value(Op::ToVec, result, Type::vec(kind.merged())),
        }
    }

    /// An element that is one leaf, at an index that is known to be inside the vector.
    pub fn element(&mut self, vector: Val, index: Val) -> Val {
        let ty = self.values.ty(vector).element().expect("it is a vector");
        self.value(Op::Element, &[vector, index], ty)
    }

    pub fn binary(&mut self, op: BinaryOp, left: Val, right: Val) -> Val {
        self.value(Op::Binary(op), &[left, right], self.values.ty(left))
    }

    pub fn compare(&mut self, op: CompareOp, left: Val, right: Val) -> Val {
        self.value(Op::Compare(op), &[left, right], Scalar::Bool)
    }

    pub fn exceeds(&mut self, count: Val, bound: i64) -> Val {
        let bound = self.constant(bound);
        self.compare(CompareOp::Gt, count, bound)
    }

    /// Writes a copy of `region` with these parameters, and gives what it yields.
    pub fn inline(&mut self, region: &Region, params: &[Val]) -> Vec<Val> {
        let (mut copy, mut renames) = (region.clone(), Renames::default());
        renames.insert_all(&std::mem::take(&mut copy.params), params);
        renames.refresh_within(&mut copy, self.values);
        self.stmts.append(&mut copy.stmts);
        copy.yields
    }

    /// What `then` gives if `condition` holds, and else `otherwise`.
    pub fn branch(
        &mut self,
        condition: Val,
        otherwise: Val,
        then: impl FnOnce(&mut Writer) -> Val,
    ) -> Val {
        let mut stmts = Vec::new();
        let value = then(&mut Writer { values: self.values, stmts: &mut stmts, span: self.span });
        let (mut branch, result) =
            (only_if(condition, true, stmts, self.span), self.values.fresh(self.values.ty(value)));
        (branch.regions[0].yields, branch.regions[1].yields) = (vec![value], vec![otherwise]);
        self.stmts.push(Stmt { results: vec![result], ..branch });
        result
    }

    /// Writes a loop whose body gets its index, and gives that index.
    pub fn for_loop(&mut self, count: Val, body: impl FnOnce(&mut Writer, Val)) -> Val {
        let (index, mut stmts) = (self.values.fresh(Scalar::I64.into()), Vec::new());
        body(&mut Writer { values: self.values, stmts: &mut stmts, span: self.span }, index);
        let regions = vec![Region { params: vec![index], stmts, yields: Vec::new() }];
        self.stmts.push(Stmt { regions, ..plain(Op::For, vec![count], Vec::new(), self.span) });
        index
    }

    /// The zero or empty value of a type that is neither a struct nor a builder.
    pub fn zero(&mut self, ty: Type) -> Val {
        match (ty.as_scalar(), ty.kind()) {
            (Some(scalar), _) => self.constant(Literal::from_bits(scalar, 0)),
            (_, TypeKind::Str) => self.value(Op::Text([].into()), &[], ty),
            (_, TypeKind::Vec(_)) => self.value(Op::MakeVec, &[], ty),
            // No builder gives every type of dictionary, but an entry count of zero does.
            _ => {
                let zero = self.constant(0u8);
                let bytes = self.value(Op::MakeVec, &[zero; 8], Type::vec(Scalar::U8.into()));
                self.value(Op::Deserialize(ty), &[bytes], ty)
            }
        }
    }
}
