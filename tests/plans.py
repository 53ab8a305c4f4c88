"""Writes the plans and streams of other people's planners, as DIRECTORY/0.csv, 1.csv and so on.

    plans.py KIND COUNT DIRECTORY CASE

CASE is JSON: the `urdf`, the `joints` with their `name`, `lower`, `upper`, `speed` and `acceleration`, and a `seed`. KIND is

    via     toppra's time-optimal plans on splines through random poses, at 100 % of the limits
    line    the same on straight lines of the last link, by Pinocchio's kinematics
    near    the same on splines that Coal finds to pass 50 to 150 mm from one of the case's `boxes`
    hand    targets at about 30 Hz with 4,096 counts a turn, from a hand with the case's `haste`
"""

import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio  # type: ignore[import-untyped]
import ruckig  # type: ignore[import-not-found]
import toppra  # type: ignore[import-untyped]
from coal_poses import Arm
from numpy.typing import NDArray

Array = NDArray[np.float64]
Case = dict[str, Any]

WAYPOINT_STEP = 0.1  # s, as MoveIt resamples its plans
COUNT = 2 * np.pi / 4096  # rad


def limits(case: Case, name: str) -> Array:
    return np.array([joint[name] for joint in case["joints"]])


def random_poses(case: Case, random: np.random.Generator, count: int, share: float) -> Array:
    """Within this share of each range, and of a turn."""
    lower, upper = np.maximum(limits(case, "lower"), -np.pi), np.minimum(limits(case, "upper"), np.pi)
    poses: Array = (lower + upper) / 2 + (upper - lower) / 2 * random.uniform(-share, share, (count, len(lower)))
    return poses


def spline(poses: Array) -> Any:
    return toppra.SplineInterpolator(np.linspace(0, 1, len(poses)), poses)


def retimed(case: Case, path: Any, gridpoints: Array | None = None) -> Any:
    bounds = [
        toppra.constraint.JointVelocityConstraint(limits(case, "speed")),
        toppra.constraint.JointAccelerationConstraint(limits(case, "acceleration")),
    ]
    return toppra.algorithm.TOPPRA(bounds, path, gridpoints, parametrizer="ParametrizeConstAccel").compute_trajectory()


def waypoints(case: Case, path: Any) -> Array:
    """Rows of t, q, v and a."""
    plan = retimed(case, path, np.linspace(0, 1, 301))
    times = np.append(np.arange(0, plan.duration - 1e-3, WAYPOINT_STEP), plan.duration)
    return np.column_stack([times, *(plan(times, order) for order in range(3))])


def is_in_range(case: Case, poses: Array) -> bool:
    return bool(np.all(poses > limits(case, "lower") + 0.1) and np.all(poses < limits(case, "upper") - 0.1))


def vias(case: Case, random: np.random.Generator) -> Iterator[Array]:
    while True:
        path = spline(random_poses(case, random, int(random.integers(2, 6)), case.get("share", 0.7)))
        if is_in_range(case, path(np.linspace(0, 1, 100))):
            yield waypoints(case, path)


def lines(case: Case, random: np.random.Generator) -> Iterator[Array]:
    model = pinocchio.buildModelFromUrdf(case["urdf"])
    data, last = model.createData(), model.njoints - 1
    while True:
        poses, way = [random_poses(case, random, 1, 0.6)[0]], random.normal(size=3)
        way *= random.uniform(0.3, 1.5) / np.linalg.norm(way)
        for _ in range(500):
            pinocchio.computeJointJacobians(model, data, poses[-1])
            jacobian = pinocchio.getJointJacobian(model, data, last, pinocchio.LOCAL_WORLD_ALIGNED)
            poses.append(poses[-1] + np.linalg.pinv(jacobian) @ np.append(way / 500, np.zeros(3)))
        # A planner gives up on a line through a singularity.
        if is_in_range(case, np.array(poses)) and np.abs(np.diff(poses, axis=0)).max() < 0.02:
            yield waypoints(case, spline(np.array(poses[::10])))


def nears(case: Case, random: np.random.Generator) -> Iterator[Array]:
    arm = Arm(Path(case["urdf"]), {**case, "joints": [joint["name"] for joint in case["joints"]]})
    zones = [arm.shapes.geometryObjects[pair.second].name == "zone" for pair in arm.shapes.collisionPairs]

    def comes_within(poses: Array, of_zones: float, of_itself: float) -> bool:
        for request, is_zone in zip(arm.shape_data.collisionRequests, zones, strict=True):
            request.security_margin = of_zones if is_zone else of_itself
            request.distance_upper_bound = request.security_margin + 1e-3
        return any(map(arm.collides, poses))

    while True:
        path = spline(random_poses(case, random, int(random.integers(2, 4)), case["share"]))
        poses = path(np.linspace(0, 1, 101))
        is_near = is_in_range(case, poses) and not comes_within(poses[::10], 0.05, -1) and comes_within(poses, 0.15, -1)
        is_clear = is_near and not comes_within(path(np.linspace(0, 1, 601)), 0.05, -1)
        if is_clear and not comes_within(poses, 0, case["self_clearance"]):
            yield waypoints(case, path)


def hand_motion(case: Case, random: np.random.Generator, times: Array) -> Array:
    """Overlapping minimum-jerk reaches and a tremor. At a `haste` of 1 the quickest reach has the job's acceleration."""
    poses = np.tile(random_poses(case, random, 1, 0.0), (len(times), 1))
    begin, goal = 0.5, poses[0].copy()
    while begin < times[-1] - 2.5:
        way = random_poses(case, random, 1, 0.45)[0] - goal
        way *= random.uniform(0.1, 1, len(way))
        needs = [np.sqrt(5.77 * abs(way) / limits(case, "acceleration")), 1.875 * abs(way) / limits(case, "speed")]
        seconds = np.max(needs) * random.uniform(1, 1.6) / case["haste"]
        share = np.clip((times - begin) / seconds, 0, 1)[:, None]
        poses += way * share**3 * (10 - 15 * share + 6 * share**2)
        begin, goal = begin + seconds * random.uniform(0.8, 1.3), goal + way
    tremor: Array = 3e-4 * np.sin(2 * np.pi * random.uniform(6, 10, len(goal)) * times[:, None])
    return poses + tremor


def chased(case: Case, targets: Array, times: Array) -> Array:
    """Where Ruckig has the arm at these even `times`, if it goes for each target as it comes."""
    count = len(case["joints"])
    generator = ruckig.Ruckig(count, times[1] - times[0])
    request, answer = ruckig.InputParameter(count), ruckig.OutputParameter(count)
    request.current_position = list(targets[0, 1:])
    request.max_velocity, request.max_acceleration, request.max_jerk = (
        list(limits(case, name)) for name in ("speed", "acceleration", "jerk")
    )
    # Each joint for itself follows more closely than all in step do.
    request.synchronization = ruckig.Synchronization.No
    poses = [request.current_position]
    for time in times[:-1]:
        request.target_position = list(targets[np.searchsorted(targets[:, 0], time + 1e-9) - 1, 1:])
        generator.update(request, answer)
        answer.pass_to_input(request)
        poses.append(answer.new_position)
    return np.array(poses)


def hands(case: Case, random: np.random.Generator) -> Iterator[tuple[Array, Array, Array]]:
    """The targets, and in each cycle the hand and Ruckig's arm."""
    while True:
        fine = np.arange(0, 20, 0.001)
        motion = hand_motion(case, random, fine)
        # A loop that sleeps is late by some milliseconds, and now and then by a whole period.
        steps = 33 + random.normal(0, 3, 560).round() + 33 * (random.random(560) < 0.02)
        moments = np.append(0, steps.cumsum()).astype(int)
        targets = np.column_stack([fine[moments], (motion[moments] / COUNT).round() * COUNT])
        cycles = slice(0, moments[-1], round(1000 * case["cycle"]))
        times = fine[cycles]
        yield targets, np.column_stack([times, motion[cycles]]), np.column_stack([times, chased(case, targets, times)])


def write(file: Path, rows: Array, joints: int) -> None:
    names = ["t", *(f"{kind}{joint + 1}" for kind in "qva" for joint in range(joints))]
    np.savetxt(file, rows, "%.9f", ",", header=",".join(names[: rows.shape[1]]), comments="")


def main(kind: str, count: str, directory: str, text: str) -> None:
    case, folder = json.loads(text), Path(directory)
    random, joints = np.random.default_rng(case["seed"]), len(case["joints"])
    folder.mkdir()
    if kind == "hand":
        for number, tables in enumerate(itertools.islice(hands(case, random), int(count))):
            for suffix, rows in zip(["", "-hand", "-ruckig"], tables, strict=True):
                write(folder / f"{number}{suffix}.csv", rows, joints)
        return
    plans = {"via": vias, "line": lines, "near": nears}[kind](case, random)
    for number, rows in enumerate(itertools.islice(plans, int(count))):
        write(folder / f"{number}.csv", rows, joints)


if __name__ == "__main__":
    main(*sys.argv[1:])
