//! Feeds each parser damaged copies of good files. None may panic, and each must take its good files.
//!
//! The tests make a few hundred seeded tries. With `FUZZ_SECONDS` they go on for that long, from `FUZZ_SEED`.

mod targets;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const TRIES: u64 = 150;

/// What tends to break a reader of numbers, and one of words.
const NUMBERS: &str = "0 -0 1 -1 2 9 12 13 64 127 128 255 256 65535 65536 2147483648 4294967295 4294967296 \
    9223372036854775807 18446744073709551615 18446744073709551616 0.5 1e-9 1e-320 1e9 1e15 1e19 1e38 1e300 -1e300 nan inf -inf";
const WORDS: [&str; 16] =
    ["\n", "\r\n", " ", ",", ";", "\"", "#", "=", "[", "]", "<", ">", "é", "\u{feff}", "\0", "0x"];

/// `read` tells whether it took the bytes for good.
fn fuzz(samples: &[impl AsRef<[u8]>], read: impl Fn(&[u8]) -> bool) {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let (mut random, start) = (ChaCha8Rng::seed_from_u64(setting("FUZZ_SEED").unwrap_or(0)), Instant::now());
    let mut pool: Vec<Vec<u8>> = samples.iter().map(|sample| sample.as_ref().into()).collect();
    pool.iter().enumerate().for_each(|(number, sample)| assert!(read(sample), "sample {number} is refused"));
    let (mut tries, mut taken, mut slowest) = (0, 0, Duration::ZERO);
    while setting("FUZZ_SECONDS").map_or(tries < TRIES, |seconds| start.elapsed().as_secs() < seconds) {
        let mut bytes = if random.random() {
            samples.choose(&mut random).unwrap().as_ref()
        } else {
            pool.choose(&mut random).unwrap()
        }
        .to_vec();
        (0..random.random_range(1..4)).for_each(|_| damage(&mut bytes, &mut random));
        let began = Instant::now();
        let Ok(is_taken) = catch_unwind(AssertUnwindSafe(|| read(&bytes))) else {
            let file = tempfile::NamedTempFile::with_prefix("fuzz-").unwrap().keep().unwrap().1;
            std::fs::write(&file, bytes).unwrap();
            panic!("try {tries} panicked, and is kept in {}", file.display());
        };
        (tries, taken, slowest) = (tries + 1, taken + u64::from(is_taken), slowest.max(began.elapsed()));
        // Damage that is taken gets further in when it is damaged again.
        if is_taken {
            pool.insert(random.random_range(0..pool.len()), bytes);
            pool.truncate(256);
        }
    }
    println!("{tries} tries, {taken} taken, the slowest in {slowest:.1?}");
}

fn damage(bytes: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    let at = random.random_range(0..=bytes.len());
    let until =
        |from: usize, ends: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|it| !ends(it)).count();
    let span = at..bytes.len().min(at + (1 << random.random_range(0..7)));
    let line = until(at, |&it| it == b'\n');
    let line = line..until(bytes.len().min(line + 1), |&it| it == b'\n');
    let (range, with): (_, Vec<u8>) = match random.random_range(0..12) {
        0..4 => {
            let digits = until(at, u8::is_ascii_digit);
            let number = NUMBERS.split_whitespace().collect::<Vec<_>>().choose(random).unwrap().as_bytes();
            (digits..until(digits, |it| !it.is_ascii_hexdigit() && *it != b'.'), number.into())
        }
        4 => (at..at, WORDS.choose(random).unwrap().as_bytes().into()),
        5 => (at..bytes.len().min(at + 1), vec![random.random()]),
        6 => (span.clone(), vec![*[0, 0x7F, 0x80, 0xFF].choose(random).unwrap(); span.len()]),
        7 => (span, Vec::new()),
        8 => (at..at, bytes[span].into()),
        9 => (line, Vec::new()),
        10 => (line.start..line.start, bytes[line].into()),
        _ => (at..bytes.len(), Vec::new()),
    };
    bytes.splice(range, with);
}
