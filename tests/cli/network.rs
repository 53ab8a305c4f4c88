//! The network planner's port, with the simulated arm behind it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio_rustls::rustls;

use crate::harness::{Desk, LiveCell, Supervisor, assert_has, number};
use crate::live::stops_when_its_planner_is_killed;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/planner.py");
const HELLO: &str = r#"{"type":"hello","version":1}"#;

fn connect(supervisor: &Supervisor) -> TcpStream {
    let stream = TcpStream::connect(supervisor.planner_bus.split_once("://").unwrap().1).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

/// A planner on plain TCP that says whatever a test likes.
struct Peer(BufReader<TcpStream>);

impl Peer {
    fn saying(supervisor: &Supervisor, line: &str) -> Self {
        let mut peer = Self(BufReader::new(connect(supervisor)));
        peer.send(line);
        peer
    }

    fn in_control(supervisor: &Supervisor) -> Self {
        let mut peer = Self::saying(supervisor, HELLO);
        assert_has(&peer.line().unwrap(), json!({ "type": "welcome" }));
        peer
    }

    fn send(&mut self, line: impl std::fmt::Display) {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn line(&mut self) -> Option<Value> {
        (&mut self.0).lines().next()?.ok().map(|line| serde_json::from_str(&line).unwrap())
    }

    /// The next line that is not a state, if the connection lasts.
    fn answer(&mut self) -> Option<Value> {
        std::iter::from_fn(|| self.line()).find(|line| line["type"] != "state")
    }

    fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        self.send(line);
        self.answer().unwrap()
    }

    fn state_in(&mut self, mode: &str) -> Value {
        for _ in 0..3000 {
            self.send(json!({ "type": "ping" }));
            let line = self.line().unwrap();
            assert_has(&line, json!({ "type": "state" }));
            if line["mode"] == mode {
                return line;
            }
        }
        panic!("the mode never became {mode}");
    }

    /// Enable at 10 Hz, and give the measured positions.
    fn enable(&mut self) -> Value {
        self.send(json!({ "type": "enable", "period": 0.1 }));
        self.state_in("running")["q"].clone()
    }

    #[track_caller]
    fn assert_dismissed(mut self, code: &str) {
        let last = std::iter::from_fn(|| self.answer()).last().unwrap();
        assert_has(&last, json!({ "type": "refused", "code": code }));
    }
}

fn setpoint(seq: u64, t: f64, q: &Value) -> Value {
    json!({ "type": "setpoint", "seq": seq, "t": t, "q": q })
}

#[test]
fn each_setpoint_gets_a_verdict_and_five_bad_ones_latch_beyond_the_planners_reach() {
    let cell = LiveCell::on_network("tcp");
    let supervisor = cell.supervise();
    let mut peer = Peer::saying(&supervisor, &format!("\u{feff}{HELLO}\r\n"));
    let welcome = peer.answer().unwrap();
    let fingerprint = cell.desk.run("check cell --json").json()["fingerprint"].clone();
    assert_has(&welcome, json!({ "version": 1, "cell": "heavy7", "fingerprint": fingerprint }));
    assert_has(
        &welcome["joints"][6],
        json!({ "name": "joint_7", "upper": 6.05, "speed": 2.0, "jerk": 40.0 }),
    );

    let here = peer.enable();
    assert_has(&peer.ask(setpoint(5, 0.0, &here)), json!({ "type": "verdict", "seq": 5, "violation": null }));
    assert_has(&peer.ask(setpoint(5, 0.1, &here)), json!({ "seq": 5, "code": "replayed" }));
    assert_has(&peer.ask(setpoint(6, -0.1, &here)), json!({ "seq": 6, "code": "reordered" }));
    let mut beyond = here.clone();
    beyond[1] = json!(3.0);
    (1..=5).for_each(|n| peer.send(setpoint(10 + n, 0.1 * n as f64, &beyond)));
    let verdicts: Vec<_> = (1..=5).map(|_| peer.answer().unwrap()).collect();
    let violation = json!({ "rule": "position", "joint": "joint_2", "value": 3.0 });
    assert!((number(&verdicts[0]["violation"]["limit"]) - 1.55).abs() < 1e-4);
    assert_has(&verdicts[0], json!({ "seq": 11, "run": 1, "violation": violation, "shutdown": null }));
    assert_eq!(verdicts[0]["violation"]["reason"], "joint_2 would go to 3 rad (limit 1.55)");
    assert_has(&verdicts[4], json!({ "run": 5, "alarm": true, "shutdown": "violations-in-a-row" }));

    assert_has(&peer.state_in("latched"), json!({ "cause": "violations-in-a-row", "dropped": 0 }));
    assert_has(&peer.ask(json!({ "type": "reset" })), json!({ "code": "unknown-type" }));
    drop(peer);
    let mut peer = Peer::in_control(&supervisor);
    peer.send(json!({ "type": "disable" }));
    assert_has(&peer.ask(json!({ "type": "enable", "period": 0.1 })), json!({ "code": "latched" }));
    cell.operate("reset").exits(0);
    peer.enable();
}

#[test]
fn a_bad_line_is_refused_with_its_reason_and_the_next_is_read() {
    let cell = LiveCell::on_network("tcp");
    let supervisor = cell.supervise();
    for (first, code) in [
        (r#"{"type":"hello","version":2}"#, "version"),
        (r#"{"type":"hello","version":2,"colour":"red"}"#, "version"),
        (r#"{"type":"enable","period":0.1}"#, "hello"),
        ("POST / HTTP/1.1", "malformed"),
    ] {
        Peer::saying(&supervisor, first).assert_dismissed(code);
    }

    let mut peer = Peer::in_control(&supervisor);
    let stream = |fields| format!(r#"{{"type":"setpoint","seq":3,"t":0,"q":[0,0,0,0,0,0,0]{fields}}}"#);
    for (line, code, seq, words) in [
        (stream(&" ".repeat(70_000)[..]), "oversized", None, "65536 bytes"),
        (stream(r#","v":[0,0]"#), "length", Some(3), "`v` has 2 values, and the cell has 7 joints"),
        (stream(r#","qd":[]"#), "unknown-field", Some(3), "`qd`"),
        (stream(r#","t":1"#), "malformed", Some(3), "duplicate field `t`"),
        (stream(r#","v":[NaN]"#), "malformed", None, "column"),
        (stream(r#","v":null"#), "not-running", Some(3), "enable"),
        (r#"{"type":"finish","now":true}"#.into(), "unknown-field", None, "`now`"),
        (r#"{"type":"a\nb"}"#.into(), "unknown-type", None, "`a b`"),
        (r#"{"type":"override"}"#.into(), "malformed", None, "missing field `scale`"),
        (r#"{"type":"override","scale":50}"#.into(), "malformed", None, "from 0 to 1"),
        (r#"{"type":"targets","seq":3,"t":0,"q":[[0]]}"#.into(), "kind", Some(3), "[planner]"),
        (r#"{"type":"trajectory","seq":3,"points":[]}"#.into(), "kind", Some(3), "[planner]"),
        (r#"{"type":"grip","seq":3,"name":"hand","closed":true}"#.into(), "accessory", Some(3), ""),
        (r#"{"type":"enable","period":-1e300}"#.into(), "period", None, "0.001 to 0.1 s"),
        (format!(r#"{{"type":{}"#, "[".repeat(4000)), "malformed", None, ""),
        (r#"["ping"]"#.into(), "malformed", None, "one JSON object"),
        (HELLO.into(), "hello", None, "first line"),
    ] {
        let refusal = peer.ask(line);
        assert_has(&refusal, json!({ "type": "refused", "code": code, "seq": seq }));
        assert!(refusal["reason"].as_str().unwrap().contains(words), "{refusal}");
    }
}

fn cell_with(old: &str, new: &str) -> LiveCell {
    let cell = LiveCell::on_network("tcp");
    cell.desk.edit("cell/cell.toml", old, new);
    cell
}

/// The first joint turns by 0.5 rad from `here`, in 4 s.
fn waypoints(here: &Value) -> Vec<Value> {
    let waypoint = |n: u32| {
        let (x, mut q) = (f64::from(n) / 40.0, here.clone());
        q[0] = json!(number(&q[0]) + 0.5 * x * x * (3.0 - 2.0 * x));
        json!({ "t": 4.0 * x, "q": q })
    };
    (0..=40).map(waypoint).collect()
}

#[test]
fn a_bad_trajectory_is_refused_with_its_reason_and_moves_nothing() {
    let cell = cell_with("trajectories = false", "trajectories = true");
    let supervisor = cell.supervise();
    let mut peer = Peer::in_control(&supervisor);
    let line = |points: &[Value]| json!({ "type": "trajectory", "seq": 1, "points": points });
    assert_has(&peer.ask(line(&waypoints(&json!([0, 0, 0, 0, 0, 0, 0])))), json!({ "code": "not-running" }));
    let here = peer.enable();
    let with = |field: &str, value: Value| {
        let mut points = waypoints(&here);
        points[20][field] = value;
        line(&points)
    };
    for (line, code, words) in [
        (line(&[]), "malformed", "needs a waypoint"),
        (with("t", json!(1.0)), "malformed", "waypoint 20: its `t` is not after"),
        (with("t", json!(1.8e9)), "malformed", "from the start"),
        (with("v", here.clone()), "malformed", "waypoint 20: all waypoints need the same fields"),
        (with("q", json!([0.1])), "length", "`q` has 1 values"),
        (with("positions", json!([])), "unknown-field", "`positions`"),
        (json!({ "type": "trajectory", "seq": 1, "from": 5, "points": [] }), "part", "`from` is 5"),
    ] {
        let refusal = peer.ask(line);
        assert_has(&refusal, json!({ "type": "refused", "code": code, "seq": 1 }));
        assert!(refusal["reason"].as_str().unwrap().contains(words), "{refusal}");
    }
    assert_has(
        &peer.ask(with("q", json!([0.25, 3, 0, 0, 0, 0, 0]))),
        json!({ "status": "rejected", "t": 1.9, "violation": { "joint": "joint_2", "rule": "acceleration" } }),
    );
    assert_has(&cell.status_in("running"), json!({ "violations": 0 }));
    assert!(number(&cell.end()["peak_speed"]) < 1e-3);
}

#[test]
fn a_trajectory_in_parts_obeys_the_operators_override_and_ends_with_its_connection() {
    let cell = cell_with("trajectories = false", "trajectories = true");
    let supervisor = cell.supervise();
    cell.operate("speed 0").exits(0);
    // The override outlasts a restart.
    supervisor.process.end_with(Signal::INT).exits(0);
    let supervisor = cell.supervise();
    let mut peer = Peer::in_control(&supervisor);
    let points = waypoints(&peer.enable());
    peer.send(json!({ "type": "trajectory", "seq": 7, "points": points[..30], "more": true }));
    let accepted = peer.ask(json!({ "type": "trajectory", "seq": 7, "points": points[30..], "from": 30 }));
    assert_has(&accepted, json!({ "seq": 7, "status": "accepted" }));
    let mut state_with = |is_it: fn(&Value) -> bool| {
        (0..3000).map(|_| peer.state_in("running")).find(|state| is_it(&state["trajectory"])).unwrap()
    };
    assert_has(
        &state_with(|it| it["phase"] == "paused"),
        json!({ "speed_scale": 0.0, "trajectory": { "t": 0.0 } }),
    );
    cell.operate("speed 50").exits(0);
    assert_has(&state_with(|it| number(&it["t"]) > 1.2), json!({ "speed_scale": 0.5 }));
    drop(peer);
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "shutdowns": 0 }));
    assert!((0.01..0.49).contains(&cell.end_safe()[0]));
}

#[test]
fn bad_targets_are_refused_and_a_good_one_is_gone_to() {
    let cell = cell_with("input = \"setpoints\"", "input = \"targets\"");
    let supervisor = cell.supervise();
    let mut peer = Peer::in_control(&supervisor);
    let here = peer.enable();
    let line = |seq: u32, period: Option<f64>, q: Value| json!({ "type": "targets", "seq": seq, "t": seq, "period": period, "q": q });
    assert_has(&peer.ask(line(1, None, json!([]))), json!({ "code": "length" }));
    assert_has(&peer.ask(line(2, None, json!([here, here]))), json!({ "code": "malformed" }));
    assert_has(&peer.ask(line(3, Some(0.1), json!([here, [0]]))), json!({ "code": "length" }));
    let turned = |angle: f64| json!([angle, 0, 0, 0, 0, 0, 0]);
    assert_has(&peer.ask(line(4, None, json!([turned(1.0)]))), json!({ "violation": { "rule": "start" } }));
    assert_has(
        &peer.ask(line(5, Some(0.1), json!([here, turned(1.0)]))),
        json!({ "violation": { "rule": "jump" } }),
    );
    assert_has(
        &peer.ask(line(6, Some(0.1), json!([here, turned(0.05)]))),
        json!({ "seq": 6, "violation": null }),
    );
    assert!((0..3000).any(|_| (number(&peer.state_in("running")["q"][0]) - 0.05).abs() < 1e-3));
}

#[test]
fn control_passes_on_when_a_planner_leaves_or_hangs_and_its_answers_do_not() {
    let cell = LiveCell::on_network("tcp");
    let mut supervisor = cell.supervise();
    let unanswerable = vec![setpoint(1, 0.0, &json!([0, 0, 0, 0, 0, 0, 0])).to_string(); 900].join("\n");
    let mut polite = Peer::in_control(&supervisor);
    polite.send(&unanswerable);
    polite.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(std::iter::from_fn(|| polite.answer()).count(), 900);
    Peer::in_control(&supervisor).send(&unanswerable);

    // Enabling asserts that nothing but states arrives.
    let mut hung = Peer::in_control(&supervisor);
    hung.enable();
    Peer::saying(&supervisor, HELLO).assert_dismissed("occupied");
    supervisor.process.logged("lost control: no valid line came for 5s");
    let mut next = Peer::in_control(&supervisor);
    hung.assert_dismissed("silent");
    assert_has(&next.state_in("idle"), json!({ "cause": null }));
    next.enable();
}

#[test]
fn a_flood_that_reads_nothing_loses_control_and_grows_nothing() {
    let cell = LiveCell::on_network("tcp");
    let mut supervisor = cell.supervise();
    let before = supervisor.process.peak_memory();
    for chunk in ["{\"type\":\"?\"}\n", "\n", "an endless line "].map(|piece| piece.repeat(4096)) {
        let mut peer = Peer::in_control(&supervisor);
        let sent = (0..50_000).take_while(|_| peer.0.get_mut().write_all(chunk.as_bytes()).is_ok()).count();
        assert!(sent < 50_000);
        cell.operate("status").exits(0);
    }
    supervisor.process.logged("lost control: it sent more than 2000 lines a second");
    assert!(supervisor.process.peak_memory() < before + (8 << 20));
    Peer::in_control(&supervisor).enable();
    assert!(supervisor.process.end_with(Signal::INT).exits(0).stderr.lines().count() < 200);
}

/// All that a TLS client is told in answer to a hello, if it shows the certificate `own`.
#[expect(deprecated, reason = "ring is the provider that the supervisor has")]
fn told_to(desk: &Desk, supervisor: &Supervisor, own: Option<&str>) -> String {
    let certificate = |name: &str| CertificateDer::from_pem_file(desk.path(&format!("{name}.pem"))).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate("cell/tls/ca")).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = match own {
        None => config.with_no_client_auth(),
        Some(name) => {
            let key = PrivateKeyDer::from_pem_file(desk.path(&format!("{name}.key"))).unwrap();
            config.with_client_auth_cert(vec![certificate(name)], key).unwrap()
        }
    };
    let client = rustls::ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    let (mut stream, mut told) = (rustls::StreamOwned::new(client, connect(supervisor)), String::new());
    _ = writeln!(stream, "{HELLO}\n{}", json!({ "type": "enable", "period": 0.1 }));
    _ = BufReader::new(stream).read_line(&mut told);
    told
}

#[test]
fn only_a_planner_certificate_of_this_cell_gets_in() {
    let cell = LiveCell::on_network("tls");
    cell.desk.run("init foreign --preset heavy7").exits(0);
    cell.desk.run("certify cell --planner second").exits(0);
    let mut supervisor = cell.supervise();
    for (own, reason) in [
        (None, "it showed no certificate"),
        (Some("foreign/tls/planner"), "its certificate was not issued by this cell"),
        (Some("cell/tls/server"), "does not allow extended key usage"),
    ] {
        assert_eq!(told_to(&cell.desk, &supervisor, own), "");
        supervisor.process.logged(reason);
    }
    let mut told = Vec::new();
    _ = Peer::saying(&supervisor, HELLO).0.read_to_end(&mut told);
    assert!(!told.contains(&b'{'));
    supervisor.process.logged("it does not speak TLS");
    assert_has(&cell.status_in("idle"), json!({ "planner_bus": { "received": 0 } }));

    assert!(told_to(&cell.desk, &supervisor, Some("cell/tls/second")).contains("welcome"));
    supervisor.process.logged("the planner \"second\" at 127.0.0.1");
}

#[test]
fn the_simulated_job_runs_over_tls_through_a_crowd_of_stalled_handshakes() {
    let cell = LiveCell::on_network("tls");
    let supervisor = cell.supervise();
    let crowd = || -> Vec<_> {
        let stall = |mut stream: TcpStream| stream.write_all(&[0x16, 3, 1, 9]).map(|()| stream).unwrap();
        (0..100).map(|_| stall(connect(&supervisor))).collect()
    };
    let _before = crowd();
    let planner = cell.set_in_motion(&supervisor);
    let _during = crowd();
    cell.plan(&supervisor, "").end().refuses(&["another planner is in control"]);
    assert_has(&planner.end_with(Signal::INT).exits(0).json(), json!({ "stopped": false }));
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "shutdowns": 0, "denied_frames": 0 }));
    cell.end_safe();
}

#[test]
fn a_planner_that_is_killed_in_motion_stops_the_arm() {
    stops_when_its_planner_is_killed(LiveCell::on_network("tcp"));
}

#[test]
#[ignore = "needs python3"]
fn the_python_example_moves_the_arm_over_tls_with_and_without_lead_but_not_with_a_foreign_certificate() {
    const GOAL: [f64; 7] = [0.3, 0.2, -0.25, 0.4, -0.35, 0.45, -0.5];
    let cell = LiveCell::on_network("tls");
    let mut supervisor = cell.supervise();
    let address = supervisor.planner_bus.clone();
    let plan = |tls: &str, lead: &str, goal: [f64; 7]| {
        let mut python = Command::new("python3");
        python.args([EXAMPLE, &address, tls, "--lead", lead, "--to"]).args(goal.map(|q| q.to_string()));
        cell.desk.spawn(&mut python).end()
    };

    cell.desk.run("init foreign --preset heavy7").exits(0);
    cell.desk.write("foreign/tls/ca.pem", &cell.desk.read("cell/tls/ca.pem"));
    plan("foreign/tls", "0", GOAL).exits(1).logs(&["error: "]);
    supervisor.process.logged("its certificate was not issued by this cell");

    plan("cell/tls", "0", GOAL.map(|q| -q / 2.0)).exits(0).prints(&["heavy7 is at -0.1"]);
    plan("cell/tls", "0.6", GOAL).exits(0);
    assert_has(&cell.status_in("idle"), json!({ "violations": 0, "shutdowns": 0, "denied_frames": 0 }));
    for (position, goal) in cell.end_safe().into_iter().zip(GOAL) {
        assert!((position - goal).abs() < 2e-3, "{position} rad is not {goal}");
    }
}
