//! Values as text: `str`, `repr` and `%`.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Kind, Value, unsupported};
use crate::Result;
use crate::budget::fits;

/// A conversion of `%`: its padding with zeros or blanks, its precision, and its letter.
static CONVERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%(0?)(\d{0,2})(?:\.(\d\d?))?(.?)").expect("it is valid"));

impl Value {
    /// Python's `str`.
    pub fn to_text(&self) -> Result<String> {
        if let Self::Text(text) = self { Ok(text.to_string()) } else { self.repr() }
    }

    pub fn repr(&self) -> Result<String> {
        let listed =
            |items: &[Self]| items.iter().map(Self::repr).collect::<Result<Vec<_>>>().map(|it| it.join(", "));
        Ok(match self {
            Self::None => "None".into(),
            Self::Bool(value) => if *value { "True" } else { "False" }.into(),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => float(*value),
            Self::Text(text) => {
                let escaped = text.replace('\\', r"\\").replace('\n', r"\n").replace('\t', r"\t");
                if text.contains('\'') && !text.contains('"') {
                    format!("\"{escaped}\"")
                } else {
                    format!("'{}'", escaped.replace('\'', r"\'"))
                }
            }
            Self::Sequence(Kind::List | Kind::Loaded, items) => format!("[{}]", listed(&items.borrow())?),
            Self::Sequence(Kind::Tuple, items) => {
                format!("({}{})", listed(&items.borrow())?, if items.borrow().len() == 1 { "," } else { "" })
            }
            Self::Dict(entries) => {
                let entry = |(key, value): &(Self, Self)| Ok(format!("{}: {}", key.repr()?, value.repr()?));
                format!("{{{}}}", entries.iter().map(entry).collect::<Result<Vec<_>>>()?.join(", "))
            }
            _ => return Err(format!("a {} stands where a value belongs", self.type_name()).into()),
        })
    }
}

/// Rust and Python both give the fewest digits, and turn to an exponent at the same sizes. Python pads and signs it.
fn float(value: f64) -> String {
    let text = format!("{value:?}").to_lowercase();
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

/// `template % values`
pub(super) fn interpolate(template: &str, values: &Value) -> Result<Value> {
    let values =
        if let Value::Sequence(Kind::Tuple, _) = values { values.items()? } else { vec![values.clone()] };
    let (mut values, mut text, mut end) = (values.iter(), String::new(), 0);
    for found in CONVERSION.captures_iter(template) {
        let part = |index| found.get(index).map_or("", |it| it.as_str());
        let mut next = || values.next().ok_or("`%` has too few values");
        let (width, zeros) =
            (part(2).parse().unwrap_or(0), if part(1).is_empty() { 0 } else { part(2).parse().unwrap_or(0) });
        let converted = match (part(4), part(3).parse::<usize>().ok()) {
            ("%", None) => "%".into(),
            ("s", None) => next()?.to_text()?,
            ("r", None) => next()?.repr()?,
            ("d" | "i", None) => {
                let value = next()?;
                format!("{:0zeros$}", value.integer().or_else(|_| Value::whole(value.number()?)?.integer())?)
            }
            ("f", digits) => format!("{:0zeros$.*}", digits.unwrap_or(6), next()?.number()?).to_lowercase(),
            _ => return Err(unsupported(format!("the format `{}`", part(0)))),
        };
        let range = found.get(0).map_or(0..0, |it| it.range());
        text += &format!("{}{converted:>width$}", &template[end..range.start]);
        end = range.end;
        fits(text.len())?;
    }
    if values.next().is_some() {
        Err("`%` has too many values".into())
    } else {
        Ok((text + &template[end..]).into())
    }
}
