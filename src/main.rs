//! The `armwarden` command.
fn main() {}
