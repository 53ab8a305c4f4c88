//! One module for each command.

pub mod bench;
pub mod certify;
pub mod check;
pub mod demo;
mod detection;
pub mod dynamics;
pub mod idbn;
pub mod init;
pub mod learn;
pub mod operate;
pub mod replay;
pub mod run;
pub mod scan;
pub mod scenario;
pub mod sim;
mod sim_logs;
mod sim_planner;
pub mod verify;

/// The cell that the demo and the scenarios use unless told otherwise. Its thresholds apply only
/// where a script asks for them.
const DEFAULT_CELL: &str = "heavy7-job";

/// The cell that `--cell` names, or the built-in one.
fn simulated_cell(name: Option<&str>) -> Result<armwarden_config::Cell, armwarden_config::CellError> {
    name.map_or_else(|| armwarden_config::Cell::preset(DEFAULT_CELL), armwarden_config::Cell::load)
}
