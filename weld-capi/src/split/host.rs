//! Values that only the host can look into, and its split types for them.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::sync::Arc;

use weld::split::{Extent, Outcome, SplitType};
use weld::{Error, ErrorKind, Object};

use crate::error::{WeldError, null, utf8};
use crate::object::{Release, WeldObject};

type Pointer = *mut c_void;

/// `weld_split_type_t`.
#[repr(C)]
pub struct WeldSplitType {
    kind: *const c_char,
    name: *const c_char,
    methods: Methods,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Methods {
    measure: Option<unsafe extern "C" fn(Pointer, &mut i64, &mut i64)>,
    split: Option<unsafe extern "C" fn(Pointer, i64, i64) -> Pointer>,
    merge: Option<unsafe extern "C" fn(*const Pointer, usize) -> Pointer>,
    equal: Option<unsafe extern "C" fn(Pointer, Pointer) -> c_int>,
    release: Option<unsafe extern "C" fn(Pointer)>,
}

#[derive(Clone)]
pub struct HostSplit {
    pub kind: Arc<str>,
    pub name: String,
    methods: Methods,
}

pub struct HostValue {
    pub pointer: Pointer,
    kind: Arc<str>,
    _release: Option<Release>,
    /// What a piece was split from, and so may point into. It is dropped after the piece.
    _whole: Option<Arc<HostValue>>,
}

// SAFETY: the ABI lets any number of threads read such a value, and nothing changes it.
unsafe impl Send for HostValue {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostValue {}

impl HostValue {
    pub fn of<'o>(object: &'o Object<'_>) -> Option<&'o Arc<HostValue>> {
        object.as_host()
    }

    /// The host's functions trust that they get their own kind.
    pub fn of_kind<'o>(object: &'o Object<'_>, kind: &str) -> Result<&'o Arc<HostValue>, String> {
        match HostValue::of(object) {
            Some(value) if *value.kind == *kind => Ok(value),
            Some(other) => Err(format!("is a host({}), not a host({kind})", other.kind)),
            None => Err(format!("is no host({kind})")),
        }
    }
}

impl HostSplit {
    /// # Safety
    /// Its names are null or strings, and its functions do what the ABI asks.
    pub unsafe fn new(ty: &WeldSplitType, index: usize) -> Result<HostSplit, Error> {
        let field = |name: &str| format!("the `{name}` of split type {}", index + 1);
        // SAFETY: passed on from the caller.
        let text = |text, name| unsafe { utf8(text, &field(name), ErrorKind::Annotation) };
        let (kind, name) = (text(ty.kind, "kind")?.into(), text(ty.name, "name")?.into());
        ty.methods.merge.ok_or_else(|| null(field("merge")))?;
        Ok(HostSplit { kind, name, methods: ty.methods })
    }

    /// Takes over a value that the host has made, unless it is null.
    pub fn adopt(
        &self,
        pointer: Pointer,
        whole: Option<Arc<HostValue>>,
    ) -> Option<Object<'static>> {
        let (pointer, kind) = (Some(pointer).filter(|it| !it.is_null())?, self.kind.clone());
        let _release = Release::new(self.methods.release, pointer);
        Some(Object::from_host(Arc::new(HostValue { pointer, kind, _release, _whole: whole })))
    }

    fn value<'o>(&self, object: &'o Object<'_>) -> Outcome<&'o Arc<HostValue>> {
        Ok(HostValue::of_kind(object, &self.kind).map_err(|flaw| format!("the value {flaw}"))?)
    }
}

impl SplitType for HostSplit {
    fn name(&self) -> String {
        format!("{} of {}", self.name, self.kind)
    }

    fn measure(&self, value: &Object<'_>) -> Outcome<Extent> {
        let measure = self.methods.measure.ok_or("its `measure` is NULL")?;
        let (mut rows, mut row_bytes) = (0, 0);
        // SAFETY: the value is alive, and of this kind.
        unsafe { measure(self.value(value)?.pointer, &mut rows, &mut row_bytes) };
        match (rows.try_into(), row_bytes.try_into()) {
            (Ok(rows), Ok(row_bytes)) => Ok(Extent { rows, row_bytes }),
            _ => Err(format!("its `measure` gave {rows} rows of {row_bytes} bytes").into()),
        }
    }

    fn split<'a>(&self, value: &Object<'a>, rows: Range<usize>) -> Outcome<Object<'a>> {
        let (split, whole) = (self.methods.split.ok_or("its `split` is NULL")?, self.value(value)?);
        // SAFETY: the value is alive and of this kind, and the rows are among those measured.
        let piece = unsafe { split(whole.pointer, rows.start as i64, rows.end as i64) };
        Ok(self.adopt(piece, Some(whole.clone())).ok_or("its `split` gave NULL")?)
    }

    fn merge<'a>(&self, pieces: Vec<Object<'a>>) -> Outcome<Object<'a>> {
        let merge = self.methods.merge.expect("it was checked");
        let pointers = pieces.iter().map(|piece| Ok(self.value(piece)?.pointer));
        let pointers = pointers.collect::<Outcome<Vec<_>>>()?;
        // SAFETY: the pieces are alive, and of this kind.
        let whole = unsafe { merge(pointers.as_ptr(), pointers.len()) };
        Ok(self.adopt(whole, None).ok_or("its `merge` gave NULL")?)
    }

    fn difference(&self, whole: &Object<'_>, merged: &Object<'_>) -> Outcome<Option<String>> {
        let equal = self.methods.equal.ok_or("its `equal` is NULL, and the checker needs it")?;
        // SAFETY: both are alive, and of this kind.
        let is_equal = unsafe { equal(self.value(whole)?.pointer, self.value(merged)?.pointer) };
        Ok((is_equal == 0).then(|| "`equal` gave 0".into()))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_host(
    kind: *const c_char,
    pointer: Pointer,
    release: Option<unsafe extern "C" fn(Pointer)>,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    WeldObject::record(error, || {
        let pointer = Some(pointer).filter(|it| !it.is_null()).ok_or_else(|| null("the value"))?;
        let _release = Release::new(release, pointer);
        // SAFETY: the host passes a string.
        let kind = unsafe { utf8(kind, "the kind", ErrorKind::Signature) }?.into();
        Ok(Object::from_host(Arc::new(HostValue { pointer, kind, _release, _whole: None })))
    })
}
