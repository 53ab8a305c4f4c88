//! The description of a robot cell that Armwarden supervises.
