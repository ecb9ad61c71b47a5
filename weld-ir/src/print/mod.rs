//! Prints IR as Weld source that has the same value, or fails on the same inputs.
//!
//! Each statement becomes a `let`. The text has no handles, so a builder's name is bound anew after
//! each merge, and a region takes in and gives back the builders that it merges into.

mod constants;
mod handles;
mod names;
mod ops;

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;
use weld_data::Type;

pub use self::constants::scalar as literal_text;
use self::names::Names;
use crate::build::without_simd;
use crate::{Func, Op, Region, Stmt, Val};

/// Deeper regions are indented no further, which keeps the text linear in their depth.
const DEEPEST_INDENT: usize = 32;

/// The function as a program. A `simd` in its signature is printed as the scalar.
impl fmt::Display for Func {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer {
            func: self,
            out,
            depth: 0,
            names: Names::new(self),
            threaded: handles::threaded(self).into_iter(),
            lookups: FxHashMap::default(),
        };
        printer.count_macros()?;
        printer.program()
    }
}

struct Printer<'a> {
    func: &'a Func,
    out: &'a mut dyn Write,
    depth: usize,
    names: Names<'a>,
    /// The builders to pass through each statement with regions that is still to come.
    threaded: std::vec::IntoIter<Vec<Val>>,
    /// The `Probe` behind each `found`.
    lookups: FxHashMap<Val, &'a Stmt>,
}

/// A name that was just bound, and the values that are to be taken out of it.
struct Binding<'v> {
    name: String,
    /// Without a type, the values are the fields of a flat struct, unless there is just one.
    ty: Option<Type>,
    vals: &'v [Val],
}

impl<'a> Printer<'a> {
    /// The language can count an iterator only by running it, so macros do the arithmetic.
    fn count_macros(&mut self) -> fmt::Result {
        let users: [&[Op]; 3] =
            [&[Op::RangeCount, Op::StridedCount], &[Op::StridedCount], &[Op::GridCount]];
        for (text, ops) in include_str!("counts.weld").split("\n\n").zip(users) {
            if self.func.body.any(&|stmt| ops.contains(&stmt.op)) {
                writeln!(self.out, "{}\n", text.trim_end())?;
            }
        }
        Ok(())
    }

    fn program(&mut self) -> fmt::Result {
        let (mut leaves, mut inputs) = (&self.func.body.params[..], Vec::new());
        self.out.write_char('|')?;
        for (param, name) in self.func.params.iter().zip(self.names.inputs()) {
            let ty = without_simd(param.ty);
            write!(self.out, "{}{name}: {ty}", if inputs.is_empty() { "" } else { ", " })?;
            let vals = leaves.split_off(..ty.leaves().len()).ok_or(fmt::Error)?;
            inputs.push(Binding { name, ty: Some(ty), vals });
        }
        self.out.write_char('|')?;
        let body = &self.func.body;
        self.region(inputs, body, |names| names.pack(self.func.result, &body.yields))?;
        self.out.write_char('\n')
    }

    /// Prints the statements one level deeper, and then `value`.
    fn region(
        &mut self,
        params: Vec<Binding>,
        region: &'a Region,
        value: impl FnOnce(&Names) -> String,
    ) -> fmt::Result {
        self.depth += 1;
        for param in params {
            self.spread(param)?;
        }
        for stmt in &region.stmts {
            if stmt.regions.is_empty() { self.plain(stmt) } else { self.compound(stmt) }?;
        }
        self.line(value(&self.names))?;
        self.depth -= 1;
        Ok(())
    }

    fn compound(&mut self, stmt: &'a Stmt) -> fmt::Result {
        let threaded = self.threaded.next().ok_or(fmt::Error)?;
        let results = [&stmt.results[..], &threaded].concat();
        let binding = self.binding(None, &results);
        self.line(format_args!("let {} = ", binding.name))?;
        match stmt.op {
            Op::If => self.branch(stmt, &threaded),
            Op::For => self.for_loop(stmt, &threaded),
            Op::Iterate => self.iterate(stmt, &threaded),
            _ => self.sort(stmt),
        }?;
        self.out.write_str(");")?;
        self.spread(binding)
    }

    fn branch(&mut self, stmt: &'a Stmt, threaded: &[Val]) -> fmt::Result {
        write!(self.out, "if({}", self.names.of(stmt.args[0]))?;
        for region in &stmt.regions {
            self.out.write_char(',')?;
            self.region(vec![], region, |names| names.tuple(&[&region.yields, threaded].concat()))?;
        }
        Ok(())
    }

    fn for_loop(&mut self, stmt: &'a Stmt, threaded: &[Val]) -> fmt::Result {
        let body = &stmt.regions[0];
        let mut param = self.binding(None, threaded);
        let (mut given, mut returned) = (self.names.tuple(threaded), self.names.tuple(threaded));
        if threaded.is_empty() {
            // A loop that is there only because it can fail still needs a builder.
            param.name = self.names.temporary();
            (given, returned) = ("merger[i32, +]".to_owned(), param.name.clone());
        }
        let (count, index) = (self.names.of(stmt.args[0]), self.names.of(body.params[0]));
        let (builder, unused) = (&param.name, self.names.unused());
        write!(
            self.out,
            "for(rangeiter(0L, {count}, 1L), {given}, |{builder}, {index}, {unused}|"
        )?;
        self.region(vec![param], body, |_| returned)
    }

    fn iterate(&mut self, stmt: &'a Stmt, threaded: &[Val]) -> fmt::Result {
        let body = &stmt.regions[0];
        let (&again, next) = body.yields.split_last().ok_or(fmt::Error)?;
        let [initial, state, next] =
            [&stmt.args, &body.params, next].map(|vals| [vals, threaded].concat());
        let param = self.binding(None, &state);
        write!(self.out, "iterate({}, |{}|", self.names.tuple(&initial), param.name)?;
        self.region(vec![param], body, |names| {
            format!("{{{}, {}}}", names.tuple(&next), names.of(again))
        })
    }

    /// The text cannot trim a builder, so that shows as a sort of nothing.
    fn sort(&mut self, stmt: &'a Stmt) -> fmt::Result {
        let (ty, body) = (self.func.values.ty(stmt.args[0]), &stmt.regions[0]);
        let (ty, vector) = match ty.as_builder() {
            Some(builder) => (builder.result(), format!("[]: {}", builder.result())),
            None => (ty, self.names.of(stmt.args[0])),
        };
        let (a, b) = body.params.split_at(body.params.len() / 2);
        let (a, b) = (self.binding(ty.element(), a), self.binding(ty.element(), b));
        let limit = stmt.args.get(1).map(|&limit| self.names.of(limit));
        let slice = if limit.is_some() { "slice(" } else { "" };
        write!(self.out, "{slice}sort({vector}, |{}, {}|", a.name, b.name)?;
        self.region(vec![a, b], body, |names| names.tuple(&body.yields))?;
        limit.map_or(Ok(()), |limit| write!(self.out, "), 0L, {limit}"))
    }

    fn binding<'v>(&mut self, ty: Option<Type>, vals: &'v [Val]) -> Binding<'v> {
        let name = match *vals {
            [] => self.names.unused(),
            [val] if !is_struct(ty, vals) => self.names.of(val),
            _ => self.names.temporary(),
        };
        Binding { name, ty, vals }
    }

    /// Prints a `let`.
    fn assign(&mut self, ty: Option<Type>, vals: &[Val], value: impl fmt::Display) -> fmt::Result {
        let binding = self.binding(ty, vals);
        self.line(format_args!("let {} = {value};", binding.name))?;
        self.spread(binding)
    }

    /// Names the values in a binding. A builder or a nested struct gets a `let`; any other field is
    /// read where it is used.
    fn spread(&mut self, Binding { name, ty, mut vals }: Binding) -> fmt::Result {
        if let ([val], false) = (vals, is_struct(ty, vals)) {
            self.names.set(*val, name);
            return Ok(());
        }
        let fields: Vec<_> = match ty {
            Some(ty) => ty.fields().map(|(field, _)| field).collect(),
            None => vals.iter().map(|&val| self.func.values.ty(val)).collect(),
        };
        for (index, field) in fields.into_iter().enumerate() {
            let leaves = vals.split_off(..field.leaves().len()).ok_or(fmt::Error)?;
            let path = format!("{name}.${index}");
            if field.as_builder().is_some() || is_struct(Some(field), leaves) {
                self.assign(Some(field), leaves, path)?;
            } else {
                self.names.set(leaves[0], path);
            }
        }
        Ok(())
    }

    fn line(&mut self, text: impl fmt::Display) -> fmt::Result {
        write!(self.out, "\n{:indent$}{text}", "", indent = 2 * self.depth.min(DEEPEST_INDENT))
    }
}

fn is_struct(ty: Option<Type>, vals: &[Val]) -> bool {
    ty.map_or(vals.len() > 1, |ty| ty.fields().len() > 0)
}
