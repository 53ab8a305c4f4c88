//! Link types, fragments and capture files, whole and broken.

use std::io::{Cursor, Write};

use armwarden_idbn::lan::Lan;
use armwarden_idbn::{Capture, Detector, Ending, Flag, Link, Model, Protocol, Service, write_capture};
use etherparse::PacketBuilder;
use flate2::write::GzEncoder;
use rand::{RngExt, SeedableRng};

use crate::{seconds, tcp, track};

#[test]
fn a_packet_gives_the_same_flow_in_every_framing_and_when_cut_short() {
    let packet = tcp((1, 40_000), (2, 22), ".", 7, 900);
    let expected = track(Link::RAW, [(0.0, packet.clone())]);
    assert_eq!((expected[0].connection.service, expected[0].flow.sent().bytes), (Service::Ssh, 900));
    let ethernet = |rest: &[u8]| (Link::ETHERNET, [&[2; 12], rest].concat());
    for (link, header) in [
        ethernet(&[8, 0]),
        ethernet(&[0x81, 0, 0, 5, 8, 0]),
        ethernet(&[0x88, 0xa8, 0, 5, 0x81, 0, 0, 6, 8, 0]),
        ethernet(&[0x88, 0x47, 0, 1, 0, 64, 0, 2, 1, 64]),
        (Link::COOKED, [&[0; 14][..], &[8, 0]].concat()),
        (Link::COOKED2, [&[8, 0][..], &[0; 18]].concat()),
        (Link::NULL, vec![2, 0, 0, 0]),
    ] {
        for captured in [&packet[..], &packet[..40], &[&packet[..], &[0; 4]].concat()] {
            assert_eq!(track(link, [(0.0, [&header, captured].concat())]), expected, "{link:?} {header:?}");
        }
    }
}

#[test]
fn an_ipv6_ping_and_its_answer_are_one_flow() {
    let (mut request, mut reply) = (Vec::new(), Vec::new());
    PacketBuilder::ipv6([1; 16], [2; 16], 64)
        .icmpv6_echo_request(1, 1)
        .write(&mut request, &[0; 56])
        .unwrap();
    PacketBuilder::ipv6([2; 16], [1; 16], 64).icmpv6_echo_reply(1, 1).write(&mut reply, &[0; 56]).unwrap();
    let [sample] = track(Link::RAW, [(0.0, request), (0.1, reply)])[..] else { panic!("not one flow") };
    let found = (
        sample.flow.protocol,
        sample.connection.service,
        sample.connection.flag,
        sample.flow.received().bytes,
    );
    assert_eq!(found, (Protocol::Icmp, Service::EcoI, Flag::Sf, 56));
}

#[test]
fn only_broken_fragments_count_as_wrong() {
    let wrong = |bytes: u16, offset: u16, more: bool| {
        let mut packet = tcp((1, 40_000), (2, 22), "S", 0, 100)[..20 + usize::from(bytes)].to_vec();
        packet[2..4].copy_from_slice(&(20 + bytes).to_be_bytes());
        packet[6..8].copy_from_slice(&(u16::from(more) << 13 | (offset / 8)).to_be_bytes());
        track(Link::RAW, [(0.0, packet)]).first().map(|sample| sample.connection.traffic.wrong_fragment)
    };
    assert_eq!(wrong(64, 0, true), Some(0.0));
    assert_eq!(wrong(61, 64, false), None);
    assert_eq!(wrong(36, 0, true), Some(1.0), "not a multiple of 8");
    assert_eq!(wrong(8, 0, true), Some(1.0), "hides the flags");
    assert_eq!(wrong(100, 65_528, false), Some(1.0), "ends past 65,535");
}

/// The same frames as pcap, pcapng and gzipped pcapng.
fn files() -> [Vec<u8>; 3] {
    let frames: Vec<_> = Lan::cell(1).until(seconds(0.5)).collect();
    let mut pcap = [0xa1b2_c3d4, 0x0002_0004, 0, 0, 65_535, 1].map(u32::to_be_bytes).concat();
    for frame in &frames {
        let length = frame.bytes.len() as u32;
        pcap.extend([0, frame.time.subsec_micros(), length, length].map(u32::to_be_bytes).concat());
        pcap.extend(&frame.bytes);
    }
    let mut pcapng = Vec::new();
    write_capture(&mut pcapng, frames.iter().map(|frame| (frame.time, Link::ETHERNET, &frame.bytes)))
        .unwrap();
    let mut zipped = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(&pcapng).unwrap();
    [pcap, pcapng, zipped.finish().unwrap()]
}

type Frames = Vec<(u128, Vec<u8>)>;

fn read(file: &[u8]) -> Result<(Frames, Ending), String> {
    let mut frames = Vec::new();
    Capture::new("test.pcap", Cursor::new(file.to_vec()))
        .and_then(|capture| capture.read(|frame| frames.push((frame.time.as_micros(), frame.bytes.to_vec()))))
        .map(|ending| (frames, ending))
        .map_err(|error| error.to_string())
}

#[test]
fn every_format_gives_the_same_frames_and_a_cut_file_gives_those_before_the_cut() {
    let (expected, _) = read(&files()[0]).unwrap();
    assert!(expected.len() > 20);
    for file in files() {
        assert_eq!(read(&file).unwrap(), (expected.clone(), Ending::Whole));
        let (frames, ending) = read(&file[..file.len() - 30]).unwrap();
        assert!(ending == Ending::CutShort && !frames.is_empty() && expected.starts_with(&frames));
    }
}

#[test]
fn what_is_no_usable_capture_is_refused_with_the_cause() {
    let [pcap, ..] = files();
    let with = |place: usize, value: u32| {
        [&pcap[..place], &value.to_be_bytes(), &pcap[place + 4..], &[0; 2 << 20]].concat()
    };
    for (file, cause) in [
        (Vec::new(), "test.pcap: is not a pcap or pcapng capture"),
        (b"time,source,destination,protocol\n".to_vec(), "is not a pcap or pcapng capture"),
        (with(20, 105), "has link type 105"),
        (with(32, 1 << 30), "is damaged after packet 0: a record claims more than 1 MiB"),
    ] {
        let message = read(&file).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn damaged_files_and_frames_never_panic() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let (mut detector, mut decoded) = (Detector::new(Model::shipped()).unwrap(), 0);
    for mut file in files().into_iter().cycle().take(900) {
        for _ in 0..random.random_range(1..40) {
            let place = random.random_range(0..file.len());
            file[place] = random.random();
        }
        if let Ok(capture) = Capture::new("damaged", Cursor::new(file)) {
            _ = capture.read(|frame| decoded += usize::from(detector.handle(frame, &mut |_| {})));
        }
    }
    assert!(decoded > 1000);

    // IPv6 with chains of extension headers, cut anywhere.
    for _ in 0..20_000 {
        let mut packet: Vec<u8> =
            (0..90).map(|_| [0, 0, 1, 6, 17, 43, 44, 51, 58, 60][random.random_range(0..10)]).collect();
        packet[0] = 0x60;
        let bytes = &packet[..random.random_range(0..90)];
        detector.handle(armwarden_idbn::Frame { time: seconds(1.0), link: Link::RAW, bytes }, &mut |_| {});
    }
}
