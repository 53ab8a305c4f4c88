//! What `armwarden learn` fits to healthy logs. None of it runs while an arm is supervised.

pub mod job;
pub mod model;
