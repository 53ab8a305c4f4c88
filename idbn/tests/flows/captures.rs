//! Real captures, which the model was not trained on, and Zeek's view of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use armwarden_idbn::{Capture, Detector, Event, Flow, Kind, Model, Sample};

use crate::final_flows;

fn files(suffixes: &[&str]) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/pcaps");
    let paths = folder.read_dir().expect("the shared data").map(|entry| entry.unwrap().path());
    paths.filter(|path| suffixes.iter().any(|suffix| path.to_string_lossy().ends_with(suffix))).collect()
}

fn scan(path: &Path) -> (Vec<Sample>, Vec<Kind>) {
    let (mut detector, mut samples, mut alarms) =
        (Detector::new(Model::shipped()).unwrap(), Vec::new(), Vec::new());
    let mut note = |event: Event| match event {
        Event::Flow(scored) => samples.push(scored.sample),
        Event::Alarm(alarm) => alarms.push(alarm.attack.kind),
        Event::Continues(_) => {}
    };
    Capture::open(path).unwrap().read(|frame| _ = detector.handle(frame, &mut note)).unwrap();
    detector.finish(&mut note);
    (samples, alarms)
}

#[test]
#[ignore = "needs the shared data"]
fn the_scan_and_the_flood_raise_an_alarm_and_no_ordinary_capture_does() {
    let captures = files(&[".pcap", ".pcapng", ".pcap.gz"]);
    assert!(captures.len() >= 15);
    for path in captures {
        let expected: &[Kind] = match path.file_name().unwrap().to_str().unwrap() {
            "nmap-vsn.pcap" => &[Kind::Scan],
            "pkt.TCP.synflood.spoofed.pcap.gz" => &[Kind::Flood],
            _ => &[],
        };
        assert_eq!(scan(&path).1, expected, "{}", path.display());
    }
}

const COMPARED: &str = "id.orig_h id.orig_p id.resp_h id.resp_p proto conn_state orig_pkts resp_pkts";

/// As Zeek would log it. Zeek gives no byte counts for a flow of one packet.
fn as_logged(flow: &Flow) -> String {
    let (from, to, sent, received) = (flow.originator, flow.responder, flow.sent(), flow.received());
    let bytes =
        if flow.start == flow.last { "- -".into() } else { format!("{} {}", sent.bytes, received.bytes) };
    let ends = format!("{} {} {} {}", from.ip(), from.port(), to.ip(), to.port());
    format!("{ends} {} {} {} {} {bytes}", flow.protocol, flow.state(), sent.packets, received.packets)
}

fn zeek_rows(log: &str) -> Vec<String> {
    let fields = log.lines().find_map(|line| line.strip_prefix("#fields\t")).unwrap();
    let row = |line: &str| {
        let row: HashMap<_, _> = fields.split('\t').zip(line.split('\t')).collect();
        COMPARED
            .split(' ')
            .chain(["orig_bytes", "resp_bytes"])
            .map(|field| row[field])
            .collect::<Vec<_>>()
            .join(" ")
    };
    log.lines().filter(|line| !line.starts_with('#')).map(row).collect()
}

#[test]
#[ignore = "needs the shared data"]
fn connections_agree_with_zeeks() {
    let mut compared = 0;
    for log in files(&[".conn.log"]) {
        let capture = ["pcap", "pcapng"].map(|suffix| log.with_extension("").with_extension(suffix));
        let (samples, _) = scan(capture.iter().find(|path| path.exists()).unwrap());
        let mut ours: Vec<_> = final_flows(&samples).iter().map(as_logged).collect();
        // KDD has no name for a reset of a connection whose start was not seen.
        let mut theirs = zeek_rows(&std::fs::read_to_string(&log).unwrap().replace("RSTRH", "RSTR"));
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs, "{}", log.display());
        compared += ours.len();
    }
    assert_eq!(compared, 56);
}
