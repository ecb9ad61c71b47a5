//! Arrow arrays in and out of the lazy graph.

mod exporting;
mod importing;
mod random;
mod sharing;

use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use weld::Object;
use weld::arrow::schema::{DataType, Field};

fn apply<'a>(code: &str, arg: &Object<'a>) -> Object<'a> {
    Object::fragment(code, [arg]).unwrap()
}

fn text(object: &Object) -> String {
    format!("{:?}", object.evaluate().unwrap())
}

fn field(data_type: DataType, is_nullable: bool) -> Field {
    Field::new("column", data_type, is_nullable)
}

/// That two arrays are the same rows in the same memory, at every level.
fn assert_same_buffers(found: &ArrayData, own: &ArrayData) {
    let memory = |data: &ArrayData| {
        let bits = |nulls: &NullBuffer| (nulls.buffer().as_ptr(), nulls.offset());
        let nulls = data.nulls().filter(|nulls| nulls.null_count() > 0).map(bits);
        let buffers: Vec<_> = data.buffers().iter().map(|buffer| buffer.as_ptr()).collect();
        (data.data_type().clone(), data.len(), data.offset(), nulls, buffers)
    };
    assert_eq!(memory(found), memory(own));
    for (found, own) in found.child_data().iter().zip(own.child_data()) {
        assert_same_buffers(found, own);
    }
}
