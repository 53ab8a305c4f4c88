//! Why a monitor cannot be trained, read or run.

/// Each message names the file, where there is one, and what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A table cannot be read.
    #[error(transparent)]
    Table(#[from] armwarden_tables::Error),
    /// A model file cannot be read or written.
    #[error(transparent)]
    Model(#[from] armwarden_learning::FileError),
    /// A network could not be trained or run.
    #[error("the network failed: {0}")]
    Network(#[from] armwarden_learning::candle::Error),
    /// The data does not suit the job.
    #[error("{0}")]
    Data(String),
}
