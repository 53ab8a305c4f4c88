//! Kinematics, dynamics and jerk-limited stops of a fixed-base robot arm.
