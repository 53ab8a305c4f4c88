"""Finds what is nearer than the background, or why a scan cannot show that. This needs no ROS."""

import math
from array import array
from itertools import groupby

from .background import MARGIN, Background
from .scan import COVER_RANGE, Pose, Scan

MOST_LOST_SHARE = 0.1  # of the beams
WIDEST_GAP = math.radians(3)  # of lost beams side by side, which is 0.26 m at 5 m
MOST_SHADOWED_SHARE = 0.5  # of the beams


class Blind(Exception):
    """The scan does not show who is there. The reason has no figures, so that it is logged once while it lasts."""


class Foreground:
    def __init__(self, background: Background, pose: Pose) -> None:
        self._background, self._pose = background, pose
        self._last_ranges = b""
        # A beam that grazes an edge has the range of either neighbour, so it is given the span of all three.
        ranges = [math.inf if math.isnan(metres) else metres for metres in background.ranges]
        around = [ranges[max(beam - 1, 0) : beam + 2] for beam in range(len(ranges))]
        self._nearest = [min(three) - MARGIN for three in around]
        self._farthest = [max(three) + MARGIN for three in around]

    def points(self, scan: Scan) -> list[tuple[float, float]]:
        """The x and y in the world of all that is not background. Raises `Blind`."""
        if scan.geometry != self._background.geometry:
            raise Blind("the background is of another scanner: the frame, beams or limits differ; learn it again")
        if scan.t <= 0:
            raise Blind("the scans have no `header.stamp`")
        before, self._last_ranges = self._last_ranges, array("d", scan.ranges).tobytes()
        geometry, learned, references = scan.geometry, self._background.ranges, self._background.references
        points, failed, vanished = [], set(), set()
        for beam, metres in enumerate(scan.readings()):
            if 0 < metres < self._nearest[beam]:
                points.append(self._pose.point(geometry.angle(beam), metres))
            elif metres > self._farthest[beam] and beam in references:
                vanished.add(beam)
            elif not metres > 0 and not math.isnan(learned[beam]):
                failed.add(beam)
                if metres == -math.inf:
                    points.append(self._pose.point(geometry.angle(beam), COVER_RANGE))

        if self._hides_someone(failed, geometry.beams):
            raise Blind("too many beams are invalid or too near; is the scanner's window covered or dirty?")
        if self._hides_someone(vanished | (failed & references), len(references)):
            raise Blind("the background is gone; has the scanner or a fence moved, or does something absorb the beams?")
        if len(points) > MOST_SHADOWED_SHARE * geometry.beams:
            raise Blind("most of the scanner's view is blocked")
        # Last, since a covered scanner's ranges may repeat too.
        if self._last_ranges == before:
            raise Blind("the ranges repeat bit for bit, so the scanner or its driver is frozen")
        return points

    def _hides_someone(self, lost: set[int], among: int) -> bool:
        """Whether the `lost` beams are too great a share of so many, or leave too wide a gap."""
        geometry = self._background.geometry
        runs = (len(list(run)) for is_lost, run in groupby(range(geometry.beams), lost.__contains__) if is_lost)
        return len(lost) > MOST_LOST_SHARE * among or max(runs, default=0) * abs(geometry.angle_increment) > WIDEST_GAP
