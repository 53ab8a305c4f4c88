//! The monitors: trained and scored from files, and on watch in a running cell.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::hosts::{Hosts, SUPERVISOR};
use crate::harness::{Desk, LiveCell, assert_has, number};

const MODBUS_LINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/modbus_line.py");

/// Two sensors that follow one wave. In the last hundred rows of 1,500, the second is spoofed.
fn table(separator: &str) -> String {
    let row = |n: u32| {
        let (wave, is_spoofed) = ((f64::from(n) / 8.0).sin(), n >= 1400);
        let flow = if is_spoofed { 5.0 } else { 2.0 * wave + f64::from(n * 7919 % 13) / 100.0 };
        [n.to_string(), format!("{wave:.3}"), format!("{flow:.3}"), u8::from(is_spoofed).to_string()]
            .join(separator)
    };
    let rows: Vec<_> = (0..1500).map(row).collect();
    format!("{}\n{}\n", ["t", "level", "flow", "anomaly"].join(separator), rows.join("\n"))
}

#[test]
fn a_monitor_is_trained_and_scored_beside_the_trivial_rivals_however_its_table_was_saved() {
    let desk = Desk::new();
    desk.write("plain.csv", &table(","));
    desk.write(
        "saved.csv",
        &format!("\u{feff}Pump 2\n\n{}", table(";").replace('.', ",").to_uppercase()).replace('\n', "\r\n"),
    );
    desk.run("monitor train motion plain.csv --first 1000 --out m.safetensors")
        .exits(0)
        .prints(&["from 1000 rows"]);
    let scored = |file: &str| {
        desk.run(&format!("monitor eval motion m.safetensors {file} --skip 1000 --json")).exits(0).json()
    };
    let report = scored("plain.csv");
    desk.write("noted.csv", &table(",").replace('\n', ",checked\n"));
    assert_eq!([scored("saved.csv"), scored("noted.csv")], [report.clone(), report.clone()]);
    assert_has(
        &report,
        json!({ "judged": 500, "commonest_class": { "accuracy": 0.8 }, "always_flagging": { "recall": 1.0 } }),
    );
    assert!(number(&report["f1"]) > 0.9 && report["attacks"][0]["blame"][0] == "flow", "{report:#}");
    desk.run("monitor eval motion m.safetensors plain.csv")
        .exits(0)
        .prints(&["repeat one that it was trained on", "always flagging"]);
}

#[test]
fn a_table_of_attacks_labels_by_numbers_or_by_dates_and_none_of_it_is_lost() {
    let desk = Desk::new();
    let dated = |(n, row): (usize, &str)| match row.split_once(',').unwrap() {
        (_, rest) if n == 0 => format!("datetime,{rest}\n"),
        (_, rest) => format!("{:02}/09/16 {:02}:{:02},{rest}\n", 1 + n / 1440, n / 60 % 24, n % 60),
    };
    desk.write("t.csv", &table(","));
    desk.write("dated.csv", &String::from_iter(table(",").lines().enumerate().map(dated)));
    // The second replaces the first.
    (0..2).for_each(|_| _ = desk.run("monitor train motion t.csv --first 1000 --out m.bin").exits(0));
    for (data, span) in [("t.csv", "1449.5,1e4"), ("dated.csv", "2.9.16 0:11,2.9.16 1:00")] {
        let command = format!("monitor eval motion m.bin {data} --attacks a.csv --json");
        desk.write("a.csv", &format!("start,end\n{span}\n"));
        assert_has(&desk.run(&command).exits(0).json()["attacks"][0], json!({ "row": 1451, "length": 50 }));
        desk.write("a.csv", &format!("start,end\n{span}\n2016-09-01 01:00,2016-09-01 02:00\n"));
        desk.run(&command).refuses(&["a.csv, line 3", "no such stretch"]);
    }
}

#[test]
fn bad_input_is_refused_with_its_cause_and_overwrites_nothing() {
    let desk = Desk::new();
    desk.write("t.csv", &table(","));
    desk.write("gap.csv", &table(",").replacen("0.125", "n/a", 1));
    desk.write("first.csv", &table(",").replacen("0.000", "n/a", 1));
    desk.write("untimed.csv", "t,cycle,power\n,1,2\n1,1,2\n");
    desk.write("other.csv", &table(",").replace("flow", "heat"));
    desk.run("monitor train motion t.csv --out m.safetensors").exits(0);
    for (command, phrases) in [
        ("train motion gap.csv --out x.safetensors", &["gap.csv, line 3", "level"][..]),
        ("train motion first.csv --out x.safetensors", &["first.csv, line 2", "level"]),
        ("train motion t.csv --out other.csv", &["would be overwritten"]),
        ("train motion t.csv --recipe best --out x.safetensors", &["default", "paper-lstm"]),
        ("train wear t.csv --out x.safetensors", &["t.csv", "no column `cycle`"]),
        ("train wear untimed.csv --out x.safetensors", &["untimed.csv, line 2"]),
        ("train bus t.csv --out x.safetensors", &["t.csv", "no column `id`"]),
        ("eval motion m.safetensors other.csv", &["other.csv has no column \"flow\""]),
        ("eval wear m.safetensors t.csv", &["its kind is \"motion\""]),
    ] {
        desk.run(&format!("monitor {command}")).refuses(phrases);
    }
    std::fs::rename(desk.path("m.safetensors"), desk.path("cell/monitor-motion.safetensors")).unwrap();
    for command in ["check cell", "run cell --state state"] {
        desk.run(command).refuses(&["monitor-motion.safetensors was not learned for this cell"]);
    }
}

#[test]
#[ignore = "needs the shared data, and tshark"]
fn modbus_is_decoded_as_tshark_does() {
    let desk = Desk::with_shared_data();
    for name in ["modbusSmall", "modbus-and-non-modbus-p502"] {
        let capture = format!("data/pcaps/{name}.pcap");
        let ours = desk.run(&format!("monitor modbus {capture} --json")).exits(0).json();
        let fields = "mbtcp.trans_id mbtcp.unit_id modbus.func_code modbus.reference_num modbus.regval_uint16 modbus.bitval modbus.data";
        let mut tshark = Command::new("tshark");
        tshark
            .args(["-n", "-r", &capture, "-Y", "modbus", "-T", "fields"])
            .args(fields.split(' ').flat_map(|it| ["-e", it]));
        let theirs = desk.spawn(&mut tshark).end().exits(0).stdout;
        let ours = ours["units"].as_array().unwrap();
        assert!(ours.len() >= 12 && ours.len() == theirs.lines().count(), "{theirs}");
        for (unit, line) in ours.iter().zip(theirs.lines()) {
            let [transaction, device, function, address, words, bits, data] =
                line.split('\t').collect::<Vec<_>>()[..]
            else {
                panic!("{line}")
            };
            let values: Vec<u64> = serde_json::from_value(unit["block"]["values"].clone()).unwrap();
            let listed = values.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
            // It shows written values as they are on the wire, and only what each packet itself says.
            let packed = values.iter().rev().fold(0, |packed, bit| packed << 1 | bit);
            let written =
                u64::from_str_radix(data, 16).ok().map(|it| if function == "5" { it.min(1) } else { it });
            let shown = |key: &Value| key.to_string();
            assert_eq!(
                ["transaction", "unit", "function"].map(|key| shown(&unit[key])),
                [transaction, device, function]
            );
            assert!(address.is_empty() || shown(&unit["block"]["address"]) == address, "{line}: {unit}");
            assert!([words, bits].iter().all(|it| it.is_empty() || *it == listed), "{line}: {unit}");
            assert!(written.is_none_or(|written| written == packed), "{line}: {unit}");
        }
    }
}

#[test]
#[ignore = "needs root, tshark, and python3 with tests/requirements.txt"]
fn netns_a_cell_learns_a_pymodbus_exchange_and_stops_when_it_lies() {
    let hosts = Hosts::new();
    let inside = hosts.on(SUPERVISOR);
    let cell = LiveCell::on_network_under(&inside, "tcp://127.0.0.1:0");
    let start = |command: &str| {
        let line = format!("{inside} {command}");
        cell.desk.spawn(Command::new("ip").args(line.split(' ').skip(1)))
    };
    let settings = "[monitors]\nnames = { '127.0.0.1/1 holding 1' = 'pressure' }\n";
    cell.desk.edit("cell/cell.toml", "interfaces = []", "interfaces = ['lo']");
    cell.desk.write("cell/cell.toml", &(cell.desk.read("cell/cell.toml") + settings));
    let mut line = start(&format!("python3 {MODBUS_LINE} 502 lie"));
    line.logged("polling");
    let plan = |port: &str, options: &str| {
        cell.desk.start_under(&inside, &format!("sim planner cell --bus {port} {options}"))
    };

    let mut capture = start("dumpcap -q -i lo -a duration:100 -w -");
    capture.logged("Capturing on");
    let supervisor = cell.supervise_under(&inside);
    plan(&supervisor.planner_bus, "--seconds 25").end().exits(0);
    supervisor.process.end_with(Signal::INT).exits(0);
    capture.keep_output(&cell.desk.path("line.pcapng"));
    let learned = cell.desk.run("learn cell state/recordings line.pcapng --monitors").exits(0);
    learned.prints(&["monitor-motion", "wear", "NOT learned", "monitor-registers"]);

    cell.desk.edit("cell/cell.toml", "[monitors]", "[monitors]\nstop = ['registers']");
    let mut supervisor = cell.supervise_under(&inside);
    let _planner = plan(&supervisor.planner_bus, "");
    let registers = |status: &Value| {
        status["monitors"].as_array().unwrap().iter().find(|it| it["kind"] == "registers").cloned()
    };
    let healthy = cell
        .status_once("verdicts", |status| registers(status).is_some_and(|it| number(&it["verdicts"]) > 30.0));
    assert_has(&registers(&healthy).unwrap(), json!({ "alarms": 0 }));
    cell.desk.write("lie", "");
    assert!(supervisor.process.logged("the registers monitor: ").contains("pressure"));
    assert_has(&cell.status_in("latched"), json!({ "cause": "monitor", "violations": 0 }));
    supervisor.process.end_with(Signal::INT).exits(0);
    cell.desk.run("replay state/recordings").prints(&["the registers monitor", "is the same"]);
}
