"""A simulated arm behind the real supervisor."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ARMWARDEN = Path(os.environ.get("ARMWARDEN", ROOT / "target/debug/armwarden")).resolve()
TIMEOUT = 60  # s for anything, on a loaded host

GOAL = [0.3, 0.2, -0.2, 0.4, -0.3, 0.4, -0.5]

# A cycle and timeouts that outlast the stalls of a busy host.
PATIENT = {
    "cycle-ms": 20,
    "planner.buffer-ms": 160,
    "planner.jitter-ms": 500,
    "planner.silence-ms": 2000,
    "drives.watchdog-ms": 2000,
    "drives.feedback-timeout-ms": 2000,
}


def wait_for(what, find):
    """The first true value that `find` gives."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := find()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return found


def pose(first=0.0, second=0.0):
    """Of a seven-joint arm, with only its first two joints turned."""
    return [first, second, 0.0, 0.0, 0.0, 0.0, 0.0]


class Process:
    """A program in the background, with its output in files."""

    def __init__(self, folder, name, command, **options):
        self.name, self.stdout, self.stderr = name, folder / f"{name}.out", folder / f"{name}.err"
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.child = subprocess.Popen(command, cwd=folder, stdout=stdout, stderr=stderr, **options)

    def logged(self, pattern):
        def find():
            has_ended = self.child.poll() is not None
            match = re.search(pattern, self.stderr.read_text())
            assert match or not has_ended, f"{self.name} ended without saying {pattern!r}"
            return match

        return wait_for(pattern, find)

    def end(self, number=signal.SIGINT):
        self.child.send_signal(number)
        return self.child.wait(TIMEOUT)

    def close(self):
        """Kill it, and print its log for pytest to show if the test has failed."""
        self.end(signal.SIGKILL)
        print(f"--- {self.name}\n{self.stderr.read_text()}")


class LiveCell(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.tls, self.tracker_tls = folder, folder / "cell/tls", folder / "cell/tls-tracker"

    def start_with_tracker(self):
        """The preset with a scanner, and with simulated safety inputs that demand nothing."""
        self.start("heavy7-people", settings={"tracker.address": "tls://127.0.0.1:0", "tracker.timeout-ms": 1000})
        self.tracker_address = self.supervisor.logged(r"tracker on (\S+)\n")[1]
        return self

    def start(self, preset="heavy7", address="tls://127.0.0.1:0", settings=None, tables=""):
        """`settings` are by table and key, as `planner.input`, and `tables` are added to cell.toml."""
        self.run("init", "cell", "--preset", preset)
        file = self.folder / "cell/cell.toml"
        text = file.read_text()
        for name, value in (PATIENT | {"planner.trajectories": True} | (settings or {})).items():
            table, _, key = name.rpartition(".")
            text = re.sub(rf"^{key} =.*\n", "", text, flags=re.MULTILINE)
            heading = rf"^\[{table}\].*\n" if table else r"\A"
            text, count = re.subn(heading, rf"\g<0>{key} = {json.dumps(value)}\n", text, flags=re.MULTILINE)
            assert count == 1, name
        file.write_text(f"{text}\n{tables}")
        if "\n[tracker]" in text:
            self.run("certify", "cell", "--tracker", "tracker", "--replace")

        bus = "socketcand-listen://127.0.0.1:0"
        self.drives = self.spawn("drives", [ARMWARDEN, "sim", "drives", "cell", "--json", "--bus", bus])
        self.bus = "socketcand://{}/can0".format(self.drives.logged(r"socketcand-listen://(\S+)\n")[1])
        self.address = address
        self.supervise()
        return self

    def supervise(self):
        """Start a supervisor, at the address of any earlier one, and wait until every drive reports."""
        command = [ARMWARDEN, "run", "cell", "--json", "--state", "state"]
        self.supervisor = self.spawn("supervisor", [*command, "--planner", self.address, "--drives", self.bus])
        self.supervisor.logged("the control thread has")
        self.address = self.supervisor.logged(r"planner on (\S+)\n")[1]
        wait_for("every drive to report", lambda: all(joint["measured"] for joint in self.status()["joints"]))

    def spawn(self, name, command, **options):
        return self.enter_context(contextlib.closing(Process(self.folder, name, command, **options)))

    def run(self, *arguments):
        """The output of a command. A finding, such as a latched arm, is no failure."""
        ended = subprocess.run(
            [ARMWARDEN, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=TIMEOUT, check=False
        )
        assert ended.returncode in (0, 1), ended.stderr
        return ended.stdout

    def operate(self, *command):
        return self.run(*command, "--state", "state")

    def status(self):
        return json.loads(self.operate("status", "--json"))

    def status_in(self, mode):
        return wait_for(mode, lambda: (status := self.status())["mode"] == mode and status)

    def end_safe(self):
        """Assert that the arm comes to rest with no violation or breach, and give its true positions."""
        status = self.status_in("idle")
        assert (status["violations"], status["shutdowns"]) == (0, 0)
        self.drives.end()
        ruling = json.loads(self.drives.stdout.read_text())
        assert ruling["breach"] is None
        return ruling["positions"]
