//! Python's values, and the conversions between them.

use std::cell::RefCell;
use std::rc::Rc;

use super::unsupported;
use crate::Result;
use crate::budget::{fits, shallow};
use crate::scope::Scope;

/// A dictionary is searched from end to end, so it is kept short.
const MAX_KEYS: usize = 4096;

#[derive(Clone)]
pub(crate) enum Value {
    None,
    Bool(bool),
    /// What overflows it is refused.
    Int(i128),
    Float(f64),
    Text(Rc<str>),
    /// It is shared, since a macro that calls itself may `pop` its caller's list.
    Sequence(Kind, Rc<RefCell<Vec<Self>>>),
    /// In the order of insertion.
    Dict(Rc<[(Self, Self)]>),
    /// A function, type or module, by its name.
    Builtin(&'static str),
    Namespace(Rc<Scope>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    List,
    /// A list in a YAML file. Xacro hands out a copy whenever it is looked up.
    Loaded,
    Tuple,
    /// What `range`, `zip` and the like give, which is there to be looped over.
    Iterable,
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Sequence(_, a), Self::Sequence(_, b)) => self.type_name() == other.type_name() && a == b,
            (Self::Dict(a), Self::Dict(b)) => a.len() == b.len() && a.iter().all(|entry| b.contains(entry)),
            (Self::Builtin(a), Self::Builtin(b)) => a == b,
            _ => self.as_number().is_some() && self.as_number() == other.as_number(),
        }
    }
}

impl Value {
    pub fn sequence(kind: Kind, items: impl IntoIterator<Item = Self>) -> Self {
        Self::Sequence(kind, Rc::new(RefCell::new(Vec::from_iter(items))))
    }

    /// A key that comes again keeps its place, and takes the later value.
    pub fn dict(entries: impl IntoIterator<Item = (Self, Self)>) -> Result<Self> {
        let mut unique = Vec::<(Self, Self)>::new();
        for (key, value) in entries {
            match unique.iter().position(|(known, _)| *known == key) {
                Some(index) => unique[index].1 = value,
                None if unique.len() == MAX_KEYS => {
                    return Err(format!("a dict has over {MAX_KEYS} keys").into());
                }
                None => unique.push((key, value)),
            }
        }
        Ok(Self::Dict(unique.into()))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) => "str",
            Self::Sequence(Kind::List | Kind::Loaded, _) => "list",
            Self::Sequence(Kind::Tuple, _) => "tuple",
            Self::Sequence(Kind::Iterable, _) => "iterable",
            Self::Dict(_) => "dict",
            Self::Builtin(_) => "function",
            Self::Namespace(_) => "namespace",
        }
    }

    /// What xacro makes of a property or parameter: a text in single quotes loses them, and any other may turn out to
    /// be a number or a boolean.
    pub fn literal(self) -> Result<Self> {
        let Self::Text(text) = &self else { return Ok(self) };
        let number = text.trim();
        let digits = number.strip_prefix(['+', '-']).unwrap_or(number);
        Ok(match (&**text, text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''))) {
            (_, Some(quoted)) => quoted.into(),
            ("true" | "True", _) => Self::Bool(true),
            ("false" | "False", _) => Self::Bool(false),
            _ if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Self::Int(number.parse()?)
            }
            _ => number.parse().map_or_else(|_| self.clone(), Self::Float),
        })
    }

    /// Its truth for `<xacro:if>`, which takes no text but a boolean or a number.
    pub fn condition(&self) -> Result<bool> {
        match (self, self.clone().literal()?) {
            (Self::Text(text), Self::Text(_)) => Err(format!("{text:?} is neither true nor false").into()),
            (_, value) => Ok(value.is_true()),
        }
    }

    /// Its truth in Python.
    pub fn is_true(&self) -> bool {
        match self {
            Self::None => false,
            Self::Text(text) => !text.is_empty(),
            Self::Sequence(_, items) => !items.borrow().is_empty(),
            Self::Dict(entries) => !entries.is_empty(),
            _ => self.as_number() != Some(0.0),
        }
    }

    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Self::Float(value) = *self { Some(value) } else { self.as_integer().map(|value| value as f64) }
    }

    fn mistaken<T>(&self, wanted: &str) -> Result<T> {
        Err(format!("a {} stands where {wanted} belongs", self.type_name()).into())
    }

    pub fn integer(&self) -> Result<i128> {
        self.as_integer().map_or_else(|| self.mistaken("an integer"), Ok)
    }

    pub fn number(&self) -> Result<f64> {
        self.as_number().map_or_else(|| self.mistaken("a number"), Ok)
    }

    pub fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { self.mistaken("a text") }
    }

    /// Python's `float`.
    pub fn to_float(&self) -> Result<f64> {
        let Self::Text(text) = self else { return self.number() };
        text.trim().parse().map_err(|_| format!("{text:?} is no number").into())
    }

    /// The integer that is equal to a whole `number`.
    pub fn whole(number: f64) -> Result<Self> {
        if number.abs() < i128::MAX as f64 {
            Ok(Self::Int(number as i128))
        } else {
            Err(unsupported(format!("the integer {number:e}")))
        }
    }

    /// What a loop over it sees.
    pub fn items(&self) -> Result<Vec<Self>> {
        match self {
            Self::Text(text) => {
                fits(text.len() * size_of::<Self>())?;
                Ok(text.chars().map(|c| c.to_string().into()).collect())
            }
            Self::Sequence(_, items) => Ok(items.borrow().clone()),
            Self::Dict(entries) => Ok(entries.iter().map(|(key, _)| key.clone()).collect()),
            _ => self.mistaken("a list"),
        }
    }

    /// Those of a dictionary, or of a list of pairs.
    pub fn entries(&self) -> Result<Vec<(Self, Self)>> {
        let pair = |item: Self| {
            <[Self; 2]>::try_from(item.items()?).map(Into::into).or_else(|_| item.mistaken("a pair"))
        };
        if let Self::Dict(entries) = self {
            Ok(entries.to_vec())
        } else {
            self.items()?.into_iter().map(pair).collect()
        }
    }

    /// `self[key]`
    pub fn index(&self, key: &Self) -> Result<Self> {
        let item = if let Self::Dict(entries) = self {
            let entry = entries.iter().find(|(known, _)| known == key);
            entry.ok_or_else(|| format!("there is no key {}", key.repr().unwrap_or_default()))?.1.clone()
        } else {
            let mut items = self.items()?;
            items.swap_remove(key.position(items.len())?)
        };
        Ok(if let Self::Sequence(Kind::Loaded, _) = item {
            Self::sequence(Kind::List, item.items()?)
        } else {
            item
        })
    }

    /// This as an index into so many items. A negative one counts from their end.
    pub fn position(&self, count: usize) -> Result<usize> {
        let index = self.integer()?;
        let position = usize::try_from(if index < 0 { index + count as i128 } else { index }).ok();
        Ok(position
            .filter(|&it| it < count)
            .ok_or_else(|| format!("there is no item {index} among {count}"))?)
    }

    /// The bytes that it takes, without those of its items.
    pub fn own_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Sequence(_, items) => size_of_val(&items.borrow()[..]),
            Self::Dict(entries) => size_of_val(&entries[..]),
            _ => 0,
        }
    }

    /// Passes a value that can be printed or compared at a bounded cost, however often it shares its items.
    pub fn bounded(self) -> Result<Self> {
        self.weigh(0, &mut 0).map(|()| self)
    }

    fn weigh(&self, depth: usize, bytes: &mut usize) -> Result<()> {
        *bytes += self.own_bytes();
        shallow(depth).and(fits(*bytes))?;
        let weigh = |item: &Self| item.weigh(depth + 1, bytes);
        match self {
            Self::Sequence(_, items) => items.borrow().iter().try_for_each(weigh),
            Self::Dict(entries) => entries.iter().flat_map(|(key, value)| [key, value]).try_for_each(weigh),
            _ => Ok(()),
        }
    }
}
