//! The shipped model and the detector, on simulated networks of seeds that training did not use.

use std::io::Cursor;
use std::net::IpAddr;

use armwarden_idbn::lan::{Intrusion, Lan, Method, Probe, hosts};
use armwarden_idbn::response::{Action, Input, Policy};
use armwarden_idbn::{
    Alarm, Attack, Capture, Detector, Event, Evidence, Frame, Kind, Link, Model, SiteBaseline,
};

use crate::{seconds, tcp};

const START_S: f64 = 10.0;
const INTRUDER: Option<IpAddr> = Some(IpAddr::V4(hosts::INTRUDER));

fn watch(mut lan: Lan, duration: f64, mut out: impl FnMut(Event)) {
    let mut detector = Detector::new(Model::shipped()).unwrap();
    lan.until(seconds(duration)).for_each(|frame| _ = detector.handle(frame.frame(), &mut out));
}

fn alarms(lan: Lan, duration: f64) -> Vec<Alarm> {
    let mut alarms = Vec::new();
    watch(lan, duration, |event| {
        if let Event::Alarm(alarm) = event {
            alarms.push(alarm);
        }
    });
    alarms
}

fn typical(method: Method, lasts: f64) -> Intrusion {
    Intrusion::typical(method, seconds(START_S), seconds(lasts))
}

fn under_attack(seed: u64, intrusions: &[Intrusion]) -> Lan {
    let mut lan = Lan::cell(seed).with_office(10 * (seed % 3) as u8);
    intrusions.iter().for_each(|&intrusion| lan.launch(intrusion));
    lan
}

fn found(alarms: &[Alarm]) -> Vec<(Kind, Option<IpAddr>)> {
    alarms.iter().map(|alarm| (alarm.attack.kind, alarm.attack.source)).collect()
}

#[test]
fn a_seed_gives_the_same_frames_in_order_and_an_attack_leaves_the_healthy_ones_alone() {
    let frames = |seed, intrusions| under_attack(seed, intrusions).until(seconds(12.0)).collect::<Vec<_>>();
    let scan = [typical(Method::PortScan(Probe::Syn), 1.0)];
    let (healthy, mut attacked) = (frames(1, &[]), frames(1, &scan));
    assert!(attacked.is_sorted_by_key(|frame| frame.time) && attacked.len() > healthy.len());
    attacked.retain(|frame| !frame.class.is_attack());
    assert!(attacked == healthy && healthy != frames(4, &[]));
}

#[test]
fn a_busy_healthy_network_raises_no_alarm() {
    for seed in 0..2 {
        assert_eq!(found(&alarms(Lan::cell(seed).with_office(40), 400.0)), [], "seed {seed}");
    }
}

#[test]
fn each_attack_raises_one_alarm_that_names_it_in_time() {
    for method in Method::all() {
        let within = method.kind().time_to_alarm().as_secs_f64();
        for seed in 0..6 {
            let intrusion = typical(method, within);
            let alarms = alarms(under_attack(seed, &[intrusion]), START_S + within);
            assert_eq!(
                found(&alarms),
                [(method.kind(), intrusion.source.map(IpAddr::V4))],
                "{method:?}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_flood_from_one_host_names_it() {
    for seed in 0..4 {
        let flood = Intrusion { source: Some(hosts::INTRUDER), ..typical(Method::SynFlood, 1.0) };
        assert_eq!(
            found(&alarms(under_attack(seed, &[flood]), 12.0)),
            [(Kind::Flood, INTRUDER)],
            "seed {seed}"
        );
    }
}

#[test]
fn a_flood_does_not_hide_a_slow_scan() {
    for (seed, method) in [(0, Method::SynFlood), (1, Method::UdpFlood), (2, Method::UdpFlood)] {
        let flood = Intrusion { interval: seconds(4e-5), ..typical(method, 8.0) };
        let scan = Intrusion { interval: seconds(0.5), ..typical(Method::PortScan(Probe::Syn), 8.0) };
        let alarms = alarms(under_attack(seed, &[flood, scan]), 18.0);
        assert_eq!(found(&alarms), [(Kind::Flood, None), (Kind::Scan, INTRUDER)], "seed {seed}");
    }
}

#[test]
fn it_takes_two_detections_within_the_window() {
    for (pause, expected) in [(59.0, 1), (61.0, 0)] {
        let (mut detector, mut detections, mut alarms) = (Detector::new(Model::shipped()).unwrap(), 0, 0);
        let mut count = |event: Event| match event {
            Event::Flow(scored) => detections += usize::from(scored.detection.is_some()),
            _ => alarms += 1,
        };
        // The ninth port makes the first detection.
        for (port, time) in (1..=9).map(|port| (port, 0.0)).chain([(10, pause)]) {
            let bytes = &tcp((66, 40_000), (10, port), "S", 0, 0);
            detector.handle(Frame { time: seconds(time), link: Link::RAW, bytes }, &mut count);
        }
        detector.advance(seconds(pause + 0.5), &mut count);
        assert_eq!((detections, alarms), (2, expected));
    }
}

#[test]
fn evidence_is_bounded_and_holds_the_intruders_traffic_only() {
    let alarms = alarms(under_attack(1, &[typical(Method::PortScan(Probe::Syn), 1.0)]), 11.0);
    let Evidence { flows, packets } = &alarms[0].evidence;
    assert!((10..=Evidence::MOST_FLOWS).contains(&flows.len()));
    assert!(flows.iter().all(|scored| scored.sample.flow.originator.ip() == hosts::INTRUDER));
    assert!((90..=Evidence::MOST_PACKETS).contains(&packets.len()));

    let (mut file, mut read) = (Vec::new(), 0);
    alarms[0].evidence.write_packets(&mut file).unwrap();
    let each = |frame: Frame| {
        read += usize::from(frame.bytes[26..34].chunks(4).any(|ip| ip == hosts::INTRUDER.octets()))
    };
    Capture::new("evidence", Cursor::new(file)).unwrap().read(each).unwrap();
    assert_eq!(read, packets.len());
}

#[test]
fn scans_in_the_names_of_protected_hosts_block_nobody_and_stop_nothing() {
    let forged = |host| Intrusion { source: Some(host), ..typical(Method::PortScan(Probe::Syn), 3.0) };
    let mut policy = Policy::new(hosts::PROTECTED.map(|host| IpAddr::V4(host).into()).into(), true);
    let (mut alarmed, mut kept) = (Vec::<Attack>::new(), 0);
    watch(under_attack(0, &hosts::PROTECTED.map(forged)), 14.0, |event| {
        let input = match event {
            Event::Flow(_) => return,
            Event::Alarm(alarm) => Input::Alarm(alarm),
            Event::Continues(attack) => Input::Continues(attack),
        };
        policy.handle(seconds(START_S), input, &mut |action| match action {
            Action::Alarm(attack, _) => alarmed.push(attack),
            Action::KeepEvidence(..) => kept += 1,
            other => panic!("{other:?}"),
        });
    });
    assert_eq!((alarmed.len(), kept), (hosts::PROTECTED.len(), hosts::PROTECTED.len()));
}

#[test]
fn a_million_forged_flows_fit_in_bounded_memory() {
    let (mut detector, mut flows) = (Detector::new(Model::shipped()).unwrap(), 0);
    let mut count = |event: Event| flows += u32::from(matches!(event, Event::Flow(_)));
    let mut bytes = tcp((1, 40_000), (10, 80), "S", 0, 0);
    let heap = allocation_counter::measure(|| {
        // Each has another source and port, and they come fast enough to fill every table.
        for number in 0..1_000_000_u32 {
            bytes[12..16].copy_from_slice(&(0x6440_0000 + number).to_be_bytes());
            bytes[22..24].copy_from_slice(&(number as u16).to_be_bytes());
            let time = seconds(f64::from(number) * 1e-6);
            detector.handle(Frame { time, link: Link::RAW, bytes: &bytes }, &mut count);
        }
        detector.finish(&mut count);
    });
    assert_eq!(flows, 1_000_000);
    assert!(heap.bytes_max < 80 << 20, "{} bytes", heap.bytes_max);
}

#[test]
fn a_site_teaches_the_model_that_its_own_monitoring_is_no_attack() {
    let sweep = |start| Intrusion {
        source: Some(hosts::MONITORING),
        ..Intrusion::typical(Method::PingSweep, seconds(start), seconds(1.25))
    };
    let capture = |extra: &[Intrusion]| {
        let mut file = Vec::new();
        let mut lan = under_attack(1, &[&[sweep(10.0), sweep(40.0), sweep(70.0)], extra].concat());
        let frames = lan.until(seconds(90.0)).map(|frame| (frame.time, Link::ETHERNET, frame.bytes));
        armwarden_idbn::write_capture(&mut file, frames).unwrap();
        Capture::new("site", Cursor::new(file)).unwrap()
    };
    let mut baseline = SiteBaseline::new(&Model::shipped(), 0);
    baseline.read(capture(&[])).unwrap();
    let sources: Vec<_> = baseline.alarms.iter().map(|attack| attack.source).collect();
    assert_eq!(sources, [Some(hosts::MONITORING.into())]);
    let adapted = Model::from_bytes("m", &baseline.adapted("site").unwrap().to_bytes().unwrap()).unwrap();

    let (mut detector, mut alarms) = (Detector::new(adapted).unwrap(), Vec::new());
    let mut note = |event: Event| {
        if let Event::Alarm(alarm) = event {
            alarms.push(alarm);
        }
    };
    let scan = Intrusion::typical(Method::PortScan(Probe::Syn), seconds(25.0), seconds(1.0));
    capture(&[scan]).read(|frame| _ = detector.handle(frame, &mut note)).unwrap();
    assert_eq!(found(&alarms), [(Kind::Scan, INTRUDER)]);
}

/// The kinds of alarm that `model` raises on IP packets, each with its time in seconds.
fn raised_on(model: Model, packets: impl IntoIterator<Item = (f64, Vec<u8>)>) -> Vec<Kind> {
    let (mut detector, mut kinds) = (Detector::new(model).unwrap(), Vec::new());
    let mut note = |event: Event| {
        if let Event::Alarm(alarm) = event {
            kinds.push(alarm.attack.kind);
        }
    };
    for (time, bytes) in packets {
        detector.handle(Frame { time: seconds(time), link: Link::RAW, bytes: &bytes }, &mut note);
    }
    detector.finish(&mut note);
    kinds
}

fn udp(from_port: u16, to_port: u16) -> Vec<u8> {
    let (builder, mut bytes) =
        (etherparse::PacketBuilder::ipv4([10, 0, 0, 66], [10, 0, 0, 10], 64), Vec::new());
    builder.udp(from_port, to_port).write_to_vec(&mut bytes, b"a secret").unwrap();
    bytes
}

#[test]
fn healthy_traffic_that_is_never_answered_raises_no_alarm() {
    let ros = (0..2000).map(|n| (f64::from(n) * 0.01, udp(40_000, 7410 + n % 20))).collect();
    let metrics = (0..5000).map(|n| (f64::from(n) * 0.004, udp(40_000 + n, 8125))).collect();
    let traceroute = (0..90).map(|n| (f64::from(n) * 0.01, udp(40_000 + n, 33_434 + n))).collect();
    let poll = |n: u16| (f64::from(n) * 5.0, tcp((66, 40_000 + n), (10, 500 + n % 3), "S", 0, 0));
    let dead_ports = (0..2000).filter(|n| *n > 20 * (n % 3)).map(poll).collect();
    for packets in [ros, metrics, traceroute, dead_ports] {
        assert_eq!(raised_on(Model::shipped(), Vec::into_iter(packets)), []);
    }
}

#[test]
fn a_host_that_may_scan_may_not_flood() {
    let scan = || (1..=100).map(|port| (f64::from(port) * 0.01, tcp((66, 40_000), (10, port), "S", 0, 0)));
    let flood = (0..5000).map(|n| (2.0 + f64::from(n) * 2e-4, tcp((66, 2000 + n), (10, 80), "S", 0, 0)));
    let (mut file, mut baseline) = (Vec::new(), SiteBaseline::new(&Model::shipped(), 0));
    armwarden_idbn::write_capture(&mut file, scan().map(|(time, bytes)| (seconds(time), Link::RAW, bytes)))
        .unwrap();
    baseline.read(Capture::new("site", Cursor::new(file)).unwrap()).unwrap();
    assert_eq!(raised_on(baseline.adapted("site").unwrap(), scan().chain(flood)), [Kind::Flood]);
}

#[test]
fn evidence_holds_no_payload() {
    let (mut detector, mut file) = (Detector::new(Model::shipped()).unwrap(), Vec::new());
    for port in 1..1000 {
        let frame =
            Frame { time: seconds(f64::from(port) * 0.001), link: Link::RAW, bytes: &udp(40_000, port) };
        detector.handle(frame, &mut |event| {
            if let Event::Alarm(alarm) = event {
                alarm.evidence.write_packets(&mut file).unwrap();
            }
        });
    }
    assert!(file.len() > 1000 && !file.windows(6).any(|text| text == b"secret"));
}
