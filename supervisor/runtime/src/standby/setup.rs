//! What a standby is told as it starts.

use std::io::{BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use armwarden_config::Source;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

/// The line with which it answers. Any other says why it cannot stand by.
pub const READY: &str = "ready";

/// Room for the shared memory, the successor's socket, and the two ends of a ring.
const DESCRIPTOR_BYTES: usize = rustix::cmsg_space!(ScmRights(4));

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub source: Source,
    /// The addresses of the ends of the drives' bus.
    pub buses: Vec<String>,
}

impl Setup {
    /// Sends one byte with the `descriptors`, and then itself as a line.
    pub fn send(&self, mut socket: &UnixStream, descriptors: &[BorrowedFd]) -> Result<()> {
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_BYTES];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(descriptors));
        sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL)?;
        Ok(socket.write_all((serde_json::to_string(self)? + "\n").as_bytes())?)
    }

    pub fn receive(socket: &UnixStream) -> Result<(Self, Vec<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_BYTES];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
        let descriptors = match attached.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
            _ => Vec::new(),
        };
        let line = BufReader::new(socket).lines().next().context("it was told nothing")??;
        Ok((serde_json::from_str(&line)?, descriptors))
    }
}
