//! The rows with the largest or the smallest keys.

use weld::Scalar;

use crate::error::unsupported;
use crate::plan::{Expr, formula};
use crate::{Column, Frame, Label, Result, Sort, SortKey};

/// Which of the rows that tie for the last place stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Ties {
    First,
    Last,
    All,
}

impl Frame {
    /// pandas' `nsmallest`, or else its `nlargest`.
    pub fn extremes(
        &self,
        labels: &[Label],
        ascends: bool,
        count: usize,
        ties: Ties,
    ) -> Result<Frame> {
        let keys = self.select(labels)?;
        if let Some((_, key)) = keys.columns.iter().find(|key| key.1.ty.in_utc().dtype().is_none())
        {
            return key.refuse("finding the extremes");
        }
        if labels.is_empty() || (labels.len() > 1 && ties == Ties::Last) {
            return unsupported("finding extremes by these keys");
        }
        let key = |(_, column): &(Label, Column)| SortKey { column: column.clone(), ascends };
        let whole = Sort::new(keys.columns.iter().map(key).collect());
        let mut first = Sort { limit: Some(count), ..whole.clone() };
        let top = keys.sort_by(first.clone())?;
        // A missing key equals no other, so pandas goes on past `count` rows.
        for (_, key) in &top.columns[..labels.len() - 1] {
            if key.has_missing()? && self.has_more_rows_than(count)? {
                return unsupported("a missing key among the extremes");
            }
        }
        match ties {
            Ties::All if count > 0 => {
                let kept = self.filter_by(is_up_to_last_of(&keys, &top, ascends)?)?;
                let among = |key: SortKey| SortKey { column: key.column.among(&kept.rows), ..key };
                return kept.sort_by(Sort::new(whole.keys.into_iter().map(among).collect()));
            }
            // Missing values keep their order, and so do all rows if all stay.
            Ties::Last if self.has_more_rows_than(count)? => {
                let handle = self.rows.handle();
                let is_reversed = keys.columns[0].1.present().unwrap_or_else(|| formula!("true"));
                let place = formula!("select($a, -$b, $b)", is_reversed, handle);
                first.keys.push(SortKey {
                    column: Column::plain(&self.rows, Scalar::I64, place)?,
                    ascends: true,
                });
            }
            _ => {}
        }
        self.sort_by(first)
    }
}

/// Whether each row of `keys` comes no later than the last row of `top`.
fn is_up_to_last_of(keys: &Frame, top: &Frame, ascends: bool) -> Result<Expr> {
    let last = top.rows.address_of_rank(&formula!("$a - 1L", top.rows.count()));
    let mut condition = formula!("true");
    for ((_, own), (_, border)) in keys.columns.iter().zip(&top.columns).rev() {
        let border = border.moved(&keys.rows, &last)?;
        let [has_own, has_border] =
            [own, &border].map(|it| it.present().unwrap_or_else(|| formula!("true")));
        let text = format!(
            "select($c & $d, ($a {} $b) | (($a == $b) & $e), $c | (!$d & $e))",
            if ascends { '<' } else { '>' }
        );
        condition = formula!(text, own.value, border.value, has_own, has_border, condition);
    }
    Ok(condition)
}
