//! Lists, dictionaries, arrays and text. What is done for each element is inline.

use std::mem::offset_of;
use std::sync::Arc;

use weld::Scalar;
use weld::native::kernel::{Conversion, Prim, Reg, Test};

use super::calls::Pass;
use super::memory::Memory;
use super::scalars::{address, operand, word};
use super::{Exit, Lowering, Operand};
use crate::error::INDEX;
use crate::ir::{Exception, Stmt, Val};
use crate::numbers::{Logic, Target};
use crate::op::{Comparison, Op};
use crate::runtime::{CHARACTER_BITS, Call, KeyWay};
use crate::{ArrayType, Class, Dict, Flavor, Layout, List, Order, Type, Uses};

const LEN: usize = offset_of!(List, len);
const SHIFTS: usize = offset_of!(List, shifts);

/// An array in registers.
struct Strided {
    ty: ArrayType,
    data: Reg,
    shape: Vec<Reg>,
    strides: Vec<Reg>,
}

impl Strided {
    fn leaves(self) -> Vec<Operand> {
        [address(self.data)]
            .into_iter()
            .chain(self.shape.into_iter().chain(self.strides).map(word))
            .collect()
    }
}

impl Lowering<'_, '_> {
    pub(super) fn on_container(&mut self, stmt: &Stmt) -> Option<Vec<Operand>> {
        let subject = match stmt.op {
            Op::Position { wraps } => {
                return Some(vec![self.position(stmt.args[0], stmt.args[1], wraps)]);
            }
            Op::NewList | Op::NewDict | Op::NewArray => stmt.results[0],
            Op::Const(_) | Op::Routine(_) | Op::Call(_) | Op::Keep | Op::Apart | Op::Hash => {
                return None;
            }
            _ => *stmt.args.first()?,
        };
        match (&stmt.op, self.values.ty(subject)) {
            (Op::Len, Type::Str) => Some(vec![self.characters(subject)]),
            (Op::Load, Type::Str) => Some(self.character_at(subject, stmt.args[1])),
            (Op::Load | Op::Store | Op::Remember, _) => Some(self.on_element(stmt)),
            (Op::Shifts, _) => Some(vec![word(self.header(Prim::I64, subject, SHIFTS))]),
            (Op::Same, _) => {
                // One object of the host's may have several headers, if nothing writes to it.
                let [a, b] = [0, 1].map(|arg| {
                    let origin = self.header(Prim::I64, stmt.args[arg], offset_of!(List, origin));
                    let own =
                        self.code.convert(Conversion::Bits, self.reg(stmt.args[arg]), Prim::I64);
                    self.code.select(self.code.is_zero(origin), own, origin)
                });
                Some(vec![operand(self.code.test(Test::Eq, a, b), Scalar::Bool)])
            }
            (_, &Type::List(class)) => Some(self.on_list(stmt, subject, class)),
            (_, &Type::Dict(class)) => Some(self.on_dict(stmt, subject, class)),
            (_, &Type::Array(ty)) => Some(self.on_array(stmt, subject, ty)),
            _ => None,
        }
    }

    /// One test finds an index that is negative or too large, so the usual one waits for nothing.
    fn position(&mut self, index: Val, len: Val, wraps: bool) -> Operand {
        let (index, len) = (self.reg(index), self.reg(len));
        let is_outside =
            |this: &Self, index| operand(this.code.test(Test::NotAbove, len, index), Scalar::Bool);
        if !wraps {
            self.fail_when(is_outside(self, index), &INDEX);
            return word(index);
        }
        self.unless_rarely(is_outside(self, index), &[word(index)], |this| {
            let wrapped = this.code.add(index, len);
            this.fail_when(is_outside(this, wrapped), &INDEX);
            vec![word(wrapped)]
        })[0]
    }

    fn characters(&mut self, text: Val) -> Operand {
        word(self.code.and(self.of(text)[2].reg, self.code.int((1 << CHARACTER_BITS) - 1)))
    }

    fn character_at(&mut self, text: Val, position: Val) -> Vec<Operand> {
        let (leaves, characters) = (self.of(text), self.characters(text));
        let byte = self.load(
            Prim::I8,
            self.code.offset(leaves[0].reg, self.reg(position), 1),
            0,
            Some(Memory::Text),
        );
        let ascii = self.convert(operand(byte, Scalar::U8), Scalar::I32);
        let is_wide = self.compare(Comparison::Ne, leaves[1], characters);
        self.unless_rarely(is_wide, &[ascii], |this| {
            this.call_named(
                "character_at",
                &[this.by_address(text), Pass::Reg(this.reg(position))],
                &Type::Char,
            )
        })
    }

    fn element_layout(&mut self, container: Val) -> Arc<Layout> {
        self.unit.layout(&self.unit.classes.element(self.values.ty(container)))
    }

    fn header(&self, prim: Prim, container: Val, offset: usize) -> Reg {
        let class = self.values.ty(container).class().expect("it is a container");
        self.load(prim, self.reg(container), offset, Some(Memory::Headers(class)))
    }

    /// The address of an element.
    fn element(&mut self, container: Val, positions: &[Reg]) -> Reg {
        let size = self.element_layout(container).size;
        if self.values.ty(container).array().is_none() {
            return self.code.offset(
                self.header(Prim::Address, container, offset_of!(List, data)),
                positions[0],
                size,
            );
        }
        let array = self.strided(container);
        let along =
            |at, (&position, &stride)| self.code.offset(at, self.code.mul(position, stride), size);
        positions.iter().zip(&array.strides).fold(array.data, along)
    }

    fn on_element(&mut self, stmt: &Stmt) -> Vec<Operand> {
        let (container, layout) = (stmt.args[0], self.element_layout(stmt.args[0]));
        let positions = &stmt.args[1..stmt.args.len() - usize::from(stmt.op == Op::Store)];
        let at =
            self.element(container, &positions.iter().map(|&it| self.reg(it)).collect::<Vec<_>>());
        let memory = self.values.ty(container).class().map(Memory::Elements);
        match stmt.op {
            Op::Load => return self.read(&layout, at, memory),
            Op::Store => self.write(&layout, at, &self.of(stmt.args[stmt.args.len() - 1]), memory),
            _ => {
                _ = self.call(
                    Call::Remember.routine(),
                    &[Pass::Reg(at), Pass::Reg(self.code.size(layout.size))],
                    0,
                )
            }
        }
        Vec::new()
    }

    fn on_list(&mut self, stmt: &Stmt, list: Val, class: Class) -> Vec<Operand> {
        let (item, elements) = (self.element_layout(list), Some(Memory::Elements(class)));
        let (args, ty) = (&stmt.args[..], self.values.ty(list));
        let arg = |this: &Self, number: usize| Pass::Reg(this.reg(args[number]));
        let with_rest = |this: &Self, rest: std::ops::Range<usize>| -> Vec<Pass> {
            [arg(this, 0), Pass::Layout(item.clone())]
                .into_iter()
                .chain(rest.map(|it| arg(this, it)))
                .collect()
        };
        let set_len =
            |this: &Self, len| this.store(this.reg(list), LEN, len, Some(Memory::Headers(class)));
        let is_deque = self.unit.classes.flavor(class) == Flavor::Deque;
        if is_deque && matches!(stmt.op, Op::Remove | Op::Splice) {
            let shifts = self.code.add(self.header(Prim::I64, list, SHIFTS), self.code.int(1));
            self.store(self.reg(list), SHIFTS, shifts, Some(Memory::Headers(class)));
        }
        match stmt.op {
            Op::Len => return vec![word(self.header(Prim::I64, list, LEN))],
            Op::NewList => {
                let passed = [Pass::Layout(item.clone()), Pass::Reg(self.code.size(args.len()))];
                let new = self.call_for(Call::NewList.routine(), &passed, ty);
                let data = self.load(
                    Prim::Address,
                    new[0].reg,
                    offset_of!(List, data),
                    Some(Memory::Headers(class)),
                );
                for (number, &val) in args.iter().enumerate() {
                    self.write(
                        &item,
                        self.code.field(data, number * item.size),
                        &self.of(val),
                        elements,
                    );
                }
                return new;
            }
            Op::Slice => return self.call_for(Call::Slice.routine(), &with_rest(self, 1..4), ty),
            Op::Repeat => return self.call_for(Call::Repeat.routine(), &with_rest(self, 1..2), ty),
            Op::Append => {
                let len = self.header(Prim::I64, list, LEN);
                let is_full = self.code.test(
                    Test::Eq,
                    len,
                    self.header(Prim::I64, list, offset_of!(List, capacity)),
                );
                self.rarely(is_full, |this| {
                    _ = this.call(Call::Reserve.routine(), &with_rest(this, 0..0), 0)
                });
                let at = self.element(list, &[len]);
                self.write(&item, at, &self.of(args[1]), elements);
                set_len(self, self.code.add(len, self.code.int(1)));
            }
            Op::Insert => {
                let gap = self.call(Call::Insert.routine(), &with_rest(self, 1..2), 8);
                self.write(
                    &item,
                    self.code.load(Prim::Address, gap, 0),
                    &self.of(args[2]),
                    elements,
                );
            }
            Op::Remove => {
                let (start, len) = (self.reg(args[1]), self.header(Prim::I64, list, LEN));
                let is_within =
                    self.code.test(Test::Ne, self.code.add(start, self.reg(args[2])), len);
                let rest =
                    self.unless(operand(is_within, Scalar::Bool), false, &[word(start)], |this| {
                        this.call(Call::Remove.routine(), &with_rest(this, 1..3), 0);
                        vec![word(this.header(Prim::I64, list, LEN))]
                    });
                set_len(self, rest[0].reg);
            }
            Op::Splice => {
                _ = self.call(
                    Call::Splice.routine(),
                    &[vec![arg(self, 3)], with_rest(self, 1..3)].concat(),
                    0,
                )
            }
            Op::Extend => {
                let end =
                    [self.header(Prim::I64, list, LEN), self.code.int(0)].map(Pass::Reg).to_vec();
                self.call(
                    Call::Splice.routine(),
                    &[vec![arg(self, 1)], with_rest(self, 0..0), end].concat(),
                    0,
                );
            }
            _ => {
                let keys =
                    vec![arg(self, 1), Pass::Layout(self.element_layout(args[1])), arg(self, 2)];
                self.call(Call::Sort.routine(), &[with_rest(self, 0..0), keys].concat(), 0);
            }
        }
        Vec::new()
    }

    fn on_dict(&mut self, stmt: &Stmt, dict: Val, class: Class) -> Vec<Operand> {
        let (entry, args, elements) =
            (self.element_layout(dict), &stmt.args[..], Some(Memory::Elements(class)));
        let (way, (offset, item)) = (KeyWay::of(&entry.fields()[0].1), entry.fields()[1].clone());
        let item_at = |this: &mut Self, position: Operand| {
            let entry = this.element(dict, &[position.reg]);
            this.code.field(entry, offset)
        };
        match stmt.op {
            Op::NewDict => self.call_for(Call::NewDict.routine(), &[], self.values.ty(dict)),
            Op::Len => vec![word(self.header(Prim::I64, dict, offset_of!(Dict, live)))],
            Op::Span => vec![word(self.header(Prim::I64, dict, LEN))],
            Op::IsLive => {
                let (yes, was_thinned) =
                    (self.truth(true), self.header(Prim::Bit, dict, offset_of!(Dict, was_thinned)));
                self.unless(operand(was_thinned, Scalar::Bool), false, &[yes], |this| {
                    let hashes = this.header(Prim::Address, dict, offset_of!(Dict, hashes));
                    let hash = this.load(
                        Prim::I32,
                        this.code.offset(hashes, this.reg(args[1]), 4),
                        0,
                        elements,
                    );
                    vec![operand(this.code.is_nonzero(hash), Scalar::Bool)]
                })
            }
            Op::Clear => {
                self.call_for(Call::Clear.routine(), &[Pass::Reg(self.reg(dict))], &Type::None)
            }
            Op::Discard => {
                self.search(Call::Discard(way), dict, args[1]);
                Vec::new()
            }
            Op::Put => {
                let position = self.locate(Call::Put(way), dict, args[1]);
                let at = item_at(self, position);
                self.write(&item, at, &self.of(args[2]), elements);
                Vec::new()
            }
            Op::Get => {
                let position = self.locate(Call::Find(way), dict, args[1]);
                let is_missing = self.compare_to(Comparison::Lt, position, 0);
                self.rarely(is_missing.reg, |this| this.miss(args[1]));
                let at = item_at(self, position);
                self.read(&item, at, elements)
            }
            _ => {
                let position = self.locate(Call::Find(way), dict, args[1]);
                let is_there = self.compare_to(Comparison::Ge, position, 0);
                let Some(&default) = args.get(2) else { return vec![is_there] };
                let (own, wanted) = (self.unit.classes.item(class), self.values.ty(default));
                self.unless(is_there, false, &self.of(default), |this| {
                    let at = item_at(this, position);
                    let found = this.read(&item, at, elements);
                    crate::numbers::widen(this, (&own, &found), wanted)
                })
            }
        }
    }

    /// Raises `KeyError`. A key has the layout of the tuple of it.
    fn miss(&mut self, key: Val) {
        let (arguments, place) = (self.unit.layout(&self.tuple_of(&[key])), self.place);
        self.exit_with(key, |_| {
            Exit::Raises(Exception::Builtin("KeyError".into()), arguments, place)
        });
    }

    fn search(&mut self, call: Call, dict: Val, key: Val) -> Vec<Operand> {
        let args = [
            Pass::Reg(self.reg(dict)),
            Pass::Layout(self.element_layout(dict)),
            self.by_address(key),
        ];
        self.call_for(call.routine(), &args, &Type::INT)
    }

    /// The position of a key's entry. One that was found stays right while no key is removed.
    fn locate(&mut self, call: Call, dict: Val, key: Val) -> Operand {
        let class = self.values.ty(dict).class().expect("it is a dictionary");
        let earlier =
            self.found.iter().rfind(|found| found.0 == [dict, key]).map(|found| word(found.1));
        let position = match earlier.filter(|_| !self.unit.classes.is(class, Uses::THINNED)) {
            Some(earlier) => {
                let was_missing = self.compare_to(Comparison::Lt, earlier, 0);
                self.unless(was_missing, false, &[earlier], |this| this.search(call, dict, key))[0]
            }
            None => self.search(call, dict, key)[0],
        };
        self.found.push(([dict, key], position.reg));
        position
    }

    /// With the strides that its order implies, so that LLVM knows them.
    fn strided(&self, array: Val) -> Strided {
        let (ty, leaves) = (self.values.ty(array).array().expect("it is an array"), self.of(array));
        let (shape, strides) = leaves[1..].split_at(ty.rank);
        let [shape, mut strides] =
            [shape, strides].map(|part| part.iter().map(|leaf| leaf.reg).collect::<Vec<_>>());
        match ty.order {
            Order::C => strides = self.dense_strides(&shape),
            Order::Rows => strides[ty.rank - 1] = self.code.int(1),
            Order::Fortran => strides[0] = self.code.int(1),
            Order::Any => {}
        }
        Strided { ty, data: leaves[0].reg, shape, strides }
    }

    fn dense_strides(&self, shape: &[Reg]) -> Vec<Reg> {
        let product = |axis: usize| {
            shape[axis + 1..].iter().fold(self.code.int(1), |all, &it| self.code.mul(all, it))
        };
        (0..shape.len()).map(product).collect()
    }

    fn on_array(&mut self, stmt: &Stmt, subject: Val, ty: ArrayType) -> Vec<Operand> {
        let (args, layout) = (&stmt.args[..], Pass::Layout(self.layout_of(subject)));
        let regs =
            |this: &Self, vals: &[Val]| vals.iter().map(|&val| this.reg(val)).collect::<Vec<_>>();
        if stmt.op == Op::NewArray {
            let (shape, data) = (regs(self, args), self.code.constant(Prim::Address, 0));
            let mut leaves =
                Strided { ty, data, strides: self.dense_strides(&shape), shape }.leaves();
            let value = Pass::Value(Type::Array(ty), leaves.clone());
            let result = self.call(Call::NewArray.routine(), &[layout, value], 8);
            leaves[0] = address(self.code.load(Prim::Address, result, 0));
            return leaves;
        }
        let mut array = self.strided(subject);
        match stmt.op {
            Op::Extent(axis) => return vec![word(array.shape[axis])],
            Op::IsDense => {
                let (dense, one) = (self.dense_strides(&array.shape), self.code.int(1));
                let fits = |axis: usize| {
                    let is_single = self.code.test(Test::Eq, array.shape[axis], one);
                    self.code
                        .or(is_single, self.code.test(Test::Eq, array.strides[axis], dense[axis]))
                };
                let all = (1..ty.rank).fold(fits(0), |all, axis| self.code.and(all, fits(axis)));
                return vec![operand(all, Scalar::Bool)];
            }
            Op::Fill | Op::Assign => {
                let call = if stmt.op == Op::Fill { Call::Fill } else { Call::Assign };
                return self.call_for(
                    call.routine(),
                    &[layout, self.by_address(subject), self.by_address(args[1])],
                    &Type::None,
                );
            }
            Op::Row(axis) | Op::Narrow(axis) => {
                let skipped = self.code.mul(self.reg(args[1]), array.strides[axis]);
                array.data = self.code.offset(array.data, skipped, array.ty.scalar.size());
                if let [_, _, step, count] = *args {
                    array.strides[axis] = self.code.mul(array.strides[axis], self.reg(step));
                    array.shape[axis] = self.reg(count);
                } else {
                    array.shape.remove(axis);
                    array.strides.remove(axis);
                }
            }
            Op::Transpose => {
                array.shape.reverse();
                array.strides.reverse();
            }
            _ => {
                array.shape = regs(self, &args[1..]);
                array.strides = self.dense_strides(&array.shape);
            }
        }
        array.leaves()
    }
}
