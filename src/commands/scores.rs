//! How `idbn eval` and `monitor eval` show their scores.

use armwarden_learning::{Confusion, Detection};
use serde::Serialize;

use crate::output::table;

#[derive(Serialize)]
pub struct Scores {
    accuracy: Option<f64>,
    #[serde(flatten)]
    detection: Detection,
}

impl Scores {
    pub fn of(confusion: &Confusion) -> Self {
        Self { accuracy: confusion.accuracy(), detection: confusion.detection() }
    }

    /// A row for each, under its title.
    pub fn table<'a>(rivals: impl IntoIterator<Item = (&'a str, &'a Self)>) -> String {
        let row = |(title, scores): (&str, &Self)| {
            let Detection { binary_accuracy, attacks, false_positive_rate } = scores.detection;
            let [a, b, c, d, e] =
                [scores.accuracy, binary_accuracy, attacks.recall, attacks.f1, false_positive_rate]
                    .map(percent);
            [title.into(), a, b, c, d, e]
        };
        table(
            ["", "accuracy", "binary accuracy", "recall", "F1", "false positives"],
            rivals.into_iter().map(row),
        )
    }
}

/// The confusion matrix, and each class's scores.
pub fn of_classes(classes: &[impl AsRef<str>], confusion: &Confusion) -> String {
    let names = || classes.iter().map(AsRef::as_ref);
    let width = names().map(|name| name.chars().count() + 1).fold(9, usize::max);
    let line = |title: &str, cells: Vec<String>| {
        format!("{title:<0$}", width.max(15))
            + &cells.iter().map(|cell| format!("{cell:>width$}")).collect::<String>()
            + "\n"
    };
    let counts = |(index, name)| line(name, confusion.verdicts(index).iter().map(u64::to_string).collect());
    let matrix = line("truth \\ verdict", names().map(String::from).collect())
        + &names().enumerate().map(counts).collect::<String>();
    let row = |(index, name): (usize, &str)| {
        let scores = confusion.class(index);
        let [precision, recall, f1] = [scores.precision, scores.recall, scores.f1].map(percent);
        [name.into(), scores.support.to_string(), precision, recall, f1]
    };
    format!(
        "{matrix}\n{}",
        table(["class", "rows", "precision", "recall", "F1"], names().enumerate().map(row))
    )
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.2} %", 100.0 * share))
}
