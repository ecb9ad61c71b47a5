//! Seeded choices.

use std::cell::RefCell;
use std::ops::RangeBounds;

use fastrand::Rng;

/// Rolls through a shared reference, so that a roll can be an argument of any method.
pub struct Dice(RefCell<Rng>);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(RefCell::new(Rng::with_seed(seed)))
    }

    pub fn percent(&self, chance: usize) -> bool {
        self.count(0..100) < chance
    }

    pub fn count(&self, range: impl RangeBounds<usize>) -> usize {
        self.0.borrow_mut().usize(range)
    }

    pub fn long(&self, range: impl RangeBounds<i64>) -> i64 {
        self.0.borrow_mut().i64(range)
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.count(..items.len())].clone()
    }

    /// An index, chosen in proportion to its weight.
    pub fn weighted(&self, weights: &[usize]) -> Option<usize> {
        let total: usize = weights.iter().sum();
        let mut roll = self.count(..total.max(1));
        weights
            .iter()
            .position(|&weight| roll.checked_sub(weight).map(|rest| roll = rest).is_none())
    }
}

/// Evaluates one arm, chosen in proportion to its weight among those whose conditions hold.
macro_rules! choose {
    ($dice:expr, $($weight:literal $(if $condition:expr)? => $arm:expr,)+) => {{
        let weights = [$($weight $(* usize::from($condition))?),+];
        let chosen = $dice.weighted(&weights).expect("some arm has no condition");
        let mut arms = 0..;
        match () {
            $(() if arms.next() == Some(chosen) => $arm,)+
            () => unreachable!(),
        }
    }};
}

/// An [`Expr`](super::Expr) of the given type, with formatted text.
macro_rules! expr {
    ($ty:expr, $($format:tt)+) => {
        Expr::new($ty.into(), format!($($format)+))
    };
}
