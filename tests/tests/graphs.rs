//! Random programs of the whole language as lazy graphs: compiled, and then loaded from disk.

use weld::{CacheSettings, configure_cache, stats};
use weld_tests::graph::Graph;
use weld_tests::random::assert_agrees;

#[test]
fn graphs_agree_with_the_interpreter_from_either_cache() {
    let dir = tempfile::tempdir().unwrap();
    let only_on_disk =
        CacheSettings { programs: 0, dir: Some(dir.path().into()), dir_limit: u64::MAX };
    configure_cache(&only_on_disk).unwrap();

    let (graph, seeds) = (Graph::default(), weld_tests::searched_seeds(200));
    let tally = assert_agrees(seeds.clone(), &graph);
    let count = seeds.clone().count();
    assert!(tally.values > count * 3 / 4 && graph.left_whole() < count / 4, "{tally}");

    let first = stats();
    assert_agrees(seeds, &graph);
    // Those that call C functions are compiled again.
    let (loaded, compiled) =
        (stats().disk_hits - first.disk_hits, stats().compiles - first.compiles);
    assert!(loaded > 3 * compiled, "{loaded} were loaded, and {compiled} compiled");
}
