//! Turns the operations of a closure into the text of one fragment.
//!
//! Each operation is a `let` in the region where Rust ran it. So a value that is used twice is
//! written once, a chain is not nested, and a branch holds just what its closure did. An operation
//! outside all closures opens a tape, and becomes a node of the graph when it ends.

use std::cell::RefCell;
use std::fmt::{self, Write};
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use super::IntoLazy;
use crate::few::Few;
use crate::{Error, ErrorKind, Fragment, Object};

/// Deeper regions are indented no further, which keeps the text linear in their depth.
const INDENT: &str = "\n                ";

/// The room that a line of code starts with.
const LINE: usize = 120;

pub(super) fn line(code: fmt::Arguments) -> String {
    let mut line = String::with_capacity(LINE);
    _ = line.write_fmt(code);
    line
}

/// A value of any type. The lifetime of what it borrows is that of the `Lazy` that holds it. So no
/// other crate may be able to name it, or to turn it into a `Lazy` or a builder of another lifetime.
#[derive(Clone)]
pub enum Term {
    Object(Object<'static>),
    Local(Local),
    Failed(Error),
}

/// Stands for a term in the public types. Only this crate can make one.
#[derive(Clone)]
pub struct Held(pub(super) Term);

/// A value that has a meaning only while its region is open.
#[derive(Clone, Copy)]
pub struct Local {
    tape: u64,
    name: Name,
}

impl Term {
    pub(super) fn of(object: Object<'_>) -> Term {
        Term::Object(object.erased())
    }

    pub(super) fn object(&self, at: &Location) -> Result<&Object<'static>, Error> {
        match self {
            Term::Object(object) => Ok(object),
            Term::Local(local) if local.is_visible() => {
                let cause = "this value is being computed in a closure, and so has no result yet; \
                             make it before the closure to evaluate it";
                Err(Error::new(ErrorKind::Compile, format_args!("{at}: {cause}")))
            }
            Term::Local(_) => Err(escaped(at)),
            Term::Failed(error) => Err(error.clone()),
        }
    }
}

impl Local {
    fn is_visible(self) -> bool {
        TAPE.with_borrow(|tape| tape.as_ref().is_some_and(|tape| tape.sees(self)))
    }
}

/// How a `Lazy` holds its value.
pub trait Handle: Clone {
    fn from_term(term: Term) -> Self;
    fn into_term(self) -> Term;
}

impl Handle for Held {
    fn from_term(term: Term) -> Held {
        Held(term)
    }

    fn into_term(self) -> Term {
        self.0
    }
}

impl Handle for Local {
    /// An operation on a local gives anything else only if no tape is open. None has the number 0.
    fn from_term(term: Term) -> Local {
        if let Term::Local(local) = term { local } else { Local { tape: 0, name: Name(0) } }
    }

    fn into_term(self) -> Term {
        Term::Local(self)
    }
}

/// A variable of the fragment.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Name(usize);

type Names = SmallVec<[Name; 8]>;

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Most are short, and padding a number takes longer than all else.
        match self.0 {
            small @ ..10 => f.write_str(&"v0v1v2v3v4v5v6v7v8v9"[2 * small..][..2]),
            number => write!(f, "v{number}"),
        }
    }
}

struct Tape {
    number: u64,
    /// For each name, whether its region is still open.
    is_visible: SmallVec<[bool; 32]>,
    /// For each name, whether a line that was kept reads it.
    is_needed: SmallVec<[bool; 32]>,
    /// The lines of the open regions, the innermost last.
    lines: Vec<Line>,
    /// The names that those regions define.
    defined: Names,
    depth: usize,
    arguments: Few<(Name, Object<'static>)>,
    error: Option<Error>,
}

struct Line {
    name: Name,
    code: String,
    step: Step,
}

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

/// Takes the tape away when its operation ends, or a closure in it panics.
struct Recording;

impl Recording {
    fn start() -> Recording {
        static TAPES: AtomicU64 = AtomicU64::new(1);
        TAPE.set(Some(Tape {
            number: TAPES.fetch_add(1, Relaxed),
            is_visible: SmallVec::new(),
            is_needed: SmallVec::new(),
            lines: Vec::new(),
            defined: Names::new(),
            depth: 0,
            arguments: Few::new(),
            error: None,
        }));
        Recording
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        TAPE.take();
    }
}

pub(super) fn is_recording() -> bool {
    TAPE.with_borrow(Option::is_some)
}

fn with_tape<T>(work: impl FnOnce(&mut Tape) -> T) -> T {
    TAPE.with_borrow_mut(|tape| work(tape.as_mut().expect("a step has a tape")))
}

pub(super) fn fragment_at(at: &Location, code: &str) -> Fragment {
    Fragment::new(code).named(&code!("[{at}]"))
}

fn escaped(at: &Location) -> Error {
    let cause = "this value was computed in a closure, and has no meaning outside it";
    Error::new(ErrorKind::Compile, format_args!("{at}: {cause}"))
}

/// Records the operation whose code `write` gives.
#[track_caller]
pub(super) fn record(write: impl FnOnce(&mut Step) -> String) -> Term {
    let recording = (!is_recording()).then(Recording::start);
    let mut step = Step { reads: Names::new(), at: Location::caller(), can_fail: false };
    let code = write(&mut step);
    if recording.is_none() {
        return Term::Local(with_tape(|tape| {
            let local = tape.define();
            tape.lines.push(Line { name: local.name, code, step });
            local
        }));
    }
    let tape = TAPE.take().expect("the recording is ours");
    tape.into_fragment(code, step).map_or_else(Term::Failed, Term::Object)
}

/// One operation while it is written.
pub(super) struct Step {
    /// What it needs, in its regions too, of the names outside them.
    reads: Names,
    at: &'static Location<'static>,
    can_fail: bool,
}

impl Step {
    /// The name by which the code can read `value`.
    #[track_caller]
    pub fn read<'a, T>(&mut self, value: impl IntoLazy<'a, T>) -> Name {
        self.read_term(value.into_term())
    }

    pub fn read_term(&mut self, term: Term) -> Name {
        let name = with_tape(|tape| tape.name_of(term, self.at));
        self.reads.push(name);
        name
    }

    /// The names of `terms`, with commas between them.
    pub fn read_all(&mut self, terms: impl IntoIterator<Item = Term>) -> String {
        let names: Vec<_> =
            terms.into_iter().map(|term| self.read_term(term).to_string()).collect();
        names.join(", ")
    }

    /// Puts the place in the Rust source on the line that a run error will show.
    pub fn can_fail(&mut self) -> &mut Step {
        self.can_fail = true;
        self
    }

    /// The code of what `body` does.
    pub fn block(&mut self, body: impl FnOnce() -> Term) -> String {
        self.region(code!(""), |[]| body())
    }

    /// The same as a lambda.
    pub fn lambda<const N: usize>(&mut self, body: impl FnOnce([Local; N]) -> Term) -> String {
        self.region(code!("|"), body)
    }

    fn region<const N: usize>(
        &mut self,
        mut code: String,
        body: impl FnOnce([Local; N]) -> Term,
    ) -> String {
        let (first_line, first_name, params) = with_tape(|tape| {
            tape.depth += 1;
            (tape.lines.len(), tape.defined.len(), [(); N].map(|()| tape.define()))
        });
        for (position, param) in (1..).zip(params) {
            _ = write!(code, "{}{}", param.name, if position == N { "| " } else { ", " });
        }
        let result = body(params);
        with_tape(|tape| {
            let result = tape.name_of(result, self.at);
            let mut reads = tape.write_lines(first_line, result, &mut code);
            tape.defined.drain(first_name..).for_each(|name| tape.is_visible[name.0] = false);
            tape.depth -= 1;
            reads.retain(|name| tape.is_visible[name.0]);
            reads.append(&mut self.reads);
            self.reads = reads;
        });
        code
    }
}

impl Tape {
    fn fresh(&mut self) -> Name {
        self.is_visible.push(true);
        Name(self.is_visible.len() - 1)
    }

    fn define(&mut self) -> Local {
        let name = self.fresh();
        self.defined.push(name);
        Local { tape: self.number, name }
    }

    fn sees(&self, local: Local) -> bool {
        local.tape == self.number && self.is_visible[local.name.0]
    }

    fn name_of(&mut self, term: Term, at: &Location) -> Name {
        let error = match term {
            Term::Local(local) if self.sees(local) => return local.name,
            Term::Object(object) => {
                let name = self.fresh();
                self.arguments.push((name, object));
                return name;
            }
            Term::Local(_) => escaped(at),
            Term::Failed(error) => error,
        };
        self.error.get_or_insert(error);
        self.fresh()
    }

    /// Takes the lines from `first` on, writes those that `result` needs, and gives what they read.
    ///
    /// The others must go: only what a result depends on is bound to outlive it.
    fn write_lines(&mut self, first: usize, result: Name, code: &mut String) -> Names {
        self.is_needed.resize(self.is_visible.len(), false);
        self.lines[first..].iter().for_each(|line| self.is_needed[line.name.0] = false);
        self.is_needed[result.0] = true;
        let (mut kept, mut reads) = (Few::new(), Names::new());
        reads.push(result);
        for line in self.lines.drain(first..).rev() {
            if self.is_needed[line.name.0] {
                line.step.reads.iter().for_each(|name| self.is_needed[name.0] = true);
                reads.extend_from_slice(&line.step.reads);
                kept.push(line);
            }
        }
        let new_line = &INDENT[..INDENT.len().min(3 + 2 * self.depth)];
        let last = kept.first().filter(|line| !line.step.can_fail);
        let lets = &kept[usize::from(last.is_some())..];
        for Line { name, code: value, step } in lets.iter().rev() {
            _ = write!(code, "{new_line}let {name} = {value};");
            if step.can_fail {
                _ = write!(code, "  # {}", step.at.to_string().replace(['\n', '\r'], " "));
            }
        }
        code.push_str(if lets.is_empty() { "" } else { new_line });
        _ = match last {
            Some(line) => code.write_str(&line.code),
            None => write!(code, "{result}"),
        };
        reads
    }

    fn into_fragment(mut self, code: String, step: Step) -> Result<Object<'static>, Error> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let (name, at, mut body) = (self.fresh(), step.at, code!(""));
        self.lines.push(Line { name, code, step: Step { can_fail: false, ..step } });
        let reads = self.write_lines(0, name, &mut body);
        self.is_needed.fill(false);
        reads.iter().for_each(|name| self.is_needed[name.0] = true);
        self.arguments.retain(|(name, _)| self.is_needed[name.0]);

        let mut text = String::with_capacity(body.len() + 8 * self.arguments.len() + 4);
        for (name, _) in &self.arguments {
            _ = write!(text, "{}{name}", if text.is_empty() { "|" } else { ", " });
        }
        _ = write!(text, "{} {body}", if text.is_empty() { "||" } else { "|" });
        fragment_at(at, &text).apply(self.arguments.iter().map(|(_, object)| object))
    }
}
