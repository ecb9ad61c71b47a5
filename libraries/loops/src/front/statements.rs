//! Statements, and the targets of assignments.

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::flow::Variable;
use super::locals::Point;
use super::{Body, Flow, Stop, Translator, Value};
use crate::build::Build;
use crate::error::UNPACKING;
use crate::ir::{End, Exception, Label};
use crate::op::Comparison;
use crate::{Factory, Flavor, Type};

impl<'p> Translator<'p, '_> {
    pub(super) fn suite(&mut self, suite: &'p [Stmt]) -> Flow<()> {
        for stmt in suite {
            self.at(stmt)?;
            self.forget(Point::Before(stmt.start().to_u32()));
            self.statement(stmt)?;
        }
        suite.last().into_iter().for_each(|last| self.forget(Point::After(last.start().to_u32())));
        Ok(())
    }

    fn statement(&mut self, stmt: &'p Stmt) -> Flow<()> {
        match stmt {
            Stmt::Expr(it) if it.value.is_ellipsis_literal_expr() => Ok(()),
            Stmt::Expr(it) => self.expression(&it.value).map(drop),
            Stmt::Pass(_) | Stmt::Nonlocal(_) | Stmt::Global(_) => Ok(()),
            Stmt::Assign(it) => {
                let value = self.expression(&it.value)?;
                if it.targets.len() > 1 {
                    self.run(&value)?;
                }
                it.targets.iter().try_for_each(|target| self.assign(target, value.clone()))
            }
            Stmt::AnnAssign(it) => it.value.iter().try_for_each(|value| {
                let value = self.expression(value)?;
                self.assign(&it.target, value)
            }),
            Stmt::AugAssign(it) => self.update(it),
            Stmt::Delete(it) => it.targets.iter().try_for_each(|target| self.delete(target)),
            Stmt::If(it) => self.scope(|this, done| {
                let others = it.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
                [(Some(&*it.test), &it.body)].into_iter().chain(others).try_for_each(|(test, body)| {
                    this.scope(|this, next| {
                        test.into_iter().try_for_each(|test| this.leave_when(test, false, next))?;
                        this.suite(body)?;
                        this.jump(done)
                    })
                })
            }),
            Stmt::For(it) if !it.is_async => self.scope(|this, done| {
                let source = this.iterable(&it.iter)?;
                this.at(stmt)?;
                this.forget(Point::Head(stmt.start().to_u32()));
                this.for_each(source, &mut |this, item| {
                    this.assign(&it.target, item)?;
                    this.loop_body(&it.body, done)
                })?;
                this.suite(&it.orelse)
            }),
            Stmt::While(it) => self.scope(|this, done| {
                this.scope(|this, ended| {
                    this.repeat(None, &mut |this, _| {
                        this.leave_when(&it.test, false, ended)?;
                        this.loop_body(&it.body, done)
                    })
                })?;
                this.suite(&it.orelse)
            }),
            Stmt::Break(_) => self.jump(self.cursor.on_break.expect("Python has checked it")),
            Stmt::Continue(_) => self.jump(self.cursor.on_continue.expect("Python has checked it")),
            Stmt::Return(it) => {
                let value = if let Some(value) = &it.value { self.expression(value)? } else { self.none() };
                self.give(value)
            }
            Stmt::Raise(ast::StmtRaise { exc: Some(exception), cause: None, .. }) => match self.expression(exception)? {
                Value::Exception(class, args) => {
                    let args = args.unwrap_or_else(|| self.tuple(&[]));
                    Err(Stop::Ended(End::Raise(class, args, self.cursor.place)))
                }
                other => self.refuse(format_args!("this raises {}; raise a class of exceptions, or a call of one", self.describe(&other))),
            },
            Stmt::Assert(it) => self.scope(|this, holds| {
                this.leave_when(&it.test, true, holds)?;
                let message = it.msg.iter().map(|message| this.expression(message)).collect::<Flow<_>>()?;
                let args = this.pack(message).and_then(|args| this.run(&args))?;
                Err(Stop::Ended(End::Raise(Exception::Builtin("AssertionError".into()), args, this.cursor.place)))
            }),
            Stmt::FunctionDef(it) if it.decorator_list.is_empty() && !it.is_async => {
                let closure = self.closure(Body::of_definition(stmt).expect("it is a definition"))?;
                self.bind(&it.name, closure)
            }
            _ => self.refuse(match stmt {
                Stmt::Try(_) => "`try` is not compiled; test for the cause first, or catch the exception around the call",
                Stmt::With(_) => "`with` is not compiled; put it around the call",
                Stmt::Import(_) | Stmt::ImportFrom(_) => "`import` is not compiled; move it out of the function",
                Stmt::Match(_) => "`match` is not compiled; write `if` and `elif`",
                Stmt::ClassDef(_) => "classes are not compiled; use tuples",
                Stmt::Raise(_) => "only `raise Class(...)` is compiled; leave out `from`",
                _ => "this statement is not compiled; move it out of the function",
            }),
        }
    }

    fn loop_body(&mut self, body: &'p [Stmt], done: Label) -> Flow<()> {
        self.scope(|this, next| {
            (this.cursor.on_break, this.cursor.on_continue) = (Some(done), Some(next));
            this.suite(body)
        })
    }

    /// Returns from the current function.
    pub(super) fn give<T>(&mut self, value: Value<'p>) -> Flow<T> {
        if let Some(label) = self.cursor.on_return {
            return self.jump_with(label, Some(value));
        }
        let val = self.run(&value)?;
        let classes = &self.facts.classes;
        let is_made_here =
            |&class: &_| matches!(classes.flavor(class), Flavor::DefaultDict(Factory::Function(_)));
        if classes.reached_from(&self.ty(val)).iter().any(is_made_here) {
            return self.refuse("a defaultdict whose factory is a function cannot be returned; return `dict(...)` of it");
        }
        Err(Stop::Ended(End::Return(val)))
    }

    pub(super) fn assign(&mut self, target: &'p Expr, value: Value<'p>) -> Flow<()> {
        match target {
            Expr::Name(name) => self.bind(&name.id, value),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                self.unpack(elts, value)
            }
            Expr::Subscript(it) => {
                let (container, key) = self.subscript(it)?;
                self.set_item(&container, &key, value)
            }
            _ => self.refuse(
                "attributes cannot be assigned; keep the value in a variable, a list or an array",
            ),
        }
    }

    fn unpack(&mut self, targets: &'p [Expr], mut value: Value<'p>) -> Flow<()> {
        if let Value::Run(_) = value {
            value = Value::Run(self.present(&value)?);
        }
        let starred = targets.iter().position(Expr::is_starred_expr);
        if let (&Value::Columns(rows), None) = (&value, starred) {
            // Each column may have a type of its own.
            let args = vec![Value::Run(rows), self.integer(targets.len() as i128)];
            value = self.prelude("_unzipped", args)?;
        }
        let items = match self.parts(&value).filter(|_| starred.is_none()) {
            Some(parts) if parts.len() != targets.len() => return self.fail(&UNPACKING),
            Some(parts) => parts,
            None => {
                let list = self.sequence(value)?;
                let (len, wanted) = (
                    self.length(list, 0),
                    self.int((targets.len() - usize::from(starred.is_some())) as i64),
                );
                let fits = self.compare(
                    if starred.is_some() { Comparison::Ge } else { Comparison::Eq },
                    len,
                    wanted,
                );
                self.check(fits, &UNPACKING);
                let item = |number: usize| {
                    let [index, from_end] = [number as i64, number as i64 - targets.len() as i64];
                    match starred {
                        Some(star) if number == star => {
                            let after = if from_end == -1 {
                                self.none()
                            } else {
                                self.integer((from_end + 1).into())
                            };
                            let args = vec![Value::Run(list), self.integer(index.into()), after];
                            self.prelude("_middle", args)
                        }
                        _ => {
                            let index = self.integer(
                                if starred.is_some_and(|star| number > star) {
                                    from_end
                                } else {
                                    index
                                }
                                .into(),
                            );
                            self.get_item(
                                &Value::Run(list),
                                &[super::subscripts::Key::Value(index)],
                            )
                        }
                    }
                };
                (0..targets.len()).map(item).collect::<Flow<_>>()?
            }
        };
        targets.iter().zip(items).try_for_each(|(target, item)| {
            self.assign(target.as_starred_expr().map_or(target, |starred| &starred.value), item)
        })
    }

    fn update(&mut self, stmt: &'p ast::StmtAugAssign) -> Flow<()> {
        let place = stmt.target.as_subscript_expr().map(|it| self.subscript(it)).transpose()?;
        let old = match &place {
            Some((container, key)) => self.get_item(container, key)?,
            None => self.expression(&stmt.target)?,
        };
        let term = self.expression(&stmt.value)?;
        self.at(stmt)?;
        let new = self.operate_in_place(stmt.op, old.clone(), term)?;
        match &place {
            Some(_) if new == old && matches!(self.type_of(&new), Some(Type::Array(_))) => Ok(()),
            Some((container, key)) => self.set_item(container, key, new),
            None => self.assign(&stmt.target, new),
        }
    }

    fn delete(&mut self, target: &'p Expr) -> Flow<()> {
        if let Expr::Subscript(it) = target {
            let (container, key) = self.subscript(it)?;
            return self.delete_item(&container, &key);
        }
        match target.as_name_expr().and_then(|name| Some((self.slot_of(&name.id)?, &name.id))) {
            Some((slot, name)) => {
                self.read(slot, name)?;
                self.variables[slot] = Variable::Unbound;
                Ok(())
            }
            None => self.refuse("only items and local variables can be deleted"),
        }
    }
}
