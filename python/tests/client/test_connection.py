import signal
import threading

import pytest
from live_cell import pose

import armwarden


def test_the_welcome_and_the_state_are_typed_values(cell):
    cell.start(address="tcp://127.0.0.1:0")
    with armwarden.connect(cell.address) as arm:
        assert (arm.cell.name, arm.cell.input, arm.cell.trajectories) == ("heavy7", "setpoints", True)
        assert arm.cell.joints[1] == armwarden.Joint("joint_2", "rad", -0.65, 1.55, 1.0, 0.8, 8.0)
        state = arm.state
        assert (state.mode, state.shutdown, state.trajectory, state.speed_scale) == ("idle", None, None, 1)
        assert state.q == pytest.approx(pose(), abs=1e-3)
        assert arm.next_state().t > state.t
        with pytest.raises(armwarden.Timeout, match="the mode is idle"):
            arm.wait_for(lambda state: state.is_enabled, timeout=0.05)
    with pytest.raises(armwarden.Disconnected, match="closed"):
        arm.enable()
    assert "armwarden" not in [thread.name for thread in threading.enumerate()]


def test_a_caller_that_is_busy_keeps_control_and_then_sees_the_present(cell):
    cell.start()
    with armwarden.connect(cell.address, cell.tls) as arm:
        began = arm.state.t
        # Each of these waits a second for its turn. Together they outlast the 5 s that a silent planner is given.
        for _ in range(6):
            with pytest.raises(armwarden.Refused) as refused, armwarden.connect(cell.address, cell.tls):
                pass
            assert refused.value.code == "occupied"
        assert arm.state.t > began + 5
        assert arm.enable().dropped == 0


def test_a_wrong_address_or_certificate_says_what_is_wrong(cell):
    cell.start()
    cell.run("init", "foreign", "--preset", "heavy7")
    cell.run("certify", "cell", "--planner", "second")
    with armwarden.connect(cell.address, cell.tls, certificate="second"):
        cell.supervisor.logged('the planner "second"')

    def assert_fails(address, tls, kind, words):
        with pytest.raises(kind, match=words), armwarden.connect(address, tls):
            pass

    assert_fails(cell.address.removeprefix("tls://"), cell.tls, ValueError, "tls://HOST:PORT")
    assert_fails(cell.address, None, ValueError, "needs the folder")
    assert_fails(cell.address, cell.folder, ValueError, "cannot load .*ca.pem")
    foreign = cell.folder / "foreign/tls"
    assert_fails(cell.address, foreign, armwarden.Disconnected, "certificate verify failed")
    (foreign / "ca.pem").write_text((cell.tls / "ca.pem").read_text())
    assert_fails(cell.address, foreign, armwarden.Disconnected, "connection")
    cell.supervisor.end()
    assert_fails(cell.address, cell.tls, armwarden.Disconnected, "cannot reach")


@pytest.mark.parametrize(("number", "words"), [(signal.SIGKILL, "connection"), (signal.SIGSTOP, "said nothing")])
def test_a_supervisor_that_dies_or_hangs_ends_the_wait(cell, number, words):
    cell.start()
    with armwarden.connect(cell.address, cell.tls) as arm:
        execution = arm.start([60], [pose(0.5)])
        cell.supervisor.child.send_signal(number)
        with pytest.raises(armwarden.Disconnected, match=words):
            execution.wait()
