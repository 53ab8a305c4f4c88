//! The I/O-free core of Armwarden: ports, guard and escalation.
