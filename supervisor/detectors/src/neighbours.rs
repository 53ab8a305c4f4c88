//! This host's interfaces, and the hosts that it cannot do without.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::{fs, io};

use anyhow::Result;
use nix::ifaddrs::getifaddrs;
use nix::net::if_::if_nametoindex;
use serde_json::Value;

use super::tool;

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
pub fn indispensable() -> Result<Vec<IpAddr>> {
    let mut hosts: Vec<_> = interfaces()?.into_iter().flat_map(|interface| interface.addresses).collect();
    let ask = |question| anyhow::Ok(serde_json::from_str::<Vec<_>>(&tool::run("ip", question, "")?)?);
    hosts.extend(gateways(
        &ask(&["-json", "route", "show", "table", "all"][..])?,
        &ask(&["-json", "neighbour"])?,
    ));
    // A host without a resolver has no such file.
    let resolvers = RESOLVER_FILES.map(|file| fs::read_to_string(file).unwrap_or_default());
    hosts.extend(name_servers(&resolvers.join("\n")));
    Ok(hosts)
}

/// Every route's next hops, and the other addresses of the same routers: IPv6 routes name only a link-local one.
fn gateways(routes: &[Value], neighbours: &[Value]) -> Vec<IpAddr> {
    let hops =
        routes.iter().flat_map(|route| route["nexthops"].as_array().into_iter().flatten().chain([route]));
    let named: Vec<_> = hops.flat_map(|hop| [&hop["gateway"], &hop["via"]["host"]]).collect();
    let routers =
        neighbours.iter().filter(|it| named.contains(&&it["dst"])).filter_map(|it| it.get("lladdr"));
    let routers: Vec<_> = routers.collect();
    let aliases = neighbours.iter().filter(|it| routers.contains(&&it["lladdr"])).map(|it| &it["dst"]);
    let hosts: BTreeSet<_> =
        named.iter().copied().chain(aliases).filter_map(|it| it.as_str()?.parse().ok()).collect();
    hosts.into_iter().collect()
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
    use serde_json::json;

    use super::*;

    fn written(hosts: Vec<IpAddr>) -> Vec<String> {
        hosts.iter().map(IpAddr::to_string).collect()
    }

    #[test]
    fn every_next_hop_is_a_gateway_under_all_its_addresses() {
        let routes = [
            json!({ "dst": "default", "nexthops": [{ "gateway": "10.20.0.1" }, { "gateway": "10.20.0.254" }] }),
            json!({ "dst": "10.20.0.0/24" }),
            json!({ "dst": "default", "gateway": "fe80::1" }),
        ];
        let neighbour = |host, lladdr| json!({ "dst": host, "lladdr": lladdr });
        let neighbours = [neighbour("fe80::1", "a"), neighbour("fd77::1", "a"), neighbour("fd77::66", "b")];
        assert_eq!(
            written(gateways(&routes, &neighbours)),
            ["10.20.0.1", "10.20.0.254", "fd77::1", "fe80::1"]
        );
    }

    #[test]
    fn name_servers_are_read_with_their_zones_and_comments() {
        let text =
            "# nameserver 10.0.0.9\nnameserver\t10.20.0.2 # ours\nnameserver fe80::2%eth0\nsearch site\n";
        assert_eq!(written(name_servers(text)), ["10.20.0.2", "fe80::2"]);
    }
}
