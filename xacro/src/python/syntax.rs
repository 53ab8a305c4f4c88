//! The grammar of an expression, with Python's precedence.

use super::tokens::{Token, tokens};
use super::{Kind, Value, unsupported};
use crate::budget::shallow;
use crate::{Error, Result};

type Operator = &'static str;

pub(super) enum Expression {
    Constant(Value),
    Name(String),
    Attribute(Box<Self>, String),
    Index(Box<Self>, Box<Self>),
    /// With its start, its stop and perhaps its step.
    Slice(Box<Self>, Vec<Self>),
    /// With its arguments by position, and those by keyword.
    Call(Box<Self>, Vec<Self>, Vec<(String, Self)>),
    Unary(Operator, Box<Self>),
    Binary(Box<Self>, Operator, Box<Self>),
    /// A chain, such as `0 < x <= 1`.
    Comparison(Box<Self>, Vec<(Operator, Self)>),
    /// `a if b else c`
    Choice([Box<Self>; 3]),
    Sequence(Kind, Vec<Self>),
    Comprehension(Box<Comprehension>),
}

pub(super) struct Comprehension {
    pub item: Expression,
    pub loops: Vec<Loop>,
}

/// `for names in over if condition`
pub(super) struct Loop {
    pub names: Vec<String>,
    pub over: Expression,
    pub condition: Expression,
}

pub(super) fn parse(text: &str) -> Result<Expression> {
    let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0 };
    let expression = parser.sequence(Kind::Tuple)?;
    if parser.next < parser.tokens.len() { Err(parser.unexpected()) } else { Ok(expression) }
}

struct Parser<'a> {
    tokens: Vec<(Token, &'a str)>,
    next: usize,
    depth: usize,
}

impl Parser<'_> {
    fn peek(&self, ahead: usize) -> &str {
        self.tokens.get(self.next + ahead).map_or("", |(_, text)| text)
    }

    /// Takes the next token if it is one of these.
    fn take(&mut self, symbols: &[Operator]) -> Option<Operator> {
        let found = symbols.iter().find(|&&symbol| symbol == self.peek(0))?;
        self.next += 1;
        Some(found)
    }

    fn expect(&mut self, symbol: Operator) -> Result<()> {
        self.take(&[symbol]).map(drop).ok_or_else(|| self.unexpected())
    }

    fn unexpected(&self) -> Error {
        match self.peek(0) {
            "" => "it ends too early".into(),
            text => unsupported(format!("`{text}` at this place")),
        }
    }

    fn name(&mut self) -> Result<String> {
        let Some((Token::Name(name), _)) = self.tokens.get(self.next) else { return Err(self.unexpected()) };
        self.next += 1;
        Ok(name.clone())
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Expression>) -> Result<Box<Expression>> {
        self.depth += 1;
        let expression = shallow(self.depth).and_then(|()| rule(self));
        self.depth -= 1;
        expression.map(Box::new)
    }

    /// What stands between brackets. One item and no comma is no tuple.
    fn sequence(&mut self, kind: Kind) -> Result<Expression> {
        let mut items = Vec::new();
        while !matches!(self.peek(0), ")" | "]") {
            let item = *self.nested(Self::choice)?;
            if items.is_empty() && self.peek(0) == "for" {
                return self.comprehension(item);
            }
            let is_last = self.take(&[","]).is_none();
            if is_last && items.is_empty() && kind == Kind::Tuple {
                return Ok(item);
            }
            items.push(item);
            if is_last {
                break;
            }
        }
        Ok(Expression::Sequence(kind, items))
    }

    fn choice(&mut self) -> Result<Expression> {
        let chosen = self.disjunction()?;
        if self.take(&["if"]).is_none() {
            return Ok(chosen);
        }
        let condition = self.disjunction()?;
        self.expect("else")?;
        Ok(Expression::Choice([chosen.into(), condition.into(), self.nested(Self::choice)?]))
    }

    /// Operands, joined from the left.
    fn chain(
        &mut self,
        operators: &[Operator],
        operand: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Expression> {
        let mut left = operand(self)?;
        while let Some(operator) = self.take(operators) {
            left = Expression::Binary(left.into(), operator, operand(self)?.into());
        }
        Ok(left)
    }

    fn disjunction(&mut self) -> Result<Expression> {
        self.chain(&["or"], |this| this.chain(&["and"], Self::comparison))
    }

    fn comparison(&mut self) -> Result<Expression> {
        if let Some(not) = self.take(&["not"]) {
            return Ok(Expression::Unary(not, self.nested(Self::comparison)?));
        }
        let (first, mut rest) = (self.sum()?, Vec::new());
        while let Some(operator) = self.take(&["==", "!=", "<", "<=", ">", ">=", "in", "not", "is"]) {
            let operator = match operator {
                "not" => self.expect("in").map(|()| "not in")?,
                "is" if self.take(&["not"]).is_some() => "is not",
                _ => operator,
            };
            rest.push((operator, self.sum()?));
        }
        Ok(if rest.is_empty() { first } else { Expression::Comparison(first.into(), rest) })
    }

    fn sum(&mut self) -> Result<Expression> {
        self.chain(&["+", "-"], |this| this.chain(&["*", "/", "//", "%"], Self::factor))
    }

    /// A power binds tighter than a sign on its left, and less tightly than one on its right.
    fn factor(&mut self) -> Result<Expression> {
        if let Some(sign) = self.take(&["+", "-"]) {
            return Ok(Expression::Unary(sign, self.nested(Self::factor)?));
        }
        let base = self.primary()?;
        match self.take(&["**"]) {
            Some(power) => Ok(Expression::Binary(base.into(), power, self.nested(Self::factor)?)),
            None => Ok(base),
        }
    }

    fn primary(&mut self) -> Result<Expression> {
        let mut expression = self.atom()?;
        while let Some(opening) = self.take(&[".", "[", "("]) {
            expression = match opening {
                "." => Expression::Attribute(expression.into(), self.name()?),
                "[" => self.subscript(expression.into())?,
                _ => self.call(expression.into())?,
            };
        }
        Ok(expression)
    }

    fn atom(&mut self) -> Result<Expression> {
        if let Some(opening) = self.take(&["(", "["]) {
            let (kind, closing) = if opening == "(" { (Kind::Tuple, ")") } else { (Kind::List, "]") };
            let expression = self.sequence(kind)?;
            return self.expect(closing).map(|()| expression);
        }
        let constant = match self.tokens.get(self.next) {
            Some((Token::Constant(value), _)) => value.clone(),
            Some((Token::Symbol("None"), _)) => Value::None,
            Some((Token::Symbol(word @ ("True" | "False")), _)) => Value::Bool(*word == "True"),
            _ => return self.name().map(Expression::Name),
        };
        self.next += 1;
        Ok(Expression::Constant(constant))
    }

    fn subscript(&mut self, owner: Box<Expression>) -> Result<Expression> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.take(&[":"]).is_some() {
            let is_blank = matches!(self.peek(0), ":" | "]");
            parts.push(if is_blank {
                Expression::Constant(Value::None)
            } else {
                *self.nested(Self::choice)?
            });
        }
        self.expect("]")?;
        Ok(if parts.len() == 1 {
            Expression::Index(owner, parts.remove(0).into())
        } else {
            Expression::Slice(owner, parts)
        })
    }

    fn call(&mut self, callee: Box<Expression>) -> Result<Expression> {
        let (mut arguments, mut keywords) = (Vec::new(), Vec::new());
        while self.peek(0) != ")" {
            let keyword = (self.peek(1) == "=").then(|| self.name()).transpose()?;
            self.next += usize::from(keyword.is_some());
            let value = *self.nested(Self::choice)?;
            match keyword {
                Some(name) => keywords.push((name, value)),
                None if self.peek(0) == "for" => arguments.push(self.comprehension(value)?),
                None => arguments.push(value),
            }
            if self.take(&[","]).is_none() {
                break;
            }
        }
        self.expect(")").map(|()| Expression::Call(callee, arguments, keywords))
    }

    fn comprehension(&mut self, item: Expression) -> Result<Expression> {
        let mut loops = Vec::new();
        while self.take(&["for"]).is_some() {
            let mut names = vec![self.name()?];
            while self.take(&[","]).is_some() {
                names.push(self.name()?);
            }
            self.expect("in")?;
            let over = *self.nested(Self::disjunction)?;
            let mut condition = Expression::Constant(Value::Bool(true));
            while self.take(&["if"]).is_some() {
                condition = Expression::Binary(condition.into(), "and", self.nested(Self::disjunction)?);
            }
            loops.push(Loop { names, over, condition });
        }
        Ok(Expression::Comprehension(Comprehension { item, loops }.into()))
    }
}
