//! Why data cannot be read, or a model cannot be made.

use crate::data::{MAX_DATA_BYTES, MAX_ROWS};
use crate::novelty::MIN_HEALTHY;

/// A fault in the data or in a model file, with its remedy.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("{file}: {cause}; give the path of NSL-KDD data or of a flow table")]
    Unreadable { file: String, cause: std::io::Error },
    #[error("{file}: it has over {MAX_ROWS} rows or {} MiB; use a sample of it", MAX_DATA_BYTES >> 20)]
    TooLarge { file: String },
    #[error("{file}: no row has a label; fill the label column with `normal` or the attack's class")]
    Unlabelled { file: String },
    #[error(transparent)]
    Table(#[from] armwarden_tables::Error),
    #[error("there are {0} normal connections, and learning needs {MIN_HEALTHY}; add healthy traffic")]
    TooFewHealthy(usize),
    #[error("there is no attack to learn from; add a file that has some, such as NSL-KDD's")]
    NoAttacks,
    #[error("the model uses content features, and the data has none; train one with --headers-only")]
    NoContent,
    #[error("the model has no novelty score to fit; train one with the default recipe")]
    NoNovelty,
    #[error(transparent)]
    File(#[from] armwarden_learning::FileError),
    #[error("training failed: {0}")]
    Training(#[from] armwarden_learning::candle::Error),
}
