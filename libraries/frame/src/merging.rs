//! pandas' `merge`.

use std::sync::Arc;

use weld::Scalar;

use crate::error::unsupported;
use crate::plan::{Expr, Planner, Rows, Shared, formula, len_of};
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
            let pair = comparable([&self.column(own)?, &right.column(theirs)?])?;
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
            columns.push((suffixed(label, right, &merge.suffixes[0]), column.on_the_left(&rows)));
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

impl Column {
    fn on_the_left(&self, rows: &Rows) -> Column {
        let is_whole = self.origin.is_some() && self.rows.known_count().is_some();
        let own = is_whole.then(|| Arc::new(self.clone()));
        Column { unmerged: own.or_else(|| self.unmerged.clone()), ..self.among(rows) }
    }

    /// What it was before the merges, if nothing else has changed it.
    fn before_merges(&self) -> Option<&Column> {
        let is_same = |old: &&Column| {
            (&old.value, &old.valid, &old.ty) == (&self.value, &self.valid, &self.ty)
        };
        self.unmerged.as_deref().filter(is_same)
    }
}

/// Merges that keep each left row just once hand on the left columns without a copy, as pandas' do.
/// It runs programs.
pub fn restore_origins(
    columns: &mut [(Label, Column)],
    rows: &Rows,
    planner: &Planner<'_>,
) -> Result<()> {
    let count = columns.iter().find_map(|(_, column)| column.before_merges()?.rows.known_count());
    let addresses = rows.addresses();
    if count != Some(len_of(&planner.evaluated(&addresses)?)) {
        return Ok(());
    }
    let code = "|v| result(for(v, merger[i64, +], |b, i, a| merge(b, i64(a.$0 != i))))";
    let moved = planner.evaluated(&Shared::code(code, &[&addresses]))?;
    if moved.value().expect("it is evaluated").get::<i64>()? == 0 {
        for (_, column) in columns {
            column.origin = column.before_merges().unwrap_or(column).origin.clone();
        }
    }
    Ok(())
}

/// Two keys as pandas compares them. It converts other pairs that differ, in ways of its own.
fn comparable(pair: [&Column; 2]) -> Result<[Column; 2]> {
    let [a, b] = [pair[0].decided()?.into_owned(), pair[1].decided()?.into_owned()];
    let plain = |key: &Column| key.ty.numeric().filter(|_| key.ty.backing == Backing::NumPy);
    let is_integer = |key| plain(key).is_some_and(|it| it.is_integer() && it != Scalar::U64);
    let is_number = |key| is_integer(key) || plain(key) == Some(Scalar::F64);
    if a.ty == b.ty || (is_integer(&a) && is_integer(&b)) {
        Ok([a, b])
    } else if is_number(&a) && is_number(&b) {
        Ok([a.as_floats(Scalar::F64)?, b.as_floats(Scalar::F64)?])
    } else {
        unsupported(format_args!("merging {} with {}", a.ty, b.ty))
    }
}
