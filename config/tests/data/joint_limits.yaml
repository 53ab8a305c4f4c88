default_velocity_scaling_factor: 0.1
default_acceleration_scaling_factor: 0.1
joint_limits:
  rail:
    has_velocity_limits: false
    max_velocity: 0
    has_acceleration_limits: true
    max_acceleration: 2
    has_jerk: false
  shoulder:
    has_position_limits: true
    min_position: -1.571
    max_position: 1.0
    has_velocity_limits: true
    max_velocity: 1.5
    has_acceleration_limits: true
    max_acceleration: 4.0
    has_jerk_limits: true
    max_jerk: 5.21
  elbow:
    has_velocity_limits: true
    max_velocity: 2.5
    has_acceleration_limits: true
    max_acceleration: 5.0
    has_effort_limits: true
    max_effort: 100
  wrist:
    angle_wraparound: true
    max_velocity: 3.01
    max_acceleration: 6.0
    has_jerk_limits: false
    max_jerk: .nan
