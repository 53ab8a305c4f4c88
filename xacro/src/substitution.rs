//! `${expression}` and `$(command ...)` in a text.

use std::rc::Rc;

use crate::budget::fits;
use crate::python::Value;
use crate::scope::Scope;
use crate::{Error, Expander, Result};

/// How much of an expression an error quotes, in characters.
const MAX_QUOTED: usize = 120;

impl Expander<'_> {
    /// The text with all that it asks for put in. One that is a single expression keeps that expression's type.
    pub(crate) fn substitute(&mut self, text: &str, scope: &Rc<Scope>) -> Result<Value> {
        let (mut rest, mut joined) = (text, String::new());
        while let Some(start) = rest.find('$') {
            let after = rest[start..].trim_start_matches('$');
            let (before, dollars) = rest[..rest.len() - after.len()].split_at(start);
            joined += before;
            rest = after;
            let Some(close) =
                [('{', '}'), ('(', ')')].iter().find(|it| after.starts_with(it.0)).map(|it| it.1)
            else {
                joined += dollars;
                continue;
            };
            if dollars.len() > 1 {
                joined += &dollars[1..];
                continue;
            }
            let (inner, after) =
                after[1..].split_once(close).ok_or_else(|| format!("`${}` is not closed", quoted(after)))?;
            let value = self.nested(|this| {
                let inner = this.substitute_text(inner, scope)?;
                if close == ')' {
                    this.command(&inner).map(Value::from)
                } else {
                    this.expression(&inner, scope)
                }
            })?;
            if inner.len() + "${}".len() == text.len() {
                return Ok(value);
            }
            joined += &value.to_text()?;
            fits(joined.len())?;
            rest = after;
        }
        joined += rest;
        self.budget.spend(joined.len())?;
        Ok(joined.into())
    }

    pub(crate) fn substitute_text(&mut self, text: &str, scope: &Rc<Scope>) -> Result<String> {
        let text = self.substitute(text, scope)?.to_text()?;
        self.budget.spend(text.len()).map(|()| text)
    }

    /// An error quotes the innermost expression, which for a lazy property is not in the element at fault.
    pub(crate) fn expression(&mut self, text: &str, scope: &Rc<Scope>) -> Result<Value> {
        self.python(text, scope).map_err(|error| match error.message.starts_with("in `${") {
            true => error,
            false => Error { message: format!("in `${{{}}}`: {}", quoted(text), error.message), ..error },
        })
    }

    fn command(&mut self, text: &str) -> Result<String> {
        let variable = |name| std::env::var(name).map_err(|error| format!("$(env {name}): {error}"));
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["arg", name] => self.argument(name),
            ["find", name] => {
                if !self.packages.contains_key(name) {
                    self.packages.insert(name.into(), (self.find_package)(name)?);
                }
                Ok(self.packages[name].display().to_string())
            }
            ["env", name] => Ok(variable(name)?),
            ["optenv", name, ref default @ ..] => Ok(variable(name).unwrap_or_else(|_| default.join(" "))),
            ["cwd"] => Ok(std::env::current_dir()?.display().to_string()),
            _ => Err(crate::python::unsupported(format!("`$({})`", quoted(text)))),
        }
    }

    pub(crate) fn argument(&mut self, name: &str) -> Result<String> {
        let value = self.given.get(name).or(self.arguments.get(name)).cloned();
        let value = value
            .ok_or_else(|| format!("the argument `{name}` has no value; give it one, as {name}:=VALUE"))?;
        self.arguments.insert(name.into(), value.clone());
        Ok(value)
    }
}

fn quoted(text: &str) -> String {
    text.chars().take(MAX_QUOTED).collect()
}
