//! Locks and lazy values that a child of `fork` can go on using.
//!
//! A child has only the thread that forked, so a lock that another thread held would stay locked
//! for ever. Here a `fork` waits until no other thread holds one.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{self, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use once_cell::race::OnceBox;

/// Shared by the threads that delay a fork, and held alone by the one that forks.
static GATE: RwLock<()> = RwLock::new(());

thread_local! {
    /// Whether this thread holds the gate. Asking for it again would queue behind a waiting fork.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static CLOSED: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, ()>>>> =
        const { Cell::new(None) };
}

/// Makes a `fork` in any other thread wait until this is dropped. Delays end in reverse order.
/// The host's code must not run meanwhile, since it may wait for the thread that forks.
#[must_use]
pub struct Delay(Option<RwLockReadGuard<'static, ()>>, PhantomData<*const ()>);

pub fn delay() -> Delay {
    let enter = || {
        register_handlers();
        GATE.read().unwrap_or_else(PoisonError::into_inner)
    };
    Delay((!IS_INSIDE.replace(true)).then(enter), PhantomData)
}

impl Drop for Delay {
    fn drop(&mut self) {
        if self.0.is_some() {
            IS_INSIDE.set(false);
        }
    }
}

/// Lets `work`, on a thread of its own that this one waits for, share this thread's delay.
pub fn hand_on<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let is_inside = IS_INSIDE.get();
    move || {
        IS_INSIDE.set(is_inside);
        work()
    }
}

/// Threads may race to do this, since the handlers can run twice.
fn register_handlers() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    extern "C" fn close() {
        if !IS_INSIDE.replace(true) {
            let gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
            CLOSED.set(Some(ManuallyDrop::new(gate)));
        }
    }
    extern "C" fn open() {
        if let Some(gate) = CLOSED.take() {
            drop(ManuallyDrop::into_inner(gate));
            IS_INSIDE.set(false);
        }
    }
    if !IS_DONE.load(Ordering::Acquire) {
        // SAFETY: the handlers only take and release the gate, on the thread that forks.
        unsafe { libc::pthread_atfork(Some(close), Some(open), Some(open)) };
        IS_DONE.store(true, Ordering::Release);
    }
}

/// A mutex that is never held at a `fork`, and that a panic does not poison.
#[derive(Default)]
pub struct Mutex<T>(sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    /// Comes first, so that it is released before the delay.
    guard: sync::MutexGuard<'a, T>,
    _delay: Delay,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Mutex<T> {
        Mutex(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let _delay = delay();
        MutexGuard { guard: self.0.lock().unwrap_or_else(PoisonError::into_inner), _delay }
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// A value that is made on first use. No thread waits for another, so several may make it.
pub struct Lazy<T> {
    value: OnceBox<T>,
    make: fn() -> T,
}

impl<T> Lazy<T> {
    pub const fn new(make: fn() -> T) -> Lazy<T> {
        Lazy { value: OnceBox::new(), make }
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.get_or_init(|| Box::new((self.make)()))
    }
}
