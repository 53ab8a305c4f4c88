//! Replaces a file in one step.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Write a file whole, so that a reader, or even a power cut, finds the old one or the new.
pub fn replace_file(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = file.with_added_extension(format!("{}.part", std::process::id()));
    let write = || {
        let mut out = File::create(&draft)?;
        out.write_all(bytes)?;
        out.sync_all()?;
        fs::rename(&draft, file)?;
        File::open(folder_of(file))?.sync_all()
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft))
}

/// The folder that `file` is in.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The context of an error in writing a file.
pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
