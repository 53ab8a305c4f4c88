//! Three hosts in network namespaces of the test's own, joined to each other and to nothing else.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

pub const SUPERVISOR: &str = "10.77.0.10";
pub const PLANNER: &str = "10.77.0.2";
pub const INTRUDER: &str = "10.77.0.66";
/// No host has this one, but the supervisor's routes lead there.
pub const GATEWAY: &str = "10.77.0.1";
const PLANNER_MAC: &str = "02:00:00:00:00:02";

pub struct Hosts {
    prefix: String,
}

impl Hosts {
    pub fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let prefix =
            format!("armwarden-test-{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let hosts = Self { prefix };
        let hub = hosts.namespace(SUPERVISOR);
        ip(&format!("netns add {hub}"));
        ip(&format!("-n {hub} link add eth0 type bridge"));
        for (number, address) in [PLANNER, INTRUDER].into_iter().enumerate() {
            let own = hosts.namespace(address);
            ip(&format!("netns add {own}"));
            ip(&format!("-n {hub} link add port{number} master eth0 up type veth peer eth0 netns {own}"));
        }
        for address in [SUPERVISOR, PLANNER, INTRUDER] {
            let own = hosts.namespace(address);
            ip(&format!("-n {own} address add {address}/24 dev eth0"));
            ip(&format!("-n {own} address add {}/64 dev eth0 nodad", over_ipv6(address)));
            ["lo", "eth0"].iter().for_each(|interface| ip(&format!("-n {own} link set {interface} up")));
        }
        ip(&format!("-n {hub} route add default via {GATEWAY}"));
        // nmap asks for ARP in the name that it forges, which must not take the planner's traffic.
        ip(&format!("-n {} link set eth0 address {PLANNER_MAC}", hosts.namespace(PLANNER)));
        ip(&format!("-n {hub} neighbour add {PLANNER} lladdr {PLANNER_MAC} dev eth0"));
        // Nor may the intruder answer for the addresses that it forges.
        let discreet = "net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2";
        ip(&format!("netns exec {} sysctl -qw {discreet}", hosts.namespace(INTRUDER)));
        hosts
    }

    /// Let the intruder send from this address.
    pub fn forge(&self, address: &str) {
        ip(&format!("-n {} address replace {address}/32 dev lo", self.namespace(INTRUDER)));
    }

    /// The launcher that runs a command on the host with this address.
    pub fn on(&self, address: &str) -> String {
        format!("ip netns exec {}", self.namespace(address))
    }

    fn namespace(&self, address: &str) -> String {
        format!("{}-{address}", self.prefix)
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for address in [SUPERVISOR, PLANNER, INTRUDER] {
            _ = Command::new("ip").args(["netns", "delete", &self.namespace(address)]).status();
        }
    }
}

/// The same host's other address.
pub fn over_ipv6(address: &str) -> String {
    address.replace("10.77.0.", "fd77::")
}

fn ip(arguments: &str) {
    let status = Command::new("ip").args(arguments.split(' ')).status();
    assert!(status.is_ok_and(|status| status.success()), "`ip {arguments}` failed; it needs root");
}
