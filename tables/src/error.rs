//! What is wrong with a file, where, and what to do about it.

use std::fmt;

/// A file that cannot be read. Its message is safe to print: text from the file is escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    file: String,
    line: Option<u64>,
    column: Option<String>,
    problem: String,
}

impl Error {
    /// `problem` gives the cause and the remedy, with any text from the file [`quoted`].
    pub(crate) fn new(file: &str, problem: impl fmt::Display) -> Self {
        Self { file: escaped(file), line: None, column: None, problem: problem.to_string() }
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn in_column(self, index: usize, title: &str) -> Self {
        Self { column: Some(format!("{} ({})", index + 1, quoted(title))), ..self }
    }

    /// The line at fault, counted from 1, if one is.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(column) = &self.column {
            write!(f, ", column {column}")?;
        }
        write!(f, ": {}", self.problem)
    }
}

impl std::error::Error for Error {}

/// `text` on one line, with all spelled out that cannot be seen, such as a no-break space in a number.
pub(crate) fn escaped(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '"' | '\'' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// The start of `text`, as a message shows it.
pub(crate) fn quoted(text: &str) -> String {
    const SHOWN_CHARS: usize = 60;
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("`{}...`", escaped(&text[..end])),
        None => format!("`{}`", escaped(text)),
    }
}
