//! Branches, checks and repetition.

use super::kinds::Kind;
use super::{Handle, IntoLazy, Lazy, item};

/// Conditions. `&`, `|`, `^` and `!` work on them too, and compute both sides.
impl<'a, H: Handle> Lazy<'a, bool, H> {
    /// What `then` gives if this is true, and else what `otherwise` gives. Only the work that is
    /// written in the chosen closure runs, so the other cannot fail.
    ///
    /// ```
    /// let divisors = weld::Lazy::new(&[4, 0, 3]);
    /// let quotients = divisors.map(|d| d.ne(0).if_else(|| 12 / d, || -1));
    /// assert_eq!(quotients.evaluate()?, [3, -1, 4]);
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn if_else<T, A: IntoLazy<'a, T>, B: IntoLazy<'a, T>>(
        &self,
        then: impl FnOnce() -> A,
        otherwise: impl FnOnce() -> B,
    ) -> Lazy<'a, T, H> {
        Lazy::record(|s| {
            let (condition, then) = (s.read(self), s.block(|| then().into_term()));
            code!("if({condition}, {then}, {})", s.block(|| otherwise().into_term()))
        })
    }

    /// `self && other()`.
    #[track_caller]
    pub fn and<R: IntoLazy<'a, bool>>(&self, other: impl FnOnce() -> R) -> Lazy<'a, bool, H> {
        self.if_else(other, || Lazy::constant(false))
    }

    /// `self || other()`.
    #[track_caller]
    pub fn or<R: IntoLazy<'a, bool>>(&self, other: impl FnOnce() -> R) -> Lazy<'a, bool, H> {
        self.if_else(|| Lazy::constant(true), other)
    }
}

/// Values of any type.
impl<'a, T: Kind, H: Handle> Lazy<'a, T, H> {
    /// This value, or a run error if `condition` is false.
    #[track_caller]
    pub fn require(&self, condition: impl IntoLazy<'a, bool>) -> Lazy<'a, T, H> {
        Lazy::record(|s| code!("{{assert({}), {}}}.$1", s.can_fail().read(condition), s.read(self)))
    }

    /// Starts from this state. `step` gives the next one, and whether to take another step.
    ///
    /// ```
    /// use weld::Lazy;
    ///
    /// let collatz = Lazy::new((27i64, 0i32)).iterate(|(n, steps)| {
    ///     let next = (n % 2).eq(0).if_else(|| n / 2, || 3 * n + 1);
    ///     ((next, steps + 1), next.ne(1))
    /// });
    /// assert_eq!(collatz.evaluate()?, (1, 111));
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn iterate<S: IntoLazy<'a, T>, C: IntoLazy<'a, bool>>(
        &self,
        step: impl FnOnce(T::Item<'a>) -> (S, C),
    ) -> Lazy<'a, T, H> {
        Lazy::record(|s| {
            let first = s.read(self);
            code!("iterate({first}, {})", s.lambda(|[state]| step(item::<T>(state)).into_term()))
        })
    }
}
