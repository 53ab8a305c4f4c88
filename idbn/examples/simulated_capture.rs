//! Writes the simulated network as pcapng on stdout, to measure `idbn scan` with.
//!
//! `busy` is twenty minutes of a cell and its office, with one attack of each kind. `flood` is a million SYNs
//! from forged addresses.

use std::io::{self, BufWriter};
use std::time::Duration;

use armwarden_idbn::lan::{Intrusion, Lan, Method, Probe};
use armwarden_idbn::{Link, write_capture};

fn main() -> io::Result<()> {
    let seconds = Duration::from_secs;
    let (mut lan, length) = match std::env::args().nth(1).as_deref() {
        Some("busy") => {
            let mut lan = Lan::cell(0).with_office(200);
            lan.launch(Intrusion::typical(Method::PortScan(Probe::Syn), seconds(200), seconds(20)));
            lan.launch(Intrusion::typical(Method::SynFlood, seconds(500), seconds(10)));
            lan.launch(Intrusion::typical(Method::PasswordGuessing, seconds(800), seconds(120)));
            (lan, seconds(1200))
        }
        Some("flood") => {
            let mut lan = Lan::silent(0);
            let flood = Intrusion::typical(Method::SynFlood, seconds(0), seconds(10));
            lan.launch(Intrusion { interval: Duration::from_micros(10), ..flood });
            (lan, seconds(11))
        }
        _ => return Err(io::Error::other("say `busy` or `flood`")),
    };
    let frames = lan.until(length).map(|frame| (frame.time, Link::ETHERNET, frame.bytes));
    write_capture(BufWriter::new(io::stdout().lock()), frames)
}
