//! Lowers a typed tree to IR. An expression gives the leaves of its value.

use std::ops::Range;

use rustc_hash::FxHashSet;
use weld_data::{BuilderKind, Type};

use super::resolve::Types;
use super::scope::Scope;
use super::sums::make_accurate;
use super::tree::{NodeId, NodeKind, Tree, VarId};
use crate::error::Result;
use crate::syntax::ast::{Form, Link};
use crate::syntax::words::{Builtin, Operator};
use crate::{BinaryOp, Check, Func, FuncBuilder, Op, Region, Span, UnaryOp, Val, limits};

pub(super) fn lower(tree: &Tree, types: &Types, text: &str) -> Result<Func> {
    let scope = Scope::new(tree, text);
    let (ir, accurate) = (FuncBuilder::new(), FxHashSet::default());
    let mut lowering = Lowering { tree, types, scope, ir, accurate, leaves_seen: 0 };
    for (&var, ty) in tree.params.iter().zip(&types.params) {
        let leaves = lowering.ir.param(tree[var].name, ty.written);
        lowering.bind(var, &leaves)?;
    }
    let result = lowering.expr(tree.body)?;
    let mut func = lowering.ir.finish(types[tree.body].written, result);
    check_operands(&func)?;
    make_accurate(&mut func, lowering.accurate);
    Ok(func)
}

/// A vector of scalar literals is data, and costs no code.
fn check_operands(func: &Func) -> Result<()> {
    let mut is_literal = vec![false; func.values.count()];
    let (mut operands, mut verdict) = (0, Ok(()));
    func.body.walk(&mut |stmt| match stmt.op {
        Op::Const(_) => is_literal[stmt.results[0].index()] = true,
        Op::Unary(UnaryOp::Neg) | Op::Cast | Op::MakeVec
            if stmt.args.iter().all(|arg| is_literal[arg.index()]) =>
        {
            is_literal[stmt.results[0].index()] = stmt.op != Op::MakeVec;
        }
        _ if verdict.is_ok() => {
            operands += stmt.args.len();
            verdict = limits::OPERANDS.check(operands, stmt.span);
        }
        _ => {}
    });
    verdict
}

pub(super) struct Lowering<'a> {
    pub tree: &'a Tree<'a>,
    pub types: &'a Types,
    pub scope: Scope<'a>,
    pub ir: FuncBuilder,
    /// The mergers that are annotated so.
    accurate: FxHashSet<Val>,
    leaves_seen: usize,
}

impl Lowering<'_> {
    pub fn expr(&mut self, id: NodeId) -> Result<Vec<Val>> {
        let span = self.tree[id].span;
        let leaves = match &self.tree[id].kind {
            NodeKind::Var(_) | NodeKind::Form(Form::Field(_) | Form::Ascribe(_), _) => {
                self.path(id)
            }
            NodeKind::Let { bindings, body } => self.lets(bindings, *body),
            NodeKind::Chain { first, links } => self.chain(*first, links),
            NodeKind::For { source, builder, lambda } => {
                self.for_loop(id, *source, *builder, *lambda)
            }
            NodeKind::Iterate { initial, lambda } => self.iterate(id, *initial, *lambda),
            NodeKind::Sort { vector, lambda } => self.sort(id, *vector, *lambda),
            NodeKind::Form(Form::Builtin(Builtin::If), operands) => self.branch(operands, span),
            NodeKind::Form(Form::Builtin(Builtin::Zip), operands) if operands.len() > 1 => {
                self.zip(id)
            }
            NodeKind::Form(form, operands) => {
                self.exprs(operands).map(|args| self.form(id, form, operands, args))
            }
        }?;
        self.count(leaves.len(), span)?;
        Ok(leaves)
    }

    /// The leaves of all the operands, in a row.
    pub fn exprs(&mut self, operands: &[NodeId]) -> Result<Vec<Val>> {
        let mut leaves = Vec::with_capacity(operands.len());
        for &operand in operands {
            leaves.extend(self.expr(operand)?);
        }
        Ok(leaves)
    }

    pub fn leaf(&mut self, id: NodeId) -> Result<Val> {
        Ok(self.expr(id)?[0])
    }

    pub fn bind(&mut self, var: VarId, leaves: &[Val]) -> Result<()> {
        self.scope.bind(var, leaves);
        self.count(leaves.len(), self.tree[var].span)
    }

    /// Bounds the work and the IR together, since flattening multiplies both.
    pub fn count(&mut self, leaves: usize, span: Span) -> Result<()> {
        self.leaves_seen += leaves;
        limits::REGIONS.check(self.ir.depth(), span)?;
        limits::IR_SIZE.check(self.leaves_seen + self.ir.size(), span)
    }

    /// Fields of fields of a value. Of a variable, this uses only the builders that it reads.
    fn path(&mut self, id: NodeId) -> Result<Vec<Val>> {
        let (mut base, mut start) = (id, 0);
        while let NodeKind::Form(form @ (Form::Field(_) | Form::Ascribe(_)), operands) =
            &self.tree[base].kind
        {
            base = operands[0];
            if let Form::Field(index) = form {
                start += leaves_before(self.types[base].lowered, *index);
            }
        }
        let leaves: Range<usize> = start..start + self.types[id].lowered.leaves().len();
        match self.tree[base].kind {
            NodeKind::Var(var) => self.scope.read(var, leaves, self.tree[id].span, &self.ir),
            _ => Ok(self.expr(base)?[leaves].to_vec()),
        }
    }

    fn lets(&mut self, bindings: &[(VarId, NodeId)], body: NodeId) -> Result<Vec<Val>> {
        for &(var, value) in bindings {
            let leaves = self.expr(value)?;
            self.scope.bind(var, &leaves);
        }
        self.expr(body)
    }

    fn chain(&mut self, first: NodeId, links: &[Link<NodeId>]) -> Result<Vec<Val>> {
        let mut left = self.expr(first)?;
        for &Link { operator, span, right } in links {
            let op = match operator {
                Operator::And | Operator::Or if !self.types[right].is_simd() => {
                    left = self.short_circuit(operator, left[0], right, span)?;
                    continue;
                }
                Operator::Compare(op) => {
                    let right = self.expr(right)?;
                    left = vec![self.ir.at(span).compare(op, &left, &right)];
                    continue;
                }
                Operator::And => BinaryOp::And,
                Operator::Or => BinaryOp::Or,
                Operator::Binary(op) => op,
            };
            let right = self.leaf(right)?;
            left[0] = self.ir.at(span).binary(op, left[0], right);
        }
        Ok(left)
    }

    fn short_circuit(
        &mut self,
        operator: Operator,
        left: Val,
        right: NodeId,
        span: Span,
    ) -> Result<Vec<Val>> {
        let undecided = self.arm(right)?;
        self.ir.open(&[]);
        let value = self.ir.at(span).constant(operator == Operator::Or);
        let decided = self.ir.close(vec![value]);
        Ok(match operator {
            Operator::Or => self.ir.branch(left, decided, undecided),
            _ => self.ir.branch(left, undecided, decided),
        })
    }

    fn branch(&mut self, operands: &[NodeId], span: Span) -> Result<Vec<Val>> {
        let condition = self.leaf(operands[0])?;
        let fork = self.scope.fork();
        let then = self.arm(operands[1])?;
        let used = self.scope.rewind(fork);
        let otherwise = self.arm(operands[2])?;
        self.scope.join(used);
        Ok(self.ir.at(span).branch(condition, then, otherwise))
    }

    fn arm(&mut self, body: NodeId) -> Result<Region> {
        self.ir.open(&[]);
        let yields = self.expr(body)?;
        Ok(self.ir.close(yields))
    }

    /// A form that evaluates all its operands, whose leaves are `args`.
    fn form(&mut self, id: NodeId, form: &Form, operands: &[NodeId], args: Vec<Val>) -> Vec<Val> {
        let ty = self.types[id].lowered;
        let ir = self.ir.at(self.tree[id].span);
        let op = match form {
            Form::Literal(literal) => Op::Const(*literal),
            Form::Text(bytes) => Op::Text(bytes.clone()),
            Form::Unary(op) => Op::Unary(*op),
            Form::Vec => Op::MakeVec,
            Form::Peek => Op::Peek,
            Form::Bit => Op::Bit,
            Form::Word => Op::Word,
            Form::Struct => return args,
            Form::Cast(_) => Op::Cast,
            Form::Builtin(builtin) => return self.builtin(*builtin, operands, args, ty),
            Form::Deserialize(_) => Op::Deserialize(ty),
            Form::Cudf(name, _) => {
                let params = operands.iter().map(|&operand| self.types[operand].lowered).collect();
                Op::Cudf { name: (*name).into(), params, result: ty }
            }
            Form::NewBuilder { is_accurate, .. } => match ty.as_builder() {
                Some(BuilderKind::VecMerger(..)) => Op::NewBuilder,
                kind => {
                    let builder = ir.value(Op::NewBuilder, &[], ty);
                    if matches!(kind, Some(BuilderKind::Merger(..))) && !args.is_empty() {
                        ir.merge(builder, &args);
                    }
                    self.accurate.extend(is_accurate.then_some(builder));
                    return vec![builder];
                }
            },
            Form::Order => {
                let (left, right) = args.split_at(args.len() / 2);
                return vec![ir.order(left, right)];
            }
            Form::Field(_) | Form::Ascribe(_) => unreachable!("these are paths"),
        };
        ir.values(op, args, ty)
    }

    fn builtin(
        &mut self,
        builtin: Builtin,
        operands: &[NodeId],
        args: Vec<Val>,
        ty: Type,
    ) -> Vec<Val> {
        let (ir, first_type) = (&mut self.ir, self.types[operands[0]].lowered);
        let (first, rest) = (args[0], &args[1..]);
        let op = match builtin {
            Builtin::Select => {
                let (then, otherwise) = rest.split_at(rest.len() / 2);
                return then.iter().zip(otherwise).map(|(&a, &b)| ir.select(first, a, b)).collect();
            }
            Builtin::Merge => {
                ir.merge(first, rest);
                return vec![first];
            }
            Builtin::Result => {
                return args.iter().flat_map(|&builder| ir.result(builder)).collect();
            }
            Builtin::Assert => {
                ir.effect(Op::Check(Check::Assert), args);
                return vec![ir.constant(true)];
            }
            Builtin::Zip | Builtin::Broadcast => return args,
            Builtin::Lookup => return ir.lookup(first, rest),
            Builtin::KeyExists => return ir.probe(first, rest)[..1].to_vec(),
            Builtin::OptLookup => Op::Probe,
            Builtin::Len => Op::Len,
            Builtin::Slice => Op::Slice,
            Builtin::ToVec => Op::ToVec,
            Builtin::Serialize => Op::Serialize(first_type),
            Builtin::Unary(op) => Op::Unary(op),
            Builtin::Binary(op) => Op::Binary(op),
            Builtin::Math(function) => Op::Math(function),
            _ => unreachable!("`{}` is a branch, a loop or a loop's source", builtin.name()),
        };
        ir.values(op, args, ty)
    }
}

/// How many leaves a struct has before its field `index`.
fn leaves_before(ty: Type, index: usize) -> usize {
    let (_, offset) = ty.fields().nth(index).expect("inference found the field");
    ty.leaves().partition_point(|leaf| leaf.offset < offset)
}
