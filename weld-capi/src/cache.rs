//! The caches of the lazy graph.

use weld::Stats;

use crate::conf::WeldConf;
use crate::error::WeldError;
use crate::settings::Configured;

#[repr(C)]
struct WeldStats {
    checks: u64,
    compiles: u64,
    hits: u64,
    disk_hits: u64,
    runs: u64,
}

#[unsafe(no_mangle)]
extern "C" fn weld_cache_configure(conf: &WeldConf, error: &mut WeldError) {
    let settings = Configured::from(conf).map(|configured| configured.cache.settings());
    error.record(settings.and_then(|settings| weld::configure_cache(&settings)));
}

#[unsafe(no_mangle)]
extern "C" fn weld_cache_stats() -> WeldStats {
    let Stats { checks, compiles, hits, disk_hits, runs, .. } = weld::stats();
    WeldStats { checks, compiles, hits, disk_hits, runs }
}
