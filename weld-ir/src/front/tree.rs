//! A program with its macros expanded and its names resolved.

use std::ops::Index;

use crate::Span;
use crate::syntax::ast::{Binder, Form, Link};
use crate::syntax::words::Builtin;

#[derive(Clone, Copy, Debug)]
pub(super) struct NodeId(pub u32);

#[derive(Clone, Copy, Debug)]
pub(super) struct VarId(pub u32);

pub(super) struct Tree<'a> {
    /// Each node comes after its operands.
    pub nodes: Vec<Node<'a>>,
    pub vars: Vec<Binder<'a>>,
    pub params: Vec<VarId>,
    pub body: NodeId,
}

pub(super) struct Node<'a> {
    pub kind: NodeKind<'a>,
    pub span: Span,
    /// The standard macro whose text this node comes from. The span is then that of the call.
    pub made_by: Option<&'a str>,
}

pub(super) enum NodeKind<'a> {
    Var(VarId),
    /// Also an applied lambda.
    Let {
        bindings: Vec<(VarId, NodeId)>,
        body: NodeId,
    },
    Chain {
        first: NodeId,
        links: Vec<Link<NodeId>>,
    },
    /// An iterator counts as the vector of its elements.
    Form(Form<'a>, Vec<NodeId>),
    For {
        source: NodeId,
        builder: NodeId,
        lambda: Lambda<3>,
    },
    Iterate {
        initial: NodeId,
        lambda: Lambda<1>,
    },
    Sort {
        vector: NodeId,
        lambda: Lambda<2>,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Lambda<const PARAMS: usize> {
    pub params: [VarId; PARAMS],
    pub body: NodeId,
}

impl Tree<'_> {
    /// The place of the expression that gives `node` its value, past any `let`s.
    pub fn value_span(&self, mut node: NodeId) -> Span {
        while let NodeKind::Let { body, .. } = self[node].kind {
            node = body;
        }
        self[node].span
    }
}

impl Node<'_> {
    pub fn as_builtin(&self) -> Option<(Builtin, &[NodeId])> {
        match &self.kind {
            NodeKind::Form(Form::Builtin(builtin), operands) => Some((*builtin, operands)),
            _ => None,
        }
    }
}

impl<'a> Index<NodeId> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id.0 as usize]
    }
}

impl<'a> Index<VarId> for Tree<'a> {
    type Output = Binder<'a>;

    fn index(&self, id: VarId) -> &Binder<'a> {
        &self.vars[id.0 as usize]
    }
}
