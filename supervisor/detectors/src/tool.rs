//! Runs `nft` and `ip`.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// What `program` prints, given `input`.
pub fn run(program: &str, arguments: &[&str], input: &str) -> Result<String> {
    // An ordinary user's path leaves out the folders that they are in.
    let path = std::env::var("PATH").ok().filter(|path| !path.is_empty());
    let path = format!("{}:/usr/sbin:/sbin", path.as_deref().unwrap_or("/usr/bin:/bin"));
    let mut child = (Command::new(program).env("PATH", path).args(arguments))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("`{program}` cannot be run; install nftables and iproute2"))?;
    // If it has given up already, its own message says more.
    _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.lines().next().unwrap_or_default();
    let remedy = if complaint.contains("not permitted") { "; grant CAP_NET_ADMIN" } else { "" };
    ensure!(output.status.success(), "`{program}` says {complaint:?}{remedy}");
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
