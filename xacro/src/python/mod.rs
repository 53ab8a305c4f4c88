//! The part of Python that xacro's expressions use.

mod formatting;
mod functions;
mod methods;
mod operators;
mod syntax;
mod tokens;
mod value;

use std::fmt::Display;
use std::rc::Rc;

pub(crate) use functions::global;
use syntax::{Comprehension, Expression};
pub(crate) use tokens::is_identifier;
pub(crate) use value::{Kind, Value};

use crate::scope::{Entry, Scope};
use crate::{Error, Expander, Result};

/// The refusal of what xacro itself may well take.
pub(crate) fn unsupported(what: impl Display) -> Error {
    format!("{what} is not supported; if `xacro FILE > robot.urdf` takes the file, use that URDF").into()
}

impl Expander<'_> {
    pub(crate) fn python(&mut self, text: &str, scope: &Rc<Scope>) -> Result<Value> {
        self.evaluate(&syntax::parse(text)?, scope)
    }

    fn evaluate(&mut self, expression: &Expression, scope: &Rc<Scope>) -> Result<Value> {
        self.nested(|this| match expression {
            Expression::Constant(value) => Ok(value.clone()),
            Expression::Name(name) => this.look_up(name, scope),
            Expression::Attribute(owner, name) => {
                let owner = this.evaluate(owner, scope)?;
                this.attribute(&owner, name)
            }
            Expression::Choice([chosen, condition, other]) => {
                let holds = this.evaluate(condition, scope)?.is_true();
                this.evaluate(if holds { chosen } else { other }, scope)
            }
            Expression::Binary(left, operator @ ("and" | "or"), right) => {
                let left = this.evaluate(left, scope)?;
                if left.is_true() == (*operator == "or") { Ok(left) } else { this.evaluate(right, scope) }
            }
            Expression::Binary(left, operator, right) => {
                let value =
                    operators::binary(&this.evaluate(left, scope)?, operator, &this.evaluate(right, scope)?)?;
                this.made(value)
            }
            Expression::Unary(operator, operand) => {
                operators::unary(operator, &this.evaluate(operand, scope)?)
            }
            Expression::Comparison(first, rest) => {
                let mut left = this.evaluate(first, scope)?;
                for (operator, right) in rest {
                    let right = this.evaluate(right, scope)?;
                    if !operators::compare(&left, operator, &right)? {
                        return Ok(Value::Bool(false));
                    }
                    left = right;
                }
                Ok(Value::Bool(true))
            }
            Expression::Index(owner, key) => {
                let item = this.evaluate(owner, scope)?.index(&this.evaluate(key, scope)?)?;
                this.budget.spend(item.own_bytes()).map(|()| item)
            }
            Expression::Slice(owner, bounds) => {
                let value =
                    operators::slice(&this.evaluate(owner, scope)?, &this.evaluate_all(bounds, scope)?)?;
                this.made(value)
            }
            Expression::Sequence(kind, items) => {
                let items = this.evaluate_all(items, scope)?;
                this.made(Value::sequence(*kind, items))
            }
            Expression::Comprehension(comprehension) => {
                let mut items = Vec::new();
                this.comprehend(comprehension, 0, &scope.inner(), &mut items)?;
                this.made(Value::sequence(Kind::List, items))
            }
            Expression::Call(callee, arguments, keywords) => {
                let value = this.call(callee, arguments, keywords, scope)?;
                this.made(value)
            }
        })
    }

    fn evaluate_all(&mut self, expressions: &[Expression], scope: &Rc<Scope>) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.evaluate(expression, scope)).collect()
    }

    /// Accounts for a new value.
    fn made(&mut self, value: Value) -> Result<Value> {
        self.budget.spend(value.own_bytes()).and_then(|()| value.bounded())
    }

    fn attribute(&mut self, owner: &Value, name: &str) -> Result<Value> {
        match owner {
            Value::Namespace(scope) => self.look_up(name, scope),
            Value::Builtin(module) => {
                functions::member(module, name).ok_or_else(|| unsupported(format!("`{module}.{name}`")))
            }
            Value::Dict(_) => {
                let item = owner.index(&name.into())?;
                self.budget.spend(item.own_bytes()).map(|()| item)
            }
            _ => Err(format!("a {} has no `{name}`", owner.type_name()).into()),
        }
    }

    fn call(
        &mut self,
        callee: &Expression,
        arguments: &[Expression],
        keywords: &[(String, Expression)],
        scope: &Rc<Scope>,
    ) -> Result<Value> {
        let (owner, method) = match callee {
            Expression::Attribute(owner, name) => (self.evaluate(owner, scope)?, Some(name)),
            _ => (self.evaluate(callee, scope)?, None),
        };
        let arguments = self.evaluate_all(arguments, scope)?;
        let keyword = |(name, value): &(String, _)| Ok((name.as_str().into(), self.evaluate(value, scope)?));
        let keywords = keywords.iter().map(keyword).collect::<Result<Vec<_>>>()?;
        let function = match (&owner, method) {
            (_, None) => owner,
            (Value::Builtin(_) | Value::Namespace(_), Some(name)) => self.attribute(&owner, name)?,
            (_, Some(name)) => return methods::call(&owner, name, &arguments, &keywords),
        };
        self.apply(&function, &arguments, &keywords)
    }

    /// Adds the items that the loops from `depth` inward give.
    fn comprehend(
        &mut self,
        comprehension: &Comprehension,
        depth: usize,
        scope: &Rc<Scope>,
        items: &mut Vec<Value>,
    ) -> Result<()> {
        let Some(syntax::Loop { names, over, condition }) = comprehension.loops.get(depth) else {
            items.push(self.evaluate(&comprehension.item, scope)?);
            return Ok(());
        };
        for item in self.evaluate(over, scope)?.items()? {
            let values = if names.len() == 1 { vec![item] } else { item.items()? };
            if values.len() != names.len() {
                return Err(format!("{} values are unpacked into {}", values.len(), names.join(", ")).into());
            }
            names.iter().zip(values).for_each(|(name, value)| scope.set(name, Entry::Value(value)));
            if self.evaluate(condition, scope)?.is_true() {
                self.nested(|this| this.comprehend(comprehension, depth + 1, scope, items))?;
            }
        }
        Ok(())
    }
}
