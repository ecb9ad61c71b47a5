//! Writes the first inputs of a target into a folder: `fuzz-seeds TARGET FOLDER`.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let [_, target, folder] = &env::args().collect::<Vec<_>>()[..] else {
        return Err(io::Error::other("the arguments are a target and a folder"));
    };
    let seeds = match &**target {
        "deserialize" => weld_fuzz::deserialize::seeds(),
        _ => weld_fuzz::programs(),
    };
    fs::create_dir_all(folder)?;
    let write = |(number, seed)| fs::write(Path::new(folder).join(format!("seed-{number}")), seed);
    seeds.iter().enumerate().try_for_each(write)
}
