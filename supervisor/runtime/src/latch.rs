//! The file that carries the latch across a restart.
//!
//! A latch must be stored even on a full disk, or the next start would find "clear". So the file always has the
//! same size, and can be overwritten in the room that it has. One that is torn or empty cannot be read, and the
//! supervisor then starts latched.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use armwarden_supervisor::Memory;
use armwarden_tables::{cannot_write, replace_file};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// Spaces fill the file up to this many bytes: one block, and over ten times what a cause with a diagnosis takes.
const SIZE: usize = 4096;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    memory: Memory,
}

/// The path of a latch file, which need not exist yet.
pub struct LatchFile(pub PathBuf);

impl LatchFile {
    /// What the last run left.
    pub fn recall(&self) -> Result<Memory> {
        let read = || match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Memory::Clear),
            bytes => {
                let Stored { format, memory } = serde_json::from_slice(&bytes?)?;
                ensure!(format == FORMAT, "it has format {format}, and this version reads {FORMAT}");
                Ok(memory)
            }
        };
        read().with_context(|| format!("cannot read {}", self.0.display()))
    }

    /// Replace the file in one step, or else overwrite it. If both fail, it is not left saying "clear" wrongly.
    pub fn store(&self, memory: Memory) -> Result<()> {
        let text = format!("{:SIZE$}", serde_json::to_string(&Stored { format: FORMAT, memory })?);
        let stored = replace_file(&self.0, text.as_bytes()).or_else(|_| self.overwrite(text.as_bytes()));
        // A copy-on-write file system needs new room even to overwrite. Emptying the file needs no data block.
        if stored.is_err() && memory != Memory::Clear && matches!(self.recall(), Ok(Memory::Clear)) {
            _ = File::create(&self.0).and_then(|emptied| emptied.sync_all());
        }
        stored.with_context(|| cannot_write(&self.0))
    }

    fn overwrite(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::options().write(true).open(&self.0)?;
        file.write_all(bytes)?;
        file.sync_all()
    }
}
