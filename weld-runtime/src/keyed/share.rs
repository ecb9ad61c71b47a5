//! What each piece of a parallel loop fills of a keyed builder, and joining the pieces in order.

use std::ptr;

use weld_data::Fault;

use super::partitions::Partitions;
use super::{Dict, order};
use crate::memory::Arena;
use crate::task::Run;

pub struct Share {
    /// The builder itself for the first piece, and else `own`.
    dict: *mut Dict,
    own: Option<Dict>,
    partitions: Partitions,
    /// Those of a piece of an outer loop that fills the same builder, or null.
    outer: *mut Partitions,
    /// The merges that the builder had before the loop.
    earlier_merges: usize,
}

// SAFETY: a share is the only user of its dictionary.
unsafe impl Send for Share {}

impl Share {
    /// The share of the first piece if `home` is none, and else one with a table in that arena.
    ///
    /// # Safety
    /// `whole` is the builder of a running loop of `run`, and only that loop's first piece changes it.
    pub unsafe fn new(
        whole: *mut Dict,
        home: Option<usize>,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<Box<Share>, Fault> {
        // SAFETY: these fields never change. The dictionary that is changed is this piece's.
        unsafe {
            let (form, cpu) = ((*whole).entries.form, (*whole).cpu);
            let (own, partitions) =
                (home.map(|home| Dict::new(form, cpu, home)), Partitions::new(form, run));
            let mut share = Box::new(Share {
                dict: whole,
                own,
                partitions,
                outer: ptr::null_mut(),
                earlier_merges: 0,
            });
            if let Some(own) = &mut share.own {
                share.dict = own;
            }
            let dict = &mut *share.dict;
            // A loop around this one may have set rows aside, which come before ours.
            if let Some(outer) = dict.partitions.as_mut().filter(|outer| outer.is_in_use()) {
                outer.hand_back(dict, arenas)?;
            }
            dict.reopen_groups(arenas)?;
            share.outer = std::mem::replace(&mut dict.partitions, &raw mut share.partitions);
            share.earlier_merges = dict.growth.merges;
            Ok(share)
        }
    }

    pub fn handle(&self) -> *mut u8 {
        self.dict.cast()
    }

    /// Tells the table that `done` of the piece's `rows` have run.
    pub fn progress(&mut self, done: usize, rows: usize) {
        // SAFETY: the dictionary is this piece's, and no kernel is running on it.
        let growth = unsafe { &mut (*self.dict).growth };
        let merges = growth.merges - self.earlier_merges;
        let per_row = if done == 0 { 1.0 } else { merges as f64 / done as f64 };
        growth.expected_merges =
            self.earlier_merges.saturating_add((per_row * rows as f64) as usize);
    }
}

/// Leaves all that was merged into the shares in the builder, which is that of the first.
///
/// # Safety
/// They are the shares of one loop in order, and all its pieces are done.
pub unsafe fn join_shares(
    shares: &mut [&mut Share],
    arenas: &mut [Arena],
    run: &Run<'_>,
) -> Result<(), Fault> {
    // SAFETY: each share has its own dictionary, which nothing else is using.
    let dict = |share: &Share| unsafe { &mut *share.dict };
    let whole = dict(shares[0]);
    whole.partitions = ptr::null_mut();
    let (mut set_aside, mut kept) = (0, 0);
    for share in shares.iter() {
        set_aside += share.partitions.stamps() as usize;
        kept += dict(share).rows();
    }
    let can_join = |it: &&mut Share| it.partitions.is_in_use() || it.partitions.can_start(dict(it));
    // Many loops into one builder must not each move all that it holds.
    if set_aside > kept / 2 && shares.iter().all(can_join) {
        for share in shares.iter_mut().filter(|share| !share.partitions.is_in_use()) {
            dict(share).settle(Some(run));
            share.partitions.start(dict(share), 0)?;
        }
        whole.release(arenas);
        let mut pieces: Vec<_> = shares.iter_mut().map(|share| &mut share.partitions).collect();
        order::collect(whole, &mut pieces, arenas, run)?;
    } else {
        if shares[0].partitions.is_in_use() {
            shares[0].partitions.hand_back(whole, arenas)?;
        }
        let count = shares.len();
        for (number, share) in shares.iter_mut().enumerate().skip(1) {
            // The arena of its own table is out of reach here.
            let (mut arena, mut handed_back) =
                ([Arena::new(run.budget)], Dict::new(whole.entries.form, whole.cpu, 0));
            let later = if share.partitions.is_in_use() {
                share.partitions.hand_back(&mut handed_back, &mut arena)?;
                &mut handed_back
            } else {
                dict(share)
            };
            later.settle(Some(run));
            // SAFETY: both are of one form.
            unsafe { whole.absorb(later, number + 1 == count, arenas, run)? };
        }
    }
    (whole.growth.expected_merges, whole.partitions) = (0, shares[0].outer);
    // The outer loop will join it in turn.
    if shares[0].outer.is_null() { Ok(()) } else { whole.reopen_groups(arenas) }
}
