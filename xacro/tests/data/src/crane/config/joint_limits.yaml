joint_limits:
  slew:
    min_position: !degrees -170
    max_position: !degrees  170
    max_velocity: !degrees 90
    max_effort: 400
  luff:
    min_position: !degrees -90.0
    max_position: !degrees  90.0
    max_velocity: 1.0
    max_effort: 400.0
  elbow:
    min_position: 0
    max_position: 2.0
    max_velocity: 2
    max_effort: 100
