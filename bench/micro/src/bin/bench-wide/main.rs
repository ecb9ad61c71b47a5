//! The Rust side of `bench/wide`: runs one case on request, for `bench/cells/outside.py`.
//!
//! Each line of input is a number of calls, and the answer is the milliseconds that they took.
//! With 0 it makes one call, and saves the result in the folder of the inputs.

mod cases;
mod columns;

use std::io;
use std::time::Instant;

use columns::Folder;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, path] = &arguments[..] else {
        return Err("usage: bench-wide FAMILY/CASE FOLDER".into());
    };
    let folder = Folder::new(path);
    let call = cases::load(name, &folder)?;
    println!("0");
    for line in io::stdin().lines() {
        let calls: u32 = line?.parse()?;
        folder.keep_results(calls == 0);
        let start = Instant::now();
        for _ in 0..calls.max(1) {
            call()?;
        }
        let elapsed = start.elapsed().saturating_sub(folder.time_spent_saving());
        println!("{}", elapsed.as_secs_f64() * 1e3);
    }
    Ok(())
}
