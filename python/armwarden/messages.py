"""What the supervisor tells a planner, as typed values. All are in SI units, and in the cell's order of joints."""

import math
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, SupportsFloat

from .errors import Shutdown

Line = dict[str, Any]
"""One JSON object of the protocol."""

Vector = Iterable[SupportsFloat]
"""A list, a tuple or a numpy array of numbers."""


def floats(vector: Vector) -> list[float]:
    """As JSON can hold it."""
    # numpy converts a whole array several times as fast as its elements one by one.
    numbers = list(map(float, vector.tolist() if hasattr(vector, "tolist") else vector))
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f"not every number is finite in {reprlib.repr(numbers)}")
    return numbers


def known_fields(kind: Any, line: Line) -> Line:
    """Those of a line that the dataclass `kind` has. A newer supervisor may send more."""
    return {field.name: line[field.name] for field in fields(kind)}


@dataclass(frozen=True)
class Joint:
    """A joint and its job limits. One that it lacks is None."""

    name: str
    unit: str
    lower: float | None
    upper: float | None
    speed: float
    acceleration: float
    jerk: float | None


@dataclass(frozen=True)
class Accessory:
    """A gripper or an I/O node."""

    name: str
    gripper: bool


@dataclass(frozen=True)
class Cell:
    """The arm, and what its planner may send."""

    name: str
    fingerprint: str
    state_period: float
    joints: tuple[Joint, ...]
    input: str
    """`setpoints` or `targets`."""
    tolerance: float
    trajectories: bool
    accessories: tuple[Accessory, ...]

    @property
    def joint_names(self) -> list[str]:
        return [joint.name for joint in self.joints]

    @classmethod
    def parse(cls, welcome: Line) -> "Cell":
        converted = {
            "name": welcome["cell"],
            "joints": tuple(Joint(**known_fields(Joint, it)) for it in welcome["joints"]),
            "accessories": tuple(Accessory(**known_fields(Accessory, it)) for it in welcome["accessories"]),
        }
        return cls(**known_fields(cls, welcome | converted))


@dataclass(frozen=True)
class Progress:
    """How far the trajectory that plays has come."""

    seq: int
    phase: str
    """`playing` or `paused`."""
    t: float
    """On the trajectory's own clock, which runs slow where the arm is slowed."""


@dataclass(frozen=True)
class State:
    """The supervisor and the arm at one moment."""

    t: float
    """The supervisor's uptime."""
    mode: str
    cause: str | None
    """Why the arm is shut down, if it is. `reason` has that in words."""
    reason: str | None
    q: tuple[float, ...]
    """The measured positions. Like `v` and `tau`, they are empty unless every drive reports."""
    v: tuple[float, ...]
    tau: tuple[float, ...]
    force: tuple[float, ...]
    """On the tool, along the world's axes. Empty without a learned model."""
    sent: tuple[float, ...]
    """The positions that the drives were sent."""
    reduced: bool
    speed_scale: float
    """From 0 to 1: the lowest of the operator's and the planner's overrides, and of what people nearby allow."""
    protective_stop: str | None
    """Why a safety input or the tracker holds the arm, in words. A trajectory is then paused, and resumes by itself."""
    trajectory: Progress | None
    dropped: int

    @property
    def is_enabled(self) -> bool:
        """Whether the drives follow a planner."""
        return self.mode in ("approaching", "running", "holding")

    @property
    def is_busy(self) -> bool:
        """Whether they do, or still brake because it has disabled them."""
        return self.is_enabled or self.mode == "braking"

    @property
    def shutdown(self) -> Shutdown | None:
        """The error for an arm that is shut down."""
        return Shutdown(self.t, self.cause, self.reason or self.cause) if self.cause else None

    @classmethod
    def parse(cls, line: Line) -> "State":
        vectors = {name: tuple(line[name] or ()) for name in ("q", "v", "tau", "force", "sent")}
        progress = line["trajectory"] and Progress(**known_fields(Progress, line["trajectory"]))
        # An older supervisor tells of no protective stop.
        return cls(**known_fields(cls, {"protective_stop": None} | line | vectors | {"trajectory": progress}))
