//! Arithmetic, comparisons and slices.

use std::cmp::Ordering;

use super::formatting::interpolate;
use super::{Kind, Value, unsupported};
use crate::budget::fits;
use crate::{Error, Result};

pub(super) fn unary(operator: &str, operand: &Value) -> Result<Value> {
    match operator {
        "not" => Ok(Value::Bool(!operand.is_true())),
        sign => arithmetic(&Value::Int(if sign == "-" { -1 } else { 1 }), "*", operand),
    }
}

pub(super) fn binary(left: &Value, operator: &str, right: &Value) -> Result<Value> {
    use Value::{Int, Sequence, Text};
    match (left, operator, right) {
        (Text(left), "+", Text(right)) => Ok(format!("{left}{right}").into()),
        (Text(template), "%", values) => interpolate(template, values),
        (Sequence(..), "+", Sequence(..)) if left.type_name() == right.type_name() => {
            like(left, [left.items()?, right.items()?].concat())
        }
        (items @ (Text(_) | Sequence(..)), "*", Int(times))
        | (Int(times), "*", items @ (Text(_) | Sequence(..))) => {
            let (once, times) = (items.items()?, usize::try_from(*times.max(&0))?);
            fits(size_of_val(&once[..]).saturating_mul(times))?;
            like(items, once.iter().cycle().take(once.len() * times).cloned().collect())
        }
        _ => arithmetic(left, operator, right),
    }
}

/// These `items` as a text, list or tuple, whichever `model` is.
fn like(model: &Value, items: Vec<Value>) -> Result<Value> {
    match model {
        Value::Text(_) => Ok(items.iter().map(Value::text).collect::<Result<String>>()?.into()),
        Value::Sequence(Kind::Loaded, _) => Ok(Value::sequence(Kind::List, items)),
        Value::Sequence(kind, _) => Ok(Value::sequence(*kind, items)),
        _ => Err(format!("a {} has no slices", model.type_name()).into()),
    }
}

fn mismatch(left: &Value, operator: &str, right: &Value) -> Error {
    format!("`{operator}` takes no {} and {}", left.type_name(), right.type_name()).into()
}

fn arithmetic(left: &Value, operator: &str, right: &Value) -> Result<Value> {
    let (a, b) = left.as_number().zip(right.as_number()).ok_or_else(|| mismatch(left, operator, right))?;
    if b == 0.0 && matches!(operator, "/" | "//" | "%") {
        return Err("it divides by zero".into());
    }
    // A quotient is rounded down, so a remainder has the divisor's sign.
    let borrows = |remainder: f64| remainder != 0.0 && (remainder < 0.0) != (b < 0.0);
    let stays_whole = operator != "/" && (operator != "**" || b >= 0.0);
    if let Some((a, b)) = left.as_integer().zip(right.as_integer()).filter(|_| stays_whole) {
        let borrow = |remainder: i128| i128::from(borrows(remainder as f64));
        let result = match operator {
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            "*" => a.checked_mul(b),
            "//" => a.checked_rem(b).map(|remainder| a / b - borrow(remainder)),
            "%" => a.checked_rem(b).map(|remainder| remainder + b * borrow(remainder)),
            _ => b.try_into().ok().and_then(|b| a.checked_pow(b)),
        };
        return result.map(Value::Int).ok_or_else(|| unsupported("an integer of over 127 bits"));
    }
    let remainder = || if borrows(a % b) { a % b + b } else { (a % b).copysign(b) };
    Ok(Value::Float(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => ((a - remainder()) / b).round().copysign(a / b),
        "%" => remainder(),
        _ => return real(a.powf(b), &[a, b]),
    }))
}

/// Python raises an error where finite `arguments` have no finite result.
pub(super) fn real(result: f64, arguments: &[f64]) -> Result<Value> {
    if result.is_finite() || arguments.iter().any(|argument| !argument.is_finite()) {
        return Ok(Value::Float(result));
    }
    Err(format!("there is no real result for {arguments:?}").into())
}

pub(super) fn compare(left: &Value, operator: &str, right: &Value) -> Result<bool> {
    Ok(match (operator, right) {
        ("==", _) => left == right,
        ("!=", _) => left != right,
        ("is", Value::None | Value::Bool(_) | Value::Builtin(_)) => {
            left.type_name() == right.type_name() && left == right
        }
        ("is", _) => return Err(unsupported(format!("`is` with a {}", right.type_name()))),
        ("is not", _) => !compare(left, "is", right)?,
        ("in", Value::Text(text)) => text.contains(left.text()?),
        ("in", _) => right.items()?.contains(left),
        ("not in", _) => !compare(left, "in", right)?,
        _ => order(left, right)?.is_some_and(|order| match order {
            Ordering::Less => operator.starts_with('<'),
            Ordering::Equal => operator.ends_with('='),
            Ordering::Greater => operator.starts_with('>'),
        }),
    })
}

/// None if one is NaN.
pub(super) fn order(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    match (left, right, left.as_number().zip(right.as_number())) {
        (Value::Text(a), Value::Text(b), _) => Ok(a.partial_cmp(b)),
        (Value::Int(a), Value::Int(b), _) => Ok(a.partial_cmp(b)),
        (.., Some((a, b))) => Ok(a.partial_cmp(&b)),
        _ => Err(unsupported(format!("the order of a {} and a {}", left.type_name(), right.type_name()))),
    }
}

/// `owner[start:stop:step]`
pub(super) fn slice(owner: &Value, bounds: &[Value]) -> Result<Value> {
    let items = owner.items()?;
    let bound = |index| bounds.get(index).filter(|&it| *it != Value::None).map(Value::integer).transpose();
    let (count, step) = (items.len() as i128, bound(2)?.unwrap_or(1));
    let (first, last) = if step < 0 { (count - 1, -1) } else { (0, count) };
    let place = |it: i128| if it < 0 { it + count } else { it }.clamp(first.min(last), first.max(last));
    let positions = range(bound(0)?.map_or(first, place), bound(1)?.map_or(last, place), step)?;
    like(owner, positions.map(|position| items[position as usize].clone()).collect())
}

/// Python's `range`.
pub(super) fn range(start: i128, stop: i128, step: i128) -> Result<impl Iterator<Item = i128>> {
    let count = start.abs_diff(stop).checked_div(step.unsigned_abs()).ok_or("a step is zero")?;
    fits(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(size_of::<Value>()))?;
    let positions = std::iter::successors(Some(start), move |it| it.checked_add(step));
    Ok(positions.take_while(move |&it| if step < 0 { it > stop } else { it < stop }))
}
