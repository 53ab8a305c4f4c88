//! The drives, the supervisor and the planner as three processes.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Desk, Ended, Process, assert_has, number, wait_for};

const ANY_PORT: &str = "socketcand-listen://127.0.0.1:0";

/// A cell whose simulated drives are running.
pub struct LiveCell {
    drives: Process,
    planner_bus: String,
    drive_bus: String,
    /// Last, so that the drives' log is still there when they are dropped.
    pub desk: Desk,
}

/// `armwarden run`, and where its planner connects.
pub struct Supervisor {
    pub process: Process,
    pub planner_bus: String,
}

impl LiveCell {
    /// On socketcand, with a cycle and timeouts that outlast the stalls of a busy host.
    pub fn on_loopback() -> Self {
        Self::on_loopback_under("")
    }

    fn on_loopback_under(launcher: &str) -> Self {
        let desk = Desk::new();
        for (old, new) in [
            ("cycle-ms = 4", "cycle-ms = 20"),
            ("# buffer-ms = 6", "buffer-ms = 160"),
            ("# silence-ms = 100", "silence-ms = 2000"),
            ("# watchdog-ms = 200", "watchdog-ms = 2000"),
            ("# feedback-timeout-ms = 100", "feedback-timeout-ms = 2000"),
        ] {
            desk.edit("cell/cell.toml", old, new);
        }
        let mut drives = desk.start_under(launcher, &format!("sim drives cell --json --bus {ANY_PORT}"));
        Self { planner_bus: ANY_PORT.into(), drive_bus: drives.server(), drives, desk }
    }

    /// The same, with a network planner on `tcp` or `tls`.
    pub fn on_network(scheme: &str) -> Self {
        Self::on_network_under("", &format!("{scheme}://127.0.0.1:0"))
    }

    /// The same, with the drives started through `launcher` and the planner's port at `address`.
    pub fn on_network_under(launcher: &str, address: &str) -> Self {
        let cell = Self { planner_bus: address.into(), ..Self::on_loopback_under(launcher) };
        cell.desk.edit("cell/cell.toml", "jitter-ms = 50 ", "jitter-ms = 500");
        cell
    }

    /// With the planner on `vcan0` and the drives on `vcan1`, and the preset's own timing.
    pub fn on_vcan() -> Self {
        let desk = Desk::in_memory();
        let mut drives = desk.start("sim drives cell --json --bus vcan1");
        drives.logged("simulating the drives");
        Self { planner_bus: "vcan0".into(), drive_bus: "vcan1".into(), drives, desk }
    }

    /// Start a supervisor, and wait until it has booted every drive.
    pub fn supervise(&self) -> Supervisor {
        self.supervise_under("")
    }

    pub fn supervise_under(&self, launcher: &str) -> Supervisor {
        let Self { planner_bus, drive_bus, .. } = self;
        let arguments = format!("run cell --json --state state --planner {planner_bus} --drives {drive_bus}");
        let mut process = self.desk.start_under(launcher, &arguments);
        process.logged("the control thread has");
        let planner_bus =
            if planner_bus == ANY_PORT { process.server() } else { process.logged("planner on ") };
        self.status_once("every drive to report", |status| joints(status).all(|joint| !joint.is_null()));
        Supervisor { process, planner_bus }
    }

    /// Start `sim planner` with these options.
    pub fn plan(&self, supervisor: &Supervisor, options: &str) -> Process {
        self.desk.start(&format!("sim planner cell --json --bus {} {options}", supervisor.planner_bus))
    }

    /// Start the pick-and-place job, and wait until it has the arm at speed.
    pub fn set_in_motion(&self, supervisor: &Supervisor) -> Process {
        let planner = self.plan(supervisor, "");
        self.status_once("the arm to move", |status| {
            joints(status).any(|joint| number(&joint["speed"]).abs() > 0.3)
        });
        planner
    }

    /// Run `status`, `stop` or `reset`.
    pub fn operate(&self, command: &str) -> Ended {
        self.desk.run(&format!("{command} --state state"))
    }

    /// The first status in this mode.
    #[track_caller]
    pub fn status_in(&self, mode: &str) -> Value {
        self.status_once(mode, |status| status["mode"] == mode)
    }

    #[track_caller]
    pub fn status_once(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || Some(self.operate("status --json").json()).filter(&holds))
    }

    /// End the drives, assert that their referee found nothing, and give the arm's true positions.
    #[track_caller]
    pub fn end_safe(self) -> Vec<f64> {
        let ruling = self.drives.end_with(Signal::INT).exits(0).json();
        assert_has(&ruling, json!({ "breach": null }));
        assert!(number(&ruling["peak_speed"]) > 0.05, "the arm never moved: {ruling}");
        serde_json::from_value(ruling["positions"].clone()).unwrap()
    }
}

/// What each drive reports in a status.
fn joints(status: &Value) -> impl Iterator<Item = &Value> {
    status["joints"].as_array().unwrap().iter().map(|joint| &joint["measured"])
}

/// Assert that every joint stands still, with its torque removed.
#[track_caller]
pub fn assert_put_down(status: &Value) {
    let is_down =
        |joint: &Value| joint["state"] != "operation-enabled" && number(&joint["speed"]).abs() < 0.01;
    assert_eq!(joints(status).filter(|joint| is_down(joint)).count(), 7, "{status:#}");
}
