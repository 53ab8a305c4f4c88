//! Writes a recording of this format into `supervisor/recorder/fixtures`, where every later release must open it whole.

use std::error::Error;
use std::fs::File;

use armwarden_config::Cell;
use armwarden_recorder::FORMAT;
use armwarden_scenarios::{Guarding, Script, World};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../supervisor/recorder/fixtures");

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
    let path = format!("{FOLDER}/format-{FORMAT}.mcap");
    world.record(File::create(&path)?)?;
    println!("wrote {path}");
    Ok(())
}
