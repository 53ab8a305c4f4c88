//! Writes this release's recording into `supervisor/recorder/fixtures`, where every later release must open it whole.

use std::error::Error;
use std::fs::File;

use armwarden_config::Cell;
use armwarden_scenarios::{Guarding, Script, World};

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../supervisor/recorder/fixtures/",
    env!("CARGO_PKG_VERSION"),
    ".mcap"
);

const SCRIPT: &str = "format = 1
seconds = 1
pace = 0.8
inject = [
    { at = 0.2, do = 'burst', length = [3, 3], size = [0.1, 0.5] },
    { at = 0.35, do = 'burst', length = [5, 5], size = [0.1, 0.5] },
]";

fn main() -> Result<(), Box<dyn Error>> {
    let mut world =
        World::new(&Cell::preset("heavy7")?, &Script::parse("fixture", SCRIPT)?, Guarding::Full, 0)?;
    // Starting in a hold fills the parts of the state that are empty at rest.
    while world.supervisor().is_some_and(|supervisor| supervisor.status().run == 0) {
        world.step(&mut ());
    }
    world.record(File::create(FIXTURE)?)?;
    println!("wrote {FIXTURE}");
    Ok(())
}
