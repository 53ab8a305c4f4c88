//! Cells to numbers. `1.234` and `1,234` are read only with the decimal mark that the rest of the file uses.

use crate::error::quoted;

/// What stands between the whole and the fractional part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that `cell` proves the file to use, if it does.
    pub fn proven_by(cell: &str) -> Option<Self> {
        let (_, mark) = spelling(cell)?;
        mark.filter(|_| !may_be_thousands(cell))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }
}

/// Whether `cell` is a number with either mark, finite or not.
pub(crate) fn is_number(cell: &str) -> bool {
    spelling(cell).is_some()
}

/// The finite value of `cell`, or the cause and the remedy. A cell may settle an unknown `file_mark`.
pub(crate) fn parse(cell: &str, file_mark: &mut Option<DecimalMark>) -> Result<f64, String> {
    let refuse = |problem: &str| Err(format!("{} {problem}", quoted(cell)));
    let Some((value, mark)) = spelling(cell) else {
        return match cell {
            "" => Err("the cell is empty; fill it in or remove the row".into()),
            _ if is_number(&cell.replace(is_grouping, "")) => {
                refuse("has thousands separators; save the numbers without them")
            }
            _ => refuse("is not a number; write a plain one such as -1.25, or remove the row"),
        };
    };
    if !value.is_finite() {
        return refuse("is not a finite number; correct it or remove the row");
    }
    let Some(mark) = mark.filter(|&mark| Some(mark) != *file_mark) else { return Ok(value) };
    if !may_be_thousands(cell) {
        file_mark.get_or_insert(mark);
        return Ok(value);
    }
    match file_mark {
        Some(usual) => refuse(&format!(
            "has a {} but the file uses the decimal {}; use one mark throughout, and no thousands separators",
            mark.name(),
            usual.name()
        )),
        None => refuse(
            "may have a decimal mark or a thousands separator; save the numbers with four or more decimals",
        ),
    }
}

/// The value of `cell` if its mark is a decimal one, and that mark.
fn spelling(cell: &str) -> Option<(f64, Option<DecimalMark>)> {
    let point = cell.bytes().any(|byte| byte == b'.').then_some(DecimalMark::Point);
    if let Ok(value) = cell.parse() {
        return Some((value, point));
    }
    let mut plain = [0; 64];
    let mut length = 0;
    for c in cell.chars() {
        *plain.get_mut(length)? = match c {
            ',' => b'.',
            '\u{2212}' => b'-',
            _ => c.try_into().ok()?,
        };
        length += 1;
    }
    let value = str::from_utf8(&plain[..length]).ok()?.parse().ok()?;
    Some((value, point.or_else(|| cell.contains(',').then_some(DecimalMark::Comma))))
}

fn may_be_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '\u{2212}']).split_once(['.', ',']).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && rest.bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn is_grouping(c: char) -> bool {
    matches!(c, '.' | ',' | '\'' | '\u{2019}') || c.is_whitespace()
}
