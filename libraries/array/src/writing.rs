//! Copies an evaluated array into memory that is not Weld's.

use weld::Context;

use crate::layout::Layout;
use crate::{Array, Error, Result};

/// What a thread copies at a time: enough to repay waking it.
const SHARE_BYTES: usize = 512 << 10;

impl Array {
    /// Copies its elements to `layout` from `origin`, on the threads of `context`. It is evaluated,
    /// and dense in the order of that layout's axes.
    ///
    /// # Safety
    /// The layout is injective. Its elements are aligned, writable and not the array's own, and
    /// nothing else uses them meanwhile.
    pub unsafe fn write_to(
        &self,
        origin: *mut u8,
        layout: &Layout,
        context: &Context,
    ) -> Result<()> {
        let order = layout.order();
        let (own, target) = (self.layout.permuted(&order), layout.permuted(&order));
        let source = self.memory().filter(|_| own.is_contiguous() && own.shape == target.shape);
        let source =
            source.ok_or_else(|| Error::Invalid(format!("{self:?} cannot be written as it is")))?;
        let (size, count) = (self.dtype.scalar().size(), own.size());
        let target = target.reshaped(&[count]).unwrap_or(target);
        let (len, stride) = target.axes().next_back().expect("one element has been reshaped");
        let [source, origin] = [source.wrapping_offset(own.offset * size as isize), origin]
            .map(|at| at.expose_provenance());
        let per_share = SHARE_BYTES / size;
        context.share(count.div_ceil(per_share), &|share| {
            let (mut next, end) = (share * per_share, count.min((share + 1) * per_share));
            while next < end {
                let run = (len - next % len).min(end - next);
                let from = std::ptr::with_exposed_provenance::<u8>(source + next * size);
                let to = std::ptr::with_exposed_provenance_mut::<u8>(origin)
                    .wrapping_offset(target.position(next) * size as isize);
                // SAFETY: both have `run` more elements in this row, which no other share has.
                unsafe {
                    match size {
                        _ if stride == 1 => from.copy_to_nonoverlapping(to, run * size),
                        1 => spread::<u8>(from, to, run, stride),
                        2 => spread::<u16>(from, to, run, stride),
                        4 => spread::<u32>(from, to, run, stride),
                        _ => spread::<u64>(from, to, run, stride),
                    }
                }
                next += run;
            }
        });
        Ok(())
    }
}

/// # Safety
/// `count` elements can be read at `from`, and written `stride` apart at `to`.
unsafe fn spread<T: Copy>(from: *const u8, to: *mut u8, count: usize, stride: isize) {
    for index in 0..count {
        // SAFETY: passed on from the caller.
        unsafe {
            to.cast::<T>().offset(index as isize * stride).write(from.cast::<T>().add(index).read())
        };
    }
}
