//! Variables, and what becomes of them where paths meet.

use std::convert::Infallible;
use std::rc::Rc;

use super::locals::{Locals, Point};
use super::{Flow, Frame, Key, Stop, Translator, Value};
use crate::build::Build;
use crate::error::UNBOUND;
use crate::ir::{Block, End, Label, Region, Val};
use crate::op::Op;
use crate::{Flavor, Type};

#[derive(Clone, PartialEq)]
pub enum Variable<'p> {
    Unbound,
    /// No path reads it any more, or its iterator is used up.
    Dead,
    Bound(Value<'p>),
    /// The value, and whether there is one.
    Maybe(Val, Val),
}

/// A jump to a label. The value that it gives comes after the variables.
pub struct Arrival<'p> {
    jump: usize,
    variables: Vec<Variable<'p>>,
}

/// A variable that a jump sets, with its type and whether it may have no value.
type Carried = (usize, Type, bool);

impl<'p> Translator<'p, '_> {
    pub(super) fn block(
        &mut self,
        write: impl FnOnce(&mut Self) -> Flow<Infallible>,
    ) -> Flow<Block> {
        let (outer, cursor, inlined) =
            (std::mem::take(&mut self.stmts), self.cursor, self.inlined.len());
        let Err(stop) = write(self);
        self.cursor = cursor;
        self.inlined.truncate(inlined);
        let stmts = std::mem::replace(&mut self.stmts, outer);
        if let Stop::Ended(end) = stop { Ok(Block { stmts, end }) } else { Err(stop) }
    }

    fn nest(
        &mut self,
        op: Op,
        args: &[Val],
        results: &[Val],
        (label, params, block): (Label, Vec<Val>, Block),
    ) {
        self.push(op, args, results);
        let region = Region { label, params, block, is_implicit: self.cursor.module.is_none() };
        self.stmts.last_mut().expect("it was just added").region = Some(region.into());
    }

    pub(super) fn jump_with<T>(&mut self, label: Label, value: Option<Value<'p>>) -> Flow<T> {
        let mut variables = self.variables.clone();
        variables.push(value.map_or(Variable::Dead, Variable::Bound));
        self.arrivals.entry(label).or_default().push(Arrival { jump: self.jumps.len(), variables });
        self.jumps.push(Block::default());
        Err(Stop::Ended(End::Pending(self.jumps.len() - 1)))
    }

    pub(super) fn jump<T>(&mut self, label: Label) -> Flow<T> {
        self.jump_with(label, None)
    }

    pub(super) fn leave_if(&mut self, condition: Val, label: Label) -> Flow<()> {
        if let Some(known) = self.values.constant(condition) {
            return if known.is_true() { self.jump(label) } else { Ok(()) };
        }
        let (own, leaving) = (self.values.label(), self.block(|this| this.jump(label))?);
        let end =
            End::Branch(condition, [leaving, Block::ending(End::Jump(own, Vec::new()))].into());
        self.nest(Op::Scope, &[], &[], (own, Vec::new(), Block::ending(end)));
        Ok(())
    }

    /// Code that a jump to its label leaves.
    pub(super) fn scope(&mut self, write: impl FnOnce(&mut Self, Label) -> Flow<()>) -> Flow<()> {
        self.gather(|this, label| write(this, label).map(|()| None)).map(drop)
    }

    /// The same, with a value.
    pub(super) fn valued_scope(
        &mut self,
        write: impl FnOnce(&mut Self, Label) -> Flow<Value<'p>>,
    ) -> Flow<Value<'p>> {
        match self.gather(|this, label| write(this, label).map(Some))? {
            Variable::Bound(value) => Ok(value),
            _ => unreachable!("each jump gives a value"),
        }
    }

    /// `test` jumps to its label to choose `otherwise`.
    pub(super) fn choose(
        &mut self,
        test: impl FnOnce(&mut Self, Label) -> Flow<()>,
        then: impl FnOnce(&mut Self) -> Flow<Value<'p>>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Value<'p>>,
    ) -> Flow<Value<'p>> {
        self.valued_scope(|this, chosen| {
            this.scope(|this, other| {
                test(this, other)?;
                let value = then(this)?;
                this.jump_with(chosen, Some(value))
            })?;
            otherwise(this)
        })
    }

    fn gather(
        &mut self,
        write: impl FnOnce(&mut Self, Label) -> Flow<Option<Value<'p>>>,
    ) -> Flow<Variable<'p>> {
        let (label, mut before, first) =
            (self.values.label(), self.variables.clone(), self.values.count());
        let block =
            self.block(|this| write(this, label).and_then(|value| this.jump_with(label, value)))?;
        let mut arrivals = self.arrivals.remove(&label).unwrap_or_default();
        let ends_there =
            |only: &Arrival| matches!(block.end, End::Pending(jump) if jump == only.jump);
        if arrivals.len() <= 1 && arrivals.iter().all(ends_there) {
            self.stmts.extend(block.stmts);
            let Some(Arrival { mut variables, .. }) = arrivals.pop() else {
                return Err(Stop::Ended(block.end));
            };
            let value = variables.pop().expect("a value follows the variables");
            // A function or a generator may still name the variables of a call that has ended.
            if matches!(value, Variable::Dead | Variable::Bound(Value::Run(_))) {
                variables.truncate(before.len());
            }
            self.variables = variables;
            return Ok(value);
        }
        for Arrival { variables, .. } in &mut arrivals {
            variables.drain(before.len()..variables.len() - 1);
        }
        before.push(Variable::Dead);
        let mut carried = Vec::new();
        for (slot, variable) in before.iter_mut().enumerate() {
            let all = || arrivals.iter().map(|arrival| &arrival.variables[slot]);
            let one = &arrivals[0].variables[slot];
            let is_visible = match one {
                Variable::Bound(Value::Run(val)) => (val.0 as usize) < first,
                Variable::Bound(value) => value.is_constant() || one == variable,
                _ => one == variable || *one == Variable::Unbound,
            };
            if all().any(|it| *it == Variable::Dead) {
                *variable = Variable::Dead;
            } else if is_visible && all().all(|it| it == one) {
                *variable = one.clone();
            } else {
                let mut held = (Type::Never, false);
                for variable in all() {
                    held = self.holding(slot, held, variable)?;
                }
                carried.push((slot, held.0, held.1));
            }
        }
        self.settle(label, arrivals, &carried)?;
        self.variables = before;
        let results = self.receive(&carried);
        self.nest(Op::Scope, &[], &results, (label, Vec::new(), block));
        Ok(self.variables.pop().expect("a value follows the variables"))
    }

    pub(super) fn name_of(&self, slot: usize) -> Option<&'p str> {
        let frame = self.frames.iter().rfind(|frame| frame.base <= slot)?;
        frame.locals.names.get(slot - frame.base).copied().filter(|_| frame.locals.is_users)
    }

    /// Widens what is known of a variable by one more of its values.
    fn holding(
        &mut self,
        slot: usize,
        (ty, may_lack): (Type, bool),
        variable: &Variable<'p>,
    ) -> Flow<(Type, bool)> {
        let val = match variable {
            Variable::Unbound | Variable::Dead => return Ok((ty, true)),
            Variable::Bound(Value::Huge(_)) => {
                return self
                    .refuse("an int here has more than 64 bits; use `math.inf` or a smaller one");
            }
            Variable::Bound(Value::Run(val)) | Variable::Maybe(val, _) => *val,
            Variable::Bound(other) => self.run(other)?,
        };
        let subject = |this: &Self| {
            this.name_of(slot).map_or("the value here".into(), |name| format!("`{name}`"))
        };
        Ok((
            self.join(&ty, &self.ty(val), &subject)?,
            may_lack || matches!(variable, Variable::Maybe(..)),
        ))
    }

    /// The values that stand for these variables.
    fn send(&mut self, variables: &[Variable<'p>], carried: &[Carried]) -> Vec<Val> {
        let mut args = Vec::new();
        for (slot, ty, may_lack) in carried {
            let (val, has_value) = match variables[*slot] {
                Variable::Bound(Value::Run(val)) => (val, may_lack.then(|| self.truth_value(true))),
                Variable::Maybe(val, flag) => (val, Some(flag)),
                _ => (self.emit(Op::Zero, &[], ty.clone()), Some(self.truth_value(false))),
            };
            args.push(self.widen(val, ty));
            args.extend(has_value);
        }
        args
    }

    /// Gives these variables new values, which it returns.
    fn receive(&mut self, carried: &[Carried]) -> Vec<Val> {
        let mut vals = Vec::new();
        for &(slot, ref ty, may_lack) in carried {
            let (val, flag) =
                (self.values.fresh(ty.clone()), may_lack.then(|| self.values.fresh(Type::BOOL)));
            for val in [val].into_iter().chain(flag) {
                self.name_of(slot).into_iter().for_each(|name| self.values.call(val, name));
                vals.push(val);
            }
            self.variables[slot] =
                flag.map_or(Variable::Bound(Value::Run(val)), |flag| Variable::Maybe(val, flag));
        }
        vals
    }

    fn settle(
        &mut self,
        label: Label,
        arrivals: Vec<Arrival<'p>>,
        carried: &[Carried],
    ) -> Flow<()> {
        for Arrival { jump, variables } in arrivals {
            self.jumps[jump] = self
                .block(|this| Err(Stop::Ended(End::Jump(label, this.send(&variables, carried)))))?;
        }
        Ok(())
    }

    /// A loop between `bounds`, or without them one that only a jump leaves. `body` gets the index.
    pub(super) fn repeat(
        &mut self,
        bounds: Option<[Val; 2]>,
        body: &mut dyn FnMut(&mut Self, Val) -> Flow<()>,
    ) -> Flow<()> {
        let (key, label, index) =
            (self.key("loop"), self.values.label(), self.values.fresh(Type::INT));
        self.floors.extend(
            bounds.map_or(Some(0), |[from, _]| self.floor(from)).map(|floor| (index, floor)),
        );
        self.indices.insert(index);
        let (entering, mut carried) = (self.variables.clone(), Vec::new());
        for (slot, variable) in entering.iter().enumerate() {
            if *variable != Variable::Dead
                && self.facts.carried.contains_key(&(key, self.variable_keys[slot]))
            {
                let (ty, may_lack) = self.carry(key, slot, variable)?;
                carried.push((slot, ty, may_lack));
            }
        }
        let state = self.send(&entering, &carried);
        let params = [vec![index], self.receive(&carried)].concat();
        let head = self.variables.clone();
        let block = self.block(|this| body(this, index).and_then(|()| this.jump(label)))?;
        let arrivals = self.arrivals.remove(&label).unwrap_or_default();
        for (slot, variable) in
            arrivals.iter().flat_map(|it| it.variables[..head.len()].iter().enumerate())
        {
            match (&head[slot], variable) {
                (Variable::Dead, _) => {}
                (Variable::Bound(value), Variable::Dead) if value.is_iterator() => {
                    return self.refuse("a later round would find an iterator used up; keep its items in `list(...)`");
                }
                (before, after) if before != after => _ = self.carry(key, slot, after)?,
                _ => {}
            }
        }
        self.settle(label, arrivals, &carried)?;
        self.variables = entering;
        let Some(bounds) = bounds else {
            self.nest(Op::While, &state, &[], (label, params, block));
            return Err(Stop::Ended(End::Unreachable));
        };
        let results = self.receive(&carried);
        self.nest(Op::For, &[&bounds, &state[..]].concat(), &results, (label, params, block));
        Ok(())
    }

    /// Notes that a loop carries a variable with this value.
    fn carry(&mut self, key: Key, slot: usize, variable: &Variable<'p>) -> Flow<(Type, bool)> {
        let key = (key, self.variable_keys[slot]);
        let known = self
            .facts
            .carried
            .get(&key)
            .map(|(ty, may_lack)| (self.facts.classes.current(ty), *may_lack));
        let held = self.holding(slot, known.clone().unwrap_or((Type::Never, false)), variable)?;
        if known.as_ref() != Some(&held) {
            self.facts.carried.insert(key, held.clone());
            self.learn();
        }
        Ok(held)
    }

    /// Makes the cursor's frame a new one.
    pub(super) fn enter(&mut self, locals: Rc<Locals<'p>>, parent: Option<usize>) {
        let (base, count) = (self.variables.len(), locals.names.len());
        self.cursor.call = self.key("call");
        self.variables.resize(base + count, Variable::Unbound);
        self.variable_keys.truncate(base);
        self.variable_keys.extend((0..count).map(|number| (self.cursor.call, number)));
        self.cursor.frame = self.frames.len();
        self.frames.push(Frame { locals, base, parent });
    }

    pub(super) fn slot_of(&self, name: &str) -> Option<usize> {
        let mut frames = std::iter::successors(self.frames.get(self.cursor.frame), |it| {
            Some(&self.frames[it.parent?])
        });
        frames.find_map(|frame| Some(frame.base + frame.locals.find(name)?))
    }

    pub(super) fn read(&mut self, slot: usize, name: &str) -> Flow<Value<'p>> {
        match self.variables.get(slot).cloned().unwrap_or(Variable::Dead) {
            Variable::Bound(value) => {
                // The prelude looks at its arguments, but runs over each only once.
                if value.is_iterator() && self.cursor.module.is_some() {
                    self.variables[slot] = Variable::Dead;
                }
                Ok(value)
            }
            Variable::Maybe(val, has_value) => {
                self.check(has_value, &UNBOUND);
                Ok(Value::Run(val))
            }
            Variable::Unbound => self.fail(&UNBOUND),
            Variable::Dead => self.refuse(format_args!(
                "`{name}` is an iterator that may be used up, or is read late by one; keep the items in `list(...)`"
            )),
        }
    }

    pub(super) fn bind(&mut self, name: &str, value: Value<'p>) -> Flow<()> {
        let Some(slot) = self.slot_of(name).filter(|&slot| slot < self.variables.len()) else {
            return self.refuse(format_args!(
                "`{name}` is outside the function, and cannot be assigned; return its new value"
            ));
        };
        if slot < self.cursor.first_own
            && !matches!(self.variables[slot], Variable::Bound(Value::Run(_)))
        {
            return self.refuse(format_args!(
                "a recursion cannot assign `{name}` here; give it a value first, in a function around the recursive one"
            ));
        }
        if let (Value::Run(val), Some(_)) = (&value, self.cursor.module) {
            self.values.call(*val, name);
        }
        self.variables[slot] = Variable::Bound(value);
        Ok(())
    }

    /// Drops the variables that nothing reads from this point on.
    pub(super) fn forget(&mut self, point: Point) {
        let frame = &self.frames[self.cursor.frame];
        for (variable, &is_live) in
            self.variables[frame.base..].iter_mut().zip(&frame.locals.live[&point])
        {
            if !is_live {
                *variable = Variable::Dead;
            }
        }
    }

    /// A new list of these items.
    pub(super) fn new_list(&mut self, flavor: Flavor, items: &[Val]) -> Flow<Val> {
        let class = self.site(flavor);
        let items =
            items.iter().map(|&item| self.item_of(class, item)).collect::<Flow<Vec<_>>>()?;
        Ok(self.emit(Op::NewList, &items, Type::List(class)))
    }
}
