"""A planar scan, and where its beams are in the cell's world. This needs no ROS."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

COVER_RANGE = 0.2  # m; whatever is this near hides much of the field, as a cover on the window does


@dataclass(frozen=True)
class Geometry:
    """The fields of a LaserScan that are the same in each scan of one scanner, in rad and m."""

    frame_id: str
    beams: int
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float

    def angle(self, beam: int) -> float:
        """Counterclockwise around the scanner's z axis, from its x axis."""
        return self.angle_min + beam * self.angle_increment


@dataclass(frozen=True)
class Scan:
    t: float
    """When its first beam was measured, in Unix seconds. It is 0 if the driver has set no stamp."""
    geometry: Geometry
    ranges: Sequence[float]

    def readings(self) -> list[float]:
        """The ranges as REP 117 has them: NaN is invalid, -inf is too near, and +inf is no return.

        Older drivers give the limits, or numbers beyond them, instead. Many give 0 for a beam that has failed.
        """
        nearest, farthest = max(self.geometry.range_min, COVER_RANGE), self.geometry.range_max

        def reading(metres: float) -> float:
            if metres == 0:
                return math.nan
            if metres <= nearest:
                return -math.inf
            return math.inf if metres >= farthest else metres

        return [reading(metres) for metres in self.ranges]


@dataclass(frozen=True)
class Pose:
    """Of the scanner's frame in the cell's world."""

    x: float
    y: float
    yaw: float
    """From the world's x axis to the scanner's, counterclockwise from above, in rad."""
    upside_down: bool = False
    """Its z axis points down, so its angles run clockwise."""

    def point(self, angle: float, metres: float) -> tuple[float, float]:
        heading = self.yaw - angle if self.upside_down else self.yaw + angle
        return self.x + metres * math.cos(heading), self.y + metres * math.sin(heading)
