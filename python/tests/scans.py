"""What a noisy scanner with 360 beams sees in a round room."""

import math
import random

from armwarden.ros2.scan import Geometry

GEOMETRY = Geometry("laser", 360, -math.pi, math.tau / 360, 0.05, 20.0)
WALL = 7.0  # m


def room(changes=None):
    """The ranges of one scan. `changes` gives other ranges by beam, which have the same noise."""
    ranges = [WALL] * GEOMETRY.beams
    for beam, metres in (changes or {}).items():
        ranges[beam] = metres
    return [metres and metres + random.gauss(0, 0.01) for metres in ranges]


def sector(first, beams, metres):
    return dict.fromkeys(range(first, first + beams), metres)
