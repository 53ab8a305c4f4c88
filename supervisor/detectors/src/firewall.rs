//! Our own nftables table. It is always written whole, in one transaction, and its entries expire by
//! themselves, so nothing stays blocked for long if we die.

use anyhow::Result;
use armwarden_idbn::Blocked;

use super::{neighbours, tool};

pub struct Firewall {
    table: String,
}

impl Firewall {
    pub fn new(table: String) -> Self {
        Self { table }
    }

    /// Whether the kernel would take our rules, and we can tell whom to spare. It changes nothing.
    pub fn probe() -> Result<()> {
        let sample =
            Blocked { host: [192, 0, 2, 1].into(), kind: armwarden_idbn::Kind::Scan, seconds_left: 1 };
        tool::run("nft", &["--check", "--file", "-"], &script("armwarden_probe", &[sample], Some(1)))?;
        neighbours::indispensable().map(drop)
    }

    /// Drop all that the `blocked` hosts send to this one, except to an `open` TCP port.
    pub fn write(&self, blocked: &[Blocked], open: Option<u16>) -> Result<()> {
        tool::run("nft", &["--file", "-"], &script(&self.table, blocked, open)).map(drop)
    }
}

impl Drop for Firewall {
    fn drop(&mut self) {
        _ = self.write(&[], None);
    }
}

/// With nobody to block, there is no table at all.
fn script(table: &str, blocked: &[Blocked], open: Option<u16>) -> String {
    // Adding it first makes it sure to be there to delete.
    let mut lines = vec![format!("add table inet {table}"), format!("delete table inet {table}")];
    if !blocked.is_empty() {
        lines.extend([
            format!("add table inet {table}"),
            format!("add set inet {table} blocked4 {{ type ipv4_addr; flags timeout; }}"),
            format!("add set inet {table} blocked6 {{ type ipv6_addr; flags timeout; }}"),
            format!("add chain inet {table} input {{ type filter hook input priority -10; }}"),
            // IPv6's ARP, without which a blocked host could not reach even an open port.
            format!(
                "add rule inet {table} input icmpv6 type {{ nd-neighbor-solicit, nd-neighbor-advert }} accept"
            ),
        ]);
        lines.extend(open.map(|port| format!("add rule inet {table} input tcp dport {port} accept")));
        lines.push(format!("add rule inet {table} input ip saddr @blocked4 drop"));
        lines.push(format!("add rule inet {table} input ip6 saddr @blocked6 drop"));
    }
    lines.extend(blocked.iter().map(|Blocked { host, seconds_left, .. }| {
        let version = if host.is_ipv4() { 4 } else { 6 };
        format!("add element inet {table} blocked{version} {{ {host} timeout {seconds_left}s }}")
    }));
    lines.join("\n") + "\n"
}
