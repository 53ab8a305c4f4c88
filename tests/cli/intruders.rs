//! A supervisor on a real network, which a third host scans with nmap.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::hosts::{GATEWAY, Hosts, INTRUDER, PLANNER, SUPERVISOR, over_ipv6};
use crate::harness::{LiveCell, Process, Supervisor, assert_has, number, wait_for};

const PORT: u16 = 7402;

/// A cell whose supervisor is to serve its planner from a host of its own.
struct Site {
    cell: LiveCell,
    hosts: Hosts,
}

impl Site {
    fn new() -> Self {
        let hosts = Hosts::new();
        let cell = LiveCell::on_network_under(&hosts.on(SUPERVISOR), &format!("tls://0.0.0.0:{PORT}"));
        cell.desk.run(&format!("certify cell --server {SUPERVISOR} --replace")).exits(0);
        Self { cell, hosts }
    }

    fn supervise(&self) -> Supervisor {
        let supervisor = self.cell.supervise_under(&self.hosts.on(SUPERVISOR));
        self.network_once("the capture to begin", |network| {
            // Its own ARP question is the first that the watch can see.
            self.reaches_port_from(PLANNER) && number(&network["packets"]) > 0.0
        });
        supervisor
    }

    fn start_job(&self) -> Process {
        let arguments = format!("sim planner cell --json --bus tls://{SUPERVISOR}:{PORT}");
        let planner = self.cell.desk.start_under(&self.hosts.on(PLANNER), &arguments);
        self.cell.status_once("the job to run", |status| number(&status["setpoints"]) > 20.0);
        planner
    }

    fn start_on(&self, host: &str, command: &str) -> Process {
        let line = format!("{} {command}", self.hosts.on(host));
        let mut words = line.split(' ');
        self.cell.desk.spawn(Command::new(words.next().unwrap()).args(words))
    }

    fn nmap(&self, host: &str, options: &str) -> Process {
        let brief = "-n -Pn --send-ip --max-retries 0 --initial-rtt-timeout 300ms --max-rtt-timeout 300ms";
        self.start_on(host, &format!("nmap {brief} --host-timeout 20s {options} {SUPERVISOR}"))
    }

    /// From the intruder's host, with this source address.
    fn scan_as(&self, source: &str) -> Process {
        self.hosts.forge(source);
        self.nmap(INTRUDER, &format!("-sS -p 1-100 --min-rate 200 -e eth0 -S {source}"))
    }

    fn reaches_port_from(&self, host: &str) -> bool {
        self.nmap(host, &format!("-sS -p {PORT}")).end().exits(0).stdout.contains("/tcp open")
    }

    fn rules(&self) -> String {
        self.start_on(SUPERVISOR, "nft list ruleset").end().exits(0).stdout
    }

    #[track_caller]
    fn network_once(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.cell.status_once(what, |status| holds(&status["network"]))["network"].clone()
    }

    /// Wait for the job to go on for a while, and assert that nothing has disturbed it.
    #[track_caller]
    fn assert_undisturbed(&self) {
        let so_far = number(&self.cell.operate("status --json").json()["setpoints"]);
        let status = self.cell.status_once("more setpoints", |it| number(&it["setpoints"]) > so_far + 50.0);
        assert_has(&status, json!({ "mode": "running", "violations": 0, "shutdowns": 0 }));
    }
}

#[test]
#[ignore = "needs root, nftables and nmap"]
fn netns_a_scanner_is_cut_off_within_two_seconds_and_the_job_goes_on() {
    let site = Site::new();
    let mut supervisor = site.supervise();
    let _planner = site.start_job();
    assert!(site.reaches_port_from(INTRUDER));

    let (began, _scan) = (Instant::now(), site.scan_as(INTRUDER));
    let alarm = supervisor.process.logged("network alarm 1: ");
    let delay = began.elapsed();
    assert_eq!(alarm, format!("scan of {SUPERVISOR} from {INTRUDER}; that host is cut off"));
    assert!(delay < Duration::from_secs(2), "{delay:?}");
    println!("the alarm came {delay:?} after nmap was started");
    assert!(!site.reaches_port_from(INTRUDER));
    assert!(site.rules().contains(&format!("{INTRUDER} timeout")));
    site.assert_undisturbed();
    site.start_on(SUPERVISOR, "nft flush ruleset").end().exits(0);
    wait_for("the rules to come back", || site.rules().contains(INTRUDER).then_some(()));

    let packets = supervisor.process.logged("its evidence is in ");
    site.cell.desk.run(&format!("idbn scan {packets}")).exits(1).prints(&["scan of", INTRUDER]);
    let flows = packets.replace(".pcapng", ".csv");
    site.cell.desk.run(&format!("network retrain cell {flows}")).refuses(&["no row has a label"]);

    site.cell.operate("network status").exits(0).prints(&["watched on eth0", "blocked", INTRUDER, "scan"]);
    site.cell.operate(&format!("network unblock {PLANNER}")).refuses(&["is not blocked"]);
    site.cell.operate(&format!("network unblock {INTRUDER}")).exits(0);
    assert!(site.reaches_port_from(INTRUDER));
    assert_eq!(site.rules(), "");
}

#[test]
#[ignore = "needs root, nftables and nmap"]
fn netns_no_forged_address_gets_a_needed_host_blocked() {
    let (site, listed, operator) = (Site::new(), "10.77.0.20", "10.77.0.21");
    site.cell.desk.edit("cell/cell.toml", "protect = []", &format!("protect = ['{listed}']"));
    let _supervisor = site.supervise();

    // Nobody knows the planner's address yet, and it gets in all the same.
    let _scan = site.scan_as(PLANNER);
    site.network_once("a block", |network| network["blocked"][0]["host"] == PLANNER);
    let _planner = site.start_job();
    site.network_once("no block", |network| network["blocked"] == json!([]));

    let ssh = format!("SSH_CONNECTION={operator}");
    site.cell.desk.start_under(&format!("env {ssh}"), "status --state state").end().exits(0);
    let _scans = [PLANNER, GATEWAY, listed, operator].map(|host| site.scan_as(host));
    let network = site.network_once("three more alarms", |network| network["alarms"] == 4);
    assert!((0..3).all(|latest| network["incidents"][latest]["uncut"] == "protected"), "{network:#}");
    site.assert_undisturbed();
    assert_eq!(site.rules(), "");
    assert_eq!(site.cell.desk.read("state/known-hosts.txt"), format!("{PLANNER}\n{operator}\n"));
}

#[test]
#[ignore = "needs root, nftables and nmap"]
fn netns_over_ipv6_a_blocked_host_reaches_only_the_free_port_of_the_planner() {
    let hosts = Hosts::new();
    let site = Site {
        cell: LiveCell::on_network_under(&hosts.on(SUPERVISOR), &format!("tls://[::]:{PORT}")),
        hosts,
    };
    let _supervisor = site.supervise();
    let scan = |ports: &str| {
        let command = format!("nmap -6 -n -Pn -sT --max-retries 0 --max-rtt-timeout 2s -p {ports}");
        site.start_on(INTRUDER, &format!("{command} {}", over_ipv6(SUPERVISOR))).end().exits(0)
    };
    scan("1-100");
    site.network_once("a block", |network| network["blocked"][0]["host"] == over_ipv6(INTRUDER));
    for host in [SUPERVISOR, INTRUDER] {
        site.start_on(host, "ip -6 neighbour flush all").end().exits(0);
    }
    scan(&format!("80,{PORT}")).prints(&["80/tcp", "filtered", "7402/tcp open"]);
}

#[test]
#[ignore = "needs root, nftables and nmap"]
fn netns_only_reviewed_flows_are_trained_on() {
    let site = Site::new();
    let _supervisor = site.supervise();
    let _scans = [INTRUDER, "10.77.0.67"].map(|host| site.scan_as(host));
    site.network_once("two alarms", |network| network["alarms"] == 2);
    site.cell.operate("network retrain cell").refuses(&["has been reviewed"]);
    site.cell.operate("network confirm 3").refuses(&["network alarm 3 is not among"]);

    let labels = || {
        let tables: Vec<_> = fs::read_dir(site.cell.desk.path("state/reviewed")).unwrap().flatten().collect();
        assert_eq!(tables.len(), 1);
        let table = fs::read_to_string(tables[0].path()).unwrap();
        let mut labels: Vec<_> =
            table.lines().map(|row| row.rsplit(',').next().unwrap().to_owned()).collect();
        labels.dedup();
        labels
    };
    site.cell.operate("network dismiss 1").exits(0).prints(&["network alarm 1", "(dismissed)"]);
    assert_eq!(labels(), ["label", "normal"]);
    site.cell.operate("network confirm 1").exits(0);
    assert_eq!(labels(), ["label", "probe"]);
    let retrained = site.cell.operate("network retrain cell --json").json();
    assert_eq!(retrained["new"]["agreed"], retrained["new"]["reviewed"]);
    assert_eq!(retrained["replaced"], site.cell.desk.path("cell/network.safetensors").exists());
}

#[test]
#[ignore = "needs root, nftables and nmap"]
fn netns_detectors_that_die_are_an_alarm_and_come_back_and_none_outlives_the_supervisor() {
    let site = Site::new();
    let mut supervisor = site.supervise();
    let _planner = site.start_job();
    kill_process(supervisor.process.child("detectors"), Signal::KILL).unwrap();
    supervisor.process.logged("the network is NOT watched: the detectors' process failed");
    site.network_once("the watch to resume", |network| network["no_capture"].is_null());
    let _scan = site.scan_as(INTRUDER);
    site.network_once("a block", |network| network["blocked"][0]["host"] == INTRUDER);
    site.assert_undisturbed();

    supervisor.process.end_with(Signal::KILL);
    wait_for("the rules to go", || site.rules().is_empty().then_some(()));
}

#[test]
#[ignore = "needs root, nftables and nmap"]
fn netns_missing_rights_are_said_plainly_by_check_run_and_status() {
    let site = Site::new();
    site.cell.desk.edit("cell/cell.toml", "absent0", &format!("tls://0.0.0.0:{PORT}"));
    for (right, said) in [
        ("net_raw", ["NOT watched: no right to capture", "CAP_NET_RAW"]),
        ("net_admin", ["watched on eth0, but NO host can be blocked", "CAP_NET_ADMIN"]),
    ] {
        let without = format!("{} setpriv --bounding-set -{right}", site.hosts.on(SUPERVISOR));
        site.cell.desk.start_under(&without, "check cell").end().exits(0).prints(&said);
        let supervisor = site.cell.supervise_under(&without);
        site.cell.operate("status").exits(0).prints(&said);
        supervisor.process.end_with(Signal::INT).exits(0).logs(&said);
    }
}
