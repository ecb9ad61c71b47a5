//! How typed columns bind. Each case is read from Parquet and from Arrow, whole and in two parts.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{OffsetBuffer, i256};
use arrow_schema::Field;
use parquet::basic::Compression;

use crate::files::{ipc_file, ipc_stream, parquet};
use crate::{Outcome, echo};

fn outcomes(array: impl Array + 'static, element: &str) -> [Outcome; 3] {
    let whole =
        RecordBatch::try_from_iter_with_nullable([("x", Arc::new(array) as _, true)]).unwrap();
    let parts = [whole.slice(0, 1), whole.slice(1, whole.num_rows() - 1)];
    let ty = format!("vec[{element}]");
    [
        echo(&ty, "in.parquet", parquet(&parts, Compression::SNAPPY)),
        echo(&ty, "in.arrows", ipc_stream(&parts, None)),
        echo(&ty, "in.arrow", ipc_file(&[whole], None)),
    ]
}

#[track_caller]
fn binds(array: impl Array + 'static, element: &str, value: &str) {
    for outcome in outcomes(array, element) {
        outcome.prints(value);
    }
}

#[track_caller]
fn refused(array: impl Array + 'static, element: &str, message: &str) {
    for outcome in outcomes(array, element) {
        outcome.refuses(message);
    }
}

#[test]
fn integers_bind_to_any_type_that_holds_them() {
    binds(Int8Array::from(vec![-128, 5]), "i64", "[-128,5]");
    binds(Int16Array::from(vec![255, 0]), "u8", "[255,0]");
    binds(Int32Array::from(vec![1 << 30, -1]), "f32", "[1073741800.0,-1.0]");
    binds(Int64Array::from(vec![i64::MIN, 1]), "i64", "[-9223372036854775808,1]");
    binds(UInt8Array::from(vec![255, 1]), "i16", "[255,1]");
    binds(UInt16Array::from(vec![65535, 1]), "f64", "[65535.0,1.0]");
    binds(UInt32Array::from(vec![u32::MAX, 1]), "u64", "[4294967295,1]");
    binds(UInt64Array::from(vec![u64::MAX, 1]), "u64", "[18446744073709551615,1]");
    refused(Int32Array::from(vec![1, -1]), "u32", "column `x`, row 2: -1 does not fit u32");
    refused(UInt64Array::from(vec![1, u64::MAX]), "i64", "row 2: 18446744073709551615 does not");
    refused(Int64Array::from(vec![1, (1 << 53) + 1]), "f64", "row 2: 9007199254740993 does not");
}

#[test]
fn floats_round_to_floats_and_bind_to_integers_when_whole() {
    binds(Float64Array::from(vec![-0.0, f64::NAN]), "f64", r#"[-0.0,"NaN"]"#);
    binds(Float64Array::from(vec![0.1, f64::INFINITY]), "f32", r#"[0.1,"Infinity"]"#);
    binds(Float32Array::from(vec![0.1, 2.0]), "f64", "[0.10000000149011612,2.0]");
    binds(Float64Array::from(vec![3.0, -4.0]), "i8", "[3,-4]");
    let half = <Float16Type as ArrowPrimitiveType>::Native::from_f32;
    binds(Float16Array::from(vec![half(0.5), half(-2.0)]), "f32", "[0.5,-2.0]");
    refused(Float64Array::from(vec![1.0, 2.5]), "i32", "row 2: 2.5 does not fit i32");
    refused(Float64Array::from(vec![1.0, 1e300]), "f32", "row 2: 1e300 does not fit f32");
}

#[test]
fn decimals_equal_the_literals_with_their_digits() {
    fn decimals<T: DecimalType>(
        digits: Vec<T::Native>,
        precision: u8,
        scale: i8,
    ) -> PrimitiveArray<T> {
        PrimitiveArray::from_iter_values(digits).with_precision_and_scale(precision, scale).unwrap()
    }
    binds(decimals::<Decimal32Type>(vec![7, -35], 5, 2), "f32", "[0.07,-0.35]");
    binds(decimals::<Decimal64Type>(vec![7, -35], 15, 2), "f64", "[0.07,-0.35]");
    binds(decimals::<Decimal128Type>(vec![7, -35], 15, 2), "f64", "[0.07,-0.35]");
    binds(decimals::<Decimal128Type>(vec![7, -35], 4, 2), "f64", "[0.07,-0.35]");
    binds(decimals::<Decimal128Type>(vec![7 * 10i128.pow(28), 1], 38, 30), "f64", "[0.07,1e-30]");
    let huge = i256::from_i128(10).wrapping_pow(60);
    binds(decimals::<Decimal256Type>(vec![huge, i256::ONE], 70, 2), "f64", "[1e+58,0.01]");
    binds(decimals::<Decimal128Type>(vec![1700, -100], 15, 2), "i8", "[17,-1]");
    refused(decimals::<Decimal128Type>(vec![100, -5], 15, 2), "i64", "row 2: -0.05 does not fit");
}

#[test]
fn dates_and_timestamps_are_days() {
    binds(Date32Array::from(vec![8766, -1]), "i32", "[8766,-1]");
    binds(Date32Array::from(vec![8766, -1]), "i64", "[8766,-1]");
    binds(Date64Array::from(vec![86_400_000, -86_400_000]), "i32", "[1,-1]");
    refused(Date64Array::from(vec![0, 43_200_000]), "i32", "row 2: day 0.5 does not fit");
    binds(TimestampSecondArray::from(vec![86_400, -86_400]), "i32", "[1,-1]");
    binds(TimestampMillisecondArray::from(vec![0, -21_600_000]), "f64", "[0.0,-0.25]");
    let zoned =
        TimestampNanosecondArray::from(vec![0, 129_600_000_000_000]).with_timezone("+05:00");
    binds(zoned, "f64", "[0.0,1.5]");
    for element in ["i64", "f32"] {
        refused(TimestampMicrosecondArray::from(vec![0, 1]), element, "a time of day needs f64");
    }
    refused(DurationSecondArray::from(vec![0, 1]), "i64", "store them as numbers");
}

#[test]
fn booleans_and_numbers_and_text_do_not_mix() {
    binds(BooleanArray::from(vec![true, false, true]), "bool", "[true,false,true]");
    refused(BooleanArray::from(vec![true, false]), "i32", "cannot bind to vec[i32]");
    refused(Int32Array::from(vec![0, 1]), "bool", "it holds values of type Int32");
    refused(Int32Array::from(vec![0, 1]), "str", "it holds values of type Int32");
    refused(StringArray::from(vec!["1", "2"]), "i32", "it holds values of type Utf8");
}

#[test]
fn every_kind_of_text_binds() {
    let words = ["é", "", "longer than twelve bytes", "é"];
    let json = r#"["é","","longer than twelve bytes","é"]"#;
    binds(StringArray::from_iter_values(words), "str", json);
    binds(LargeStringArray::from_iter_values(words), "str", json);
    binds(StringViewArray::from_iter_values(words), "str", json);
    binds(BinaryArray::from_iter_values(words), "str", json);
    binds(LargeBinaryArray::from_iter_values(words), "str", json);
    binds(BinaryViewArray::from_iter_values(words), "str", json);
    binds(DictionaryArray::<Int16Type>::from_iter(words), "str", json);
    let pairs = FixedSizeBinaryArray::try_from_iter([b"ab", b"\xff\0"].into_iter()).unwrap();
    binds(pairs, "str", r#"["ab",[255,0]]"#);
    binds(StringArray::from(vec!["é", "a"]), "vec[i8]", "[[-61,-87],[97]]");
    binds(StringArray::from(vec!["é", "a"]), "vec[u8]", "[[195,169],[97]]");
}

#[test]
fn numbers_may_be_dictionary_encoded() {
    let values = Arc::new(Int64Array::from(vec![10, 20]));
    binds(DictionaryArray::new(Int8Array::from(vec![1, 0, 1]), values), "f64", "[20.0,10.0,20.0]");
}

#[test]
fn any_values_may_be_dictionary_encoded() {
    let encoded = |values: ArrayRef| DictionaryArray::new(Int8Array::from(vec![1, 0]), values);
    let prices = Decimal128Array::from(vec![7, 50]).with_precision_and_scale(20, 2).unwrap();
    binds(encoded(Arc::new(prices)), "f64", "[0.5,0.07]");
    let lists =
        ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)]), Some([Some(2)])]);
    let field: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let structs = StructArray::try_from(vec![("a", field)]).unwrap();
    for (values, ty) in
        [(Arc::new(lists) as ArrayRef, "vec[vec[i32]]"), (Arc::new(structs), "vec[{i32}]")]
    {
        let batch = RecordBatch::try_from_iter([("x", Arc::new(encoded(values)) as _)]).unwrap();
        echo(ty, "in.arrow", ipc_file(&[batch], None)).prints("[[2],[1]]");
    }
}

#[test]
fn a_struct_may_start_with_a_boolean_of_its_own() {
    let pair = |a: ArrayRef, b: ArrayRef| StructArray::try_from(vec![("a", a), ("b", b)]).unwrap();
    let numbers = || Arc::new(Int32Array::from(vec![1, 2]));
    let flags = || Arc::new(BooleanArray::from(vec![false, true]));
    let nested = pair(flags(), Arc::new(pair(numbers(), numbers())));
    binds(nested, "{bool, {i32, i32}}", "[[false,[1,1]],[true,[2,2]]]");
    binds(pair(flags(), numbers()), "{bool, {bool, i32}}", "[[true,[false,1]],[true,[true,2]]]");
}

fn lists() -> Vec<Option<Vec<Option<i32>>>> {
    vec![Some(vec![Some(1)]), Some(vec![]), Some(vec![Some(2), Some(300)])]
}

#[test]
fn lists_structs_and_maps_bind() {
    let list = || ListArray::from_iter_primitive::<Int32Type, _, _>(lists());
    binds(list(), "vec[i32]", "[[1],[],[2,300]]");
    binds(
        LargeListArray::from_iter_primitive::<Int32Type, _, _>(lists()),
        "vec[f64]",
        "[[1.0],[],[2.0,300.0]]",
    );
    let points = [[1, 2], [3, 4]].map(|point| Some(point.map(Some)));
    binds(
        FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(points, 2),
        "vec[u8]",
        "[[1,2],[3,4]]",
    );
    refused(list(), "vec[i8]", "row 3: item 2: 300 does not fit i8");

    let names: ArrayRef = Arc::new(StringArray::from(vec!["a", "b", "c"]));
    let records =
        StructArray::try_from(vec![("name", names), ("marks", Arc::new(list()))]).unwrap();
    binds(records.clone(), "{str, vec[i64]}", r#"[["a",[1]],["b",[]],["c",[2,300]]]"#);
    refused(records.clone(), "{str}", "cannot bind to vec[{str}]");
    let item = Arc::new(Field::new_list_field(records.data_type().clone(), false));
    let groups = ListArray::new(item, OffsetBuffer::from_lengths([2, 1]), Arc::new(records), None);
    binds(groups, "vec[{vec[u8], vec[i16]}]", "[[[[97],[1]],[[98],[]]],[[[99],[2,300]]]]");

    let maps = |keys: [&str; 2]| {
        let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
        maps.append(true).unwrap();
        maps.keys().extend(keys.map(Some));
        maps.values().append_slice(&[1, 2]);
        maps.append(true).unwrap();
        maps.finish()
    };
    binds(maps(["b", "a"]), "dict[str, i64]", r#"[[],[["a",2],["b",1]]]"#);
    refused(maps(["a", "a"]), "dict[str, i64]", "row 2: the dictionary has the key \"a\" twice");
}

#[test]
fn a_null_is_refused_at_any_depth() {
    let message = "column `x`, row 2: the value is null";
    refused(Float64Array::from(vec![Some(1.0), None]), "f64", message);
    refused(StringArray::from(vec![Some("a"), None]), "str", message);
    refused(DictionaryArray::<Int8Type>::from_iter([Some("a"), None]), "str", message);
    refused(NullArray::new(2), "i32", "row 1: the value is null");
    let list =
        |second| ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1)]), second]);
    refused(list(None), "vec[i32]", message);
    refused(list(Some(vec![Some(1), None])), "vec[i32]", "row 2: item 2: the value is null");
    let field: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None]));
    refused(StructArray::try_from(vec![("a", field)]).unwrap(), "{i32}", message);
}
