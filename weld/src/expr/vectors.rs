//! Vectors: the methods that iterators have, and reading by position.

use weld_data::MergeOp;

use super::kinds::{Key, Kind, Mergeable};
use super::tape::Step;
use super::{Handle, IntoLazy, Lazy, item};

/// The numbers from `start` up to but not including `end`.
///
/// ```
/// let cubes = weld::range(1, 4).map(|i| i * i * i);
/// assert_eq!(cubes.evaluate()?, [1, 8, 27]);
/// # Ok::<(), weld::Error>(())
/// ```
#[track_caller]
pub fn range<'a>(start: impl IntoLazy<'a, i64>, end: impl IntoLazy<'a, i64>) -> Lazy<'a, Vec<i64>> {
    Lazy::record(|s| code!("map(rangeiter({}, {}, 1L), |i| i)", s.read(start), s.read(end)))
}

impl<'a, T: Kind> Lazy<'a, Vec<T>> {
    /// The vector of a few lazy values. Data is better passed as a slice.
    #[track_caller]
    pub fn list<R: IntoLazy<'a, T>>(elements: impl IntoIterator<Item = R>) -> Self {
        let elements = elements.into_iter().map(R::into_term);
        Lazy::record(|s| code!("[{}]: vec[{}]", s.read_all(elements), T::ty()))
    }
}

/// Vectors. Lengths and positions are `i64`.
impl<'a, T: Kind, H: Handle> Lazy<'a, Vec<T>, H> {
    /// The number of elements.
    #[track_caller]
    pub fn len(&self) -> Lazy<'a, i64, H> {
        self.call("len")
    }

    /// Whether there are no elements.
    #[track_caller]
    pub fn is_empty(&self) -> Lazy<'a, bool, H> {
        Lazy::record(|s| code!("len({}) == 0L", s.read(self)))
    }

    /// The element at `index`. One outside the vector is a run error.
    #[track_caller]
    pub fn get(&self, index: impl IntoLazy<'a, i64>) -> Lazy<'a, T, H> {
        self.lookup(index)
    }

    /// Up to `count` elements from `start` on, or all the rest if `count` is negative. A negative
    /// `start` is a run error.
    #[track_caller]
    pub fn slice(&self, start: impl IntoLazy<'a, i64>, count: impl IntoLazy<'a, i64>) -> Self {
        self.part(start, count)
    }

    /// What `f` gives for each element. Loops nest, and a closure may use any value around it.
    ///
    /// ```
    /// use weld::Lazy;
    ///
    /// let xs = Lazy::new(&[30, 10, 20]);
    /// let ranks = xs.map(|x| xs.filter(|other| other.lt(x)).len());
    /// assert_eq!(ranks.evaluate()?, [2, 0, 1]);
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn map<U, R: IntoLazy<'a, U>>(
        &self,
        f: impl FnOnce(T::Item<'a>) -> R,
    ) -> Lazy<'a, Vec<U>, H> {
        Lazy::record(|s| self.each(s, "map", f))
    }

    /// The elements for which `keep` is true.
    #[track_caller]
    pub fn filter<R: IntoLazy<'a, bool>>(&self, keep: impl FnOnce(T::Item<'a>) -> R) -> Self {
        Lazy::record(|s| self.each(s, "filter", keep))
    }

    /// The vectors that `f` gives, one after the other.
    #[track_caller]
    pub fn flat_map<U, R: IntoLazy<'a, Vec<U>>>(
        &self,
        f: impl FnOnce(T::Item<'a>) -> R,
    ) -> Lazy<'a, Vec<U>, H> {
        Lazy::record(|s| code!("flatten({})", self.each(s, "map", f)))
    }

    /// Whether `test` is true of some element. It runs on all of them.
    #[track_caller]
    pub fn any<R: IntoLazy<'a, bool>>(
        &self,
        test: impl FnOnce(T::Item<'a>) -> R,
    ) -> Lazy<'a, bool, H> {
        Lazy::record(|s| code!("len({}) > 0L", self.each(s, "filter", test)))
    }

    /// Whether `test` is true of every element. It runs on all of them.
    #[track_caller]
    pub fn all<R: IntoLazy<'a, bool>>(
        &self,
        test: impl FnOnce(T::Item<'a>) -> R,
    ) -> Lazy<'a, bool, H> {
        !self.any(|x| !Lazy::new(test(x)))
    }

    /// Pairs of this vector's elements and the other's. Unequal lengths are a run error.
    ///
    /// ```
    /// use weld::Lazy;
    ///
    /// let dot = Lazy::new(&[1.0, 2.0]).zip(&[3.0, 4.0]).map(|(x, y)| x * y).sum();
    /// assert_eq!(dot.evaluate()?, 11.0);
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn zip<U>(&self, other: impl IntoLazy<'a, Vec<U>>) -> Lazy<'a, Vec<(T, U)>, H> {
        Lazy::record(|s| code!("zip({}, {})", s.can_fail().read(self), s.read(other)))
    }

    /// Each element after its position.
    #[track_caller]
    pub fn enumerate(&self) -> Lazy<'a, Vec<(i64, T)>, H> {
        Lazy::record(|s| {
            code!("result(for({}, appender, |b, i, x| merge(b, {{i, x}})))", s.read(self))
        })
    }

    /// These elements, and then the other's.
    #[track_caller]
    pub fn chain(&self, other: impl IntoLazy<'a, Vec<T>>) -> Self {
        let append = "|b, i, x| merge(b, x)";
        Lazy::record(|s| {
            let first = s.read(self);
            code!("result(for({}, for({first}, appender, {append}), {append}))", s.read(other))
        })
    }

    /// The elements from last to first.
    #[track_caller]
    pub fn rev(&self) -> Self {
        Lazy::record(|s| code!("map(iter({v}, len({v}) - 1L, -1L, -1L), |x| x)", v = s.read(self)))
    }

    /// The elements in the order of `compare`, which is negative, 0 or positive as its first
    /// argument precedes, ties with or follows its second. Every sort is stable.
    #[track_caller]
    pub fn sort_by<R: IntoLazy<'a, i32>>(
        &self,
        compare: impl FnOnce(T::Item<'a>, T::Item<'a>) -> R,
    ) -> Self {
        Lazy::record(|s| {
            let (vector, order) =
                (s.read(self), |[a, b]: [_; 2]| compare(item::<T>(a), item::<T>(b)));
            code!("sort({vector}, {})", s.lambda(|pair| order(pair).into_term()))
        })
    }

    /// The elements in ascending order of their keys.
    ///
    /// ```
    /// let words = weld::Lazy::new(&["three", "one", "eleven", "two"]);
    /// let longest = words.sort_by_key(|word| (-word.len(), word)).slice(0, 3);
    /// assert_eq!(longest.evaluate()?, ["eleven", "three", "one"]);
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key<K: Key, R: IntoLazy<'a, K>>(
        &self,
        key: impl FnOnce(T::Item<'a>) -> R,
    ) -> Self {
        // With one set of captured values, the optimizer sees that both keys are computed alike.
        Lazy::record(|s| {
            let (vector, key) = (s.read(self), s.lambda(|[x]| key(item::<T>(x)).into_term()));
            code!("sort({vector}, |a, b| compare(({key})(a), ({key})(b)))")
        })
    }

    /// The elements in ascending order, with NaN last.
    #[track_caller]
    pub fn sort(&self) -> Self
    where
        T: Key,
    {
        self.sort_by_key(|x| x)
    }

    #[track_caller]
    fn each<U, R: IntoLazy<'a, U>>(
        &self,
        s: &mut Step,
        name: &str,
        f: impl FnOnce(T::Item<'a>) -> R,
    ) -> String {
        code!("{name}({}, {})", s.read(self), s.lambda(|[x]| f(item::<T>(x)).into_term()))
    }
}

impl<'a, T: Kind, H: Handle> Lazy<'a, Vec<Vec<T>>, H> {
    /// The inner vectors, one after the other.
    #[track_caller]
    pub fn flatten(&self) -> Lazy<'a, Vec<T>, H> {
        self.call("flatten")
    }
}

/// Reductions. Tuples are combined field by field, and floats in any order.
impl<'a, T: Mergeable, H: Handle> Lazy<'a, Vec<T>, H> {
    /// The sum, which is 0 if there are no elements.
    #[track_caller]
    pub fn sum(&self) -> Lazy<'a, T, H> {
        self.call("sum")
    }

    /// The product, which is 1 if there are no elements.
    #[track_caller]
    pub fn product(&self) -> Lazy<'a, T, H> {
        self.reduce(MergeOp::Mul)
    }

    /// The least element that is not NaN, or else the greatest value of the type.
    #[track_caller]
    pub fn min(&self) -> Lazy<'a, T, H> {
        self.reduce(MergeOp::Min)
    }

    /// The greatest element that is not NaN, or else the least value of the type.
    #[track_caller]
    pub fn max(&self) -> Lazy<'a, T, H> {
        self.reduce(MergeOp::Max)
    }

    #[track_caller]
    fn reduce(&self, op: MergeOp) -> Lazy<'a, T, H> {
        self.merge_into(format_args!("merger[?, {op}]"))
    }
}

/// What vectors share with text and dictionaries.
impl<'a, T, H: Handle> Lazy<'a, T, H> {
    #[track_caller]
    pub(super) fn lookup<K, V>(&self, key: impl IntoLazy<'a, K>) -> Lazy<'a, V, H> {
        Lazy::record(|s| code!("lookup({}, {})", s.can_fail().read(self), s.read(key)))
    }

    #[track_caller]
    pub(super) fn part(
        &self,
        start: impl IntoLazy<'a, i64>,
        count: impl IntoLazy<'a, i64>,
    ) -> Self {
        Lazy::record(|s| {
            code!("slice({}, {}, {})", s.can_fail().read(self), s.read(start), s.read(count))
        })
    }

    #[track_caller]
    pub(super) fn merge_into<U>(&self, builder: impl std::fmt::Display) -> Lazy<'a, U, H> {
        Lazy::record(|s| code!("result(for({}, {builder}, |b, i, x| merge(b, x)))", s.read(self)))
    }
}
