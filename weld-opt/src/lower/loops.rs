//! A `for` loop on one thread, scalar or vectorized.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use weld_ir::{Op, Stmt, Val};

use super::Lower;
use super::analysis::{Lookahead, MergeCounts, Widening, is_open_ended, widen};
use super::lanes::{Inside, Lanes};
use super::probes::Early;
use super::runs::Run;
use crate::kernel::{LoopReport, Prim, Reg, Test, Var};

/// How many rows of a vectorized loop that has no inner one run between two looks at the stop signal.
const ROWS_PER_POLL: usize = 1 << 18;

/// Few enough rows that the end of a group is predicted.
const GROUP: usize = 16;
/// A scalar body of up to this many statements is written out [`UNROLLED`] times, since counting
/// the rows would be much of its work.
const BRIEF_BODY: usize = 12;
const UNROLLED: usize = 4;
/// The most rounds of an inner loop for which the rows of all lanes stay in the first cache.
const SHORT_LOOP: usize = 128;

/// Some or all of a loop's rows.
#[derive(Clone, Copy)]
pub struct Rows {
    pub low: Reg,
    pub high: Reg,
    /// Whether they are a kernel's share. The runtime has then made room in the vecbuilders whose
    /// length is known, and looks at the stop signal between shares.
    pub is_share: bool,
}

/// A loop that is being written.
struct Loop<'a> {
    stmt: &'a Stmt,
    rows: Rows,
    /// The first row that has not run.
    next: Var,
    /// The stop signal, if it must poll.
    signal: Option<Reg>,
    /// What to fetch ahead, and before which row.
    lookahead: Option<(Lookahead<'a>, Reg)>,
    early: Option<Early<'a>>,
    /// The vectors that earlier loops of the same outer row have fetched.
    fetched: FxHashSet<Val>,
}

impl Lower<'_> {
    pub(super) fn for_loop(&mut self, stmt: &Stmt) {
        if self.frame.parallel_depth > 0 {
            return self.parallel_loop(stmt);
        }
        let widening = match self.frame.lanes {
            Some(_) => Err("the loop around it is vectorized instead"),
            None => widen(self.facts, &stmt.regions[0], self.unit, true),
        };
        self.report(stmt, &widening);
        let rows = Rows { low: self.code.int(0), high: self.one(stmt.args[0]), is_share: false };
        self.run_rows(stmt, rows, widening.ok());
    }

    /// Notes what became of a loop. The first of its versions is the one that long inputs take.
    pub(super) fn report(
        &mut self,
        stmt: &Stmt,
        widening: &Result<Widening, &'static str>,
    ) -> &mut LoopReport {
        let index = stmt.regions[0].params[0];
        self.output.reports.entry(index).or_insert(LoopReport {
            index,
            span: stmt.span,
            depth: 0,
            lanes: widening.as_ref().map(|widening| widening.lanes).map_err(|&reason| reason),
            parallel: Err("it runs inside work that is already shared out"),
        })
    }

    pub(super) fn run_rows(&mut self, stmt: &Stmt, rows: Rows, widening: Option<Widening>) {
        let body = &stmt.regions[0];
        let merges = MergeCounts::of(body);
        let is_bounded = rows.is_share || self.facts.is_bounded_by_a_vector(body);
        let ends_soon = is_bounded && !is_open_ended(body);
        let (next, mut signal) =
            (self.code.variable(rows.low), (!ends_soon).then(|| self.signal()));
        let signal_between_runs = signal.take_if(|_| widening.is_some() && !is_open_ended(body));
        self.with_builders_open(body, Some((&merges, rows)), |this| {
            let width = widening.as_ref().map_or(GROUP, |widening| widening.lanes);
            let lookahead = rows.is_share.then(|| Lookahead::of(this.facts, body));
            let lookahead = lookahead.filter(|it| !it.targets.is_empty()).map(|lookahead| {
                let end = this.lookahead_end(&lookahead, rows.high, width);
                (lookahead, end)
            });
            let is_long = rows.is_share && this.frame.parallel_depth == 0;
            let early = is_long.then(|| this.plan_early_probes(body, rows.high)).flatten();

            let fetched =
                this.frame.share.as_ref().map(|share| share.fetched.clone()).unwrap_or_default();
            let state = Loop { stmt, rows, next, signal, lookahead, early, fetched };
            let Some(widening) = widening.map(Rc::new) else { return this.scalar_rows(state) };
            let tail = widening.tail_lanes.unwrap_or(widening.lanes);
            this.with_builders_widened(body, (&merges, rows), (&widening, tail), |this| {
                if !widening.runs.has_cuts && signal_between_runs.is_none() {
                    return this.vector_run(&state, &widening, rows.high);
                }
                this.repeat(|this| {
                    let (code, first) = (&this.code, this.code.get(next));
                    code.break_if(code.test(Test::Le, rows.high, first));
                    let most =
                        code.unsigned_min(code.sub(rows.high, first), code.size(ROWS_PER_POLL));
                    let high = if signal_between_runs.is_some() {
                        code.add(first, most)
                    } else {
                        rows.high
                    };
                    this.vector_run(&state, &widening, high);
                    if let Some(signal) = signal_between_runs {
                        this.poll(signal);
                    }
                });
            });
        });
    }

    /// A long loop of brief rows fetches ahead for a group of them at a time.
    fn scalar_rows(&mut self, mut state: Loop) {
        let (body, rows) = (&state.stmt.regions[0], state.rows);
        let one_by_one = |this: &mut Self, state: &Loop, end: Reg| {
            this.rounds(state, end, 1, |this, first, _| {
                this.step(state, first, None);
                this.code.int(1)
            });
        };
        if !rows.is_share || is_open_ended(body) || state.early.is_some() {
            return one_by_one(self, &state, rows.high);
        }
        self.repeat(|this| {
            let first = this.code.get(state.next);
            this.code.break_if(this.code.test(Test::Le, rows.high, first));
            this.fetch_for(&state, first, GROUP);
            let is_stream = |read: &&Stmt| {
                matches!(read.op, Op::Element | Op::Lookup) && read.args[1] == body.params[0]
            };
            let captures = body.captures();
            for read in
                body.stmts.iter().filter(is_stream).filter(|read| captures.contains(&read.args[0]))
            {
                let (data, _, size) = this.table(read.args[0]);
                this.fetch_ahead(read, this.code.offset(data, first, size), GROUP * size);
                state.fetched.insert(read.args[0]);
            }
            state.lookahead = None;
            let count =
                this.code.unsigned_min(this.code.sub(rows.high, first), this.code.size(GROUP));
            let end = this.code.add(first, count);
            let is_plain = |stmt: &Stmt| stmt.regions.is_empty() && !this.facts.uses_table(stmt);
            if body.stmts.len() <= BRIEF_BODY && body.stmts.iter().all(is_plain) {
                this.rounds(&state, end, UNROLLED, |this, first, _| {
                    for row in 0..UNROLLED {
                        this.step(&state, this.code.add(first, this.code.size(row)), None);
                    }
                    this.code.size(UNROLLED)
                });
            }
            one_by_one(this, &state, end);
        });
    }

    /// Fetches from large tables for `count` rows, well after `first`.
    fn fetch_for(&mut self, state: &Loop, first: Reg, count: usize) {
        if let Some((lookahead, end)) = &state.lookahead {
            let is_wanted = self.code.test(Test::Lt, first, *end);
            self.when(is_wanted, |this| {
                this.look_ahead(lookahead, &state.stmt.regions[0], first, count)
            });
        }
    }

    /// Runs the rows of the next run, which ends by `high`: whole vectors first, if they have their own code.
    fn vector_run(&mut self, state: &Loop, widening: &Rc<Widening>, high: Reg) {
        let body = &state.stmt.regions[0];
        let run = self.start_run(&widening.runs, body.params[0], self.code.get(state.next), high);
        let step = |this: &mut Self, first: Reg, width: usize, leading: Reg, mask: Option<Reg>| {
            let inside = if mask.is_some() { Inside::If(run.is_inside) } else { Inside::Surely };
            let (widening, is_long) = (widening.clone(), state.rows.is_share);
            let lanes = Lanes { widening, width, mask, leading: Some(leading), is_long, inside };
            this.step(state, first, Some((lanes, &run)));
            leading
        };
        if widening.tail_lanes.is_some() {
            let (code, width) = (&self.code, widening.lanes);
            let fills = code.test(Test::Le, code.size(width), code.sub(run.end, run.first));
            self.when(code.and(run.is_inside, fills), |this| {
                this.with_mergers_widened(body, widening, |this| {
                    this.rounds(state, run.end, width, |this, first, _| {
                        step(this, first, width, this.code.size(width), None)
                    });
                });
            });
        }
        let width = widening.tail_lanes.unwrap_or(widening.lanes);
        let most = widening.short_counts.iter().fold(self.code.size(width), |most, &count| {
            let is_short = self.code.test(Test::Le, self.one(count), self.code.size(SHORT_LOOP));
            self.code.select(is_short, most, self.code.int(1))
        });
        let masked = |this: &mut Self, first: Reg, left: Reg| {
            let leading = this.code.unsigned_min(left, most);
            // Comparing elements as wide as the masked ones gives the mask in the form they need.
            let lane = Prim::integer(this.unit.bytes / widening.lanes_per_register);
            let mask = this.code.leading_mask(leading, lane.times(width));
            step(this, first, width, leading, Some(mask))
        };
        self.rounds(state, run.end, 1, |this, first, left| {
            let done = masked(this, first, left);
            if !widening.pairs_rounds {
                return done;
            }
            // It may run on no lanes. Only what is uniform ignores that, and has just run.
            let second = |this: &mut Self| {
                let more = masked(this, this.code.add(first, done), this.code.sub(left, done));
                vec![this.code.add(done, more)]
            };
            let is_short = this.code.test(Test::Le, left, this.code.size(width / 2));
            this.choose(is_short, |_| vec![done], second)[0]
        });
    }

    /// Runs a round for as long as `least` rows are left before `end`. It gets the first of them and
    /// their number, and gives how many it has run.
    fn rounds(
        &mut self,
        state: &Loop,
        end: Reg,
        least: usize,
        round: impl FnOnce(&mut Self, Reg, Reg) -> Reg,
    ) {
        self.repeat(|this| {
            let first = this.code.get(state.next);
            let left = this.code.sub(end, first);
            this.code.break_if(this.code.test(Test::Lt, left, this.code.size(least)));
            let done = round(this, first, left);
            this.code.set(state.next, this.code.add(first, done));
            if let Some(signal) = state.signal {
                this.poll(signal);
            }
        });
    }

    /// Runs the body once, for the row `first` or for lanes that start there.
    fn step(&mut self, state: &Loop, first: Reg, vector: Option<(Lanes, &Run)>) {
        let body = &state.stmt.regions[0];
        if let Some(share) = &mut self.frame.share {
            share.fetched.clone_from(&state.fetched);
        }
        let width = vector.as_ref().map_or(1, |(lanes, _)| lanes.width);
        if let Some(early) = &state.early {
            self.probe_early(early, body, first, width);
            self.with_lanes(vector.as_ref().map(|(lanes, _)| lanes.clone()), |this| {
                this.take_early_answers(early, first, |_| true)
            });
        }
        self.fetch_for(state, first, width);
        if !state.rows.is_share {
            self.fetch_inner_outputs(body, width);
        }
        match vector {
            Some((lanes, run)) => self.with_lanes(Some(lanes.clone()), |this| {
                this.bind(&body.params, &[first]);
                this.advance_settled(&lanes.widening.runs, run, first);
                this.region(body);
                this.flush_staged(body);
            }),
            None => {
                self.bind(&body.params, &[first]);
                self.region(body);
            }
        }
        self.reset_arena(state.stmt);
    }
}
