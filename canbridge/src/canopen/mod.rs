//! CANopen.
