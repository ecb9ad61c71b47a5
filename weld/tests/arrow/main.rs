//! Arrow arrays in and out of the lazy graph.

mod exporting;
mod importing;
mod random;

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
