//! What a cell and the office beside it send when all is well.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::Range;
use std::time::Duration;

use rand::RngExt;

use super::Actor;
use super::hosts::*;
use super::wire::Side::{Client, Server};
use super::wire::{Session, Wire};
use crate::flows::TcpFlags;

pub(super) const PLANNER_PORT: u16 = 7443;
pub(super) const METRICS_PORT: u16 = 9100;
const SETPOINT_PERIOD: Duration = Duration::from_millis(20);
const POLL_PERIOD: Duration = Duration::from_millis(100);

const FILE_SERVER: Ipv4Addr = Ipv4Addr::new(10, 20, 1, 250);
const OFFICE_BROADCAST: Ipv4Addr = Ipv4Addr::new(10, 20, 1, 255);

pub(super) fn cell() -> Vec<Actor> {
    vec![
        lasting(PLANNER, SUPERVISOR, PLANNER_PORT, SETPOINT_PERIOD, |wire, session| {
            session.say(wire, Client, &tls_record(180));
            session.say(wire, Server, &tls_record(240));
        }),
        lasting(SUPERVISOR, PLC, 502, POLL_PERIOD, read_registers),
        now_and_then(40.0..400.0, |wire| shell(wire, OPERATOR, SUPERVISOR)),
        now_and_then(14.9..15.1, |wire| {
            let mut session = Session::open(wire, MONITORING, SUPERVISOR, METRICS_PORT);
            session.say(wire, Client, b"GET /metrics HTTP/1.1\r\nHost: supervisor\r\n\r\n");
            let metrics = vec![b'\n'; wire.size(6e3..9e3)];
            session.say(wire, Server, &metrics);
            session.close(wire);
        }),
        now_and_then(10.0..120.0, |wire| look_up(wire, SUPERVISOR)),
        now_and_then(63.0..65.0, |wire| set_clock(wire, SUPERVISOR)),
        now_and_then(9.0..11.0, |wire| ping(wire, MONITORING, SUPERVISOR, true)),
    ]
}

pub(super) fn office(desks: u8) -> Vec<Actor> {
    let desk = |number: u8| {
        let host = Ipv4Addr::new(10, 20, 1, 1 + number % 240);
        [
            now_and_then(2.0..60.0, move |wire| browse(wire, host)),
            now_and_then(2.0..40.0, move |wire| chore(wire, host)),
        ]
    };
    let shared = [now_and_then(30.0..90.0, poll_devices), now_and_then(100.0..600.0, deploy)];
    shared.into_iter().chain((0..desks).flat_map(desk)).collect()
}

/// Acts after each pause, and first at some time within one.
fn now_and_then(pause: Range<f64>, mut act: impl FnMut(&mut Wire) + Send + 'static) -> Actor {
    let mut started = false;
    Box::new(move |wire| {
        let pause = wire.seconds(pause.clone());
        if !std::mem::replace(&mut started, true) {
            return Some(pause.mul_f64(wire.random.random()));
        }
        act(wire);
        Some(pause)
    })
}

/// One connection that never ends, used in each period, or as fast as its round trip allows.
fn lasting(
    client: Ipv4Addr,
    server: Ipv4Addr,
    port: u16,
    period: Duration,
    act: fn(&mut Wire, &mut Session),
) -> Actor {
    let mut session = None;
    Box::new(move |wire| {
        let start = wire.now;
        let session = session.get_or_insert_with(|| Session::open(wire, client, server, port));
        act(wire, session);
        Some(period.max(wire.now - start))
    })
}

fn tls_record(length: u16) -> Vec<u8> {
    [&[23, 3, 3][..], &length.to_be_bytes(), &vec![0; length.into()]].concat()
}

/// Modbus function 3, for four holding registers.
fn read_registers(wire: &mut Wire, session: &mut Session) {
    let [high, low] = ((wire.now.as_millis() / POLL_PERIOD.as_millis()) as u16).to_be_bytes();
    session.say(wire, Client, &[high, low, 0, 0, 0, 6, 1, 3, 0, 0, 0, 4]);
    session.say(wire, Server, &[high, low, 0, 0, 0, 11, 1, 3, 8, 0, 1, 0, 0, 0, 0, 0, 0]);
}

/// SSH's banners and key exchange.
pub(super) fn greet(wire: &mut Wire, client: Ipv4Addr, server: Ipv4Addr) -> Session {
    let mut session = Session::open(wire, client, server, 22);
    session.say(wire, Server, b"SSH-2.0-OpenSSH_9.2\r\n");
    session.say(wire, Client, b"SSH-2.0-OpenSSH_9.2\r\n");
    session.exchange(wire, 700.0..2800.0, 1200.0..2800.0);
    session
}

fn shell(wire: &mut Wire, client: Ipv4Addr, server: Ipv4Addr) {
    let mut session = greet(wire, client, server);
    for _ in 0..wire.size(3.0..150.0) {
        wire.wait(0.1..5.0);
        session.exchange(wire, 36.0..100.0, 36.0..4e3);
    }
    session.close(wire);
}

/// A script that runs commands over SSH, each on a connection of its own.
fn deploy(wire: &mut Wire) {
    for _ in 0..wire.size(3.0..30.0) {
        let mut session = greet(wire, MONITORING, FILE_SERVER);
        session.exchange(wire, 1e3..8e4, 2e3..2e4);
        session.close(wire);
        wire.wait(0.1..3.0);
    }
}

fn ask(wire: &mut Wire, host: Ipv4Addr, port: u16, question: &[u8], answer: &[u8]) {
    let (client, server) = (wire.client(host), SocketAddrV4::new(DNS, port));
    wire.udp(client, server, question);
    wire.wait(2e-4..0.08);
    if wire.chance(0.99) {
        wire.udp(server, client, answer);
    }
}

fn look_up(wire: &mut Wire, host: Ipv4Addr) {
    let (id, label) = (wire.random.random::<[u8; 2]>(), vec![b'a'; wire.size(2.0..40.0)]);
    let name = [&[label.len() as u8][..], &label, b"\x07example\0\0\x01\0\x01"].concat();
    let records = wire.size(1.0..12.0);
    let addresses = [0xc0, 12, 0, 1, 0, 1, 0, 0, 1, 44, 0, 4, 192, 0, 2, 1].repeat(records);
    let question = [&id[..], &[1, 0, 0, 1, 0, 0, 0, 0, 0, 0], &name].concat();
    let answer = [&id[..], &[0x81, 0x80, 0, 1, 0, records as u8, 0, 0, 0, 0], &name, &addresses].concat();
    ask(wire, host, 53, &question, &answer);
}

fn set_clock(wire: &mut Wire, host: Ipv4Addr) {
    let message = |mode: u8| [&[4 << 3 | mode][..], &[0; 47]].concat();
    ask(wire, host, 123, &message(3), &message(4));
}

fn ping(wire: &mut Wire, from: Ipv4Addr, to: Ipv4Addr, answered: bool) {
    let bytes = wire.pick(&[32, 56]);
    wire.icmp(from, to, (8, 0), bytes);
    wire.wait(1e-4..2e-3);
    if answered {
        wire.icmp(to, from, (0, 0), bytes);
    }
}

/// A connection to a service that is down.
fn fail(wire: &mut Wire, host: Ipv4Addr, server: SocketAddrV4, refused: bool) {
    let client = wire.client(host);
    let mut session = Session::new(wire, client, server);
    if !refused {
        return session.knock(wire, 3);
    }
    session.signal(wire, Client, TcpFlags::SYN);
    session.signal(wire, Server, TcpFlags::RST | TcpFlags::ACK);
}

fn web_server(wire: &mut Wire) -> Ipv4Addr {
    let [a, b, c] = wire.pick(&[[192, 0, 2], [198, 51, 100], [203, 0, 113]]);
    Ipv4Addr::new(a, b, c, wire.random.random_range(100..250))
}

/// A page: a burst of look-ups, and of parallel connections to a few servers, of which some are dead.
fn browse(wire: &mut Wire, host: Ipv4Addr) {
    let start = wire.now;
    for _ in 0..wire.size(1.0..10.0) {
        wire.now = start + wire.seconds(1e-3..1.0);
        (0..wire.size(1.0..5.0)).for_each(|_| look_up(wire, host));
        let (server, port, resolved) = (web_server(wire), wire.pick(&[80, 443, 443, 443]), wire.now);
        let (dead, refused) = (wire.chance(0.03), wire.chance(0.5));
        for _ in 0..wire.size(1.0..7.0) {
            wire.now = resolved + wire.seconds(1e-4..0.05);
            if dead {
                fail(wire, host, SocketAddrV4::new(server, port), refused);
                continue;
            }
            let mut session = Session::open(wire, host, server, port);
            // A browser opens some connections in case it needs them, and never does.
            (0..wire.size(0.8..4.0)).for_each(|_| session.exchange(wire, 80.0..2e3, 150.0..4e4));
            wire.wait(0.01..20.0);
            session.close(wire);
        }
    }
}

/// Everything else that a desk does.
fn chore(wire: &mut Wire, host: Ipv4Addr) {
    match wire.random.random_range(0..12) {
        0..=2 => {
            let (group, port) = wire.pick(&[
                (Ipv4Addr::new(224, 0, 0, 251), 5353),
                (Ipv4Addr::new(224, 0, 0, 252), 5355),
                (Ipv4Addr::new(239, 255, 255, 250), 1900),
                (OFFICE_BROADCAST, 137),
            ]);
            let announcement = vec![0; wire.size(30.0..400.0)];
            wire.udp(SocketAddrV4::new(host, port), SocketAddrV4::new(group, port), &announcement);
        }
        3..=6 => {
            let port = wire.pick(&[21, 25, 143, 389, 445, 502, 631, 993, 1883, 3389, 4840, 5432, 8080]);
            let mut session = Session::open(wire, host, FILE_SERVER, port);
            for _ in 0..wire.size(1.0..12.0) {
                session.exchange(wire, 8.0..5e3, 8.0..3e4);
                wire.wait(0.005..8.0);
            }
            session.close(wire);
        }
        7 => {
            // A connection that was open before the capture began.
            let (client, server) = (wire.client(host), SocketAddrV4::new(web_server(wire), 443));
            Session::new(wire, client, server).exchange(wire, 30.0..600.0, 30.0..5e3);
        }
        8 => {
            let printer = SocketAddrV4::new(FILE_SERVER, wire.pick(&[515, 9100]));
            for _ in 0..wire.size(1.0..12.0) {
                fail(wire, host, printer, true);
                wire.wait(0.1..2.0);
            }
        }
        9 => {
            let (client, line) = (wire.client(host), vec![b' '; wire.size(60.0..300.0)]);
            wire.udp(client, SocketAddrV4::new(MONITORING, 514), &line);
        }
        10 => ping(wire, host, GATEWAY, true),
        _ => set_clock(wire, host),
    }
}

/// Monitoring pings twenty devices, of which four are switched off.
fn poll_devices(wire: &mut Wire) {
    for device in 100..120 {
        ping(wire, MONITORING, Ipv4Addr::new(10, 20, 0, device), device % 5 != 0);
    }
}
