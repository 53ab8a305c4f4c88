"""The scanner bridge's logic, which needs no ROS."""

import dataclasses
import math
import random
from math import inf, nan

import pytest
from scans import GEOMETRY, WALL, room, sector

from armwarden.ros2.background import Background
from armwarden.ros2.foreground import Blind, Foreground
from armwarden.ros2.scan import Pose, Scan

# A pillar, an open gate, and the scanner's own bracket.
FIXTURES = sector(20, 10, 3.0) | sector(60, 20, inf) | sector(340, 20, 0.03)


def scan(changes=None, t=1.0, geometry=GEOMETRY):
    return Scan(t, geometry, room(FIXTURES | (changes or {})))


def dropouts():
    return {random.randrange(GEOMETRY.beams): failure for failure in (nan, inf, 0.0)}


@pytest.fixture(scope="module")
def background(tmp_path_factory):
    """Learned while beams drop out, and someone passes. It has been through its file."""
    random.seed(1)
    file = tmp_path_factory.mktemp("scanner") / "background.json"
    Background.learn([scan(dropouts() | sector(170 + step, 8, 2.0)) for step in range(50)]).save(file)
    return Background.load(file)


@pytest.fixture
def foreground(background):
    return Foreground(background, Pose(0.0, 0.0, 0.0))


def test_noise_dropouts_and_grazed_edges_are_nobody(foreground):
    for _ in range(200):
        edges = {beam: random.choice([3.0, 5.0, WALL]) for beam in (19, 20, 29, 30)}
        assert foreground.points(scan(dropouts() | edges)) == []


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        (Pose(0.0, 0.0, 0.0), (0, 2)),
        (Pose(1.0, -3.0, math.pi / 2), (-1, -3)),
        (Pose(1.0, -3.0, math.pi / 2, upside_down=True), (3, -3)),
    ],
)
def test_a_leg_to_the_left_of_the_scanner_is_placed_in_the_world(background, pose, expected):
    assert Foreground(background, pose).points(scan({270: 2.0})) == [pytest.approx(expected, abs=0.05)]


@pytest.mark.parametrize("leg", [{180: 6.8}, {25: 2.8}, {70: 15.0}, {180: -inf}, {180: 0.1}])
def test_someone_is_seen_before_any_background_and_at_the_window(foreground, leg):
    assert len(foreground.points(scan(leg))) == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        *[(sector(0, 360, failure), "covered") for failure in (nan, -inf, 0.0, 0.1)],
        (sector(100, 4, nan), "covered"),
        (dict.fromkeys(range(90, 340, 5), nan), "covered"),
        (sector(0, 360, inf), "background is gone"),
        (sector(100, 4, inf), "background is gone"),
        (sector(100, 4, 21.0), "background is gone"),
        (sector(20, 10, WALL) | sector(26, 10, 3.0), "moved"),
        (sector(90, 200, 0.4), "blocked"),
    ],
)
def test_a_scan_that_could_hide_someone_is_blind(foreground, changes, reason):
    with pytest.raises(Blind, match=reason):
        foreground.points(scan(changes))
    assert foreground.points(scan()) == []


def test_a_frozen_unstamped_or_foreign_scan_is_blind(foreground):
    first = scan({5: nan})
    assert foreground.points(first) == []
    for later, reason in [
        (dataclasses.replace(first, t=2.0), "frozen"),
        (scan(t=0.0), "stamp"),
        (scan(geometry=dataclasses.replace(GEOMETRY, angle_min=0.0)), "another scanner"),
    ]:
        with pytest.raises(Blind, match=reason):
            foreground.points(later)


def test_a_background_that_is_of_no_use_is_refused(tmp_path):
    for failure in (inf, nan, 0.1):
        with pytest.raises(ValueError, match="steady return"):
            Background.learn([scan(sector(0, 300, failure)) for _ in range(9)])
    with pytest.raises(ValueError, match="more than one publisher"):
        Background.learn([scan(), scan(geometry=dataclasses.replace(GEOMETRY, frame_id="rear"))])
    for text in ("", "[]", '{"version": 2}', '{"version": 1}'):
        (tmp_path / "file").write_text(text)
        with pytest.raises(ValueError, match="learn it again"):
            Background.load(tmp_path / "file")
