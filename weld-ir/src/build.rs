//! Builds IR without text.

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Literal, Scalar, Type, TypeKind};

use crate::link::Inlining;
use crate::{BinaryOp, Check, CompareOp, Func, Op, Param, Region, Span, Stmt, Val, Values};

/// Appends statements to the innermost open region of a function.
///
/// It works out result types where the operands decide them, and checks little else: a method may
/// panic on operands of the wrong type, and the verifier finds the other mistakes.
///
/// ```
/// use weld_data::{BuilderKind, MergeOp, Scalar, Type};
/// use weld_ir::{FuncBuilder, Op};
///
/// let number = Type::from(Scalar::I64);
/// let mut ir = FuncBuilder::new();
/// let numbers = ir.param("numbers", Type::vec(number))[0];
/// let total = ir.value(Op::NewBuilder, &[], BuilderKind::Merger(number, MergeOp::Add).into());
/// let count = ir.len(numbers);
///
/// let index = ir.open(&[number])[0];
/// let element = ir.element(numbers, index);
/// ir.merge(total, &element);
/// let body = ir.close(vec![]);
/// ir.for_loop(count, body);
///
/// let total = ir.result(total);
/// let func = ir.finish(number, total);
/// assert_eq!(func.body.stmts.len(), 4);
/// ```
#[derive(Debug, Default)]
pub struct FuncBuilder {
    params: Vec<Param>,
    values: Values,
    body: Region,
    /// The regions being built inside the body, innermost last.
    open: Vec<Region>,
    /// Parameters of `Iterate` bodies that turned out to be their initial values, inner loops first.
    unchanged: Vec<(Val, Val)>,
    span: Span,
    statements: usize,
}

impl FuncBuilder {
    pub fn new() -> FuncBuilder {
        FuncBuilder::default()
    }

    /// Adds an input, and gives its leaves.
    pub fn param(&mut self, name: &str, ty: Type) -> Vec<Val> {
        self.params.push(Param { name: name.to_owned(), ty });
        let leaves = self.values.fresh_leaves(without_simd(ty));
        self.body.params.extend(&leaves);
        leaves
    }

    /// The function that gives the value of type `result` with these leaves.
    pub fn finish(mut self, result: Type, leaves: Vec<Val>) -> Func {
        assert!(self.open.is_empty(), "a region is still open");
        self.body.yields = leaves;
        let mut originals = FxHashMap::default();
        for &(param, initial) in self.unchanged.iter().rev() {
            originals.insert(param, *originals.get(&initial).unwrap_or(&initial));
        }
        if !originals.is_empty() {
            rename(&mut self.body, &originals);
        }
        Func { params: self.params, result, body: self.body, values: self.values }
    }

    /// Sets the span of the statements that follow.
    pub fn at(&mut self, span: Span) -> &mut FuncBuilder {
        self.span = span;
        self
    }

    pub fn ty(&self, val: Val) -> Type {
        self.values.ty(val)
    }

    /// How many regions are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// The number of statements or of values so far, whichever is greater.
    pub fn size(&self) -> usize {
        self.statements.max(self.values.count())
    }

    /// Any operation without regions. Gives the leaves of its result, which has type `ty`.
    pub fn values(&mut self, op: Op, args: Vec<Val>, ty: Type) -> Vec<Val> {
        let results = self.values.fresh_leaves(ty);
        self.push(op, args, results.clone(), vec![]);
        results
    }

    /// An operation with one result.
    pub fn value(&mut self, op: Op, args: &[Val], ty: Type) -> Val {
        let result = self.values.fresh(ty);
        self.push(op, args.to_vec(), vec![result], vec![]);
        result
    }

    /// An operation with no result.
    pub fn effect(&mut self, op: Op, args: Vec<Val>) {
        self.push(op, args, vec![], vec![]);
    }

    pub fn constant(&mut self, value: impl Into<Literal>) -> Val {
        let literal = value.into();
        self.value(Op::Const(literal), &[], literal.scalar().into())
    }

    pub fn binary(&mut self, op: BinaryOp, left: Val, right: Val) -> Val {
        self.value(Op::Binary(op), &[left, right], self.ty(left))
    }

    pub fn select(&mut self, condition: Val, then: Val, otherwise: Val) -> Val {
        self.value(Op::Select, &[condition, then, otherwise], self.ty(then))
    }

    /// Compares two values, given by their leaves: the first pair that is not equal decides.
    pub fn compare(&mut self, op: CompareOp, left: &[Val], right: &[Val]) -> Val {
        let mut later = None;
        for (&a, &b) in left.iter().zip(right).rev() {
            let here = self.value(Op::Compare(op), &[a, b], Scalar::Bool.into());
            later = Some(match (later, op) {
                (None, _) => here,
                (Some(later), CompareOp::Eq) => self.binary(BinaryOp::And, here, later),
                (Some(later), CompareOp::Ne) => self.binary(BinaryOp::Or, here, later),
                (Some(later), _) => {
                    let is_tie = self.compare(CompareOp::Eq, &[a], &[b]);
                    self.select(is_tie, later, here)
                }
            });
        }
        later.expect("a value has a leaf")
    }

    /// The macro `compare` on two values, given by their leaves.
    pub fn order(&mut self, left: &[Val], right: &[Val]) -> Val {
        let mut later = None;
        for (&a, &b) in left.iter().zip(right).rev() {
            let here = self.value(Op::Order, &[a, b], Scalar::I32.into());
            later = Some(later.map_or(here, |later| {
                let zero = self.constant(0);
                let is_tie = self.compare(CompareOp::Eq, &[here], &[zero]);
                self.select(is_tie, later, here)
            }));
        }
        later.expect("a value has a leaf")
    }

    pub fn len(&mut self, vector: Val) -> Val {
        self.value(Op::Len, &[vector], Scalar::I64.into())
    }

    /// An unchecked read: see [`Op::Element`].
    pub fn element(&mut self, vector: Val, index: Val) -> Vec<Val> {
        self.read(Op::Element, vector, index)
    }

    /// A checked read of a vector or a dictionary.
    pub fn lookup(&mut self, collection: Val, key: &[Val]) -> Vec<Val> {
        let Some((key_type, _)) = self.ty(collection).as_dict() else {
            return self.read(Op::Lookup, collection, key[0]);
        };
        let mut entry = self.probe(collection, key);
        self.effect(Op::Check(Check::KeyFound(key_type)), [&[entry.remove(0)], key].concat());
        entry
    }

    fn read(&mut self, op: Op, vector: Val, index: Val) -> Vec<Val> {
        self.values(op, vec![vector, index], self.ty(vector).element().expect("not a vector"))
    }

    /// Whether the key is present, then the leaves of its value.
    pub fn probe(&mut self, dict: Val, key: &[Val]) -> Vec<Val> {
        let (_, value) = self.ty(dict).as_dict().expect("not a dictionary");
        self.values(
            Op::Probe,
            [&[dict], key].concat(),
            Type::structure([Scalar::Bool.into(), value]),
        )
    }

    pub fn merge(&mut self, builder: Val, value: &[Val]) {
        self.effect(Op::Merge, [&[builder], value].concat());
    }

    pub fn result(&mut self, builder: Val) -> Vec<Val> {
        let kind = self.ty(builder).as_builder().expect("not a builder");
        self.values(Op::Finish, vec![builder], kind.result())
    }

    /// Starts a region, and gives its parameters: the leaves of these types.
    pub fn open(&mut self, types: &[Type]) -> Vec<Val> {
        let params: Vec<_> = types.iter().flat_map(|&ty| self.values.fresh_leaves(ty)).collect();
        self.open.push(Region { params: params.clone(), ..Region::default() });
        params
    }

    /// Ends the innermost region, for use in a branch, a loop or a sort.
    pub fn close(&mut self, yields: Vec<Val>) -> Region {
        Region { yields, ..self.open.pop().expect("no region is open") }
    }

    /// Gives what the chosen region yields. A value that both yield stays as it is.
    pub fn branch(&mut self, condition: Val, mut then: Region, mut otherwise: Region) -> Vec<Val> {
        let pairs =
            std::mem::take(&mut then.yields).into_iter().zip(std::mem::take(&mut otherwise.yields));
        let (mut chosen, mut results) = (Vec::new(), Vec::new());
        for (a, b) in pairs {
            if a == b {
                chosen.push(a);
                continue;
            }
            let result = self.values.fresh(self.ty(a));
            then.yields.push(a);
            otherwise.yields.push(b);
            results.push(result);
            chosen.push(result);
        }
        self.push(Op::If, vec![condition], results, vec![then, otherwise]);
        chosen
    }

    pub fn for_loop(&mut self, count: Val, body: Region) {
        self.push(Op::For, vec![count], vec![], vec![body]);
    }

    /// Gives the last state. A part that `body` hands on unchanged is taken out of the state, and
    /// stays as it is.
    pub fn iterate(&mut self, initial: &[Val], body: Region) -> Vec<Val> {
        let mut changing = Region { stmts: body.stmts, ..Region::default() };
        let (mut last, mut args, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for ((&initial, &param), &next) in initial.iter().zip(&body.params).zip(&body.yields) {
            if param == next {
                self.unchanged.push((param, initial));
                last.push(initial);
                continue;
            }
            let result = self.values.fresh(self.ty(initial));
            args.push(initial);
            changing.params.push(param);
            changing.yields.push(next);
            results.push(result);
            last.push(result);
        }
        changing.yields.extend(body.yields.last());
        self.push(Op::Iterate, args, results, vec![changing]);
        last
    }

    pub fn sort(&mut self, vector: Val, comparator: Region) -> Val {
        let sorted = self.values.fresh(self.ty(vector));
        self.push(Op::Sort, vec![vector], vec![sorted], vec![comparator]);
        sorted
    }

    /// Appends the body of `callee` for the leaves of its arguments, and gives those of its result.
    /// Its spans move by `offset`, to where its text lies among the texts of the whole function.
    pub fn inline(&mut self, callee: &Func, args: &[Val], offset: u32) -> Vec<Val> {
        let body = Inlining::body(callee, args, &mut self.values, offset);
        body.walk(&mut |_| self.statements += 1);
        self.open.last_mut().unwrap_or(&mut self.body).stmts.extend(body.stmts);
        body.yields
    }

    fn push(&mut self, op: Op, args: Vec<Val>, results: Vec<Val>, regions: Vec<Region>) {
        let stmt = Stmt { op, args, results, regions, span: self.span };
        self.open.last_mut().unwrap_or(&mut self.body).stmts.push(stmt);
        self.statements += 1;
    }
}

fn rename(region: &mut Region, names: &FxHashMap<Val, Val>) {
    let args = region.stmts.iter_mut().flat_map(|stmt| &mut stmt.args);
    for val in args.chain(&mut region.yields) {
        *val = *names.get(val).unwrap_or(val);
    }
    for inner in region.stmts.iter_mut().flat_map(|stmt| &mut stmt.regions) {
        rename(inner, names);
    }
}

/// The type that the IR has for `ty`: each `simd` is its one lane.
pub(crate) fn without_simd(ty: Type) -> Type {
    match *ty.kind() {
        TypeKind::Simd(scalar) => scalar.into(),
        TypeKind::Vec(element) => Type::vec(without_simd(element)),
        TypeKind::Struct(ref fields) => Type::structure(fields.iter().copied().map(without_simd)),
        TypeKind::Dict(key, value) => Type::dict(key, without_simd(value)),
        TypeKind::Builder(BuilderKind::Vec(element)) => {
            BuilderKind::Vec(without_simd(element)).into()
        }
        TypeKind::Builder(BuilderKind::Group(key, value)) => {
            BuilderKind::Group(key, without_simd(value)).into()
        }
        _ => ty,
    }
}
