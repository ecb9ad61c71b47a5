//! Memory that no run allocated, with what keeps it valid.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::sync::Arc;

use weld_data::{Leaf, Type};

use crate::Slice;

/// Up to this depth an owner is dropped at once, in the order that a host expects.
const MOST_NESTED: usize = 8;

type Owner = Box<dyn Send + Sync>;

// Neither has a destructor, so the host's own thread-locals may hold objects.
thread_local! {
    /// How many owners are being dropped, one inside the other.
    static NESTED: Cell<usize> = const { Cell::new(0) };
    static DEFERRED: RefCell<ManuallyDrop<Vec<Owner>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub struct Loan {
    /// Unknown if there are pointers inside vectors, which would take a pass over the data.
    extent: Option<Vec<Range<usize>>>,
    owner: Option<Owner>,
}

impl Loan {
    pub fn new(extent: Option<Vec<Range<usize>>>, owner: Owner) -> Arc<Loan> {
        Arc::new(Loan { extent, owner: Some(owner) })
    }

    /// The addresses that a value points to, if it has no pointers inside its vectors.
    ///
    /// # Safety
    /// `at` points to a value of type `ty`.
    pub unsafe fn extent_of(ty: Type, at: *const u8) -> Option<Vec<Range<usize>>> {
        let pointers = ty.leaves().iter().filter(|leaf| !leaf.ty.is_flat());
        let range = |leaf: &Leaf| {
            let element = leaf.ty.element().filter(|element| element.is_flat())?;
            // SAFETY: the leaf is a vector.
            let (data, len) =
                unsafe { at.add(leaf.offset).cast::<Slice<u8>>().read_unaligned() }.raw_parts();
            Some(
                data.expose_provenance()
                    ..data.addr().saturating_add(len.saturating_mul(element.size())),
            )
        };
        pointers.map(range).collect()
    }

    pub fn known_extent(&self) -> &[Range<usize>] {
        self.extent.as_deref().unwrap_or_default()
    }

    pub fn may_overlap(&self, range: &Range<usize>) -> bool {
        let overlaps = |own: &Range<usize>| own.start < range.end && range.start < own.end;
        self.extent.as_ref().is_none_or(|extent| extent.iter().any(overlaps))
    }
}

/// An owner may hold an earlier value, as an exported array does, and so a chain of any length.
/// The outermost drop takes over what lies too deep.
impl Drop for Loan {
    fn drop(&mut self) {
        let depth = Depth(NESTED.replace(NESTED.get() + 1));
        if depth.0 == MOST_NESTED {
            return DEFERRED.with_borrow_mut(|deferred| deferred.extend(self.owner.take()));
        }
        self.owner = None;
        while depth.0 == 0
            && let deferred = DEFERRED.with_borrow_mut(|deferred| mem::take(&mut **deferred))
            && !deferred.is_empty()
        {
            drop(deferred);
        }
    }
}

/// Restores the count, even if an owner panics.
struct Depth(usize);

impl Drop for Depth {
    fn drop(&mut self) {
        NESTED.set(self.0);
    }
}
