#![no_main]

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target};
use weld_fuzz::{checker, graft};

fuzz_target!(|bytes: &[u8]| checker::check(bytes));

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let changed = graft::mutate(&bytes[..size], seed);
    fill(&mut bytes[..most], &changed)
});

fuzz_crossover!(|stock: &[u8], donor: &[u8], room: &mut [u8], seed: u32| {
    fill(room, &graft::cross(stock, donor, seed))
});

fn fill(room: &mut [u8], text: &[u8]) -> usize {
    let len = text.len().min(room.len());
    room[..len].copy_from_slice(&text[..len]);
    len
}
