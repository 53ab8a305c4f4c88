# The numbers of /joints for one cycle, packed. Each message needs all before it in its file.
#
# They are whole counts, by `counts_per_unit` in /header; `stop` is in sixteens of them. They are postcard's varints:
# two bits for each joint, set if it has a `commanded` and a report, and then each field in turn for every joint, as
# its difference from a forecast. That is the last value for `speed` and `effort`, and `sent` for `commanded`. For the
# others it is the last value plus its last change. The order is `sent`, `commanded`, `position`, `speed`, `effort`,
# `predicted`, `stop`.
uint8[] packed
