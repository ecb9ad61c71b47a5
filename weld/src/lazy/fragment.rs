//! Fragments of Weld text, and their checked forms.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use weld_data::Type;
use weld_data::fork::{Lazy, Mutex};
use weld_ir::{Func, Op, Region, Source};
use weld_opt::{Factor, Lineage};

use super::Object;
use super::object::Task;
use super::stats::Event;
use crate::Error;
use crate::cudf::{Addresses, CFunctions};
use crate::few::Few;
use crate::guard::on_large_stack;
use crate::recent::Recent;

/// The statements that are kept: about three thousand small fragments, in about 10 MB.
const MOST_KEPT: usize = 1 << 16;
/// Even an empty fragment takes the memory of this many statements.
const STATEMENTS_PER_FRAGMENT: usize = 12;
/// Text of this length takes about the memory of one statement.
const BYTES_PER_STATEMENT: usize = 128;

static CHECKED: Lazy<Mutex<Recent<Instance, Arc<Checked>>>> =
    Lazy::new(|| Mutex::new(Recent::new(MOST_KEPT)));

/// The text of a lambda that can be applied to [`Object`]s. The types of its parameters may be left
/// out. Its variables, macros and type aliases are its own.
///
/// ```
/// use weld::{Fragment, Object};
///
/// let scale = Fragment::new("|v, factor| map(v, |e| e * factor)").named("scale");
/// let doubled = scale.apply([&Object::new(&[1, 2, 3]), &Object::new(2)])?;
/// assert_eq!(doubled.evaluate()?.get::<&[i32]>()?, [2, 4, 6]);
///
/// let error = scale.apply([&doubled, &Object::new(0.5)]).unwrap_err();
/// assert_eq!(error.location().unwrap().to_string(), "scale:1:26");
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Fragment {
    name: Option<Arc<str>>,
    code: Arc<str>,
    c_functions: CFunctions,
}

impl Fragment {
    /// A fragment that is checked once it is applied.
    pub fn new(code: &str) -> Fragment {
        Fragment { name: None, code: code.into(), c_functions: CFunctions::default() }
    }

    /// What errors and explanations call it, in place of `<fragment>`.
    pub fn named(self, name: &str) -> Fragment {
        Fragment { name: Some(name.into()), ..self }
    }

    /// Lets `cudf` call the functions of loaded libraries and of the process.
    ///
    /// # Safety
    /// As for [`Options::library_functions`](crate::Options::library_functions).
    pub unsafe fn library_functions(mut self) -> Fragment {
        self.c_functions.from_libraries = true;
        self
    }

    /// Lets `cudf` in this fragment call `function` by this name.
    ///
    /// # Safety
    /// As for [`Options::function`](crate::Options::function).
    pub unsafe fn function(mut self, name: &str, function: *const ()) -> Fragment {
        self.c_functions.named.insert(name.into(), function.expose_provenance());
        self
    }

    /// The lazy value of the fragment for one argument for each parameter. Nothing runs yet, but
    /// any mistake in the text is reported now. The value cannot be a builder.
    pub fn apply<'a: 'o, 'o>(
        &self,
        args: impl IntoIterator<Item = &'o Object<'a>>,
    ) -> Result<Object<'a>, Error> {
        let args: Vec<_> = args.into_iter().cloned().collect();
        let types = args.iter().map(Object::ty).collect();
        let checked = Checked::of(Instance { fragment: self.clone(), types })?;
        Ok(Object::with_task(checked.func.result, Task::Fragment(checked), args))
    }

    /// Checks it for arguments of these types.
    pub(crate) fn result_type(&self, types: &[Type]) -> Result<Type, Error> {
        Ok(Checked::of(Instance { fragment: self.clone(), types: types.into() })?.func.result)
    }

    /// The name of each parameter, with its type if the text has that in full.
    ///
    /// ```
    /// use weld::{Fragment, Scalar};
    ///
    /// let params = Fragment::new("|v, k: f32| map(v, |e| e * k)").params()?;
    /// assert_eq!(params, [("v".into(), None), ("k".into(), Some(Scalar::F32.into()))]);
    /// # Ok::<(), weld::Error>(())
    /// ```
    pub fn params(&self) -> Result<Vec<(String, Option<Type>)>, Error> {
        let rejected = |error| Error::compile(error, &self.source());
        on_large_stack(|| weld_ir::parse_params(&self.code).map_err(rejected))
    }

    fn source(&self) -> Source {
        Source::new(self.name().unwrap_or("<fragment>"), &self.code)
    }

    /// Its text.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// Its name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

/// A fragment with the types of its arguments, which decide its IR.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Instance {
    pub fragment: Fragment,
    types: Few<Type>,
}

pub(super) struct Checked {
    pub instance: Instance,
    pub source: Source,
    pub func: Func,
    pub lineage: Lineage,
    /// By the names in `func`.
    pub c_functions: Addresses,
    /// The same by the names in the text.
    written: Addresses,
    /// About how many statements it adds to a program.
    pub size: usize,
    /// If it is a part of the fragment: which, and the arguments that come in pieces.
    pub part: Option<(Part, Vec<bool>)>,
    parts: Mutex<FxHashMap<Vec<bool>, Option<Arc<Parts>>>>,
    hash: u64,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
pub(super) enum Part {
    Piece,
    Ending,
}

/// A fragment as it runs in pieces. See [`weld_opt::Parted`].
pub(super) struct Parts {
    pub piece: Arc<Checked>,
    pub ending: Option<Arc<Checked>>,
    pub is_even: bool,
    pub length: Option<Vec<Factor>>,
    pub needs_place: bool,
}

impl Checked {
    fn of(instance: Instance) -> Result<Arc<Checked>, Error> {
        let kept = CHECKED.lock().get(&instance);
        if let Some(checked) = kept.filter(|checked| checked.is_current()) {
            return Ok(checked);
        }
        let checked = Arc::new(on_large_stack(|| Checked::new(instance.clone()))?);
        CHECKED.lock().insert(instance, checked.clone(), STATEMENTS_PER_FRAGMENT + checked.size);
        Ok(checked)
    }

    fn is_current(&self) -> bool {
        let allowed = &self.instance.fragment.c_functions;
        self.written.iter().all(|(name, &address)| allowed.find(name) == Some(address))
    }

    fn new(instance: Instance) -> Result<Checked, Error> {
        Event::Check.count();
        let Instance { fragment, types } = &instance;
        let source = fragment.source();
        let rejected = |error| Error::compile(error, &source);
        let mut func = weld_ir::parse_fragment(&fragment.code, types).map_err(rejected)?;
        let written = fragment.c_functions.resolve_all(&func).map_err(rejected)?;
        let mut c_functions = Addresses::new();
        name_by_address(&mut func.body, &written, &mut c_functions);

        let mut size = 1 + func.body.params.len() + fragment.code.len() / BYTES_PER_STATEMENT;
        func.body.walk(&mut |_| size += 1);
        Ok(Checked {
            hash: FxBuildHasher.hash_one((&fragment.code, types)),
            instance,
            source,
            lineage: Lineage::of(&func),
            func,
            c_functions,
            written,
            size,
            part: None,
            parts: Mutex::new(FxHashMap::default()),
        })
    }

    /// Nothing if it cannot run in pieces, with those of the arguments that are marked.
    pub fn parts(&self, is_piped: &[bool]) -> Option<Arc<Parts>> {
        if let Some(known) = self.parts.lock().get(is_piped) {
            return known.clone();
        }
        let part = |func: Func, part: Part| {
            debug_assert_eq!(weld_ir::verify(&func).map_err(|error| error.to_string()), Ok(()));
            Arc::new(Checked {
                instance: self.instance.clone(),
                source: self.instance.fragment.source(),
                lineage: Lineage::of(&func),
                func,
                c_functions: self.c_functions.clone(),
                written: self.written.clone(),
                part: Some((part, is_piped.to_vec())),
                parts: Mutex::new(FxHashMap::default()),
                ..*self
            })
        };
        let parts = on_large_stack(|| {
            Ok(weld_opt::part(&self.func, is_piped).map(|parted| {
                let weld_opt::Parted { piece, ending, is_even, length, needs_place } = parted;
                let (piece, ending) =
                    (part(piece, Part::Piece), ending.map(|it| part(it, Part::Ending)));
                Arc::new(Parts { piece, ending, is_even, length, needs_place })
            }))
        });
        // It can always run whole, and that reports a lack of memory.
        let parts = parts.inspect_err(|error| debug_assert!(false, "{error}")).ok()?;
        self.parts.lock().entry(is_piped.to_vec()).or_insert(parts).clone()
    }
}

/// Renames the C functions that `region` calls, since other fragments may mean others by their names.
fn name_by_address(region: &mut Region, written: &Addresses, renamed: &mut Addresses) {
    for stmt in &mut region.stmts {
        if let Op::Cudf { name, .. } = &mut stmt.op {
            let address = written[name];
            *name = format!("{name}_{address:x}").into();
            renamed.insert(name.clone(), address);
        }
        stmt.regions.iter_mut().for_each(|inner| name_by_address(inner, written, renamed));
    }
}

/// Whether they give the same code. So a program serves fragments under any name, and those that
/// were forgotten and checked again.
impl PartialEq for Checked {
    fn eq(&self, other: &Checked) -> bool {
        let (own, others) = (&self.instance, &other.instance);
        (&own.fragment.code, &own.types, &self.c_functions, &self.part)
            == (&others.fragment.code, &others.types, &other.c_functions, &other.part)
    }
}

impl Eq for Checked {}

impl Hash for Checked {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

/// Any thread may be the last to hold it, so this does not recurse on the nesting.
impl Drop for Checked {
    fn drop(&mut self) {
        let mut pending = mem::take(&mut self.func.body.stmts);
        while let Some(stmt) = pending.pop() {
            pending.extend(stmt.regions.into_iter().flat_map(|region| region.stmts));
        }
    }
}
