//! Simple facts about every value of a function.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{BuilderKind, Literal, Scalar, Type};
use weld_ir::{BinaryOp, Func, Op, Region, Stmt, Val};

use super::shared_tables::SharedTables;

pub struct Facts<'a> {
    pub func: &'a Func,
    pub shared_tables: SharedTables,
    constants: Vec<Option<Literal>>,
    used: Vec<bool>,
    moved: Vec<bool>,
    bounded: FxHashSet<Val>,
    definitions: Vec<Option<&'a Stmt>>,
    /// How often each value is used other than to read it or its length.
    whole_uses: Vec<u32>,
    is_read: Vec<bool>,
    /// The vector of each builder that keeps its name.
    results: FxHashMap<Val, Val>,
    reused: FxHashMap<Val, Val>,
    probed: FxHashSet<Type>,
    /// The types that the host sees, and all their parts.
    exposed: FxHashSet<Type>,
}

impl<'a> Facts<'a> {
    pub fn of(func: &'a Func) -> Facts<'a> {
        let count = func.values.count();
        let mut facts = Facts {
            func,
            shared_tables: SharedTables::of(func),
            constants: vec![None; count],
            used: vec![false; count],
            moved: vec![false; count],
            bounded: FxHashSet::default(),
            definitions: vec![None; count],
            whole_uses: vec![0; count],
            is_read: vec![false; count],
            results: FxHashMap::default(),
            reused: FxHashMap::default(),
            probed: FxHashSet::default(),
            exposed: FxHashSet::default(),
        };
        facts.hand_on(&func.body.yields);
        facts.expose(vec![func.result]);
        func.body.walk(&mut |stmt| {
            stmt.args.iter().for_each(|arg| facts.used[arg.index()] = true);
            stmt.regions.iter().for_each(|region| facts.hand_on(&region.yields));
            facts.define(stmt);
            match stmt.op {
                Op::Const(literal) => facts.constants[stmt.results[0].index()] = Some(literal),
                Op::Probe => _ = facts.probed.insert(func.values.ty(stmt.args[0])),

                Op::Cudf { ref params, .. } => facts.expose(params.clone()),
                Op::Trim => _ = facts.bounded.insert(stmt.args[0]),
                Op::Iterate => facts.hand_on(&stmt.args),
                Op::Finish => _ = facts.results.insert(stmt.args[0], stmt.results[0]),
                _ => {}
            }
        });
        facts.find_reuse(&func.body);
        facts
    }

    fn define(&mut self, stmt: &'a Stmt) {
        let params = stmt.regions.iter().flat_map(|region| &region.params);
        stmt.results
            .iter()
            .chain(params)
            .for_each(|val| self.definitions[val.index()] = Some(stmt));
        match stmt.op {
            Op::Element | Op::Lookup | Op::Pack => self.is_read[stmt.args[0].index()] = true,
            Op::Len => {}
            _ => stmt.args.iter().for_each(|arg| self.whole_uses[arg.index()] += 1),
        }
    }

    /// Only outside `for` loops, whose builders may be held in other ways.
    fn find_reuse(&mut self, region: &Region) {
        let mut finished = FxHashMap::default();
        for stmt in &region.stmts {
            match (&stmt.op, &stmt.args[..]) {
                (Op::Finish, &[builder]) => _ = finished.insert(stmt.results[0], builder),
                (Op::NewBuilder, &[vector])
                    if self.whole_uses[vector.index()] == 1
                        && !self.is_read[vector.index()]
                        && !self.is_moved(vector) =>
                {
                    self.reused
                        .extend(finished.get(&vector).map(|&source| (stmt.results[0], source)));
                }
                (Op::If | Op::Iterate, _) => {
                    stmt.regions.iter().for_each(|inner| self.find_reuse(inner))
                }
                _ => {}
            }
        }
    }

    fn expose(&mut self, mut types: Vec<Type>) {
        while let Some(ty) = types.pop() {
            if self.exposed.insert(ty) {
                types.extend(ty.fields().map(|(field, _)| field).chain(ty.element()));
                types.extend(ty.as_dict().map(|(_, value)| value));
                types.extend(ty.as_builder().map(BuilderKind::result));
            }
        }
    }

    fn hand_on(&mut self, values: &[Val]) {
        for val in values {
            (self.used[val.index()], self.moved[val.index()]) = (true, true);
        }
    }

    pub fn ty(&self, val: Val) -> Type {
        self.func.values.ty(val)
    }

    pub fn scalar(&self, val: Val) -> Scalar {
        self.ty(val).as_scalar().expect("the value is a scalar")
    }

    pub fn element(&self, val: Val) -> Type {
        self.ty(val).element().expect("the value is a vector")
    }

    pub fn builder(&self, val: Val) -> BuilderKind {
        self.ty(val).as_builder().expect("the value is a builder")
    }

    pub fn is_builder(&self, val: Val) -> bool {
        self.ty(val).as_builder().is_some()
    }

    pub fn constant(&self, val: Val) -> Option<Literal> {
        self.constants[val.index()]
    }

    pub fn integer(&self, val: Val) -> Option<i128> {
        self.constant(val)?.as_integer()
    }

    /// The constant that a count is, or is the minimum or the maximum of, as `op` says.
    pub fn limit(&self, count: Val, op: BinaryOp) -> Option<i128> {
        let limited = self.definition(count).filter(|stmt| stmt.op == Op::Binary(op));
        self.integer(count).or_else(|| limited?.args.iter().find_map(|&arg| self.integer(arg)))
    }

    /// The statement that has this value as a result, or as a parameter of its region.
    pub fn definition(&self, val: Val) -> Option<&'a Stmt> {
        self.definitions[val.index()]
    }

    pub fn is_index(&self, val: Val) -> bool {
        self.definition(val).is_some_and(|stmt| stmt.op == Op::For)
    }

    /// Whether a value is yielded, or passed to an `iterate`.
    pub fn is_moved(&self, val: Val) -> bool {
        self.moved[val.index()]
    }

    /// Whether this is a vecbuilder of scalars whose vector is only read, element by element.
    pub fn builds_scratch(&self, builder: Val) -> bool {
        let is_only_read =
            |&vector: &Val| self.whole_uses[vector.index()] == 0 && !self.is_moved(vector);
        matches!(self.builder(builder), BuilderKind::Vec(element) if element.as_scalar().is_some())
            && !self.is_moved(builder)
            && self.results.get(&builder).is_some_and(is_only_read)
    }

    /// The builder whose finished buffer a new vecmerger takes over, since nothing else reads it.
    pub fn buffer_to_reuse(&self, new: &Stmt) -> Option<Val> {
        self.reused.get(&new.results[0]).copied()
    }

    pub fn uses_table(&self, stmt: &Stmt) -> bool {
        stmt.op == Op::Probe
            || (stmt.op == Op::Merge && self.builder(stmt.args[0]).result().as_dict().is_some())
    }

    pub fn is_used(&self, val: Val) -> bool {
        self.used[val.index()]
    }

    /// Whether keys are looked up in some dictionary of this type, or the host can get hold of one.
    pub fn may_be_probed(&self, dict: Type) -> bool {
        self.probed.contains(&dict) || self.exposed.contains(&dict)
    }

    /// Whether a new builder is a merger that keeps its name, and so can live in registers.
    pub fn stays_in_registers(&self, builder: Val) -> bool {
        matches!(self.builder(builder), BuilderKind::Merger(..)) && !self.moved[builder.index()]
    }

    /// Whether a vecbuilder is trimmed, and so must be up to date in memory.
    pub fn is_bounded(&self, builder: Val) -> bool {
        self.bounded.contains(&builder)
    }

    /// The builders from outside that a loop's body merges into.
    pub fn outer_builders(&self, body: &Region) -> Vec<Val> {
        let is_open = |&val: &Val| self.is_builder(val) && !self.shared_tables.is_hidden(val);
        body.captures().into_iter().filter(is_open).collect()
    }

    /// Whether this is an integer division whose divisor might be 0 or -1.
    pub fn is_checked_division(&self, stmt: &Stmt) -> bool {
        matches!(stmt.op, Op::Binary(BinaryOp::Div | BinaryOp::Rem))
            && self.scalar(stmt.args[1]).is_integer()
            && matches!(self.integer(stmt.args[1]), None | Some(0 | -1))
    }

    /// Whether a statement takes memory from an arena for its results.
    pub fn allocates(&self, stmt: &Stmt) -> bool {
        match stmt.op {
            Op::MakeVec => stmt.args.iter().any(|&arg| self.constant(arg).is_none()),
            Op::NewBuilder => {
                !self.stays_in_registers(stmt.results[0]) && self.buffer_to_reuse(stmt).is_none()
            }
            Op::Sort | Op::Pack | Op::Serialize(_) => true,
            Op::Deserialize(ty) => !ty.is_flat(),
            _ => false,
        }
    }
}
