//! The text that stands for each value.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::Type;

use crate::syntax::is_name;
use crate::{Func, Val};

pub(super) struct Names<'a> {
    func: &'a Func,
    /// Values that go by a constant, a field or an input's name.
    given: FxHashMap<Val, String>,
    /// Follows the initial, to keep made-up names apart from those of the inputs.
    padding: String,
    temporaries: usize,
    /// Whether an input is named `vecbuilder` or `groupbuilder`.
    pub hides_builders: bool,
}

impl<'a> Names<'a> {
    pub fn new(func: &'a Func) -> Self {
        let taken: FxHashSet<_> =
            func.params.iter().filter_map(|param| padding_of(&param.name)).collect();
        let mut padding = String::new();
        while taken.contains(&padding[..]) {
            padding.push('_');
        }
        let hides_builders = func
            .params
            .iter()
            .any(|param| matches!(&param.name[..], "vecbuilder" | "groupbuilder"));
        Names { func, given: FxHashMap::default(), padding, temporaries: 0, hides_builders }
    }

    /// The inputs keep their names, except one that is no name or that a later input hides.
    pub fn inputs(&mut self) -> Vec<String> {
        let params = &self.func.params;
        let last: FxHashMap<_, _> = params.iter().map(|param| &param.name).zip(0..).collect();
        let names = params.iter().map(|param| &param.name).zip(0..).map(|(name, index)| {
            if is_name(name) && last[name] == index { name.clone() } else { self.temporary() }
        });
        names.collect()
    }

    pub fn of(&self, val: Val) -> String {
        self.given.get(&val).cloned().unwrap_or_else(|| {
            let initial = if self.func.values.ty(val).as_builder().is_some() { 'b' } else { 'v' };
            format!("{initial}{}{}", self.padding, val.index())
        })
    }

    pub fn set(&mut self, val: Val, text: String) {
        self.given.insert(val, text);
    }

    pub fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("t{}{}", self.padding, self.temporaries)
    }

    pub fn unused(&self) -> String {
        format!("_{}", self.padding)
    }

    pub fn list(&self, vals: &[Val]) -> String {
        vals.iter().map(|&val| self.of(val)).collect::<Vec<_>>().join(", ")
    }

    /// One expression for any number of values.
    pub fn tuple(&self, vals: &[Val]) -> String {
        match *vals {
            [] => "0".to_owned(),
            [val] => self.of(val),
            _ => format!("{{{}}}", self.list(vals)),
        }
    }

    /// The value of type `ty` with these leaves.
    pub fn pack(&self, ty: Type, leaves: &[Val]) -> String {
        self.pack_all([ty], leaves)
    }

    /// A list of values of these types, whose leaves lie in a row.
    pub fn pack_all(&self, types: impl IntoIterator<Item = Type>, leaves: &[Val]) -> String {
        let mut text = String::new();
        self.write_list(&mut types.into_iter(), &mut leaves.iter().copied(), &mut text);
        text
    }

    fn write_list(
        &self,
        types: &mut dyn Iterator<Item = Type>,
        leaves: &mut impl Iterator<Item = Val>,
        text: &mut String,
    ) {
        for (index, ty) in types.enumerate() {
            text.push_str(if index == 0 { "" } else { ", " });
            if ty.fields().len() == 0 {
                text.extend(leaves.next().map(|val| self.of(val)));
            } else {
                text.push('{');
                self.write_list(&mut ty.fields().map(|(field, _)| field), leaves, text);
                text.push('}');
            }
        }
    }
}

/// The padding with which `name` could be made up: for a value, a builder, a temporary, or a name
/// that is never read.
fn padding_of(name: &str) -> Option<&str> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if stem == name { name.strip_prefix('_') } else { stem.strip_prefix(['v', 'b', 't']) }
}
