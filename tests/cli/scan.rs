//! `idbn scan`.

use std::fs::File;
use std::time::Duration;

use armwarden_idbn::lan::{Intrusion, Lan, Method, Probe};
use armwarden_idbn::{Link, write_capture};
use serde_json::json;

use crate::harness::{Desk, assert_has, number};

/// With `healthy.pcapng` and `scan.pcapng`.
fn desk() -> Desk {
    let (desk, seconds) = (Desk::new(), Duration::from_secs);
    for (name, scan_s) in [("healthy.pcapng", 0), ("scan.pcapng", 1)] {
        let mut lan = Lan::cell(0).with_office(5);
        lan.launch(Intrusion::typical(Method::PortScan(Probe::Syn), seconds(5), seconds(scan_s)));
        let frames = lan.until(seconds(10)).map(|frame| (frame.time, Link::ETHERNET, frame.bytes));
        write_capture(File::create(desk.path(name)).unwrap(), frames).unwrap();
    }
    desk
}

#[test]
fn a_scan_is_a_finding_and_healthy_traffic_is_none() {
    let desk = desk();
    assert_has(&desk.run("idbn scan healthy.pcapng --json").exits(0).json(), json!({"alarms": 0}));
    desk.run("idbn scan scan.pcapng").exits(1).prints(&["scan of 10.20.0.10 from 10.20.0.66 (probe)"]);
    let report = desk.run("idbn scan scan.pcapng --json").exits(1).json();
    assert_has(&report, json!({"alarms": 1, "cut_short": false}));
    assert_has(&report["listed"][0], json!({"kind": "scan", "class": "probe", "source": "10.20.0.66"}));
    assert!((5.5..5.7).contains(&number(&report["listed"][0]["t"])) && number(&report["flows"]) > 100.0);
}

#[test]
fn a_flow_table_trains_a_model_once_it_is_labelled() {
    let desk = desk();
    desk.run("idbn scan scan.pcapng --flows flows.csv").exits(1);
    desk.run("idbn train flows.csv --out m").refuses(&["no row has a label"]);

    let label = |row: &str| match row {
        _ if row.ends_with("label") => format!("{row}\n"),
        _ if row.contains("10.20.0.66") => format!("{row}probe\n"),
        _ => format!("{row}normal\n"),
    };
    desk.write("flows.csv", &desk.read("flows.csv").lines().map(label).collect::<String>());
    desk.run("idbn train flows.csv --out m").exits(0);
    desk.run("idbn scan scan.pcapng --model m").exits(1);
}

#[test]
fn mistaken_arguments_are_refused() {
    let desk = desk();
    desk.write("notes.txt", "These are not the packets that you are looking for.");
    desk.run("idbn scan absent.pcap").refuses(&["absent.pcap", "cannot be opened"]);
    desk.run("idbn scan notes.txt").refuses(&["notes.txt", "is not a pcap or pcapng capture"]);
    desk.run("idbn scan scan.pcapng --model notes.txt").refuses(&["notes.txt"]);
    desk.run("idbn scan scan.pcapng --flows ./scan.pcapng").refuses(&["overwritten", ".csv"]);
    desk.run("idbn scan scan.pcapng --flows absent/flows.csv").refuses(&["no folder absent"]);
}

#[test]
#[ignore = "needs the shared data"]
fn the_documented_commands_rebuild_a_working_model() {
    let desk = Desk::with_shared_data();
    desk.run("idbn simulate --out simulated.csv").exits(0);
    desk.run("idbn train data/nsl-kdd/KDDTrain+_20Percent.txt.gz simulated.csv --headers-only --out m")
        .exits(0);
    for (capture, code) in
        [("nmap-vsn.pcap", 1), ("pkt.TCP.synflood.spoofed.pcap.gz", 1), ("wikipedia.pcap", 0)]
    {
        desk.run(&format!("idbn scan data/pcaps/{capture} --model m")).exits(code);
    }
}

#[test]
fn a_healthy_capture_makes_the_cell_a_model_of_its_own_that_excuses_the_hosts_in_it() {
    let desk = desk();
    desk.run("learn heavy7 healthy.pcapng").refuses(&["a preset cannot be changed"]);
    desk.run("learn cell healthy.pcapng --job").refuses(&["these are captures"]);
    desk.run("learn cell cell/cell.toml").refuses(&["cell/cell.toml", "column `t`"]);

    let learned = desk.run("learn cell healthy.pcapng --json").exits(0).json();
    assert_has(&learned["network"], json!({ "unlearned": [], "remaining": [] }));
    desk.run("idbn scan healthy.pcapng --model cell/network.safetensors").exits(0);
    desk.run("idbn scan scan.pcapng --model cell/network.safetensors").exits(1);
    desk.run("learn cell scan.pcapng").exits(0).prints(&["no longer raises an alarm", "from 10.20.0.66"]);
    desk.run("idbn scan scan.pcapng --model cell/network.safetensors").exits(0);

    desk.write("cell/network.safetensors", "not a model");
    desk.run("check cell").refuses(&["network.safetensors"]);
}

#[test]
fn a_retrained_model_replaces_the_old_only_if_it_scores_no_worse() {
    let desk = desk();
    desk.run("idbn scan scan.pcapng --flows flows.csv").exits(1);
    let flows = desk.read("flows.csv");
    let retrain = |label: &str| {
        let rows =
            flows.lines().filter(|row| row.contains("10.20.0.66")).map(|row| format!("{row}{label}\n"));
        desk.write(
            "labelled.csv",
            &format!("{}\n{}", flows.lines().next().unwrap(), rows.collect::<String>()),
        );
        desk.run("network retrain cell labelled.csv")
    };
    retrain("normal").exits(1).prints(&["scores worse, so the old one stays"]);
    assert!(!desk.path("cell/network.safetensors").exists());
    retrain("probe").exits(0).prints(&["Wrote cell/network.safetensors"]);
    desk.run("idbn scan scan.pcapng --model cell/network.safetensors").exits(1);
}
