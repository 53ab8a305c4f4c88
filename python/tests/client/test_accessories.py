import pytest

import armwarden

ACCESSORIES = """
[[accessory]]
name = "gripper"
node = 20
outputs = [1]
grip-mask = 1
release = "anywhere"

[[accessory]]
name = "lamp"
node = 21
outputs = [2]
"""


def test_what_the_cell_lists_is_passed_on_and_a_part_is_kept_in_a_stop(cell):
    cell.start(tables=ACCESSORIES)
    with armwarden.connect(cell.address, cell.tls) as arm:
        assert arm.cell.accessories == (armwarden.Accessory("gripper", True), armwarden.Accessory("lamp", False))
        arm.enable()
        arm.output("lamp", 1, b"\x01\x02")
        for closed in (True, False, True):
            arm.grip("gripper", closed)
            arm.next_state()
        with pytest.raises(armwarden.Refused, match=r"\[accessory\]"):
            arm.output("lamp", 2, [1])
        with pytest.raises(armwarden.Refused, match=r"\[accessory\]"):
            arm.grip("tongs")

        cell.operate("stop")
        arm.wait_for(lambda state: state.shutdown)
        with pytest.raises(armwarden.Refused, match=r"\[release\]"):
            arm.grip("gripper", closed=False)
