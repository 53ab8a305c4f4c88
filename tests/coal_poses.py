"""Prints poses of an arm as JSON, each with whether Coal finds its meshes in collision.

    coal_poses.py URDF CASE

CASE is JSON: the driven `joints`, the `boxes` to keep out of as sizes and centres, and groups of links that `may_touch`.
Half of the poses are `uniform` over the ranges. The others are `near` contact, as many on each side of it.
"""

import json
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import coal  # type: ignore[import-untyped]
import numpy as np
import pinocchio  # type: ignore[import-untyped]
from numpy.typing import NDArray

POSES = 1000
# Leaves two poses about a milliradian apart.
BISECTIONS = 12

Pose = NDArray[np.float64]


class Arm:
    """Pinocchio's kinematics and Coal's meshes."""

    def __init__(self, urdf: Path, case: dict[str, Any]) -> None:
        self.joints: list[str] = case["joints"]
        self.model = pinocchio.buildModelFromUrdf(str(urdf))
        kind = pinocchio.GeometryType.COLLISION
        self.shapes = pinocchio.buildGeomFromUrdf(self.model, str(urdf), kind, package_dirs=[str(urdf.parent)])
        elements = {joint.attrib["name"]: joint for joint in ElementTree.parse(urdf).findall("joint")}
        self.mimics = {name: it.attrib for name, joint in elements.items() for it in joint.findall("mimic")}
        limits = [elements[name].find("limit[@lower]") for name in self.joints]
        self.ranges = np.array([[-np.pi, np.pi] if it is None else [it.get("lower"), it.get("upper")] for it in limits], float)

        links = list(enumerate(self.shapes.geometryObjects))
        for index, one in links:
            for other_index, other in links[:index]:
                bodies = [self.body(it.parentJoint) for it in (one, other)]
                names = {self.model.frames[it.parentFrame].name for it in (one, other)}
                is_neighbour = any(a in (b, self.body(self.model.parents[b])) for a, b in (bodies, bodies[::-1]))
                if not is_neighbour and not any(names <= set(group) for group in case["may_touch"]):
                    self.shapes.addCollisionPair(pinocchio.CollisionPair(index, other_index))
        moving = [index for index, it in links if self.body(it.parentJoint) != 0]
        for size, centre in case["boxes"]:
            place = pinocchio.SE3(np.eye(3), np.array(centre, float))
            box = self.shapes.addGeometryObject(pinocchio.GeometryObject("zone", 0, 0, place, coal.Box(*size)))
            for index in moving:
                self.shapes.addCollisionPair(pinocchio.CollisionPair(index, box))
        self.data, self.shape_data = self.model.createData(), self.shapes.createData()

    def body(self, joint: int) -> int:
        """The nearest joint toward the base that is not locked."""
        name = self.model.names[joint]
        moves = self.mimics.get(name, {"joint": name})["joint"] in self.joints
        return joint if moves or joint == 0 else self.body(self.model.parents[joint])

    def configuration(self, pose: Pose) -> Pose:
        driven, positions = dict(zip(self.joints, pose, strict=True)), []
        for name, joint in list(zip(self.model.names, self.model.joints, strict=True))[1:]:
            mimic = self.mimics.get(name, {"joint": name})
            q = driven.get(mimic["joint"], 0.0) * float(mimic.get("multiplier", 1)) + float(mimic.get("offset", 0))
            positions += [q] if joint.nq == 1 else [np.cos(q), np.sin(q)]
        return np.array(positions)

    def collides(self, pose: Pose) -> bool:
        arguments = self.model, self.data, self.shapes, self.shape_data, self.configuration(pose)
        return bool(pinocchio.computeCollisions(*arguments, True))


def main(urdf: str, case: str) -> None:
    arm, random = Arm(Path(urdf), json.loads(case)), np.random.default_rng(0)
    lower, upper = arm.ranges.T
    uniform = [(pose, arm.collides(pose)) for pose in random.uniform(lower, upper, (POSES, len(arm.joints)))]
    free, colliding = ([pose for pose, collides in uniform if collides == kind] for kind in (False, True))
    near = []
    for _ in range(POSES // 2):
        ends = [poses[random.integers(len(poses))] for poses in (free, colliding)]
        for _ in range(BISECTIONS):
            middle = (ends[0] + ends[1]) / 2
            ends[arm.collides(middle)] = middle
        near += [(ends[0], False), (ends[1], True)]
    kinds = {"uniform": uniform, "near": near}
    print(json.dumps({kind: [(list(pose), collides) for pose, collides in poses] for kind, poses in kinds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
