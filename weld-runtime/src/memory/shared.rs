//! Blocks that have left their heap, and belong to the values that reach them.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use weld_data::Type;

use super::block::Block;
use super::trace::trace;

/// No memory lies below this address, where null and dangling pointers do.
const FIRST_ADDRESS: usize = 4096;

/// Some blocks, in the order of their addresses. Each is freed with the last set that holds it.
#[derive(Clone, Default)]
pub struct Blocks(Vec<Arc<Block>>);

// SAFETY: a shared reference to a block gives nothing but its address and its size.
unsafe impl Sync for Block {}

/// What a value points to.
pub struct Reach {
    pub blocks: Blocks,
    /// For each leaf that points outside the blocks, a range around all those addresses.
    pub elsewhere: Vec<Range<usize>>,
}

impl From<Block> for Blocks {
    fn from(block: Block) -> Blocks {
        Blocks(vec![Arc::new(block)])
    }
}

impl Blocks {
    pub(super) fn new(in_order: impl Iterator<Item = Block>) -> Blocks {
        Blocks(in_order.map(Arc::new).collect())
    }

    /// Adds the blocks of other sets.
    pub fn include<'a>(&mut self, others: impl IntoIterator<Item = &'a Blocks>) {
        self.0.extend(others.into_iter().flat_map(|other| &other.0).cloned());
        self.0.sort_by_key(|block| block.start());
        self.0.dedup_by_key(|block| block.start());
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.0.iter()
    }

    /// Whether there are any, and no other set holds one of them.
    pub fn are_unshared(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|block| Arc::strong_count(block) == 1)
    }

    /// Follows the pointers of a value, but beyond a vector that lies elsewhere only if those
    /// `may_point_back`.
    ///
    /// # Safety
    /// `at` points to a live value of type `ty`.
    pub unsafe fn reached_by(&self, ty: Type, at: *const u8, may_point_back: bool) -> Reach {
        let (mut reached, mut elsewhere) = (Vec::new(), Vec::new());
        for leaf in ty.leaves() {
            let (mut least, mut most) = (usize::MAX, 0);
            // Neighbours mostly point to one block, or to one gap between blocks. Arrow's views
            // alternate between two, in no order that a branch could foresee.
            let mut recent = [(0..0, false), (0..0, false)];
            let mark = |pointer: *const u8| {
                let address = pointer.addr();
                let has = |around: &Range<usize>| address.wrapping_sub(around.start) < around.len();
                let [first, second] = &recent;
                let (around, mut is_block) =
                    select_unpredictable(has(&first.0), first, second).clone();
                if !has(&around) {
                    let (around, block) = self.around(address);
                    reached.extend(block);
                    is_block = block.is_some();
                    recent = [(around, is_block), first.clone()];
                }
                if !is_block && address >= FIRST_ADDRESS {
                    (least, most) = (least.min(address), most.max(address));
                }
                is_block || may_point_back
            };
            // SAFETY: the leaf is a value of its type.
            unsafe { trace(leaf.ty, at.add(leaf.offset), mark) };
            elsewhere.extend((least <= most).then(|| least..most + 1));
        }
        reached.sort_unstable();
        reached.dedup();
        let blocks = Blocks(reached.into_iter().map(|index| self.0[index].clone()).collect());
        Reach { blocks, elsewhere }
    }

    /// The block that holds `address` with its position, or else the gap that does.
    fn around(&self, address: usize) -> (Range<usize>, Option<usize>) {
        let extent = |index: usize| self.0.get(index).map(|block| block.addresses());
        let next = self.0.partition_point(|block| block.start().addr() <= address);
        let before = next.checked_sub(1).and_then(extent).unwrap_or(0..0);
        if before.contains(&address) {
            return (before, Some(next - 1));
        }
        (before.end..extent(next).map_or(usize::MAX, |after| after.start), None)
    }
}
