//! Frames, flows, alarms and the response to them.

mod captures;
mod detector;
mod frames;
mod intrusion_detector;
mod response;
mod tracker;

use std::collections::BTreeMap;
use std::time::Duration;

use armwarden_idbn::{Flow, Frame, Link, Sample, Tracker};
use etherparse::{PacketBuilder, TcpHeader};

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// An IPv4 packet between two endpoints of 10.0.0.0/24, with tcpdump's letters for its flags.
fn tcp(from: (u8, u16), to: (u8, u16), flags: &str, sequence: u32, payload: usize) -> Vec<u8> {
    let header = TcpHeader {
        syn: flags.contains('S'),
        fin: flags.contains('F'),
        rst: flags.contains('R'),
        ack: flags.contains('.'),
        ..TcpHeader::new(from.1, to.1, sequence, 1000)
    };
    let builder = PacketBuilder::ipv4([10, 0, 0, from.0], [10, 0, 0, to.0], 64).tcp_header(header);
    let mut bytes = Vec::new();
    builder.write_to_vec(&mut bytes, &vec![0; payload]).unwrap();
    bytes
}

/// Every look at the flows of frames, each with its time in seconds.
fn track(link: Link, frames: impl IntoIterator<Item = (f64, Vec<u8>)>) -> Vec<Sample> {
    let (mut tracker, mut samples) = (Tracker::default(), Vec::new());
    for (time, bytes) in frames {
        tracker
            .handle(Frame { time: seconds(time), link, bytes: &bytes }, &mut |sample| samples.push(sample));
    }
    tracker.finish(&mut |sample| samples.push(sample));
    samples
}

/// Each flow as it was at its last look.
fn final_flows(samples: &[Sample]) -> Vec<Flow> {
    samples
        .iter()
        .map(|sample| (sample.flow.id, sample.flow))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect()
}
