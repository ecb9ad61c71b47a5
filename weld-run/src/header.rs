//! The C declarations of a program's arguments and result.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use weld::{Module, Scalar, Type, TypeKind};

/// Those of C and C++, and the usual macros, that a parameter could be named.
const RESERVED: &str = "alignas alignof and asm auto bool break case catch char class const constexpr \
    continue default delete do double else enum errno explicit export extern false float for friend goto \
    if inline int linux long mutable namespace new not nullptr operator or private protected public \
    register requires restrict return short signed sizeof static struct switch template this throw true \
    try typedef typeid typename typeof union unix unsigned using virtual void volatile while xor";

struct Header {
    prefix: String,
    text: String,
    names: HashMap<Type, String>,
}

/// Its names start with that of the program's file.
pub fn of(module: &Module, source_name: &str) -> String {
    let stem = Path::new(source_name).file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let prefix = match stem.trim_matches('_') {
        own if own.starts_with(|it: char| it.is_ascii_alphabetic()) => own.into(),
        own => format!("program_{own}"),
    };
    let text = "#pragma once\n#include <stdint.h>\n\n".into();
    let mut header = Header { prefix: prefix.clone(), text, names: HashMap::new() };
    let mut taken: HashSet<_> = RESERVED.split_whitespace().map(String::from).collect();
    let mut fields = Vec::new();
    // Of two parameters with one name the later counts.
    for param in module.params().iter().rev() {
        let mut name = param.name.clone();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        fields.push((param.ty, name));
    }
    let line = |(ty, name): (Type, String)| format!("    {} {name};\n", header.name_of(ty));
    let fields: String = fields.into_iter().rev().map(line).collect();
    let result = header.name_of(module.result_type());
    let arguments = match fields.is_empty() {
        true => String::new(),
        false => format!("typedef struct {{\n{fields}}} {prefix}_arguments;\n"),
    };
    format!("{}\n\n{arguments}typedef {result} {prefix}_result;\n", header.text.trim_end())
}

impl Header {
    /// Declares a type, and first those in it.
    fn name_of(&mut self, ty: Type) -> String {
        if let Some(known) = self.names.get(&ty) {
            return known.clone();
        }
        let vector = |element: &str| format!("const {element} *data; int64_t length;");
        let (kind, fields) = match ty.kind() {
            &TypeKind::Scalar(scalar) => return scalar_name(scalar),
            TypeKind::Str => ("str", vector("char")),
            &TypeKind::Vec(element) => ("vec", vector(&self.name_of(element))),
            TypeKind::Struct(types) => {
                let field = |(at, &ty): (usize, &Type)| format!("{} _{at};", self.name_of(ty));
                ("struct", types.iter().enumerate().map(field).collect::<Vec<_>>().join(" "))
            }
            TypeKind::Dict(..) => ("dict", "void *opaque;".into()),
            _ => {
                ("opaque", format!("uint{}_t opaque[{}];", 8 * ty.align(), ty.size() / ty.align()))
            }
        };
        let name = match ty.kind() {
            TypeKind::Str => format!("{}_str", self.prefix),
            TypeKind::Vec(it) if matches!(it.kind(), TypeKind::Scalar(_) | TypeKind::Str) => {
                format!("{}_vec_{it}", self.prefix)
            }
            _ => format!("{}_{kind}{}", self.prefix, self.names.len()),
        };
        self.text += &format!("typedef struct {{ {fields} }} {name};\n");
        self.names.entry(ty).or_insert(name).clone()
    }
}

fn scalar_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ => format!("{}int{}_t", if scalar.is_signed() { "" } else { "u" }, 8 * scalar.size()),
    }
}
