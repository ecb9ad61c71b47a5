//! Accounts for the memory and the time that a run uses.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use weld_data::Fault;

use super::Host;

/// A shared count of the bytes in use.
#[derive(Clone)]
pub struct Memory(Rc<Account>);

struct Account {
    used: Cell<usize>,
    limit: usize,
}

impl Memory {
    pub fn new(limit: Option<usize>) -> Memory {
        Memory(Rc::new(Account { used: Cell::new(0), limit: limit.unwrap_or(usize::MAX) }))
    }

    pub fn charge(&self) -> Charge {
        Charge { memory: self.clone(), bytes: 0 }
    }
}

/// Bytes that count as used until this is dropped.
pub struct Charge {
    memory: Memory,
    bytes: usize,
}

impl Charge {
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn add(&mut self, wanted: usize) -> Result<(), Fault> {
        let Account { used, limit } = &*self.memory.0;
        if wanted > limit - used.get() {
            return Err(Fault::MemoryLimit { wanted, limit: *limit });
        }
        used.set(used.get() + wanted);
        self.bytes += wanted;
        Ok(())
    }

    /// Makes room for `more` items, and pays for it first.
    pub fn reserve<T>(&mut self, items: &mut Vec<T>, more: usize) -> Result<(), Fault> {
        if more <= items.capacity() - items.len() {
            return Ok(());
        }
        // Growing by half keeps pushes cheap and wastes at most a third of the limit.
        let capacity = items.len().saturating_add(more.max(items.len() / 2));
        let wanted = (capacity - items.capacity()).saturating_mul(size_of::<T>());
        self.add(wanted)?;
        items.try_reserve_exact(capacity - items.len()).map_err(|_| Fault::OutOfMemory { wanted })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let used = &self.memory.0.used;
        used.set(used.get() - self.bytes);
    }
}

/// Stops a run that is cancelled or out of steps.
pub struct Clock<'a> {
    cancelled: Option<&'a AtomicBool>,
    budget: u64,
    steps: u64,
}

impl<'a> Clock<'a> {
    pub fn new(host: &Host<'a>) -> Clock<'a> {
        Clock { cancelled: host.cancelled, budget: host.step_budget.unwrap_or(u64::MAX), steps: 0 }
    }

    pub fn advance(&mut self, steps: usize) -> Result<(), Fault> {
        self.steps += steps as u64;
        let cancelled = self.cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed));
        if cancelled || self.is_out_of_steps() { Err(Fault::Cancelled) } else { Ok(()) }
    }

    pub fn is_out_of_steps(&self) -> bool {
        self.steps > self.budget
    }
}
