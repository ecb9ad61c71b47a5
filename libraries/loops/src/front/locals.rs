//! A function's variables, and where each may still be read.
//!
//! A variable that is dead where paths meet needs no common type there.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, ExprContext, Stmt};
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

/// A `def` or a `lambda`.
#[derive(Clone, Copy)]
pub struct Body<'p> {
    pub name: &'p str,
    pub parameters: Option<&'p ast::Parameters>,
    pub code: Code<'p>,
}

#[derive(Clone, Copy)]
pub enum Code<'p> {
    Suite(&'p [Stmt]),
    Expr(&'p Expr),
}

impl<'p> Body<'p> {
    pub fn of_definition(syntax: &'p Stmt) -> Option<Body<'p>> {
        match syntax {
            Stmt::FunctionDef(def) if !def.is_async => Some(Body {
                name: &def.name,
                parameters: Some(&def.parameters),
                code: Code::Suite(&def.body),
            }),
            Stmt::Expr(stmt) => stmt.value.as_lambda_expr().map(Body::of_lambda),
            _ => None,
        }
    }

    pub fn of_lambda(lambda: &'p ast::ExprLambda) -> Body<'p> {
        Body {
            name: "lambda",
            parameters: lambda.parameters.as_deref(),
            code: Code::Expr(&lambda.body),
        }
    }

    /// What tells it from any other.
    pub fn id(self) -> usize {
        match self.code {
            Code::Suite(suite) => suite.as_ptr().addr(),
            Code::Expr(expr) => std::ptr::from_ref(expr).addr(),
        }
    }

    pub fn visit(self, visitor: &mut impl Visitor<'p>) {
        match self.code {
            Code::Suite(suite) => visitor.visit_body(suite),
            Code::Expr(expr) => visitor.visit_expr(expr),
        }
    }
}

/// For each variable, whether it may still be read.
type Live = Vec<bool>;

/// A point of the function, by the offset of a statement.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    Before(u32),
    /// At the end of the suite that it is the last of.
    After(u32),
    /// Where each round of the loop starts.
    Head(u32),
}

#[derive(Default)]
pub struct Locals<'p> {
    pub names: Vec<&'p str>,
    /// Whether messages may give those names.
    pub is_users: bool,
    /// Those that an inner function or a stored generator names, which are always alive.
    pub captured: Live,
    pub live: FxHashMap<Point, Live>,
}

/// The names that some syntax reads and binds.
#[derive(Default)]
struct Names<'p> {
    read: Vec<&'p str>,
    bound: Vec<&'p str>,
    captured: Vec<&'p str>,
    nonlocal: Vec<&'p str>,
}

impl<'p> Names<'p> {
    fn of(exprs: impl IntoIterator<Item = &'p Expr>) -> Names<'p> {
        let mut names = Names::default();
        exprs.into_iter().for_each(|expr| names.visit_expr(expr));
        names
    }

    fn of_body(body: Body<'p>) -> Names<'p> {
        let mut names = Names::default();
        names.bound.extend(body.parameters.into_iter().flatten().map(|it| it.name().as_str()));
        body.visit(&mut names);
        names.bound.retain(|name| !names.nonlocal.contains(name));
        names
    }

    fn enclose(&mut self, body: Body<'p>) {
        let defaults = body.parameters.into_iter().flatten().filter_map(|it| it.default());
        defaults.for_each(|default| self.visit_expr(default));
        let inner = Names::of_body(body);
        let free =
            inner.read.iter().chain(&inner.captured).filter(|name| !inner.bound.contains(name));
        self.captured.extend(free.chain(&inner.nonlocal));
    }
}

impl<'p> Visitor<'p> for Names<'p> {
    fn visit_annotation(&mut self, _: &'p Expr) {}

    fn visit_stmt(&mut self, stmt: &'p Stmt) {
        match (stmt, Body::of_definition(stmt)) {
            (Stmt::FunctionDef(_), Some(body)) => {
                self.bound.push(body.name);
                self.enclose(body);
            }
            (Stmt::Nonlocal(stmt), _) => {
                self.nonlocal.extend(stmt.names.iter().map(|it| it.as_str()))
            }
            (Stmt::Global(stmt), _) => {
                self.nonlocal.extend(stmt.names.iter().map(|it| it.as_str()))
            }
            (Stmt::Assign(assign), _) if assign.value.is_generator_expr() => {
                self.captured.extend(Names::of([&*assign.value]).read);
                visitor::walk_stmt(self, stmt);
            }
            (Stmt::AugAssign(assign), _) => {
                self.read.extend(assign.target.as_name_expr().map(|name| name.id.as_str()));
                visitor::walk_stmt(self, stmt);
            }
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_expr(&mut self, expr: &'p Expr) {
        let clauses = match expr {
            Expr::Name(name) if name.ctx == ExprContext::Store => return self.bound.push(&name.id),
            Expr::Name(name) => return self.read.push(&name.id),
            Expr::Lambda(lambda) => return self.enclose(Body::of_lambda(lambda)),
            Expr::ListComp(it) => &it.generators,
            Expr::SetComp(it) => &it.generators,
            Expr::DictComp(it) => &it.generators,
            Expr::Generator(it) => &it.generators,
            _ => return visitor::walk_expr(self, expr),
        };
        let (own, mut inner) =
            (Names::of(clauses.iter().map(|it| &it.target)).bound, Names::default());
        visitor::walk_expr(&mut inner, expr);
        let outer = |names: Vec<&'p str>| names.into_iter().filter(|name| !own.contains(name));
        self.read.extend(outer(inner.read).chain(Names::of([&clauses[0].iter]).read));
        self.bound.extend(outer(inner.bound));
        self.captured.extend(outer(inner.captured));
    }
}

impl<'p> Locals<'p> {
    pub fn of(body: Body<'p>) -> Locals<'p> {
        let Names { bound, captured, .. } = Names::of_body(body);
        let mut locals = Locals::named(bound);
        locals.captured = locals.names.iter().map(|name| captured.contains(name)).collect();
        if let Code::Suite(suite) = body.code {
            let none = locals.captured.clone();
            locals.suite(suite, none.clone(), [&none, &none]);
        }
        locals
    }

    pub fn of_comprehension(clauses: &'p [ast::Comprehension]) -> Locals<'p> {
        Locals::named(Names::of(clauses.iter().map(|it| &it.target)).bound)
    }

    fn named(mut names: Vec<&'p str>) -> Locals<'p> {
        names.sort_unstable();
        names.dedup();
        Locals { captured: vec![true; names.len()], names, ..Locals::default() }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.binary_search(&name).ok()
    }

    /// What is alive before syntax that reads and then binds these names.
    fn before(&self, names: &Names, mut live: Live) -> Live {
        names
            .bound
            .iter()
            .filter_map(|name| self.find(name))
            .for_each(|it| live[it] = self.captured[it]);
        names.read.iter().filter_map(|name| self.find(name)).for_each(|it| live[it] = true);
        live
    }

    /// An `:=` may not run, so it ends no life.
    fn reading(&self, exprs: impl IntoIterator<Item = &'p Expr>, live: Live) -> Live {
        self.before(&Names { bound: Vec::new(), ..Names::of(exprs) }, live)
    }

    /// `exits` is what is alive after a `break` and after a `continue`.
    fn suite(&mut self, suite: &'p [Stmt], mut live: Live, exits: [&Live; 2]) -> Live {
        self.live
            .extend(suite.last().map(|last| (Point::After(last.start().to_u32()), live.clone())));
        for stmt in suite.iter().rev() {
            live = self.statement(stmt, live, exits);
            self.live.insert(Point::Before(stmt.start().to_u32()), live.clone());
        }
        live
    }

    fn statement(&mut self, stmt: &'p Stmt, after: Live, exits: [&Live; 2]) -> Live {
        let either = |a: &Live, b: &Live| a.iter().zip(b).map(|(a, b)| a | b).collect::<Live>();
        let (target, source, body, orelse) = match stmt {
            Stmt::Break(_) => return exits[0].clone(),
            Stmt::Continue(_) => return exits[1].clone(),
            Stmt::Return(it) => return self.reading(it.value.as_deref(), self.captured.clone()),
            Stmt::If(it) => {
                let others =
                    it.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
                let clauses = [(Some(&*it.test), &it.body)].into_iter().chain(others);
                return clauses.rev().fold(after.clone(), |rest, (test, body)| {
                    let taken = self.suite(body, after.clone(), exits);
                    if test.is_none() { taken } else { self.reading(test, either(&taken, &rest)) }
                });
            }
            Stmt::For(it) => (Some(&*it.target), &*it.iter, &it.body, &it.orelse),
            Stmt::While(it) => (None, &*it.test, &it.body, &it.orelse),
            Stmt::Assign(it) => {
                return self.reading([&*it.value], self.before(&Names::of(&it.targets), after));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                return self.reading([&**value], self.before(&Names::of([&**target]), after));
            }
            _ => {
                let mut names = Names::default();
                names.visit_stmt(stmt);
                return self.before(&Names { bound: Vec::new(), ..names }, after);
            }
        };
        let ended = self.suite(orelse, after.clone(), exits);
        let mut head = self.reading([source], ended);
        // What the last pass over a loop around it found is still so, which saves repeating this one.
        let point = Point::Head(stmt.start().to_u32());
        head = self.live.get(&point).map_or(head.clone(), |earlier| either(&head, earlier));
        loop {
            let entered = self.suite(body, head.clone(), [&after, &head]);
            let wider = either(&head, &self.before(&Names::of(target), entered));
            if wider == head {
                self.live.insert(point, wider);
                return head;
            }
            head = wider;
        }
    }
}
