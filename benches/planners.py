#!/usr/bin/env python3
"""Times a trajectory's check beside toppra's retiming, and a step of target following beside Ruckig's C++ update.

    benches/planners.py CELL_FOLDER...

It needs tests/requirements.txt and a C++ compiler. Targets are timed in the cells that have seven joints.
"""

import statistics
import subprocess
import sys
import tempfile
import timeit
import tomllib
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import toppra  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
import plans

RUCKIG = "ruckig-0.19.4"


def output(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def ours(kind: str, cell: Path, rows: plans.Array, joints: int, folder: Path) -> float:
    plans.write(folder / "rows.csv", rows, joints)
    bench = ["cargo", "bench", "--quiet", "--manifest-path", str(ROOT / "Cargo.toml"), "--bench", "planners", "--"]
    return float(output(*bench, kind, cell, folder / "rows.csv"))


def compile_ruckig(folder: Path) -> Path:
    output("pip", "download", "-q", "--no-deps", "--no-binary", "ruckig", "-d", folder, RUCKIG.replace("-", "=="))
    output("tar", "xf", folder / f"{RUCKIG}.tar.gz", "-C", folder)
    sources = [it for name in ("brake", "position", "velocity") for it in (folder / RUCKIG).glob(f"src/*/{name}*.cpp")]
    flags = ["-std=c++20", "-O3", "-march=native", "-DNDEBUG", "-fno-math-errno", f"-I{folder / RUCKIG}/include"]
    output("c++", *flags, ROOT / "benches/ruckig.cpp", *sources, "-o", folder / "ruckig")
    return folder / "ruckig"


def case_of(cell: Path) -> plans.Case:
    settings = tomllib.loads((cell / "cell.toml").read_text())
    urdf = ElementTree.parse(cell / settings["robot"]["urdf"])
    joints = []
    for joint in settings["joint"]:
        (limit,) = urdf.findall(f"joint[@name='{joint['name']}']/limit")
        ends = {end: float(limit.attrib[end]) for end in ("lower", "upper")}
        # Without a jerk of the job's, the supervisor steers with that of its stops.
        joints.append({**ends, "jerk": 8 * joint["hard"]["acceleration"], **joint["job"]})
    return {"joints": joints, "cycle": settings["cycle-ms"] / 1000, "haste": 0.95, "share": 0.5}


def time_trajectory(cell: Path, case: plans.Case, folder: Path) -> None:
    """Both get the same waypoints, of the time-optimal plan of 50 that is nearest to 10 s."""
    rows = min(islice(plans.vias(case, np.random.default_rng(0)), 50), key=lambda it: abs(it[-1, 0] - 10))
    joints = len(case["joints"])
    path = toppra.SplineInterpolator(rows[:, 0] / rows[-1, 0], rows[:, 1 : 1 + joints])
    theirs = statistics.median(timeit.repeat(lambda: plans.retimed(case, path), number=1, repeat=21))
    mine = ours("trajectory", cell, rows, joints, folder)
    print(
        f"{cell.name}, a trajectory of {rows[-1, 0]:.1f} s: {1e3 * mine:.2f} ms,",
        f"toppra {1e3 * theirs:.2f} ms, {theirs / mine:.1f}x",
    )


def time_targets(cell: Path, case: plans.Case, folder: Path, ruckig: Path) -> None:
    uneven, hand, _ = next(plans.hands(case, np.random.default_rng(0)))
    limits = [plans.limits(case, name) for name in ("speed", "acceleration", "jerk")]
    for rate, rows in [("in each cycle", hand), ("at 30 Hz", uneven)]:
        text = " ".join(map(str, np.concatenate([[case["cycle"]], *limits, rows.ravel()])))
        mine = ours("targets", cell, rows, 7, folder)
        in_step, apart = (float(output(ruckig, *flags, text=text)) for flags in ([], ["unsynchronised"]))
        print(
            f"{cell.name}, targets {rate}: {1e6 * mine:.2f} µs, Ruckig {1e6 * in_step:.2f} µs, {in_step / mine:.1f}x;",
            f"unsynchronised {1e6 * apart:.2f} µs, {apart / mine:.1f}x",
        )


def main(*cells: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ruckig = compile_ruckig(folder)
        for cell in (Path(it).resolve() for it in cells):
            case = case_of(cell)
            time_trajectory(cell, case, folder)
            if len(case["joints"]) == 7:
                time_targets(cell, case, folder, ruckig)


if __name__ == "__main__":
    main(*sys.argv[1:])
