//! How reports, notes and progress reach the user.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use armwarden_runtime::printable;
pub use armwarden_tables::cannot_write;
use armwarden_tables::folder_of;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// Whether a command that worked found something wrong.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Finding {
    #[default]
    None,
    Some,
}

impl Finding {
    pub fn when(found: bool) -> Self {
        if found { Self::Some } else { Self::None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Print a command's report on stdout.
    pub fn print(self, report: &(impl Serialize + Display)) -> Result<()> {
        let text = match self {
            Self::Text => printable(report.to_string().trim_end()),
            Self::Json => serde_json::to_string(report)?,
        };
        unless_closed(writeln!(io::stdout(), "{text}").map_err(Into::into))
    }
}

/// A reader of stdout that has seen enough, as `head` has, is no error. It is not for work that has a socket.
pub fn unless_closed<T: Default>(written: Result<T>) -> Result<T> {
    written.or_else(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) => Ok(T::default()),
        _ => Err(error),
    })
}

/// Print a line on stderr. There is nobody to tell if that fails.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", printable(text));
}

/// Parses the path of a file to write. It refuses one before the work is done, and lets no file be replaced
/// whose name does not have one of these `endings`.
pub fn destination(endings: &'static [&str]) -> impl Fn(&str) -> Result<PathBuf> + Clone {
    move |text| {
        let path = PathBuf::from(text);
        let folder = folder_of(&path);
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        ensure!(!path.is_dir(), "it is a folder; name a file in it");
        ensure!(path.is_file() || !path.exists(), "it is a device or a pipe; name an ordinary file");
        let fits = endings.iter().any(|end| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(end)));
        let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
        ensure!(fits || !has_content, "it would be overwritten; give a name that ends in .{}", endings[0]);
        Ok(path)
    }
}

/// Parses the path of a model to write. One that `holds_a_model` may be replaced, whatever it is called.
pub fn model_destination(text: &str, holds_a_model: impl Fn(&Path) -> bool) -> Result<PathBuf> {
    let path = Path::new(text);
    if path.is_file() && holds_a_model(path) {
        Ok(text.into())
    } else {
        destination(&["safetensors", "model"])(text)
    }
}

/// A bar on stderr, shown only on a terminal.
pub fn progress(length: u64, unit: &str) -> ProgressBar {
    let template = format!("{{wide_bar}} {{pos}}/{{len}} {unit}, {{eta}} left");
    let style = ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

/// Rows in columns that line up: the first to the left, the others to the right.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let cell = |(column, text): (usize, &String)| match (column, width(column)) {
        (0, width) => format!("{text:<width$}"),
        (_, width) => format!("  {text:>width$}"),
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>() + "\n").collect()
}

/// Write a file whole, so that even a power cut leaves the old one or the new.
pub fn replace_file(file: &Path, bytes: &[u8]) -> Result<()> {
    armwarden_tables::replace_file(file, bytes).with_context(|| cannot_write(file))
}
