//! The folder in which one supervisor keeps its latch and its operator's socket.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use armwarden_tables::cannot_write;
use rustix::process::{getegid, geteuid};

use super::latch::LatchFile;

const LATCH: &str = "latch.json";
/// While this file exists, the supervisor starts in reduced mode.
const REDUCED: &str = "reduced";
/// This one has the speed override in percent, once the operator has set one.
const OVERRIDE: &str = "override";

/// A state folder that no other supervisor is using.
pub struct StateDir {
    path: PathBuf,
    /// The folder itself, locked for as long as the process lives.
    handle: File,
}

impl StateDir {
    /// Lock the folder at `path`, which is made if it is missing. One that others can write is refused.
    pub fn claim(path: PathBuf) -> Result<Self> {
        let open =
            || DirBuilder::new().recursive(true).mode(0o750).create(&path).and_then(|()| File::open(&path));
        let handle = open()
            .with_context(|| format!("cannot use {}; give --state a folder of yours", path.display()))?;
        let folder = handle.metadata()?;
        ensure!(
            [0, geteuid().as_raw()].contains(&folder.uid()),
            "{} belongs to another user, who could clear the latch or pose as the supervisor; run as that user, or \
             give --state a folder of yours",
            path.display()
        );
        // Our own group may use the operator's socket, and so may reset the latch anyway.
        let others = if folder.gid() == getegid().as_raw() { 0o002 } else { 0o022 };
        ensure!(
            folder.mode() & others == 0,
            "other users can write to {0}, and so could clear the latch or pose as the supervisor; run \
             `chmod go-w {0}`, or give --state a folder of its own",
            path.display()
        );
        if handle.try_lock().is_err() {
            bail!(
                "another supervisor is using {}; give each arm a --state folder of its own",
                path.display()
            );
        }
        Ok(Self { path, handle })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file that tells the next start whether it is latched.
    pub fn latch(&self) -> LatchFile {
        LatchFile(self.path.join(LATCH))
    }

    /// Whether the last run ended in reduced mode. When in doubt, it did.
    pub(crate) fn is_reduced(&self) -> bool {
        self.path.join(REDUCED).try_exists().unwrap_or(true)
    }

    /// The speed override that the last run ended with. When in doubt, it was zero.
    pub(crate) fn speed_override(&self) -> u8 {
        match fs::read_to_string(self.path.join(OVERRIDE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => 100,
            text => text.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0),
        }
    }

    pub(crate) fn store_override(&self, percent: u8) -> Result<()> {
        let file = self.path.join(OVERRIDE);
        let written =
            File::create(&file).and_then(|mut it| writeln!(it, "{percent}").and_then(|()| it.sync_all()));
        written.and_then(|()| self.handle.sync_all()).with_context(|| cannot_write(&file))
    }

    pub(crate) fn store_reduced(&self, reduced: bool) -> Result<()> {
        let file = self.path.join(REDUCED);
        let written = File::create(&file).and_then(|_| if reduced { Ok(()) } else { fs::remove_file(&file) });
        written.and_then(|()| self.handle.sync_all()).with_context(|| cannot_write(&file))
    }
}
