//! The words of an expression.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Value, unsupported};
use crate::Result;

/// The longest expression, in tokens. It also bounds the depth of a chain such as `1 + 1 + ...`.
const MAX_TOKENS: usize = 10_000;

/// Keywords and punctuation. Any other is refused.
const SYMBOLS: [&str; 33] = [
    "and", "or", "not", "in", "is", "if", "else", "for", "**", "//", "==", "!=", "<=", ">=", "<", ">", "+",
    "-", "*", "/", "%", "(", ")", "[", "]", ",", ":", ".", "=", "True", "False", "None", "lambda",
];

/// A number, a string, a word, or punctuation.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?";
    let string = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#;
    Regex::new(&format!(r#"({number})|({string})|\w+|\*\*|//|[=!<>]=|\S"#)).expect("it is valid")
});

#[derive(Clone, PartialEq)]
pub(super) enum Token {
    Constant(Value),
    Name(String),
    Symbol(&'static str),
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c == '_' || c.is_alphanumeric())
}

/// Each token, with its text.
pub(super) fn tokens(text: &str) -> Result<Vec<(Token, &str)>> {
    let mut tokens = Vec::new();
    for found in TOKEN.captures_iter(text) {
        let word = found.get(0).map_or("", |it| it.as_str());
        let token = match SYMBOLS.iter().find(|&&symbol| symbol == word) {
            Some(symbol) => Token::Symbol(symbol),
            None if found.get(1).is_some() => Token::Constant(Value::from(word).literal()?),
            None if found.get(2).is_some() => Token::Constant(unescaped(&word[1..word.len() - 1])?.into()),
            None if is_identifier(word) => Token::Name(word.into()),
            None => return Err(unsupported(format!("`{word}`"))),
        };
        if tokens.len() == MAX_TOKENS {
            return Err(format!("it has over {MAX_TOKENS} words").into());
        }
        tokens.push((token, word));
    }
    Ok(tokens)
}

fn unescaped(text: &str) -> Result<String> {
    let (mut chars, mut plain) = (text.chars(), String::new());
    while let Some(c) = chars.next() {
        plain.push(match (c == '\\').then(|| chars.next()).flatten() {
            None => c,
            Some('n') => '\n',
            Some('t') => '\t',
            Some(c @ ('\\' | '\'' | '"')) => c,
            Some(c) => return Err(unsupported(format!("`\\{c}`"))),
        });
    }
    Ok(plain)
}
