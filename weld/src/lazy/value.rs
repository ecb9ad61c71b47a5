//! Values that keep alive the memory that they point to.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use weld_data::Type;
use weld_runtime::{Blocks, Reach};

use super::loan::Loan;
use crate::input::Room;
use crate::{Error, Object, Output, View};

/// The value of an [`Object`]. It belongs to no context. Cloning shares it, and
/// each clone keeps its memory alive, apart from what it borrows for `'a`.
///
/// ```
/// use weld::{Evaluated, Object};
///
/// let squares: Evaluated<'static> = {
///     let numbers = Object::from_vec(vec![1, 2, 3]);
///     Object::fragment("|v| map(v, |e| e * e)", [&numbers])?.evaluate()?.clone()
/// };
/// assert_eq!(squares.get::<&[i32]>()?, [1, 4, 9]);
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone)]
pub struct Evaluated<'a> {
    stored: Arc<Stored>,
    data: PhantomData<&'a [u8]>,
}

/// Some addresses, and an owner that alone keeps them valid and unchanged.
type Holding = (Range<usize>, Arc<dyn Send + Sync>);

struct Stored {
    ty: Type,
    bytes: Room,
    memory: Memory,
    host: Option<Arc<dyn Any + Send + Sync>>,
}

/// What values point into. It names no other value, so one never pins a chain of earlier ones.
#[derive(Clone, Default)]
pub(super) struct Memory {
    pub blocks: Blocks,
    pub loans: Vec<Arc<Loan>>,
    /// Whether the values may lead through a C function's buffer, and from there back into this.
    pub has_detours: bool,
}

impl<'a> Evaluated<'a> {
    /// # Safety
    /// `at` points to a value of type `ty` without builders. What that points to is in `memory`,
    /// or else lives for `'a`, and does not change.
    pub(super) unsafe fn new(ty: Type, at: *const u8, memory: Memory) -> Evaluated<'a> {
        // SAFETY: passed on from the caller.
        let bytes = unsafe { Room::copy_of(at, ty.size()) };
        Evaluated { stored: Arc::new(Stored { ty, bytes, memory, host: None }), data: PhantomData }
    }

    /// What a result borrows from it is kept alive by a loan, as for any memory of the host's.
    pub(super) fn of_host(host: Arc<dyn Any + Send + Sync>) -> Evaluated<'a> {
        let memory =
            Memory { loans: vec![Loan::new(None, Box::new(host.clone()))], ..Memory::default() };
        // SAFETY: it copies the one byte.
        let bytes = unsafe { Room::copy_of(&0, 1) };
        let stored = Stored { ty: Object::host_type(), bytes, memory, host: Some(host) };
        Evaluated { stored: Arc::new(stored), data: PhantomData }
    }

    pub(super) fn host(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.stored.host.as_deref()
    }

    pub(super) fn memory(&self) -> &Memory {
        &self.stored.memory
    }

    /// Whether nothing else can read it, or what it points to.
    pub(super) fn is_unique(&self) -> bool {
        Arc::strong_count(&self.stored) == 1 && self.is_sole_owner()
    }

    /// For a node, whose handles carry the lifetime.
    pub(super) fn erased(self) -> Evaluated<'static> {
        Evaluated { stored: self.stored, data: PhantomData }
    }

    /// The type of the value.
    pub fn ty(&self) -> Type {
        self.stored.ty
    }

    /// The value in place, for a caller that learns its type at run time.
    pub fn view(&self) -> View<'_> {
        // SAFETY: it holds no builder, and what it points to lives as long as `self`.
        unsafe { View::new(self.ty(), self.as_ptr()) }
    }

    /// The value as a Rust type, such as `&[f64]`. Fails if that is not its type.
    pub fn get<'s, T: Output<'s>>(&'s self) -> Result<T, Error> {
        self.view().get()
    }

    /// The addresses that it is known to keep valid.
    pub(crate) fn holdings(&self) -> impl Iterator<Item = Holding> {
        let blocks = self.stored.memory.blocks.iter();
        blocks.map(|block| (block.addresses(), block.clone() as _)).chain(self.host_holdings())
    }

    /// Those of its [holdings](Self::holdings) that are buffers of the host's.
    pub(crate) fn host_holdings(&self) -> impl Iterator<Item = Holding> {
        self.stored.memory.loans.iter().flat_map(|loan| {
            loan.known_extent().iter().map(|addresses| (addresses.clone(), loan.clone() as _))
        })
    }

    /// Whether what it points to is memory of a run, which no other value keeps.
    pub fn is_sole_owner(&self) -> bool {
        let Memory { blocks, loans, .. } = &self.stored.memory;
        loans.is_empty() && blocks.are_unshared()
    }

    /// The address of the value, which is laid out as `docs/c-abi.md` says. It stays the same for
    /// as long as any clone lives.
    pub fn as_ptr(&self) -> *const u8 {
        self.stored.bytes.start()
    }
}

impl fmt::Debug for Evaluated<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl Memory {
    /// Adds what these values hold.
    pub fn include(&mut self, values: &[Evaluated<'_>]) {
        let others = || values.iter().map(|value| &value.stored.memory);
        self.blocks.include(others().map(|memory| &memory.blocks));
        self.loans.extend(others().flat_map(|memory| &memory.loans).cloned());
        self.loans.sort_by_key(Arc::as_ptr);
        self.loans.dedup_by_key(|loan| Arc::as_ptr(loan));
        self.has_detours |= others().any(|memory| memory.has_detours);
    }

    /// The part that a value may point into.
    ///
    /// # Safety
    /// `at` points to a live value of type `ty`. Unless this memory has detours, no vector outside
    /// it points into it.
    pub unsafe fn reached_by(&self, ty: Type, at: *const u8) -> Memory {
        // SAFETY: passed on from the caller.
        let Reach { blocks, elsewhere } =
            unsafe { self.blocks.reached_by(ty, at, self.has_detours) };
        let is_reached = |loan: &&Arc<Loan>| elsewhere.iter().any(|range| loan.may_overlap(range));
        let loans = self.loans.iter().filter(is_reached).cloned().collect();
        Memory { blocks, loans, has_detours: self.has_detours && !elsewhere.is_empty() }
    }
}
