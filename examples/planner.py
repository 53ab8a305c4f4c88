#!/usr/bin/env python3
"""Move the arm to a pose, with a stream of timed setpoints. docs/python.md explains the client.

python3 examples/planner.py tls://localhost:7402 cell/tls --to 0.3 0.2 -0.2 0.4 -0.3 0.4 -0.5
"""

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

# So that it runs from a checkout, with nothing installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import armwarden

PERIOD = 0.02  # s between setpoints
PACE = 0.5  # the share of each job limit that a move uses


def move(
    start: Sequence[float], goal: Sequence[float], joints: Sequence[armwarden.Joint]
) -> Iterator[tuple[list[float], list[float]]]:
    """The positions and speeds of a straight move with the least jerk, from rest to rest."""
    ways = [to - at for at, to in zip(start, goal, strict=True)]
    # Such a move of length 1 in 1 s has this peak speed, acceleration and jerk.
    peaks = [1.875, 5.774, 60.0]
    seconds = max(
        (peak * abs(way) / (PACE * (limit or math.inf))) ** (1 / order)
        for way, joint in zip(ways, joints)
        for order, peak, limit in zip([1, 2, 3], peaks, [joint.speed, joint.acceleration, joint.jerk])
    )
    steps = math.ceil(seconds / PERIOD) + 1
    for step in range(steps + 1):
        s = step / steps
        share, speed = s**3 * (10 - 15 * s + 6 * s**2), 30 * (s * (1 - s)) ** 2 / (steps * PERIOD)
        yield [at + share * way for at, way in zip(start, ways)], [speed * way for way in ways]


def plan(address: str, tls: Path, goal: list[float], lead: float) -> None:
    with armwarden.connect(address, tls) as arm:
        if len(goal) != len(arm.cell.joints):
            raise ValueError(f"--to needs {len(arm.cell.joints)} positions")
        with arm.stream(PERIOD, lead) as send:
            for q, v in move(arm.state.q, goal, arm.cell.joints):
                send(q, v)
        print(arm.cell.name, "is at", *(f"{position:.3f}" for position in arm.state.q))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Move the arm to a pose, as a network planner.")
    parser.add_argument("address", help="the supervisor, as tls://HOST:PORT")
    parser.add_argument("tls", type=Path, help="the folder with ca.pem, planner.pem and planner.key")
    parser.add_argument("--to", type=float, nargs="+", required=True, help="each joint's goal, in rad or m")
    parser.add_argument("--lead", type=float, default=0.0, help="how many seconds ahead to send")
    args = parser.parse_args()
    try:
        plan(args.address, args.tls, args.to, args.lead)
    except (armwarden.Refused, armwarden.Rejected, armwarden.Shutdown) as error:
        sys.exit(f"error: {error.reason}")
    except (armwarden.ArmwardenError, ValueError) as error:
        sys.exit(f"error: {error}")
