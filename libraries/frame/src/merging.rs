//! pandas' `merge`.

use crate::error::unsupported;
use crate::plan::{Expr, formula};
use crate::{Backing, Column, Error, Frame, Label, Result};

/// Which rows a merge keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// The pairs that match.
    Inner,
    /// Those, and each left row that matches nothing.
    Left,
}

/// A join on equal keys. Missing keys match each other.
#[derive(Clone, Debug)]
pub struct Merge {
    /// Pairs of a left and a right column. If both have one label, the result has only the left.
    pub on: Vec<[Label; 2]>,
    /// Which rows stay.
    pub how: How,
    /// What is added to the other labels that both sides have.
    pub suffixes: [String; 2],
}

impl Merge {
    /// On columns that both sides have, with the suffixes `_x` and `_y`.
    pub fn on(labels: &[&str], how: How) -> Merge {
        let on = labels.iter().map(|&label| [label.into(), label.into()]).collect();
        Merge { on, how, suffixes: ["_x".into(), "_y".into()] }
    }
}

impl Frame {
    /// The joined rows, numbered from 0, in the order of the left ones and then of the right.
    pub fn merge(&self, right: &Frame, merge: &Merge) -> Result<Frame> {
        let mut keys = [Vec::new(), Vec::new()];
        for [own, theirs] in &merge.on {
            let pair = [self.column(own)?, right.column(theirs)?];
            let [a, b] = [pair[0].decided()?, pair[1].decided()?].map(|key| key.ty.clone());
            let is_integer = |ty: &crate::Type| {
                ty.numeric().is_some_and(|it| it.is_integer() && it != weld::Scalar::U64)
            };
            // pandas converts other keys that differ, and warns of some.
            if a != b
                && !(is_integer(&a)
                    && is_integer(&b)
                    && [a.backing, b.backing] == [Backing::NumPy; 2])
            {
                return unsupported(format_args!("merging {a} with {b}"));
            }
            keys.iter_mut().zip(pair[0].keys_with(&pair[1])?).for_each(|(all, key)| all.push(key));
        }
        if merge.on.is_empty() {
            return Err(Error::Invalid("a merge needs a key".into()));
        }
        let rows =
            self.rows.join(&right.rows, keys.map(Expr::structure), merge.how == How::Left)?;
        let address = Expr::positions(self.rows.width, right.rows.width);
        let is_matched = formula!("$a >= 0L", address[0]);
        let is_shared_key =
            |label: &Label| merge.on.iter().any(|on| on == &[label.clone(), label.clone()]);
        let suffixed = |label: &Label, other: &Frame, suffix: &str| match label {
            _ if is_shared_key(label) || other.position(label).is_none() => label.clone(),
            _ if suffix.is_empty() => label.clone(),
            _ => format!("{label}{suffix}").as_str().into(),
        };
        let mut columns: Vec<(Label, Column)> = Vec::new();
        for (label, column) in &self.columns {
            columns.push((suffixed(label, right, &merge.suffixes[0]), column.among(&rows)));
        }
        for (label, column) in right.columns.iter().filter(|(label, _)| !is_shared_key(label)) {
            let column = column.moved(&rows, &address)?;
            let column =
                if merge.how == How::Left { column.only_where(&is_matched)? } else { column };
            columns.push((suffixed(label, self, &merge.suffixes[1]), column));
        }
        Frame::numbered(rows, Vec::new())?.with_columns(columns)
    }
}
