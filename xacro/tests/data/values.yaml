plain:
  text: a b
  quoted: "1.5"
  integers: [0, -12, +3, 1_000]
  floats: [1.0, -2., .5, 1.5e-3, 1.5E+3, .inf, -.inf]
  not_floats: [1e-3, 1.5e3, -.5, 0 0 1]
  truths: [true, False, yes, off, y]
  nothing: [~, null]
  empty:
  7: seven
units: [!degrees 90, !degrees -45.5, !radians pi / 3, !meters 2, !millimeters 25, !foot 1, !inches 3]
base: &base {mass: 1, stops: [1, 2, 3]}
other: &other {mass: 5, colour: red}
merged:
  mass: 2
  <<: *base
both: {<<: [*base, *other]}
folded: >
  one
  two
