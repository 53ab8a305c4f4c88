//! Modbus/TCP as a real network delivers it.

use std::time::Duration;

use armwarden_idbn::{Frame, Link};
use armwarden_monitors::modbus::{Decoder, PORT, Unit};
use etherparse::PacketBuilder;

const READ: [u8; 12] = [0, 9, 0, 0, 0, 6, 1, 3, 0, 5, 0, 2];
const ANSWER: [u8; 13] = [0, 9, 0, 0, 0, 7, 1, 3, 4, 0, 7, 1, 0];

/// Each segment says whether it is the client's, its sequence number and its bytes.
fn decode(segments: &[(bool, u32, &[u8])]) -> Vec<Unit> {
    let (mut decoder, mut units) = (Decoder::new(&[PORT]), Vec::new());
    for &(is_request, sequence, payload) in segments {
        let mut ends = [([10, 0, 0, 1], 40_000), ([10, 0, 0, 2], PORT)];
        ends.rotate_left(usize::from(!is_request));
        let (builder, mut bytes) = (PacketBuilder::ipv4(ends[0].0, ends[1].0, 64), Vec::new());
        builder.tcp(ends[0].1, ends[1].1, sequence, 1000).write_to_vec(&mut bytes, payload).unwrap();
        decoder.handle(Frame { time: Duration::ZERO, link: Link::RAW, bytes: &bytes }, &mut |unit| {
            units.push(unit.clone())
        });
    }
    units
}

#[test]
fn split_repeated_and_overlapping_segments_give_the_same_units() {
    let plain = decode(&[(true, 0, &READ), (false, 0, &ANSWER)]);
    let block = plain[1].block.as_ref().unwrap();
    assert_eq!((block.address, &block.values[..]), (Some(5), &[7, 256][..]));
    let end = u32::MAX - 3;
    let rough = [
        (true, end, &READ[..5]),
        (true, end, &READ),
        (true, end, &READ),
        (false, 0, &ANSWER[..9]),
        (false, 9, &ANSWER[9..]),
    ];
    assert_eq!(decode(&rough), plain);
    assert_eq!(decode(&[(true, 0, &[READ, READ].concat())]).len(), 2);
}

#[test]
fn it_finds_its_way_back_after_a_gap_or_other_traffic() {
    let units = decode(&[
        (true, 0, b"GET / HTTP/1.1\r\n"),
        (true, 16, &READ[..9]),
        (true, 99, &READ),
        (false, 0, &[0, 9, 0, 0, 0, 3, 1, 0x83, 2]),
    ]);
    assert_eq!(units.iter().map(|unit| unit.exception).collect::<Vec<_>>(), [None, Some(2)]);
}

#[test]
fn a_unit_of_any_function_that_is_cut_or_lies_about_its_counts_is_survived() {
    for (function, length) in (1..=u8::MAX)
        .filter(|&it| it != 0x80)
        .flat_map(|function| (0..12).map(move |length| (function, length)))
    {
        let unit = [&[0, 1, 0, 0, 0, 2 + length, 1, function][..], &vec![0xFF; length.into()]].concat();
        assert_eq!(decode(&[(true, 0, &unit), (false, 0, &unit)]).len(), 2);
    }
}

#[test]
fn a_segment_from_far_ahead_does_not_hide_those_that_are_due() {
    for ahead in [100, 60_000, 1_000_000_000] {
        assert_eq!(
            decode(&[(true, 0, &READ), (true, ahead, b"x"), (true, 12, &READ), (true, 24, &READ)]).len(),
            3
        );
    }
}
