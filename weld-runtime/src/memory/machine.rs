//! How much memory the process may use.

use sysinfo::{
    MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System, get_current_pid,
};
use weld_data::fork::Lazy;

/// The bytes of the machine, of the process's cgroup, or of its address space, whichever is least.
pub fn usable_memory() -> Option<usize> {
    static BYTES: Lazy<Option<u64>> = Lazy::new(measure);
    BYTES.map(|bytes| bytes as usize)
}

fn measure() -> Option<u64> {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let (mut system, pid) = (System::new_with_specifics(ram).ok()?, get_current_pid().ok()?);
    let own = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(own, false, ProcessRefreshKind::nothing().without_tasks());
    let limits = system.process(pid).and_then(|process| process.cgroup_limits());
    Some(limits.map_or(system.total_memory(), |limits| limits.total_memory).min(address_space()))
}

fn address_space() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes only to `limit`, and not if it fails.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur
}
