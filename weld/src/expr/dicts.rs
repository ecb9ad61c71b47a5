//! Dictionaries: making them from pairs, and looking into them.

use std::collections::HashMap;

use weld_data::MergeOp;

use super::kinds::{Key, Kind, Mergeable};
use super::{Handle, IntoLazy, Lazy};

/// Grouping pairs of a key and a value. Keys keep the order in which they first come.
impl<'a, K: Key, V: Kind, H: Handle> Lazy<'a, Vec<(K, V)>, H> {
    /// The values of each key, in their order.
    #[track_caller]
    pub fn group(&self) -> Lazy<'a, HashMap<K, Vec<V>>, H> {
        self.merge_into("groupmerger[?, ?]")
    }

    /// The values of each key, combined by `op`.
    ///
    /// ```
    /// use weld::{Lazy, MergeOp};
    ///
    /// let words = Lazy::new(&["to", "be", "or", "not", "to", "be"]);
    /// let counts = words.map(|word| (word, 1)).aggregate(MergeOp::Add);
    /// assert_eq!(format!("{:?}", counts.evaluate()?), r#"{"to": 2, "be": 2, "or": 1, "not": 1}"#);
    /// assert_eq!(counts.get("be").evaluate()?, 2);
    /// assert_eq!((counts.len().evaluate()?, counts.is_empty().evaluate()?), (4, false));
    /// # Ok::<(), weld::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate(&self, op: MergeOp) -> Lazy<'a, HashMap<K, V>, H>
    where
        V: Mergeable,
    {
        self.merge_into(format_args!("dictmerger[?, ?, {op}]"))
    }
}

/// Dictionaries.
impl<'a, K: Key, V: Kind, H: Handle> Lazy<'a, HashMap<K, V>, H> {
    /// The number of keys.
    #[track_caller]
    pub fn len(&self) -> Lazy<'a, i64, H> {
        self.entries().len()
    }

    /// Whether there are no keys.
    #[track_caller]
    pub fn is_empty(&self) -> Lazy<'a, bool, H> {
        self.entries().is_empty()
    }

    /// The value under `key`. A missing key is a run error.
    #[track_caller]
    pub fn get(&self, key: impl IntoLazy<'a, K>) -> Lazy<'a, V, H> {
        self.lookup(key)
    }

    /// The value under `key`, or else `default`.
    #[track_caller]
    pub fn get_or(
        &self,
        key: impl IntoLazy<'a, K>,
        default: impl IntoLazy<'a, V>,
    ) -> Lazy<'a, V, H> {
        Lazy::record(|s| {
            let (dict, key, default) = (s.read(self), s.read(key), s.read(default));
            code!("(|found| select(found.$0, found.$1, {default}))(optlookup({dict}, {key}))")
        })
    }

    /// Whether there is a value under `key`.
    #[track_caller]
    pub fn contains_key(&self, key: impl IntoLazy<'a, K>) -> Lazy<'a, bool, H> {
        self.call_with("keyexists", key)
    }

    /// Each key with its value.
    #[track_caller]
    pub fn entries(&self) -> Lazy<'a, Vec<(K, V)>, H> {
        self.call("tovec")
    }
}
