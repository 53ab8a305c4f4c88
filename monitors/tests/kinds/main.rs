//! Each kind of monitor, on made-up runs and on public data.

mod bus;
mod invariants;
mod modbus;
mod motion;
mod registers;
mod tables;
mod wear;
