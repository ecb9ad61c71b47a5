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
    probed: FxHashSet<Type>,
    /// The types that the host sees, and all their parts.
    exposed: FxHashSet<Type>,
    /// For each maximum of a value and a constant, that constant.
    floors: FxHashMap<Val, i128>,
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
            probed: FxHashSet::default(),
            exposed: FxHashSet::default(),
            floors: FxHashMap::default(),
        };
        facts.hand_on(&func.body.yields);
        facts.expose(vec![func.result]);
        func.body.walk(&mut |stmt| {
            stmt.args.iter().for_each(|arg| facts.used[arg.index()] = true);
            stmt.regions.iter().for_each(|region| facts.hand_on(&region.yields));
            match stmt.op {
                Op::Const(literal) => facts.constants[stmt.results[0].index()] = Some(literal),
                Op::Probe => _ = facts.probed.insert(func.values.ty(stmt.args[0])),
                Op::Binary(BinaryOp::Max) => {
                    let floor = stmt.args.iter().find_map(|&arg| facts.integer(arg));
                    facts.floors.extend(floor.map(|floor| (stmt.results[0], floor)));
                }
                Op::Cudf { ref params, .. } => facts.expose(params.clone()),
                Op::Trim => _ = facts.bounded.insert(stmt.args[0]),
                Op::Iterate => facts.hand_on(&stmt.args),
                _ => {}
            }
        });
        facts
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

    pub fn is_at_least(&self, count: Val, bound: usize) -> bool {
        self.integer(count)
            .or(self.floors.get(&count).copied())
            .is_some_and(|floor| floor >= bound as i128)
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
            Op::NewBuilder => !self.stays_in_registers(stmt.results[0]),
            Op::Sort | Op::Serialize(_) => true,
            Op::Deserialize(ty) => !ty.is_flat(),
            _ => false,
        }
    }
}
