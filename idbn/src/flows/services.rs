//! KDD's names for services, from ports and ICMP types.

use super::Flow;
use crate::Protocol;
use crate::Service::{self, *};

/// By rising port.
#[rustfmt::skip]
const TCP: &[(u16, Service)] = &[
    (5, Rje), (7, Echo), (9, Discard), (11, Systat), (13, Daytime), (15, Netstat), (20, FtpData), (21, Ftp),
    (22, Ssh), (23, Telnet), (25, Smtp), (37, Time), (42, Name), (43, Whois), (53, Domain), (57, Mtp),
    (70, Gopher), (71, RemoteJob), (79, Finger), (80, Http), (84, Ctf), (87, Link), (95, Supdup),
    (101, Hostnames), (102, IsoTsap), (105, CsnetNs), (109, Pop2), (110, Pop3), (111, Sunrpc), (113, Auth),
    (117, UucpPath), (119, Nntp), (137, NetbiosNs), (138, NetbiosDgm), (139, NetbiosSsn), (143, Imap4),
    (150, SqlNet), (175, Vmnet), (179, Bgp), (194, Irc), (210, Z3950), (389, Ldap), (433, Nnsp),
    (443, Http443), (512, Exec), (513, Login), (514, Shell), (515, Printer), (520, Efs), (530, Courier),
    (540, Uucp), (543, Klogin), (544, Kshell), (2784, Http2784), (5190, Aol), (6000, X11), (6667, Irc),
    (8001, Http8001),
];

pub(super) fn service(flow: &Flow) -> Service {
    let (from, to) = (flow.originator.port(), flow.responder.port());
    let unnamed = if to < 1024 { Private } else { Other };
    match flow.protocol {
        // In active FTP the server connects, from this port.
        Protocol::Tcp if from == 20 && to >= 1024 => FtpData,
        Protocol::Tcp => TCP.binary_search_by_key(&to, |entry| entry.0).map_or(unnamed, |place| TCP[place].1),
        Protocol::Udp => match to {
            53 => DomainU,
            69 => TftpU,
            123 => NtpU,
            _ => unnamed,
        },
        Protocol::Icmp => match (flow.originator.is_ipv4(), from, to) {
            (true, 8, _) | (false, 128, _) => EcoI,
            (true, 0, _) | (false, 129, _) => EcrI,
            (true, 3, 1) | (false, 1, 3) => UrhI,
            (true, 3, _) | (false, 1, _) => UrpI,
            (true, 5, _) | (false, 137, _) => RedI,
            (true, 13 | 14, _) => TimI,
            _ => Other,
        },
    }
}
