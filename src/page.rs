//! What all HTML pages share: the frame around them, and how they write numbers.

use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::output::printable;
use crate::view::SCRIPT;

/// A page that needs nothing beside it. Even if some text did escape, a browser would fetch nothing, and run no script
/// but that of the 3D view.
pub fn document(title: &str, body: Markup) -> Markup {
    let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
    );
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (body) }
        }
    }
}

pub fn write(path: &Path, page: Markup) -> Result<()> {
    std::fs::write(path, printable(&page.into_string()))
        .with_context(|| format!("cannot write the report {}", path.display()))
}

/// A number with these decimals, or a dash if it is unknown.
pub fn number(value: f64, decimals: usize) -> String {
    let size = match value.abs() {
        size if size.is_nan() => return "–".into(),
        f64::INFINITY => "∞".into(),
        size @ 1e12.. => format!("{size:.2e}"),
        size => format!("{size:.decimals$}"),
    };
    let is_zero = size.chars().all(|digit| matches!(digit, '0' | '.'));
    if value < 0.0 && !is_zero { format!("−{size}") } else { size }
}

/// A number and its unit.
pub fn amount(value: f64, decimals: usize, unit: &str) -> String {
    if value.is_nan() { number(value, 0) } else { format!("{} {unit}", number(value, decimals)) }
}
