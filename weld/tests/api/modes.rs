//! A host whose floating-point modes are not the standard ones.

use std::arch::asm;
use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;

use weld::native::FloatModes;
use weld::{Context, Grain, Settings};

use crate::engines;

/// Values of `MXCSR`.
const STANDARD: u32 = 0x1f80;
const FLUSHING: u32 = STANDARD | 0x8040;
const DOWNWARD: u32 = STANDARD | 0x2000;
const UPWARD: u32 = STANDARD | 0x4000;
/// On an invalid operation, a division by zero and an overflow.
const TRAPPING: u32 = STANDARD & !0x680;

fn on_thread_with<T: Send>(modes: u32, work: impl FnOnce() -> T + Send) -> T {
    let start = move || {
        // SAFETY: this thread computes with floats only through Weld.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const modes) };
        let before = FloatModes::current();
        let outcome = work();
        assert_eq!(FloatModes::current(), before, "the host keeps its modes");
        outcome
    };
    thread::scope(|scope| scope.spawn(start).join().unwrap())
}

fn with_threads(threads: usize) -> Context {
    let settings =
        Settings { threads: Some(threads), grain: Grain::tiny(0), ..Settings::default() };
    Context::with_settings(settings)
}

#[test]
fn results_do_not_depend_on_the_modes() {
    let text = "|xs: vec[f64]| flatten(map(xs, |x|
        [x * 0.5, 1.0 / x, exp(x), sin(x), log1p(x), rint(x), f64(f32(x)), 1e-310 / 3.0, 0.1 * 0.7]))";
    let xs = [1e-310, 1e-40, 0.0, -2.5, 0.3, -720.0, 1e300].repeat(500);
    let results = || {
        engines(text).map(|module| {
            let context = with_threads(3);
            let found: &[f64] = module.run(&context, (&xs[..],)).unwrap();
            Vec::from_iter(found.iter().map(|x| x.to_bits()))
        })
    };
    let expected = results();
    for modes in [FLUSHING, DOWNWARD, UPWARD, TRAPPING] {
        assert!(on_thread_with(modes, results) == expected, "{modes:#x}");
    }
}

#[test]
fn shared_work_has_the_modes_of_its_caller() {
    for modes in [FLUSHING, STANDARD, UPWARD] {
        on_thread_with(modes, || {
            let (own, threads) = (FloatModes::current(), Mutex::new(HashSet::new()));
            while threads.lock().unwrap().len() < 2 {
                with_threads(2).share(16, &|_| {
                    assert_eq!(FloatModes::current(), own);
                    threads.lock().unwrap().insert(thread::current().id());
                    thread::yield_now();
                });
            }
        });
    }
}
