//! Sorts, hashes, formats and allocates on two threads, then spins in a method of `[u8; 4]`.
use std::collections::{BTreeMap, HashMap};
use std::{ptr, thread};

trait Churn {
    fn churn(&mut self);
}

impl Churn for [u8; 4] {
    #[inline(never)]
    fn churn(&mut self) {
        for round in 0..400_000_000_u32 {
            unsafe { ptr::write_volatile(&mut self[0], round as u8) };
        }
    }
}

#[inline(never)]
fn index_words(seed: u64) -> usize {
    let mut words: Vec<String> = (0..300_000_u64)
        .map(|n| format!("{:x}", (n + seed).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect();
    words.sort();
    let lengths: HashMap<&str, usize> = words.iter().map(|word| (&word[..], word.len())).collect();
    lengths.into_iter().collect::<BTreeMap<_, _>>().len()
}

fn main() {
    let worker = thread::spawn(|| index_words(1) + index_words(2));
    let count = index_words(3) + index_words(4) + worker.join().unwrap();
    let mut bytes = [0_u8; 4];
    bytes.churn();
    println!("{} {:?}", count, bytes);
}
