//! This host's interfaces, and the hosts that it cannot do without.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::{fs, io};

use nix::ifaddrs::getifaddrs;
use nix::net::if_::if_nametoindex;

/// The second is where systemd-resolved lists the servers behind its stub.
const RESOLVER_FILES: [&str; 2] = ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"];

#[derive(Default)]
pub struct Interface {
    pub name: String,
    pub index: u32,
    /// If not, it carries bare IP, as a tunnel does.
    pub is_ethernet: bool,
    pub addresses: Vec<IpAddr>,
}

pub fn interfaces() -> io::Result<Vec<Interface>> {
    let mut found = BTreeMap::<u32, Interface>::new();
    for entry in getifaddrs()? {
        // An alias such as eth0:1 has the index of eth0, which is listed first.
        let Ok(index) = if_nametoindex(entry.interface_name.as_str()) else { continue };
        let new = Interface { name: entry.interface_name, index, ..Interface::default() };
        let interface = found.entry(index).or_insert(new);
        let Some(address) = entry.address else { continue };
        interface.is_ethernet |= address.as_link_addr().is_some_and(|link| link.halen() == 6);
        interface.addresses.extend(address.as_sockaddr_in().map(|it| IpAddr::from(it.ip())));
        interface.addresses.extend(address.as_sockaddr_in6().map(|it| IpAddr::from(it.ip())));
    }
    Ok(found.into_values().collect())
}

/// This host's own addresses, its gateways and its name servers.
pub fn indispensable() -> io::Result<Vec<IpAddr>> {
    // A host without IPv6 or without a resolver has no such file.
    let text = |file: &str| fs::read_to_string(file).unwrap_or_default();
    let mut hosts: Vec<_> = interfaces()?.into_iter().flat_map(|interface| interface.addresses).collect();
    hosts.extend(gateways(&fs::read_to_string("/proc/self/net/route")?, &text("/proc/self/net/ipv6_route")));
    hosts.extend(name_servers(&RESOLVER_FILES.map(text).join("\n")));
    Ok(hosts)
}

/// From the kernel's two tables of routes. A route without a gateway gives the unspecified address.
fn gateways(routes: &str, ipv6_routes: &str) -> Vec<IpAddr> {
    let column = |line: &str, at| u128::from_str_radix(line.split_whitespace().nth(at)?, 16).ok();
    let v4 = |line| column(line, 2).map(|bits| Ipv4Addr::from((bits as u32).to_ne_bytes()).into());
    let v6 = |line| column(line, 4).map(|bits| Ipv6Addr::from(bits).into());
    routes.lines().filter_map(v4).chain(ipv6_routes.lines().filter_map(v6)).collect()
}

fn name_servers(resolv_conf: &str) -> Vec<IpAddr> {
    let server = |line: &str| {
        let address = line.strip_prefix("nameserver")?.split_whitespace().next()?;
        address.split('%').next()?.parse().ok()
    };
    resolv_conf.lines().filter_map(server).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(hosts: Vec<IpAddr>) -> Vec<String> {
        hosts.iter().map(IpAddr::to_string).collect()
    }

    #[test]
    fn gateways_are_read_as_the_kernel_writes_them() {
        let gateway = u32::from_ne_bytes([10, 20, 0, 1]);
        let routes = format!("Iface\tDestination\tGateway \tFlags\neth0\t00000000\t{gateway:08X}\t0003\n");
        let any = "0".repeat(32);
        let ipv6_routes = format!("{any} 00 {any} 00 fe800000000000000000000000000001 00000400 eth0\n");
        assert_eq!(written(gateways(&routes, &ipv6_routes)), ["10.20.0.1", "fe80::1"]);
    }

    #[test]
    fn name_servers_are_read_with_their_zones_and_comments() {
        let text =
            "# nameserver 10.0.0.9\nnameserver\t10.20.0.2 # ours\nnameserver fe80::2%eth0\nsearch site\n";
        assert_eq!(written(name_servers(text)), ["10.20.0.2", "fe80::2"]);
    }
}
