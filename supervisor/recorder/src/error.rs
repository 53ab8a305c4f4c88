//! Why a recording or a log cannot be used.

use std::io;
use std::path::{Path, PathBuf};

/// A file that cannot be used, with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A recording, or the folder that holds them.
    #[error("{}: {problem}", .path.display())]
    Recording {
        /// Which.
        path: PathBuf,
        /// What is wrong.
        problem: String,
    },
    /// A CSV.
    #[error(transparent)]
    Table(#[from] armwarden_tables::Error),
}

impl Error {
    pub(crate) fn new(path: &Path, problem: impl ToString) -> Self {
        Self::Recording { path: path.into(), problem: problem.to_string() }
    }
}

/// Bytes that do not follow the format.
pub(crate) fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}
