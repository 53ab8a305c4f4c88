//! What is wrong with a user's file, and where.

use std::fmt::Display;
use std::path::Path;

/// Why a cell cannot be read or written: `file:line:column: cause and remedy`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", self.place())]
pub struct CellError {
    /// The file at fault.
    pub file: String,
    /// The line and column, counted from 1, if the fault has a place.
    pub position: Option<(usize, usize)>,
    /// The cause and the remedy.
    pub message: String,
}

impl CellError {
    pub(crate) fn new(file: &Path, message: impl Display) -> Self {
        Self { file: file.display().to_string(), position: None, message: message.to_string() }
    }

    /// Places the fault at a byte of the file's text.
    pub(crate) fn at(self, text: &str, offset: Option<usize>) -> Self {
        let position = offset.and_then(|offset| text.get(..offset)).map(|before| {
            let line = before.rsplit('\n').next().unwrap_or_default();
            (before.matches('\n').count() + 1, line.chars().count() + 1)
        });
        Self { position, ..self }
    }

    fn place(&self) -> String {
        self.position.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default()
    }
}

/// The end of a message about a name that is not among the `known` ones.
pub(crate) fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // No real name is this long, and comparing a huge one is slow.
    let wrong = wrong.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let known: Vec<_> = known.into_iter().collect();
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("did you mean `{nearest}`? The choices are: {}", known.join(", ")),
        None => "there is none to choose from".into(),
    }
}
