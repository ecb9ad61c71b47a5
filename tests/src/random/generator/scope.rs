//! The variables in scope, and the choice among them.

use super::{Expr, Extent, Generator};

#[derive(Clone, Default)]
pub struct Scope {
    vars: Vec<Var>,
    /// How many lambdas are open.
    depth: usize,
}

/// A variable, or a field of one.
#[derive(Clone)]
struct Var {
    path: Expr,
    /// `None` for an input, which stays in scope when the expression that asked for it ends.
    depth: Option<usize>,
    read: bool,
}

impl Generator {
    /// Runs `inner`, then forgets the variables that it bound. If one of them went unread, which
    /// hides the faults in whatever computed it, `inner` mostly gets another try.
    pub fn scoped<T>(&mut self, mut inner: impl FnMut(&mut Self) -> T) -> T {
        let (scope, sizes) = (self.scope.clone(), self.parts.sizes());
        loop {
            let result = inner(self);
            let added = self.scope.vars.split_off(scope.vars.len());
            let is_ignored = |var: &Var| !var.read && !var.path.text.contains('.');
            if !added.iter().any(is_ignored) || self.dice.percent(10) {
                self.scope.vars.extend(added.into_iter().filter(|var| var.depth.is_none()));
                return result;
            }
            self.scope = scope.clone();
            self.parts.truncate(sizes);
        }
    }

    /// Runs `inner` for the body of a lambda that is called about `count` times.
    pub fn repeated<T>(&mut self, count: usize, inner: impl FnMut(&mut Self) -> T) -> T {
        let repeats = self.repeats;
        self.repeats *= count.max(1);
        self.scope.depth += 1;
        let result = self.scoped(inner);
        self.scope.depth -= 1;
        self.repeats = repeats;
        result
    }

    /// A new variable for `value`.
    pub fn bind(&mut self, prefix: &str, value: &Expr) -> Expr {
        let path = value.written(self.name(prefix));
        self.declare_local(path)
    }

    pub fn declare_local(&mut self, path: Expr) -> Expr {
        self.declare(path, Some(self.scope.depth))
    }

    pub fn declare_input(&mut self, path: Expr) -> Expr {
        self.declare(path, None)
    }

    /// The variable, and the `let` that binds it.
    pub fn bind_let(&mut self, value: &Expr) -> (Expr, String) {
        let var = self.bind("v", value);
        let line = format!("let {var}{} = {value};", self.ascription(value.ty));
        (var, line)
    }

    fn declare(&mut self, mut path: Expr, depth: Option<usize>) -> Expr {
        for (extent, leaf) in path.extents.iter_mut().zip(path.ty.leaves()) {
            if let (Extent::About(estimate), None) = (*extent, leaf.ty.as_scalar()) {
                self.names += 1;
                *extent = Extent::Named { name: self.names, estimate };
            }
        }
        self.scope.vars.push(Var { path: path.clone(), depth, read: depth.is_none() });
        for field in path.fields() {
            self.declare(field, depth);
        }
        path
    }

    pub fn has_var(&self, suits: impl Fn(&Expr) -> bool) -> bool {
        self.scope.vars.iter().any(|var| suits(&var.path))
    }

    /// Chooses a variable, most likely one that is unread or was bound in the innermost lambda.
    pub fn peek_var(&self, suits: impl Fn(&Expr) -> bool) -> Option<Expr> {
        let weight = |var: &Var| {
            let novelty = if var.read { 1 } else { 8 };
            let nearness = match var.depth {
                Some(depth) if depth == self.scope.depth && depth > 0 => 12,
                Some(_) => 3,
                None => 1,
            };
            usize::from(suits(&var.path)) * novelty * nearness
        };
        let weights: Vec<_> = self.scope.vars.iter().map(weight).collect();
        self.dice.weighted(&weights).map(|index| self.scope.vars[index].path.clone())
    }

    pub fn read_var(&mut self, suits: impl Fn(&Expr) -> bool) -> Option<Expr> {
        let path = self.peek_var(suits)?;
        self.mark_read(&path);
        Some(path)
    }

    pub fn mark_read(&mut self, path: &Expr) {
        let contains = |whole: &str, part: &str| {
            part.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        for var in &mut self.scope.vars {
            var.read |=
                contains(&path.text, &var.path.text) || contains(&var.path.text, &path.text);
        }
    }

    /// Whatever is in scope and has not been read, and a few variables that have.
    pub fn unread(&mut self) -> Vec<Expr> {
        let mut unread = Vec::new();
        for index in 0..self.scope.vars.len() {
            let var = &self.scope.vars[index];
            if !var.read || (var.depth.is_some() && self.dice.percent(8)) {
                let path = var.path.clone();
                self.mark_read(&path);
                unread.push(path);
            }
        }
        unread
    }
}
