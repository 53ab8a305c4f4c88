"""What a scanner sees of the empty cell: learning it, and its file. This needs no ROS."""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .scan import Geometry, Scan

VERSION = 1
MARGIN = 0.1  # m by which a range must differ from the background; several times a scanner's noise
STEADY_SHARE = 0.9  # of the scans, in which a reference beam is within that margin
LEAST_REFERENCE_SHARE = 0.25  # of the beams


@dataclass(frozen=True)
class Background:
    geometry: Geometry
    ranges: tuple[float, ...]
    """Each beam's median reading. It is +inf with no return, and NaN where the beam is mostly invalid or too near."""
    references: frozenset[int]
    """The beams with a steady return. If those lose it, the scanner has moved or cannot see."""

    @classmethod
    def learn(cls, scans: Sequence[Scan]) -> "Background":
        """Medians ignore noise, dropouts, and anyone who is in a beam for less than half of the scans."""
        geometry = scans[0].geometry
        if any(scan.geometry != geometry for scan in scans):
            raise ValueError("the scans differ in their frame, beams or limits; is there more than one publisher?")
        ranges, references = [], set()
        for beam, readings in enumerate(zip(*(scan.readings() for scan in scans))):
            usable = [metres for metres in readings if metres > 0]
            median = statistics.median_low(usable) if 2 * len(usable) > len(scans) else math.nan
            ranges.append(median)
            if sum(abs(metres - median) <= MARGIN for metres in usable) >= STEADY_SHARE * len(scans):
                references.add(beam)
        return cls(geometry, tuple(ranges), frozenset(references))

    def __post_init__(self) -> None:
        beams = self.geometry.beams
        if len(self.ranges) != beams or not all(0 <= it < beams and self.ranges[it] > 0 for it in self.references):
            raise ValueError("its ranges do not fit its beams")
        if not 0 < abs(self.geometry.angle_increment) < math.pi or not math.isfinite(self.geometry.angle_min):
            raise ValueError("the scans have no usable `angle_min` and `angle_increment`")
        if len(self.references) <= LEAST_REFERENCE_SHARE * beams:
            raise ValueError(
                f"only {len(self.references)} of {beams} beams have a steady return, so a covered or moved scanner "
                f"could go unnoticed; over {LEAST_REFERENCE_SHARE:.0%} must meet a wall or a fence"
            )

    def save(self, file: Path) -> None:
        # JSON has no infinity or NaN, so each range is text.
        content = {
            "version": VERSION,
            "geometry": asdict(self.geometry),
            "ranges": [f"{metres:.3f}" for metres in self.ranges],
            "references": sorted(self.references),
        }
        file.write_text(json.dumps(content) + "\n")

    @classmethod
    def load(cls, file: Path) -> "Background":
        try:
            content = json.loads(file.read_bytes())
            if content["version"] != VERSION:
                raise ValueError(f"it is not of version {VERSION}")
            ranges = tuple(map(float, content["ranges"]))
            return cls(Geometry(**content["geometry"]), ranges, frozenset(content["references"]))
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{file} is no usable background ({error}); learn it again") from error
