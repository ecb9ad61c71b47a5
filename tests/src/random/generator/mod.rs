//! Writes a program from the top down. Each method gives an expression of roughly `size`
//! operations, and a size of 0 gives the simplest there is.
//!
//! - Inputs are made when an expression needs one, so their lengths are known, and with them which
//!   zips and lookups are safe. Whatever else could fail is guarded, except in reckless programs.
//! - Variables that nothing has read are preferred, and those left at the end become the result.
//! - The iterations of a nest of loops are kept near [`WORK`].

#[macro_use]
mod dice;

mod builders;
mod data;
mod expr;
mod guards;
mod merges;
mod scalars;
mod scope;
mod simd;
mod sources;
mod types;
mod values;
mod vectors;

use weld_data::{Scalar, Type};

use self::dice::Dice;
use self::expr::{Expr, Extent, commas};
use self::scope::Scope;
use super::case::{Case, Output, Parts};

const WORK: usize = 2500;

/// The least size at which an expression may hold a loop.
const LOOP_SIZE: usize = 3;

pub fn generate(seed: u64) -> Case {
    Case::new(seed, Generator::new(seed).program())
}

struct Generator {
    dice: Dice,
    parts: Parts,
    scope: Scope,
    names: usize,
    /// Most of the program's scalars have these types, so that not every operand is a cast.
    palette: Vec<Scalar>,
    /// The length that most inputs share.
    rows: usize,
    /// About how often the expression being written will run.
    repeats: usize,
    /// Whether guards are sometimes left out.
    reckless: bool,
    /// The chance in percent that a small input is written into the program instead.
    constant_inputs: usize,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let dice = Dice::new(seed);
        let mut palette = vec![dice.pick(&[Scalar::I64, Scalar::I64, Scalar::I32, Scalar::F64])];
        palette.extend((0..dice.count(1..=2)).map(|_| dice.pick(&Scalar::ALL[1..])));
        let closed = dice.percent(2);
        Generator {
            parts: Parts::default(),
            scope: Scope::default(),
            names: 0,
            palette,
            rows: if closed { dice.count(0..=data::LONGEST_CONSTANT) } else { data::length(&dice) },
            repeats: 1,
            reckless: dice.percent(30),
            constant_inputs: if closed { 100 } else { 4 },
            dice,
        }
    }

    fn program(mut self) -> Parts {
        let (statements, largest) = choose!(self.dice,
            30 => (1, 9),
            66 => (self.dice.count(2..=4), 4),
            4 => (self.dice.count(4..=9), 8),
        );
        for _ in 0..statements {
            let size = self.dice.count(LOOP_SIZE..=largest);
            if self.dice.percent(7) {
                let text = self.approximation(size).text;
                self.parts.outputs.push(Output { text, approximate: true });
            } else {
                let value = self.statement(size);
                let line = self.bind_let(&value).1;
                self.parts.lets.push(line);
            }
        }
        for output in self.unread() {
            self.parts.outputs.push(Output { text: output.text, approximate: false });
        }
        self.parts
    }

    /// A step of a pipeline.
    fn statement(&mut self, size: usize) -> Expr {
        choose!(self.dice,
            10 => self.map(self.any_type(), size),
            6 => self.filter_any(size),
            18 => self.build_any(size),
            2 => self.iterate(self.state_type(), size - 1),
            2 => self.value(Type::vec(self.any_type()), size),
            2 => self.value(self.state_type(), size),
            1 => self.sort_any(size),
            3 => self.local(size),
        )
    }

    /// What a `let` inside an expression binds.
    fn local(&mut self, size: usize) -> Expr {
        choose!(self.dice,
            6 => self.value(self.scalar_type().into(), size),
            4 => self.part(size),
            2 => self.value(self.any_type(), size),
            5 if size >= LOOP_SIZE => self.statement(size - 1),
        )
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// How many iterations a loop here may have.
    fn room(&self) -> usize {
        (WORK / self.repeats).max(3)
    }

    /// Whether to write something that may fail.
    fn risk(&self) -> bool {
        self.reckless && self.dice.percent(35)
    }

    /// Splits the size of an operation between two of its operands.
    fn share(&self, size: usize) -> (usize, usize) {
        let rest = size.saturating_sub(1);
        let first = self.dice.count(0..=rest);
        (first, rest - first)
    }

    /// Now and then adds a hint, which must change nothing.
    fn annotated(&self, expr: Expr) -> Expr {
        let notes = ["predicate: true", "grain_size: 2", "loopsize: 1000L, vectorize: false"];
        if self.dice.percent(3) {
            expr.written(format!("(@({}) {expr})", self.dice.pick(&notes)))
        } else {
            expr
        }
    }

    /// Defines the macro, if this is its first call.
    fn call_macro(&mut self, definition: &str, args: &[&dyn ToString]) -> String {
        let line = format!("macro {definition};");
        if !self.parts.macros.contains(&line) {
            self.parts.macros.push(line);
        }
        let name = definition.split('(').next().unwrap_or(definition);
        format!("{name}({})", commas(args.iter().map(|arg| arg.to_string())))
    }
}
