//! Checks that each operation gets the kind of type that it works on.

use weld_data::{BuilderKind, Scalar, Type, TypeKind};

use super::resolve::{Typed, Types};
use super::tree::{NodeKind, Tree};
use crate::error::Result;
use crate::syntax::ast::Form;
use crate::syntax::words::{Builtin, Operator};
use crate::{BinaryOp, CompileError, Span, UnaryOp};

/// A kind of type. Those of the scalar operations include the `simd`s of their scalars.
#[derive(Clone, Copy)]
enum Need {
    Number,
    Float,
    Integer,
    Bits,
    Truth,
    Comparable,
    Key,
    Scalar,
    SizeHint,
    Simd,
    Scalars,
    Builders,
    NoBuilder,
    Serializable,
}

impl Need {
    fn check(self, owner: &str, ty: &Typed, span: Span) -> Result<()> {
        let lane = |test: fn(Scalar) -> bool| ty.written.as_scalar().is_some_and(test);
        let keys = "scalars, strings, or vectors or structs of those";
        let (is_met, wanted) = match self {
            Need::Number => (lane(|scalar| scalar != Scalar::Bool), "a number"),
            Need::Float => (lane(Scalar::is_float), "`f32` or `f64`"),
            Need::Integer => (lane(Scalar::is_integer), "an integer"),
            Need::Bits => (lane(|scalar| !scalar.is_float()), "an integer or `bool`"),
            Need::Truth => (lane(|scalar| scalar == Scalar::Bool), "`bool`"),
            Need::Comparable => (ty.is_key || ty.is_simd(), keys),
            Need::Key => (ty.is_key, keys),
            Need::Scalar => (ty.is_scalar(), "a scalar"),
            Need::SizeHint => (ty.is_scalar() && lane(Scalar::is_integer), "an integer size hint"),
            Need::Simd => (ty.is_simd(), "`simd` values to choose from by lane"),
            Need::Scalars => {
                let is_scalar = |element: Type| matches!(element.kind(), TypeKind::Scalar(_));
                (ty.written.element().is_some_and(is_scalar), "a vector of scalars")
            }
            Need::Builders => (ty.is_builders, "a builder or a struct of builders"),
            Need::NoBuilder => (!ty.has_builder, "values without builders"),
            Need::Serializable => {
                (!ty.has_builder && !ty.has_simd(), "a type without builders or `simd`")
            }
        };
        if is_met {
            return Ok(());
        }
        Err(CompileError::new(span, format!("`{owner}` needs {wanted}, not {}", ty.quote())))
    }
}

pub(super) fn check(tree: &Tree, types: &Types) -> Result<()> {
    for (node, ty) in tree.nodes.iter().zip(&types.nodes) {
        match &node.kind {
            NodeKind::Chain { links, .. } => {
                for link in links {
                    let need = match link.operator {
                        Operator::And | Operator::Or => Need::Truth,
                        Operator::Compare(_) => Need::Comparable,
                        Operator::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => {
                            Need::Bits
                        }
                        Operator::Binary(_) => Need::Number,
                    };
                    need.check(link.operator.spelling(), &types[link.right], link.span)?;
                }
            }
            NodeKind::For { builder, .. } => {
                Need::Builders.check("for", ty, tree[*builder].span)?;
            }
            NodeKind::Form(Form::Deserialize(_), _) => {
                Need::Serializable.check("deserialize", ty, node.span)?;
            }
            NodeKind::Form(Form::Cudf(..), operands) => {
                Need::NoBuilder.check("cudf", ty, node.span)?;
                for &operand in operands {
                    Need::NoBuilder.check("cudf", &types[operand], tree[operand].span)?;
                }
            }
            NodeKind::Form(Form::Builtin(Builtin::Select), operands) => {
                let condition = &types[operands[0]];
                Need::Truth.check("select", condition, tree[operands[0]].span)?;
                let need = if condition.is_simd() { Need::Simd } else { Need::NoBuilder };
                need.check("select", ty, node.span)?;
            }
            NodeKind::Form(form, operands) => {
                if let (Some(&first), Some((owner, need))) =
                    (operands.first(), first_need(form, ty))
                {
                    need.check(owner, &types[first], node.span)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Any number of others may read a fragment's value, so it cannot be linear.
pub(super) fn check_fragment(tree: &Tree, types: &Types) -> Result<()> {
    let result = &types[tree.body];
    if !result.has_builder {
        return Ok(());
    }
    let message = format!("a fragment cannot give {}; take the builder's `result`", result.quote());
    Err(CompileError::new(tree.value_span(tree.body), message))
}

/// The name of a form that gives `ty`, and what it needs of its first operand.
fn first_need(form: &Form, ty: &Typed) -> Option<(&'static str, Need)> {
    Some(match *form {
        Form::Unary(UnaryOp::Neg) => ("-", Need::Number),
        Form::Unary(UnaryOp::Not) => ("!", Need::Truth),
        Form::Cast(scalar) => (scalar.name(), Need::Scalar),
        Form::Order => ("compare", Need::Key),
        Form::Peek => ("peek", Need::Key),
        Form::NewBuilder { .. } => match ty.written.as_builder()? {
            BuilderKind::DictMerger(..) => ("dictmerger", Need::SizeHint),
            _ => return None,
        },
        Form::Builtin(builtin) => match builtin {
            Builtin::Unary(UnaryOp::Abs) | Builtin::Binary(BinaryOp::Min | BinaryOp::Max) => {
                (builtin.name(), Need::Number)
            }
            Builtin::Binary(BinaryOp::Shl | BinaryOp::Shr) => (builtin.name(), Need::Integer),
            Builtin::Unary(_) | Builtin::Binary(_) | Builtin::Math(_) => {
                (builtin.name(), Need::Float)
            }
            Builtin::Serialize => (builtin.name(), Need::Serializable),
            Builtin::FringeIter => (builtin.name(), Need::Scalars),
            _ => return None,
        },
        _ => return None,
    })
}
