//! The kernel's tests, through its public interface. They use no crate of ours but the dynamics.

mod arms;
mod fuzz;
