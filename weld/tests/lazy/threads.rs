//! Threads that share nodes, and children of `fork`.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use weld::{CacheSettings, Context, ErrorKind, Object, Settings, Type, native};

use crate::{alone, apply, compiled_found_loaded, count_up, evaluate_distinct, shown};

pub fn on_eight_threads(work: impl Fn(i64) + Sync) {
    let start = Barrier::new(8);
    thread::scope(|scope| {
        for number in 0..8 {
            let (start, work) = (&start, &work);
            scope.spawn(move || (start.wait(), work(number)));
        }
    });
}

#[test]
fn a_cancellation_between_two_evaluations_lasts_if_the_context_asks_for_that() {
    let total = apply("|v| sum(v)", [&count_up(1_000_000)]);
    let context = native::lasting_context(Settings::default());
    context.canceller().cancel();
    assert_eq!(total.evaluate_in(&context).unwrap_err().kind(), ErrorKind::Cancelled);
    native::withdraw(&context.canceller());
    total.evaluate_in(&context).unwrap();
    assert_eq!(shown(&total), "499999500000");
}

#[test]
fn eight_threads_evaluate_shared_nodes() {
    let mut steps = vec![count_up(50_000)];
    for _ in 0..60 {
        steps.push(apply("|v| map(v, |e| e + 1L)", [steps.last().unwrap()]));
    }
    on_eight_threads(|thread| {
        for (depth, step) in (0..).zip(&steps) {
            let tail = apply("|v, k| slice(v, k, 1L)", [step, &Object::new(thread)]);
            if (depth + thread) % 3 == 0 {
                assert_eq!(step.evaluate().unwrap().get::<&[i64]>().unwrap()[0], depth);
            }
            assert_eq!(shown(&tail), format!("[{}]", depth + thread));
        }
    });
}

#[test]
fn all_threads_see_the_same_value_of_a_node() {
    let (numbers, addresses) = (count_up(1000), std::sync::Mutex::new(Vec::new()));
    let doubled = apply("|v| map(v, |e| e + e)", [&numbers]);
    on_eight_threads(|_| {
        let value: &[i64] = doubled.evaluate().unwrap().get().unwrap();
        addresses.lock().unwrap().push(value.as_ptr().addr());
    });
    let addresses = addresses.into_inner().unwrap();
    assert_eq!(addresses, [addresses[0]; 8]);
}

#[test]
fn threads_that_need_the_same_program_compile_it_once() {
    alone(|| {
        let counts =
            compiled_found_loaded(|| on_eight_threads(|_| (0..5).for_each(evaluate_distinct)));
        assert_eq!(counts, [5, 35, 0]);
    });
}

#[test]
fn another_thread_cancels_an_evaluation() {
    let endless = apply("|x| iterate(x, |x| {x * 3L, x != 0L})", [&Object::new(1i64)]);
    let context = Context::new();
    let canceller = context.canceller();
    let run = thread::spawn(move || (endless.evaluate_in(&context).unwrap_err().kind(), context));
    while !run.is_finished() {
        canceller.cancel();
        thread::yield_now();
    }
    let (kind, context) = run.join().unwrap();
    assert_eq!(kind, ErrorKind::Cancelled);
    assert!(apply("1", []).evaluate_in(&context).is_ok());
}

/// Whether `work` succeeds in a child of `fork`. One that hangs is ended.
fn succeeds_in_child(work: impl FnOnce()) -> bool {
    // SAFETY: the child runs only `work`, and the parent waits for that one process.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(600);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

#[test]
fn a_child_evaluates_whatever_other_threads_were_doing_at_the_fork() {
    const COUNTS: &str =
        "|v| len(tovec(result(for(v, dictmerger[i64, i64, +], |b, i, x| merge(b, {x % 9L, x})))))";
    alone(|| {
        weld::configure_cache(&CacheSettings { programs: 8, ..Default::default() }).unwrap();
        let shared = apply("|v| map(v, |e| e * 2L)", [&count_up(100_000)]);
        let in_parallel = || {
            let context =
                Context::with_settings(Settings { threads: Some(3), ..Settings::default() });
            let count = apply(COUNTS, [&shared]);
            assert_eq!(count.evaluate_in(&context).unwrap().get::<i64>().unwrap(), 9);
        };
        let chores: [&(dyn Fn(i64) + Sync); 4] =
            [&evaluate_distinct, &|_| in_parallel(), &|_| evaluate_distinct(0), &|_| {
                _ = Type::vec(shared.ty())
            }];
        let is_done = AtomicBool::new(false);
        in_parallel();
        let started = Barrier::new(chores.len() + 1);
        let children = thread::scope(|scope| {
            for chore in chores {
                let (is_done, started) = (&is_done, &started);
                scope.spawn(move || {
                    started.wait();
                    (0..).take_while(|_| !is_done.load(Relaxed)).for_each(chore);
                });
            }
            started.wait();
            let child = |number: i64| {
                succeeds_in_child(|| {
                    [0, -1 - number].into_iter().for_each(evaluate_distinct);
                    in_parallel();
                    assert_eq!(shared.evaluate().unwrap().get::<&[i64]>().unwrap()[4], 8);
                })
            };
            let children = (0..40).all(child);
            is_done.store(true, Relaxed);
            children
        });
        assert!(children);
    });
}
