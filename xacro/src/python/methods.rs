//! The methods of texts, lists and dictionaries.

use std::cell::RefCell;

use super::functions::unknown_form;
use super::{Kind, Value, unsupported};
use crate::Result;
use crate::budget::fits;

pub(super) fn call(
    owner: &Value,
    name: &str,
    arguments: &[Value],
    keywords: &[(Value, Value)],
) -> Result<Value> {
    let result = match owner {
        _ if !keywords.is_empty() => return Err(unsupported(format!("`{name}` with a keyword"))),
        Value::Text(text) => of_text(text, name, arguments)?,
        Value::Sequence(_, items) => of_list(items, name, arguments)?,
        Value::Dict(entries) => of_dict(entries, name, arguments),
        _ => None,
    };
    result.ok_or_else(|| unknown_form(&format!("{}.{name}", owner.type_name()), arguments.len()))
}

fn of_text(text: &str, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
    use Value::{Bool, Int, Text};
    let list = |parts: &mut dyn Iterator<Item = &str>| Value::sequence(Kind::List, parts.map(Value::from));
    Ok(Some(match (name, arguments) {
        ("lower", []) => text.to_lowercase().into(),
        ("upper", []) => text.to_uppercase().into(),
        ("strip" | "lstrip" | "rstrip", [] | [Text(_)]) => {
            let is_stripped =
                |c: char| if let [Text(set)] = arguments { set.contains(c) } else { c.is_whitespace() };
            let text = if name == "rstrip" { text } else { text.trim_start_matches(is_stripped) };
            if name == "lstrip" { text } else { text.trim_end_matches(is_stripped) }.into()
        }
        ("startswith", [Text(start)]) => Bool(text.starts_with(&**start)),
        ("endswith", [Text(end)]) => Bool(text.ends_with(&**end)),
        ("find", [Text(part)]) => Int(text.find(&**part).map_or(-1, |at| text[..at].chars().count() as i128)),
        ("split", []) => list(&mut text.split_whitespace()),
        ("split", [Text(by)]) if !by.is_empty() => list(&mut text.split(&**by)),
        ("split", [Text(by), Int(cuts @ 0..=1000)]) if !by.is_empty() => {
            list(&mut text.splitn(*cuts as usize + 1, &**by))
        }
        ("replace", [Text(old), Text(new)]) => {
            fits(text.matches(&**old).count() * new.len())?;
            text.replace(&**old, new).into()
        }
        ("join", [items]) => {
            let items = items.items()?;
            fits(items.len() * text.len())?;
            items.iter().map(Value::text).collect::<Result<Vec<_>>>()?.join(text).into()
        }
        _ => return Ok(None),
    }))
}

fn of_dict(entries: &[(Value, Value)], name: &str, arguments: &[Value]) -> Option<Value> {
    let each = |part: fn((Value, Value)) -> Value| {
        Value::sequence(Kind::Iterable, entries.iter().cloned().map(part))
    };
    Some(match (name, arguments) {
        ("keys", []) => each(|(key, _)| key),
        ("values", []) => each(|(_, value)| value),
        ("items", []) => each(|(key, value)| Value::sequence(Kind::Tuple, [key, value])),
        ("get", [key] | [key, _]) => {
            let found = entries.iter().find(|(known, _)| known == key).map(|(_, value)| value);
            found.or(arguments.get(1)).cloned().unwrap_or(Value::None)
        }
        _ => return None,
    })
}

/// No method makes a list longer, so that a value stays as small as it was when it was made.
fn of_list(items: &RefCell<Vec<Value>>, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("count", [item]) => Value::Int(items.borrow().iter().filter(|&other| other == item).count() as i128),
        ("index", [item]) => Value::Int(
            items.borrow().iter().position(|other| other == item).ok_or("`index` finds no such item")?
                as i128,
        ),
        ("pop", [] | [_]) => {
            let position = arguments.first().unwrap_or(&Value::Int(-1)).position(items.borrow().len())?;
            items.borrow_mut().remove(position)
        }
        _ => return Ok(None),
    }))
}
