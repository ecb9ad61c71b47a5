//! Merges that a vectorized loop makes at several places into a builder that keeps the order.

use weld_ir::{Region, Val};

use super::Lower;
use super::analysis::MergeCounts;
use super::builders::Open;
use crate::kernel::{Reg, Var};

#[derive(Clone)]
pub struct StagedMerge {
    mask: Var,
    value: Vec<Var>,
}

impl Lower<'_> {
    pub(super) fn stage(&mut self, builder: Val, value: &[Reg]) {
        let keep = |reg: Reg| self.code.variable(self.code.widen(reg, self.width()));
        let merge = StagedMerge {
            mask: keep(self.all_running()),
            value: value.iter().map(|&reg| keep(reg)).collect(),
        };
        if let Some(Open::Staged { merges, .. }) = self.frame.open.get_mut(&builder) {
            merges.push(merge);
        }
    }

    /// Carries out the merges that this iteration of a vectorized loop has staged.
    pub(super) fn flush_staged(&mut self, body: &Region) {
        for builder in self.facts.outer_builders(body) {
            let Some(Open::Staged { merges, underneath }) = self.frame.open.get_mut(&builder)
            else {
                continue;
            };
            let (merges, underneath) = (std::mem::take(merges), underneath.as_deref().cloned());
            let vars: Vec<_> = merges
                .iter()
                .flat_map(|merge| [&[merge.mask], &merge.value[..]].concat())
                .collect();
            if let Some(Open::Appender(appender)) = underneath
                && MergeCounts::of(body).per_row(builder).is_some()
            {
                let fields: Vec<_> =
                    merges.iter().flat_map(|merge| self.get_all(&merge.value)).collect();
                if self.append_interleaved(appender, &fields, merges.len()) {
                    continue;
                }
            }
            let staged = self.reopen(builder, underneath);
            self.each_lane(&self.get_all(&vars), &[], |this, lane| {
                for merge in lane.chunks(vars.len() / merges.len()) {
                    this.when(merge[0], |this| this.merge_parts(builder, &merge[1..]));
                }
                Vec::new()
            });
            self.reopen(builder, staged);
            // The next iteration may skip a branch that stages.
            merges
                .iter()
                .for_each(|merge| self.code.set(merge.mask, self.code.literal(false.into())));
        }
    }
}
