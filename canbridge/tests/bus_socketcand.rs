//! The socketcand client and server on loopback, against each other and against scripted peers.

mod bus_support;

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use armwarden_canbridge::bus::{self, Bus, BusAddress, BusError, OpenError, memory};
use armwarden_canbridge::{Frame, FrameKind};
use bus_support::*;
use rustix::net::{AddressFamily, SocketType};

fn server() -> Box<dyn Bus> {
    open("socketcand-listen://127.0.0.1:0")
}

fn client_of(server: &dyn Bus) -> Box<dyn Bus> {
    bus::open(&server.address().for_peer()).unwrap()
}

fn open_client(server: SocketAddr) -> Result<Box<dyn Bus>, OpenError> {
    bus::open(&format!("socketcand://{server}/vcan7").parse().unwrap())
}

/// The other end of a connection, played by the test.
struct Peer(TcpStream);

impl Peer {
    fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    fn connect(server: &dyn Bus) -> Self {
        let BusAddress::SocketcandListen { host, port } = server.address() else { panic!("not a server") };
        Self::new(TcpStream::connect((host, port)).unwrap())
    }

    fn join(server: &dyn Bus) -> Self {
        let mut peer = Self::connect(server);
        peer.expect("< hi >").say("< open can0 >").expect("< ok >").say("< rawmode >").expect("< ok >");
        peer
    }

    /// Accepts a client as socketcand does.
    fn accept(listener: &TcpListener) -> Self {
        let mut peer = Self::new(listener.accept().unwrap().0);
        peer.say("< hi >").expect("< open vcan7 >").say("< ok >").expect("< rawmode >").say("< ok >");
        peer
    }

    fn say(&mut self, text: &str) -> &mut Self {
        self.0.write_all(text.as_bytes()).unwrap();
        self
    }

    fn expect(&mut self, text: &str) -> &mut Self {
        assert_eq!(self.message(), text);
        self
    }

    fn message(&mut self) -> String {
        let (mut message, mut byte) = (String::new(), [0]);
        while byte != *b">" {
            self.0.read_exact(&mut byte).unwrap();
            message.push(byte[0].into());
        }
        message
    }

    fn assert_dropped(mut self) {
        let end = self.0.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
    }
}

fn client_of_scripted_server() -> (Box<dyn Bus>, Peer, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let client = thread::spawn(move || open_client(address).unwrap());
    let peer = Peer::accept(&listener);
    (client.join().unwrap(), peer, listener)
}

#[test]
fn each_node_sees_the_frames_of_the_others() {
    let mut server = server();
    let mut first = client_of(&*server);
    assert_joined(&mut *server, &mut *first);
    let mut second = client_of(&*server);
    send(&mut *first, &numbered(1)).unwrap();
    assert_eq!((next(&mut *server), next(&mut *second)), (Ok(numbered(1)), Ok(numbered(1))));
    send(&mut *server, &numbered(2)).unwrap();
    assert_eq!((next(&mut *first), next(&mut *second)), (Ok(numbered(2)), Ok(numbered(2))));
}

#[test]
fn frames_that_the_protocol_would_change_are_refused() {
    let mut server = server();
    assert_eq!(send(&mut *server, &numbered(0)), Ok(()));
    for kind in [FrameKind::Remote, FrameKind::Error] {
        assert_eq!(send(&mut *server, &Frame { kind, ..numbered(0) }), Err(BusError::Unsupported));
    }
    let long = Frame { kind: FrameKind::Fd, data: (0..12).collect(), ..numbered(0) };
    assert_eq!(send(&mut *server, &long), Err(BusError::Unsupported));
    assert_eq!(send(&mut *server, &Frame::new(0x800, &[])), Err(BusError::Unsupported));
}

#[test]
fn the_last_frames_go_out_when_a_bus_is_dropped() {
    let mut server = server();
    let mut client = client_of(&*server);
    send(&mut *client, &numbered(1)).unwrap();
    drop(client);
    assert_eq!(next(&mut *server), Ok(numbered(1)));
    assert_quiet(&mut *server);

    let mut peer = Peer::join(&*server);
    send(&mut *server, &Frame::new(0x80, &[])).unwrap();
    drop(server);
    let message = peer.message();
    assert!(message.starts_with("< frame 080 ") && message.ends_with("  >"), "{message}");
    peer.assert_dropped();
}

#[test]
fn malformed_messages_are_skipped() {
    let mut server = server();
    let mut peer = Peer::join(&*server);
    peer.say("< send 201 2 1 >< nonsense >< send 20").expect("< error unknown command >");
    peer.say("2 1 a >< echo >").expect("< echo >");
    assert_eq!(next(&mut *server), Ok(Frame::new(0x202, &[10])));
    assert_quiet(&mut *server);
}

#[test]
fn over_long_messages_and_other_protocols_end_the_connection() {
    let mut server = server();
    let (mut long, mut foreign) = (Peer::join(&*server), Peer::connect(&*server));
    long.say(&format!("< send 201 0{}>", " ".repeat(300)));
    foreign.say("POST / HTTP/1.1\r\n\r\n< open can0 >< rawmode >< send 201 0 >");
    long.assert_dropped();
    foreign.assert_dropped();
    assert_quiet(&mut *server);
}

#[test]
fn clients_are_limited_and_silent_ones_give_up_their_place() {
    let mut server = server();
    let mut client = client_of(&*server);
    let silent: Vec<_> = (1..16).map(|_| Peer::connect(&*server)).collect();
    let error = bus::open(&server.address().for_peer()).err().unwrap().to_string();
    assert!(error.contains("16 clients already"), "{error}");
    silent.into_iter().for_each(Peer::assert_dropped);
    drop(client_of(&*server));
    assert_joined(&mut *server, &mut *client);
}

#[test]
fn a_client_that_does_not_read_is_dropped_and_holds_nobody_up() {
    let mut server = server();
    let mut client = client_of(&*server);
    let slow = Peer::join(&*server);
    for burst in (0..50_000).step_by(500) {
        (burst..burst + 500).for_each(|number| send(&mut *server, &numbered(number)).unwrap());
        (burst..burst + 500).for_each(|number| assert_eq!(next(&mut *client), Ok(numbered(number))));
    }
    slow.assert_dropped();
}

#[test]
fn a_flood_is_cut_off_with_an_overrun() {
    let mut server = server();
    let mut peer = Peer::join(&*server);
    peer.say(&"< send 1 0 >".repeat(3 * memory::CAPACITY)).say("< echo >").expect("< echo >");
    (0..memory::CAPACITY).for_each(|_| assert_eq!(next(&mut *server), Ok(Frame::new(1, &[]))));
    assert_eq!(next(&mut *server), Err(BusError::Overrun));
    assert_quiet(&mut *server);
    peer.say("< send 2 0 >");
    assert_eq!(next(&mut *server), Ok(Frame::new(2, &[])));
}

#[test]
fn the_client_reads_what_socketcand_writes() {
    let (mut client, mut peer, _listener) = client_of_scripted_server();
    peer.say(
        "< frame 181 1.500000 010A >< error unknown command >< error 004 2.000000 >< error 040 3.000000 >",
    );
    assert_eq!(next(&mut *client), Ok(Frame::new(0x181, &[1, 10])));
    assert_eq!(next(&mut *client), Ok(Frame { kind: FrameKind::Error, ..Frame::new(4, &[]) }));
    assert_eq!(next(&mut *client), Err(BusError::Down));
}

#[test]
fn the_client_reconnects_with_no_backlog() {
    let (mut client, peer, listener) = client_of_scripted_server();
    drop(peer);
    assert_eq!(next(&mut *client), Err(BusError::Down));
    assert_eq!(send(&mut *client, &Frame::new(1, &[])), Err(BusError::Down));
    assert_quiet(&mut *client);

    let mut peer = Peer::accept(&listener);
    send_once_up(&mut *client, &Frame::new(2, &[3]));
    let first = std::iter::repeat_with(|| peer.message()).find(|message| message != "< echo >");
    assert_eq!(first.unwrap(), "< send 002 1 03 >");
}

#[test]
fn a_frozen_server_is_down() {
    let (mut client, _peer, _listener) = client_of_scripted_server();
    let start = Instant::now();
    while client.receive() == Ok(None) && start.elapsed() < PATIENCE {
        bus::wait(&[&*client], Duration::from_millis(10));
    }
    assert_eq!(send(&mut *client, &numbered(0)), Err(BusError::Down));
}

#[test]
fn a_closed_fence_keeps_a_batch_back_and_an_open_one_records_it() {
    let mut server = server();
    let client = client_of(&*server);
    let socket = client.socket().unwrap().try_clone_to_owned().unwrap();
    assert_fenced(&mut *bus::adopt(&client.address(), socket).unwrap(), &mut *server);
}

#[test]
fn a_refused_connection_is_retried_and_then_named() {
    // Bound and not listening: it refuses, and no other program can take the port.
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let start = Instant::now();
    let error = open_client(rustix::net::getsockname(&socket).unwrap().try_into().unwrap()).err().unwrap();
    assert!(matches!(&error, OpenError::NoServer(_, cause) if cause.kind() == ErrorKind::ConnectionRefused));
    assert!(start.elapsed().as_secs() >= 2);
}

#[test]
fn a_refused_bus_and_a_taken_port_are_named() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let taken = bus::open(&format!("socketcand-listen://{address}").parse().unwrap());
    assert!(matches!(taken, Err(OpenError::PortInUse(_))));

    let client = thread::spawn(move || open_client(address).err().unwrap().to_string());
    let mut peer = Peer::new(listener.accept().unwrap().0);
    peer.say("< hi >").expect("< open vcan7 >").say("< error could not open bus >");
    let error = client.join().unwrap();
    assert!(error.contains("it answered \"could not open bus\""), "{error}");
}
