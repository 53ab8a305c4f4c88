"""The code that users are shown."""

import os
import re
import subprocess
import sys

import pytest
from live_cell import GOAL, ROOT, TIMEOUT


def python(cell, *arguments, **variables):
    """With no installed package in reach."""
    command, env = [sys.executable, "-S", *arguments], os.environ | variables
    return subprocess.run(
        command, cwd=cell.folder, env=env, capture_output=True, text=True, timeout=TIMEOUT, check=False
    )


def test_the_readmes_ten_lines_move_the_arm(cell):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(code.splitlines()) == 10
    cell.start(address="tls://localhost:7402")
    ended = python(cell, "-c", code, PYTHONPATH=str(ROOT / "python"))
    assert (ended.returncode, ended.stderr) == (0, "")
    position, rejection = ended.stdout.splitlines()
    assert position == f"heavy7 is at {GOAL}"
    assert code.endswith(f"# {rejection}\n")
    assert cell.end_safe() == pytest.approx(GOAL, abs=2e-3)


def test_the_example_planner_runs_from_a_checkout(cell):
    cell.start()
    planner = [ROOT / "examples/planner.py", cell.address, cell.tls, "--lead", "0.6", "--to"]
    ended = python(cell, *planner, "0.1")
    assert (ended.returncode, ended.stderr) == (1, "error: --to needs 7 positions\n")
    ended = python(cell, *planner, *["0.05"] * 7)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert re.fullmatch(r"heavy7 is at( 0\.0(49|50|51)){7}\n", ended.stdout)


def test_the_node_says_what_it_needs_where_there_is_no_ros(cell):
    ended = python(cell, "-m", "armwarden.ros2", PYTHONPATH=str(ROOT / "python"))
    assert ended.returncode == 1
    assert "No module named 'rclpy'. Source a ROS 2 installation" in ended.stderr
