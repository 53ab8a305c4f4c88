//! `xacro.load_yaml`. Scalars have the types that PyYAML gives them, which are those of YAML 1.1.

use std::collections::HashMap;
use std::f64::consts::PI;
use std::rc::Rc;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::budget::shallow;
use crate::python::{Kind, Value, unsupported};
use crate::{Error, Expander, Result};

/// Xacro's tags, and their units in rad or m.
const UNITS: [(&str, f64); 6] = [
    ("radians", 1.0),
    ("degrees", PI / 180.0),
    ("meters", 1.0),
    ("millimeters", 0.001),
    ("foot", 0.3048),
    ("inches", 0.0254),
];

/// In this order: a decimal integer; a float, which needs a point, and a sign in its exponent; and the numbers in
/// other bases and the dates, which are refused.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let integer = r"[-+]?(?:0+|[1-9][0-9_]*)";
    let float = r"(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?";
    let other = r"[-+]?(?:0[0-7_]+|0b[01_]+|0x[0-9a-fA-F_]+|[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?)|\d{4}-\d\d?-\d\d?(?:[Tt ].*:.*)?";
    Regex::new(&format!("^(?:({integer})|({float})|({other}))$")).expect("it is valid")
});

/// A sequence or mapping that has not ended yet.
struct Open {
    anchor: usize,
    /// A mapping's keys and values take turns.
    items: Vec<Value>,
}

impl Expander<'_> {
    pub(crate) fn load_yaml(&mut self, name: &str) -> Result<Value> {
        let path = self.resolve(name);
        let text = self.read(&path)?;
        let (mut open, mut anchors) = (vec![Open { anchor: 0, items: Vec::new() }], HashMap::new());
        for event in Parser::new_from_str(&text) {
            let (event, span) = event.map_err(|error| format!("{} is not YAML: {error}", path.display()))?;
            let place = || Some((path.clone(), span.start.line(), span.start.col() + 1));
            self.event(event, &mut open, &mut anchors).map_err(|error| Error { place: place(), ..error })?;
        }
        match &open[0].items[..] {
            [] => Ok(Value::None),
            [document] => Ok(document.clone()),
            _ => Err(format!("{} has several documents", path.display()).into()),
        }
    }

    fn event(
        &mut self,
        event: Event,
        open: &mut Vec<Open>,
        anchors: &mut HashMap<usize, Value>,
    ) -> Result<()> {
        self.budget.spend(0)?;
        let unknown = |tag| unsupported(format!("the tag {tag}"));
        let (anchor, value) = match event {
            Event::Scalar { value, anchor_id, tag: Some(tag), .. } => {
                let (_, unit) =
                    UNITS.iter().find(|(name, _)| tag.parts() == ("!", name)).ok_or_else(|| unknown(&tag))?;
                (anchor_id, Value::Float(self.expression(&value, &Rc::default())?.to_float()? * unit))
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, anchor_id, .. } => {
                (anchor_id, plain(&value)?)
            }
            Event::Scalar { value, anchor_id, .. } => (anchor_id, Value::from(&*value)),
            Event::Alias { anchor_id, .. } => {
                (0, anchors.get(&anchor_id).ok_or("an alias is inside its own anchor")?.clone())
            }
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                open.push(Open { anchor: anchor_id, items: Vec::new() });
                return tag.as_ref().map_or(shallow(open.len()), |tag| Err(unknown(tag)));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Open { anchor, items } = open.pop().ok_or("an end has no start")?;
                let is_sequence = matches!(event, Event::SequenceEnd { .. });
                (
                    anchor,
                    if is_sequence { Value::sequence(Kind::Loaded, items) } else { mapping(&items)? }
                        .bounded()?,
                )
            }
            _ => return Ok(()),
        };
        anchors.insert(anchor, value.clone());
        open.last_mut().ok_or("an end has no start")?.items.push(value);
        Ok(())
    }
}

/// What `<<` merges in comes first, and gives way to the mapping's own keys. Of several, the first counts most.
fn mapping(items: &[Value]) -> Result<Value> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for [key, value] in items.as_chunks().0 {
        if *key != Value::from("<<") {
            own.push((key.clone(), value.clone()));
            continue;
        }
        let sources = if let Value::Dict(_) = value { vec![value.clone()] } else { value.items()? };
        for source in sources.iter().rev() {
            merged.extend(source.entries()?);
        }
    }
    Value::dict(merged.into_iter().chain(own))
}

fn plain(text: &str) -> Result<Value> {
    let (number, digits) = (NUMBER.captures(text), text.replace('_', ""));
    let is = |group| number.as_ref().is_some_and(|number| number.get(group).is_some());
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::None,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Value::Bool(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Value::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        _ if matches!(text.trim_start_matches(['+', '-']), ".inf" | ".Inf" | ".INF") => {
            Value::Float(text.replace('.', "").parse()?)
        }
        _ if is(1) => Value::Int(digits.parse()?),
        _ if is(2) => Value::Float(digits.parse()?),
        _ if is(3) => {
            return Err(format!(
                "YAML takes {text} for a date or a number that is not decimal; put it in quotes"
            )
            .into());
        }
        _ => text.into(),
    })
}
