//! The typed face of the lazy graph. Each method writes a line of Weld on the tape (`tape.rs`).

/// As `format!`, with room for most lines. Growing a string costs more than writing it.
macro_rules! code {
    ($($arguments:tt)*) => {
        $crate::expr::tape::line(format_args!($($arguments)*))
    };
}

pub mod builders;
mod control;
mod dicts;
pub mod kinds;
mod operands;
mod results;
mod scalars;
mod tape;
mod text;
mod untyped;
mod vectors;

use std::fmt;
use std::marker::PhantomData;

use self::kinds::Kind;
pub use self::operands::IntoLazy;
pub use self::results::{evaluate, evaluate_in, explain};
use self::tape::{Handle, Held, Local, Step, Term};
pub use self::vectors::range;

/// A value of type `T` that is computed when it is asked for, in one program with all that it
/// needs. `T` is one of the [`kinds`]. Cloning shares the value, also between threads.
///
/// ```
/// use weld::Lazy;
///
/// let (prices, rate) = (vec![2.0, 40.0, 6.0], 0.25);
/// let taxed = Lazy::new(&prices).filter(|p| p.lt(10.0)).map(|p| p * (1.0 + rate));
/// assert_eq!(taxed.sum().evaluate()?, 10.0);
/// # Ok::<(), weld::Error>(())
/// ```
///
/// A closure runs once, at once, on [`Expr`]s that record what is done with them. An operation
/// belongs where it is written: in a loop's closure to each iteration, and in a branch's to that
/// branch. The third parameter of the type only tells the two apart.
///
/// Types must match, as in Rust:
///
/// ```compile_fail,E0277
/// let doubled = weld::Lazy::new(&[1.0f64, 2.0]).map(|x| x * 2i32);
/// ```
///
/// `'a` is the life of the data that it borrows, which cannot change while it may be needed,
///
/// ```compile_fail,E0502
/// let mut prices = vec![2.0, 4.0];
/// let total = weld::Lazy::new(&prices).sum();
/// prices.push(6.0);
/// total.evaluate().unwrap();
/// ```
///
/// nor go away, even if only a closure mentions it:
///
/// ```compile_fail,E0597
/// let picked = {
///     let table = vec![2.0, 4.0];
///     weld::range(0, 2).map(|i| weld::Lazy::new(&table).get(i))
/// };
/// picked.evaluate().unwrap();
/// ```
#[must_use = "nothing is computed until a value is evaluated"]
pub struct Lazy<'a, T, H = Held> {
    handle: H,
    data: PhantomData<&'a [u8]>,
    kind: PhantomData<fn() -> T>,
}

/// A value inside a closure. It has the operations of a [`Lazy`], and is `Copy`. It has no meaning
/// once the closure has returned: whatever is made of it then fails to evaluate.
pub type Expr<'a, T> = Lazy<'a, T, Local>;

impl<'a, T> Lazy<'a, T> {
    /// Data, or anything else that is [`IntoLazy`]. No vector or text is copied.
    #[track_caller]
    pub fn new(value: impl IntoLazy<'a, T>) -> Lazy<'a, T> {
        Lazy::of(value.into_term())
    }
}

impl<'a, T, H: Handle> Lazy<'a, T, H> {
    /// `term` must borrow only what lives for `'a`. It does if all its operands are `IntoLazy<'a>`.
    fn of(term: Term) -> Self {
        Lazy { handle: H::from_term(term), data: PhantomData, kind: PhantomData }
    }

    #[track_caller]
    fn record(write: impl FnOnce(&mut Step) -> String) -> Self {
        Lazy::of(tape::record(write))
    }
}

/// What a closure is given for its parameter.
fn item<'a, T: Kind>(param: Local) -> T::Item<'a> {
    T::item(Lazy::of(Term::Local(param)))
}

impl<T, H: Clone> Clone for Lazy<'_, T, H> {
    fn clone(&self) -> Self {
        Lazy { handle: self.handle.clone(), data: PhantomData, kind: PhantomData }
    }
}

impl<T> Copy for Expr<'_, T> {}

impl<T: Kind, H> fmt::Debug for Lazy<'_, T, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lazy({})", T::ty())
    }
}
