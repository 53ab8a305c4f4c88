//! Times `Model::classify` over a file's connections, one at a time: the median of the thread's CPU time.

use std::env;
use std::hint::black_box;
use std::time::Duration;

use anyhow::Result;
use armwarden_idbn::{Dataset, Model};
use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 21;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let [model, data] = &arguments[..] else {
        println!("usage: cargo bench --bench idbn -- MODEL DATA");
        return Ok(());
    };
    let (model, examples) = (Model::read(model.as_ref())?, Dataset::read(data.as_ref())?.examples);
    let mut times = [Duration::ZERO; ROUNDS];
    for time in &mut times {
        let start = clock_gettime(ClockId::ThreadCPUTime);
        examples.iter().for_each(|example| _ = black_box(model.classify(black_box(&example.connection))));
        *time = (clock_gettime(ClockId::ThreadCPUTime) - start).try_into()?;
    }
    times.sort();
    println!("{:.0} ns a connection", times[ROUNDS / 2].as_nanos() as f64 / examples.len() as f64);
    Ok(())
}
