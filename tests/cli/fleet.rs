//! What a fleet needs of `run`: metrics, a structured log, and systemd.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use nix::sys::ptrace;
use nix::sys::wait::{WaitPidFlag, waitpid};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Desk, LiveCell, Process, assert_has, number, wait_for};

/// A supervisor with nothing on its buses.
const RUN: &str = "run cell --state state --planner socketcand-listen://127.0.0.1:0 --drives socketcand-listen://127.0.0.1:0";
const SCRAPE: &str = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";

fn metrics_address(supervisor: &mut Process) -> String {
    supervisor.logged("metrics on http://").split_once('/').unwrap().0.into()
}

/// The answer, or as much of it as came before the connection was reset.
fn ask(address: &str, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut answer));
    answer
}

fn scrape(address: &str) -> String {
    let body =
        |answer: String| Some(answer.strip_prefix("HTTP/1.1 200")?.split_once("\r\n\r\n")?.1.to_owned());
    wait_for("the metrics", || body(ask(address, SCRAPE)))
}

#[track_caller]
fn value(metrics: &str, name: &str) -> f64 {
    let line = metrics.lines().find_map(|line| line.strip_prefix(&format!("armwarden_{name} ")));
    line.unwrap_or_else(|| panic!("no {name} in\n{metrics}")).parse().unwrap()
}

#[test]
fn metrics_and_the_json_log_tell_of_an_attack() {
    let cell = LiveCell::on_loopback();
    let mut supervisor = cell.supervise_under("env ARMWARDEN_LOG=json");
    let address = metrics_address(&mut supervisor.process);
    // The address was read from a line of JSON.
    supervisor.planner_bus = supervisor.planner_bus.replace("\"}", "");
    assert_eq!(value(&scrape(&address), "mode{mode=\"idle\"}"), 1.0);

    let _planner = cell.plan(&supervisor, "--scenario sustained");
    let status = cell.status_in("latched");
    let metrics = scrape(&address);
    for (name, expected) in [
        ("mode{mode=\"idle\"}", 0.0),
        ("mode{mode=\"latched\"}", 1.0),
        ("shutdown_cause{cause=\"violations-in-a-row\"}", 1.0),
        ("shutdowns_total", 1.0),
        ("violations_total", number(&status["violations"])),
        ("drive_reporting{joint=\"joint_7\"}", 1.0),
    ] {
        assert_eq!(value(&metrics, name), expected, "{name}");
    }
    assert!(value(&metrics, "cycle_cost_seconds{percentile=\"50\"}") > 0.0);
    // Seven drives take about 2,500 bits in each cycle of 20 ms.
    let load = value(&metrics, "bus_load_ratio{bus=\"drives\"}");
    assert!((0.01..0.25).contains(&load), "{load}");

    let log = supervisor.process.end_with(Signal::TERM).exits(0).stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let event = |name: &str| lines.iter().rfind(|line| line["event"] == name).expect(name);
    assert_has(event("shutdown"), json!({ "severity": "alarm", "cell": "heavy7" }));
    assert_has(event("mode"), json!({ "fields": { "name": "latched" } }));
    let last = &event("shutdown")["fields"]["violations-in-a-row"]["last"];
    assert_eq!(*last, event("violation")["fields"]["violation"]);
    assert!(last["joint"].as_str().unwrap().starts_with("joint_") && last["value"].is_number());
    assert!(lines.iter().all(|line| number(&line["time"]) > 1e9 && line["message"].is_string()));
}

#[test]
fn status_and_metrics_name_the_safeguards_and_the_reason_for_a_stop() {
    let desk = Desk::new().with_preset("heavy7-people");
    desk.run("certify cell --tracker floor").exits(0);
    let mut supervisor = desk.start(&format!("{RUN} --tracker tls://127.0.0.1:0"));
    let metrics = scrape(&metrics_address(&mut supervisor));
    // With nothing on the bus, each input takes its safe state.
    for (name, expected) in [
        ("protective_stop{reason=\"input\"}", 1.0),
        ("input_high{input=\"the door\"}", 0.0),
        ("input_faulty{input=\"the door\"}", 1.0),
        ("zone_on{zone=\"the hand-over station\"}", 1.0),
        ("output_high{output=\"healthy\"}", 0.0),
        ("tracker_up", 0.0),
        ("speed_scale_ratio", 0.0),
    ] {
        assert_eq!(value(&metrics, name), expected, "{name}");
    }
    let status = desk.run("status --state state --json").json();
    let safeguards = json!({ "protective_stop": "input", "stopping_input": "the door", "tracker": "lost" });
    assert_has(&status, json!({ "restraint": "protective-stop", "safeguards": safeguards }));
    desk.run("status --state state").prints(&["protective stop: the door is stale", "LOST", "station is on"]);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let cell = LiveCell::on_loopback();
    cell.desk.edit("cell/cell.toml", "name = \"heavy7\"", "name = 'a \"b\" \\n} {ü'");
    let mut supervisor = cell.supervise();
    let address = metrics_address(&mut supervisor.process);
    let idle = scrape(&address);
    cell.operate("stop").exits(0);
    for metrics in [idle, scrape(&address)] {
        assert!(metrics.contains(r#"cell="a \"b\" \\n} {ü""#) && metrics.contains("armwarden_joint_effort{"));
        cell.desk.write("metrics", &metrics);
        cell.desk.spawn(Command::new("sh").args(["-c", "promtool check metrics < metrics"])).end().exits(0);
    }
}

#[test]
fn idle_and_unruly_clients_keep_out_neither_a_scrape_nor_a_stop() {
    let desk = Desk::new();
    let mut supervisor = desk.start(RUN);
    let address = metrics_address(&mut supervisor);
    let mut idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&address).unwrap()).collect();
    assert_has(&desk.run("stop --state state --json").json(), json!({ "cause": "operator" }));
    assert_eq!(value(&scrape(&address), "shutdowns_total"), 1.0);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the oldest is dropped");

    assert!(ask(&address, "GET / HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
    assert!(ask(&address, "POST /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
    assert!(ask(&address, "\u{1b}[2J").starts_with("HTTP/1.1 400"));
    let endless = format!("GET /{}", "a".repeat(8192 - 5));
    assert!(ask(&address, &endless).contains("longer than 8192 bytes"));
}

#[test]
fn only_a_metrics_port_that_was_asked_for_has_to_be_free() {
    let desk = Desk::new();
    // If this fails, the port is taken all the same.
    let _default = TcpListener::bind("127.0.0.1:9402");
    let mut supervisor = desk.start_under("env -u ARMWARDEN_METRICS", RUN);
    supervisor.logged("the control thread has");
    supervisor.end_with(Signal::TERM).exits(0).logs(&["warning", "cannot serve metrics on 127.0.0.1:9402"]);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    desk.run(&format!("{RUN} --metrics {}", taken.local_addr().unwrap())).refuses(&["cannot serve metrics"]);
    desk.run(&format!("{RUN} --metrics 9402")).refuses(&["an IP address and a port"]);
    let mut supervisor = desk.start(&format!("{RUN} --metrics off"));
    supervisor.logged("the control thread has");
    assert!(!supervisor.end_with(Signal::TERM).exits(0).stderr.contains("metrics"));
}

#[test]
fn the_watchdog_is_fed_only_while_the_control_thread_runs() {
    let desk = Desk::new();
    let systemd = UnixDatagram::bind(desk.path("notify")).unwrap();
    systemd.set_nonblocking(true).unwrap();
    let receive = || {
        let mut message = [0; 256];
        systemd.recv(&mut message).ok().map(|length| String::from_utf8_lossy(&message[..length]).into_owned())
    };
    let mut supervisor = desk.start_under("env NOTIFY_SOCKET=notify WATCHDOG_USEC=200000", RUN);
    let address = metrics_address(&mut supervisor);
    assert_eq!(wait_for("readiness", receive), "READY=1\nWATCHDOG=1\nSTATUS=idle\n");
    assert_eq!(wait_for("the watchdog", receive), "WATCHDOG=1\nSTATUS=idle\n");

    // Stop that one thread, as a debugger would. The rest of the process still answers.
    let control = nix::unistd::Pid::from_raw(supervisor.thread("control"));
    ptrace::seize(control, ptrace::Options::empty()).and_then(|()| ptrace::interrupt(control)).unwrap();
    waitpid(control, Some(WaitPidFlag::__WALL)).unwrap();
    // Such an answer comes after a second without a cycle, which is five times the watchdog's limit.
    let is_silent = || ask(&address, SCRAPE).starts_with("HTTP/1.1 503");
    wait_for("the last message", || {
        Some(is_silent()).filter(|&silent| silent && std::iter::from_fn(receive).count() == 0)
    });
    let (silent, fed) = (is_silent(), receive());
    ptrace::detach(control, None).unwrap();
    assert_eq!((silent, fed), (true, None));

    desk.run("stop --state state");
    let told_of_the_stop =
        |message: &String| message.starts_with("WATCHDOG=1") && message.ends_with(": operator\n");
    wait_for("the new status", || receive().filter(told_of_the_stop));
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit_and_finds_it_hardened() {
    let (desk, unit) = (Desk::new(), include_str!("../../packaging/armwarden.service"));
    desk.write(
        "armwarden.service",
        &unit.replace("/usr/local/bin/armwarden", env!("CARGO_BIN_EXE_armwarden")),
    );
    let analyze = |arguments: &[&str]| {
        desk.spawn(Command::new("systemd-analyze").args(arguments).arg("./armwarden.service")).end().exits(0)
    };
    assert!(!analyze(&["verify"]).stderr.contains("armwarden"));
    analyze(&["security", "--offline=true", "--threshold=20"]);

    // Its command line is one that `run` takes.
    let arguments = unit.split_once("/usr/local/bin/armwarden ").unwrap().1.lines().next().unwrap();
    desk.run(&arguments.replace("/etc/armwarden", "cell")).refuses(&["absent0"]);
}
