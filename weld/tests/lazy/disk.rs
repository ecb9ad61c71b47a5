//! The cache on disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;

use tempfile::{TempDir, tempdir};
use weld::{CacheSettings, ErrorKind, Fragment, configure_cache, stats};

use crate::threads::on_eight_threads;
use crate::{
    alone, apply, compiled_found_loaded, count_up, evaluate_distinct, role, same_test, shown,
    succeed,
};

fn only_on_disk(dir: &Path, dir_limit: u64) -> CacheSettings {
    CacheSettings { programs: 0, dir: Some(dir.into()), dir_limit }
}

fn new_cache(limit: u64) -> TempDir {
    let dir = tempdir().unwrap();
    configure_cache(&only_on_disk(dir.path(), limit)).unwrap();
    dir
}

/// Every file and folder below `dir`.
fn contents(dir: &Path) -> Vec<PathBuf> {
    let own = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    own.flat_map(|path| [contents(&path), vec![path]].concat()).collect()
}

fn files(dir: &Path) -> Vec<PathBuf> {
    contents(dir).into_iter().filter(|path| path.is_file()).collect()
}

/// Needs each kind of import and table, and a place for its error.
fn evaluate_varied() {
    let code = "|v| let d = result(for(v, dictmerger[i64, f64, +], |b, i, x|
          merge(b, {x % 2L, pow(exp(f64(x * 0L)), 2.0 + f64(x))})));
        {sort(tovec(d), |a, b| compare(b.$0, a.$0)), lookup([\"a\", \"b\"], len(v) - 4L)}";
    assert_eq!(shown(&apply(code, [&count_up(5)])), "{[{1, 2.0}, {0, 3.0}], [98]}");
    let failing = Fragment::new(code).named("other").apply([&count_up(9)]).unwrap();
    assert_eq!(failing.evaluate().unwrap_err().location().unwrap().to_string(), "other:3:54");
}

#[test]
fn a_later_process_compiles_nothing() {
    if let Some(compiles) = role() {
        evaluate_varied();
        return assert_eq!(stats().compiles > 0, compiles == "compiles");
    }
    let dir = tempdir().unwrap();
    let cache = dir.path().join("not/yet/there");
    succeed(same_test("compiles").env("WELD_CACHE_DIR", &cache));
    succeed(same_test("loads").env("WELD_CACHE_DIR", &cache));
    succeed(&mut same_test("compiles"));
    assert!(contents(dir.path()).iter().all(|path| path.metadata().unwrap().mode() & 0o077 == 0));

    // A folder that cannot be made only costs the time to compile.
    succeed(same_test("compiles").env("WELD_CACHE_DIR", &files(&cache)[0]));
}

#[test]
fn processes_share_a_folder_while_they_fill_and_trim_it() {
    if role().is_some() {
        let dir = CacheSettings::default().dir.unwrap();
        configure_cache(&only_on_disk(&dir, 16 * 2500)).unwrap();
        return (0..120).for_each(|round| evaluate_distinct(round % 40));
    }
    let dir = tempdir().unwrap();
    thread::scope(|scope| {
        for mut process in ["writer"; 4].map(same_test) {
            process.env("WELD_CACHE_DIR", dir.path());
            scope.spawn(move || succeed(&mut process));
        }
    });
    let sizes: Vec<_> =
        files(dir.path()).iter().map(|file| file.metadata().unwrap().len()).collect();
    assert!((8..40).contains(&sizes.len()) && sizes.iter().sum::<u64>() <= 16 * 2500, "{sizes:?}");
}

#[test]
fn a_damaged_entry_is_compiled_again_and_replaced() {
    alone(|| {
        let dir = new_cache(u64::MAX);
        evaluate_distinct(2);
        let other = fs::read(&files(dir.path())[0]).unwrap();
        fs::remove_dir_all(dir.path()).unwrap();
        evaluate_distinct(1);
        let file = &files(dir.path())[0];
        let whole = fs::read(file).unwrap();
        let flipped = (0..whole.len()).step_by(97).map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 4;
            bytes
        });
        let cut = [0, 15, 16, whole.len() - 1].map(|len| whole[..len].to_vec());
        for damaged in flipped.chain(cut).chain([other]) {
            fs::write(file, damaged).unwrap();
            assert_eq!(
                compiled_found_loaded(|| [1, 1].into_iter().for_each(evaluate_distinct)),
                [1, 0, 1]
            );
        }
    });
}

#[test]
fn what_others_could_write_is_not_used() {
    alone(|| {
        let dir = new_cache(u64::MAX);
        evaluate_distinct(1);
        fs::set_permissions(&files(dir.path())[0], Permissions::from_mode(0o666)).unwrap();
        assert_eq!(compiled_found_loaded(|| evaluate_distinct(1)), [1, 0, 0]);

        let own = contents(dir.path()).pop().unwrap();
        fs::set_permissions(own, Permissions::from_mode(0o777)).unwrap();
        let error = configure_cache(&only_on_disk(dir.path(), 1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Configuration);
        assert!(error.message().contains("is not private"), "{error}");
        evaluate_distinct(2);
        assert_eq!(files(dir.path()).len(), 1);
    });
}

/// The same symbols cannot be linked twice, so a thread may have to compile what another has loaded.
#[test]
fn threads_may_load_one_entry_at_once() {
    alone(|| {
        let dir = new_cache(u64::MAX);
        evaluate_distinct(1);
        let work = || on_eight_threads(|_| (0..50).for_each(|_| evaluate_distinct(1)));
        let [compiled, _, loaded] = compiled_found_loaded(work);
        assert!(loaded > 0 && compiled + loaded == 400, "{compiled} and {loaded}");
        assert_eq!(files(dir.path()).len(), 1);
    });
}

#[test]
fn a_program_that_calls_c_is_not_saved() {
    extern "C" fn same(x: &i32, result: &mut std::mem::MaybeUninit<i32>) {
        result.write(*x);
    }
    alone(|| {
        let dir = new_cache(u64::MAX);
        // SAFETY: it takes and gives an `i32`.
        let call = unsafe { Fragment::new("cudf[f, i32](4)").function("f", same as *const ()) };
        assert_eq!(shown(&call.apply([]).unwrap()), "4");
        assert!(files(dir.path()).is_empty());
    });
}
