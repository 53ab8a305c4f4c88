//! The drives, the supervisor and the planner as three processes.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Desk, Ended, Process, assert_has, number, shell, wait_for};

const ANY_PORT: &str = "socketcand-listen://127.0.0.1:0";

/// A cell whose simulated drives are running.
pub struct LiveCell {
    drives: Process,
    planner_bus: String,
    pub drive_bus: String,
    /// The far end of that, if it is a ring.
    ring: Option<String>,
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
        Self::on_loopback_with(Desk::new())
    }

    /// The same, for the `cell` on this desk.
    pub fn on_loopback_with(desk: Desk) -> Self {
        Self::on_loopback_under("", desk, "")
    }

    /// The same as a ring, with these `options` for the drives.
    pub fn on_a_loopback_ring(options: &str) -> Self {
        let mut cell = Self::on_loopback_under("", Desk::new(), &format!("--ring {ANY_PORT} {options}"));
        let far_end = cell.drives.logged("the far end of heavy7 on socketcand-listen://");
        Self { ring: Some(format!("socketcand://{far_end}/can0")), ..cell }
    }

    fn on_loopback_under(launcher: &str, desk: Desk, options: &str) -> Self {
        let mut cell: toml::Table = desk.read("cell/cell.toml").parse().unwrap();
        cell.insert("cycle-ms".into(), 20.into());
        for (table, key, ms) in [
            ("planner", "buffer-ms", 160),
            ("planner", "jitter-ms", 500),
            ("planner", "silence-ms", 2000),
            ("drives", "watchdog-ms", 2000),
            ("drives", "feedback-timeout-ms", 2000),
        ] {
            cell[table].as_table_mut().unwrap().insert(key.into(), ms.into());
        }
        desk.write("cell/cell.toml", &cell.to_string());
        let mut drives =
            desk.start_under(launcher, &format!("sim drives cell --json --bus {ANY_PORT} {options}"));
        Self { planner_bus: ANY_PORT.into(), drive_bus: drives.server(), ring: None, drives, desk }
    }

    /// The same, with a network planner on `tcp` or `tls`.
    pub fn on_network(scheme: &str) -> Self {
        Self::on_network_under("", &format!("{scheme}://127.0.0.1:0"))
    }

    /// The same, with the drives started through `launcher` and the planner's port at `address`.
    pub fn on_network_under(launcher: &str, address: &str) -> Self {
        Self { planner_bus: address.into(), ..Self::on_loopback_under(launcher, Desk::new(), "") }
    }

    /// With a network planner on `tcp`, and with the safety I/O nodes of the `cell` on this desk left to the test.
    pub fn without_io(desk: Desk) -> Self {
        Self { planner_bus: "tcp://127.0.0.1:0".into(), ..Self::on_loopback_under("", desk, "--without-io") }
    }

    /// With the planner on `vcan0` and the drives on `vcan1`, and the cell's own timing.
    pub fn on_vcan(desk: Desk) -> Self {
        Self::on_interfaces(desk, "vcan1", "--bus vcan1")
    }

    /// The same, with an adapter of the supervisor's own, `near`, whose frames reach the drives only once it has sent them.
    pub fn behind_an_adapter(desk: Desk) -> Self {
        plug_in("near");
        Self::on_interfaces(desk, "near", "--bus near-cable")
    }

    /// The same with a second adapter, `far`, and these `options` for the drives.
    pub fn on_a_vcan_ring(options: &str) -> Self {
        ["near", "far"].into_iter().for_each(plug_in);
        let options = format!("--bus near-cable --ring far-cable {options}");
        Self { ring: Some("far".into()), ..Self::on_interfaces(Desk::in_memory(), "near", &options) }
    }

    fn on_interfaces(desk: Desk, drive_bus: &str, options: &str) -> Self {
        // Real drives do not wait for the host's other work.
        let mut drives = desk.start_under("chrt --fifo 10", &format!("sim drives cell --json {options}"));
        drives.logged("simulating the drives");
        Self { planner_bus: "vcan0".into(), drive_bus: drive_bus.into(), ring: None, drives, desk }
    }

    /// Start a supervisor, and wait until it has booted every drive.
    pub fn supervise(&self) -> Supervisor {
        self.supervise_under("")
    }

    pub fn supervise_under(&self, launcher: &str) -> Supervisor {
        let Self { planner_bus, drive_bus, .. } = self;
        let ring = self.ring.as_ref().map(|bus| format!("--ring {bus}")).unwrap_or_default();
        let arguments =
            format!("run cell --json --state state --planner {planner_bus} --drives {drive_bus} {ring}");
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
        self.wait_for_speed();
        planner
    }

    pub fn wait_for_speed(&self) {
        self.status_once("the arm to move", |status| {
            joints(status).any(|joint| joint["speed"].as_f64().is_some_and(|speed| speed.abs() > 0.3))
        });
    }

    /// Run `status`, `stop`, `reset` or the like.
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

    /// End the drives, and give their referee's ruling.
    pub fn end(self) -> Value {
        self.drives.end_with(Signal::INT).json()
    }

    /// End the drives, assert that their referee found nothing, and give the arm's true positions.
    #[track_caller]
    pub fn end_safe(self) -> Vec<f64> {
        let ruling = self.end();
        assert_has(&ruling, json!({ "breach": null }));
        assert!(number(&ruling["peak_speed"]) > 0.05, "the arm never moved: {ruling}");
        serde_json::from_value(ruling["positions"].clone()).unwrap()
    }
}

/// Makes the interface `name`, joined to one that is named `name-cable`.
fn plug_in(name: &str) {
    shell(&format!(
        "ip link delete {name} 2>/dev/null; ip link add {name} up type vxcan peer name {name}-cable && ip link set {name}-cable up"
    ));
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
