//! Why a bus cannot be opened, and what can go wrong once it is.

use std::io;

/// A fault of an open bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BusError {
    /// The frame was not sent, because earlier ones are still waiting.
    #[error("the transmit queue is full")]
    Full,
    /// The link is down, the controller is bus-off, the device is gone or the peer has disconnected.
    #[error("the bus is down")]
    Down,
    /// Frames were lost, because they came faster than they were received.
    #[error("received frames were lost")]
    Overrun,
    /// The frame was not sent, because its kind, identifier or length does not fit this bus.
    #[error("the bus cannot carry this frame")]
    Unsupported,
    /// The frame was not sent, because its [`Fence`](super::Fence) is closed.
    #[error("another process has kept this frame back")]
    Fenced,
}

/// Why a bus cannot be opened. Each message gives the remedy, and a `String` is the interface or `HOST:PORT`.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The kernel has no SocketCAN.
    #[error(
        "cannot open {0}: this kernel has no CAN support; load it with `sudo modprobe can_raw`, \
         or use a bus that needs none, such as socketcand-listen://127.0.0.1:29536"
    )]
    NoKernelSupport(String),
    /// No interface has this name.
    #[error(
        "there is no interface {0}; `ip link show type can` lists the adapters, \
         and `sudo ip link add {0} up type vcan` makes a virtual one"
    )]
    NoSuchInterface(String),
    /// The interface is of another kind.
    #[error("{0} is not a CAN interface; `ip link show type can` lists those that are")]
    NotCan(String),
    /// The interface has not been brought up.
    #[error(
        "{0} is down; bring it up with `sudo ip link set {0} up`, \
         adding `type can bitrate 1000000` (or your bit rate) for a real adapter"
    )]
    InterfaceDown(String),
    /// The host's name does not resolve.
    #[error("cannot find the host of {0}: {1}; check its spelling, or give an IP address")]
    UnknownHost(String, io::Error),
    /// The server was asked to listen where other computers could reach it.
    #[error(
        "will not listen on {0}: socketcand has no TLS or authentication, so anyone on the network could \
         send frames; listen on 127.0.0.1, and reach it through an SSH tunnel"
    )]
    NotLoopback(String),
    /// Another program listens on the port.
    #[error(
        "{0} is in use; stop the program that listens there, or choose another port (0 picks a free one)"
    )]
    PortInUse(String),
    /// No server accepts the connection.
    #[error("cannot connect to {0}: {1}; start the socketcand server first, and check the host and port")]
    NoServer(String, io::Error),
    /// The server did not open the bus.
    #[error(
        "{0} did not open the bus: {1}; check that it is a socketcand server and offers a bus of that name"
    )]
    Handshake(String, io::Error),
    /// [`BusAddress::Memory`](super::BusAddress::Memory) is not a place.
    #[error("a bus in memory cannot be opened by address; make one with `memory::pair`")]
    Memory,
    /// Only an interface and a socketcand client have a socket that two processes can use.
    #[error("{0} has no socket to share")]
    NotShared(String),
    /// The system refused something else, such as a descriptor or a thread.
    #[error("cannot open {0}: {1}; check this process's permissions and limits")]
    System(String, io::Error),
}
