//! Runs the cases of `tests/conformance` in this process. Its README describes them.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use weld_data::{Literal, Scalar, Type, TypeKind, Value};

use crate::compare::{Tolerance, same, same_multiset};
use crate::engine::{self, Engine, Outcome};

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub program: String,
    inputs: Map<String, Json>,
    expect: Option<Json>,
    error: Option<Phase>,
    rtol: Option<f64>,
    #[serde(default)]
    unordered: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    Compile,
    Run,
}

pub fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance");
    let mut cases: Vec<Case> = Vec::new();
    for entry in fs::read_dir(folder).expect("the folder of cases is readable") {
        let path = entry.expect("the folder of cases is readable").path();
        if path.extension().is_some_and(|extension| extension == "jsonl") {
            let text = fs::read_to_string(&path).expect("a file of cases is readable");
            let parsed = serde_json::Deserializer::from_str(&text).into_iter();
            cases.extend(parsed.map(|case| case.unwrap_or_else(|why| panic!("{path:?}: {why}"))));
        }
    }
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases
}

/// Panics with a list of the cases that `engine` fails.
pub fn assert_passes(engine: &dyn Engine) {
    let cases = cases();
    assert!(!cases.is_empty());
    let failures: Vec<_> = cases.iter().filter_map(|case| case.check(engine).err()).collect();
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}

impl Case {
    /// The error names the case and the first run that fails it.
    pub fn check(&self, engine: &dyn Engine) -> Result<(), String> {
        let fail = |why: String| format!("{}: {why:.400}", self.name);
        let (args, expected) = self.typed_values().map_err(fail)?;
        let tolerance = self.rtol.map_or(Tolerance::Exact, Tolerance::Relative);
        let matches = if self.unordered { same_multiset } else { same };

        for run in engine::runs(engine, &self.program, &args) {
            match (&run.outcome, &expected, self.error) {
                (Outcome::Value(value), Some(expected), _)
                    if matches(expected, value, tolerance) => {}
                (Outcome::Rejected(_), _, Some(Phase::Compile)) => {}
                (Outcome::Failed(_), _, Some(Phase::Run)) => {}
                (outcome, ..) => {
                    let wanted = match &self.expect {
                        Some(json) => json.to_string(),
                        None => format!("the error {:?}", self.error),
                    };
                    return Err(fail(format!(
                        "{}: wanted {wanted:.160}, got {outcome}",
                        run.setting
                    )));
                }
            }
        }
        Ok(())
    }

    /// The arguments and the expected value, read with the types that the program gives them.
    fn typed_values(&self) -> Result<(Vec<Value>, Option<Value>), String> {
        // Without types there is nothing to read, and the engine will give its own compile error.
        let Ok(func) = weld_ir::parse(&self.program) else { return Ok((Vec::new(), None)) };
        let read = |json: &Json, ty| value_of(json, ty).ok_or(format!("{json} is not a {ty}"));
        let args = func
            .params
            .iter()
            .map(|param| read(self.inputs.get(&param.name).unwrap_or(&Json::Null), param.ty));
        let expected = self.expect.as_ref().map(|json| read(json, func.result));
        Ok((args.collect::<Result<_, _>>()?, expected.transpose()?))
    }
}

fn value_of(json: &Json, ty: Type) -> Option<Value> {
    Some(match (ty.kind(), json) {
        (&TypeKind::Scalar(scalar) | &TypeKind::Simd(scalar), _) => {
            literal_of(json, scalar)?.into()
        }
        (TypeKind::Str, _) => Value::Str(bytes_of(json)?),
        (TypeKind::Vec(element), Json::String(text)) => {
            let byte = element.as_scalar().filter(|s| matches!(s, Scalar::I8 | Scalar::U8))?;
            Value::Vec(
                text.bytes().map(|bits| Literal::from_bits(byte, bits.into()).into()).collect(),
            )
        }
        (&TypeKind::Vec(element), Json::Array(items)) => {
            Value::Vec(items.iter().map(|item| value_of(item, element)).collect::<Option<_>>()?)
        }
        (TypeKind::Struct(types), Json::Array(fields)) if types.len() == fields.len() => {
            let fields = fields.iter().zip(types).map(|(field, &ty)| value_of(field, ty));
            Value::Struct(fields.collect::<Option<_>>()?)
        }
        (&TypeKind::Dict(key, value), Json::Array(entries)) => {
            let entry =
                |entry: &Json| Some((value_of(&entry[0], key)?, value_of(&entry[1], value)?));
            Value::Dict(entries.iter().map(entry).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn literal_of(json: &Json, scalar: Scalar) -> Option<Literal> {
    match json {
        Json::Bool(value) if scalar == Scalar::Bool => Some((*value).into()),
        Json::String(name) if scalar.is_float() => Some(Literal::float(scalar, name.parse().ok()?)),
        Json::Number(number) if scalar.is_float() => Some(Literal::float(scalar, number.as_f64()?)),
        Json::Number(number) if scalar.is_integer() => {
            let literal = Literal::from_bits(scalar, number.as_i128()? as u64);
            (literal.as_integer() == number.as_i128()).then_some(literal)
        }
        _ => None,
    }
}

fn bytes_of(json: &Json) -> Option<Vec<u8>> {
    match json {
        Json::String(text) => Some(text.clone().into_bytes()),
        _ => json.as_array()?.iter().map(|byte| Some(byte.as_i64()? as u8)).collect(),
    }
}
