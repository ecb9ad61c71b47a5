//! Lets a sliced array keep its validity bits on the way out.
//!
//! The C data interface has one offset for all buffers of an array. arrow-rs slices the other
//! buffers by their addresses instead, and would shift the bits into a copy to match them.

use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::{ArrayData, BufferSpec};

/// The same array, with the offset of its validity wherever its buffers can start that early.
pub fn with_one_offset(data: &ArrayData) -> ArrayData {
    let children = data.child_data().iter().map(with_one_offset).collect();
    let mut array = data.clone().into_builder().child_data(children);
    if let Some(nulls) = data.nulls()
        && let (0, rows @ 1..) = (data.offset(), nulls.offset() % 8)
        && let Some(buffers) = rewound(data, rows)
    {
        let bits = BooleanBuffer::new(nulls.buffer().slice(nulls.offset() / 8), rows, data.len());
        array = array.offset(rows).nulls(Some(NullBuffer::new(bits))).buffers(buffers);
    }
    // SAFETY: each row has the entries that it had in a valid array.
    unsafe { array.build_unchecked() }
}

/// The buffers, where each that has an entry for each row starts this many entries earlier.
fn rewound(data: &ArrayData, rows: usize) -> Option<Vec<Buffer>> {
    let (layout, mut buffers) = (arrow_data::layout(data.data_type()), data.buffers().to_vec());
    let BufferSpec::FixedWidth { .. } = layout.buffers.first()? else { return None };
    for (buffer, spec) in buffers.iter_mut().zip(&layout.buffers) {
        if let BufferSpec::FixedWidth { byte_width, .. } = spec {
            *buffer = extended(buffer, rows * byte_width)?;
        }
    }
    Some(buffers)
}

/// With this many bytes before it.
fn extended(buffer: &Buffer, bytes: usize) -> Option<Buffer> {
    let position = buffer.ptr_offset().checked_sub(bytes)?;
    // SAFETY: this lies within the allocation that `buffer` is a slice of, and keeps alive.
    Some(unsafe {
        let start: NonNull<u8> = buffer.data_ptr().add(position);
        Buffer::from_custom_allocation(start, bytes + buffer.len(), Arc::new(buffer.clone()))
    })
}
