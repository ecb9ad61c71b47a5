//! Groupbuilders. A merge only logs its entry's number and its value; finishing sorts the log by
//! counting, which keeps each group in merge order and puts all groups in one buffer.

use weld_data::{Fault, Type};

use super::{Dict, EntryLayout};
use crate::abi::group_record;
use crate::memory::Arena;
use crate::raw::{self, RawVec};
use crate::threads::Crew;

/// Fills the vector of each entry from the log.
///
/// # Safety
/// `dict` is a groupbuilder whose entries have this layout.
pub unsafe fn finish_groups(
    dict: &mut Dict,
    arenas: &mut [Arena],
    layout: EntryLayout,
) -> Result<(), Fault> {
    let (record_type, record) = record_of(layout);
    let size = record.value.size();
    let mut free = arenas[dict.entries.home].allocate(dict.log.len, size)?;
    let group = |index: usize| {
        dict.entries.at(index, layout.size).wrapping_add(layout.value_offset).cast::<RawVec>()
    };
    // SAFETY: each record names an entry, and the groups are given disjoint parts of `free` that
    // add up to the length of the log.
    unsafe {
        let records = || dict.log.contents().elements(record_type);
        let group_of = |at: *mut u8| &mut *group(at.cast::<u32>().read() as usize);
        (0..dict.entries.len).for_each(|index| group(index).write(RawVec { data: free, len: 0 }));
        records().for_each(|at| group_of(at).len += 1);
        for index in 0..dict.entries.len {
            let count = group(index).replace(RawVec { data: free, len: 0 }).len;
            free = free.add(count * size);
        }
        for at in records() {
            let group = group_of(at);
            raw::copy(at.add(record.value_offset), group.data.add(group.len * size), size);
            group.len += 1;
        }
    }
    dict.log.release(arenas, record.size);
    Ok(())
}

/// Adds the merges of `later` after those of `dict`.
///
/// # Safety
/// Both are groupbuilders whose entries have this layout.
pub unsafe fn absorb_groups(
    dict: &mut Dict,
    arenas: &mut [Arena],
    crew: &Crew,
    layout: EntryLayout,
    later: &Dict,
) -> Result<(), Fault> {
    let (record_type, record) = record_of(layout);
    let mut scratch = Arena::new(arenas[0].budget());
    // SAFETY: the appended records are copies of `later`'s, which name its entries.
    unsafe {
        let renumbered = dict.absorb(later, layout, arenas, &mut scratch, crew, |_, _| {})?;
        let data = dict.log.extend(arenas, later.log.len, record.size)?;
        raw::copy(later.log.data, data, later.log.len * record.size);
        for at in (RawVec { data, len: later.log.len }).elements(record_type) {
            let number = at.cast::<u32>();
            number.write(renumbered[number.read() as usize]);
        }
    }
    Ok(())
}

fn record_of(layout: EntryLayout) -> (Type, EntryLayout) {
    let record = group_record(layout.value.element().expect("a group is a vector"));
    (record, EntryLayout::of(record))
}
