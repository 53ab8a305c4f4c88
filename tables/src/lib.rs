//! Joint logs and tables as people save them.
//!
//! [`Table`] finds the header of a CSV file and reads numbers from its rows, in constant memory.
//! [`JointLog`] and [`StateTable`] stand on it, and [`TableWriter`] writes results.
//!
//! ```
//! use armwarden_tables::{JointLog, LogKind, Table};
//!
//! let text = "Palletising, line 2\nTime [s];Q1 [rad]\n0;1,5\n0,01;1,51\n";
//! let log = JointLog::new(Table::from_reader("plan.csv", text.as_bytes())?, &["base"])?;
//! assert_eq!(log.kind(), LogKind::Plan);
//! let last = log.last().unwrap()?;
//! assert_eq!((last.t, last.command.unwrap()[0]), (0.01, 1.51));
//! # Ok::<(), armwarden_tables::Error>(())
//! ```

mod error;
mod header;
mod joints;
mod log;
mod number;
mod replace;
mod rows;
mod states;
mod table;
mod units;
mod unread;
mod writer;

pub use error::Error;
pub use header::{Column, HEADER_SEARCH_ROWS};
pub use joints::{JointValues, MAX_JOINTS};
pub use log::{JointLog, LogKind, Sample};
pub use replace::{cannot_write, folder_of, replace_file};
pub use rows::MAX_ROW_BYTES;
pub use states::{State, StateTable};
pub use table::{MAX_COLUMNS, Row, Table, unpacked};
pub use writer::TableWriter;
