//! The tables in which properties, blocks and macros are looked up. A macro sees those of its caller.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::python::{self, Value};
use crate::xml::Element;
use crate::{Expander, Result};

/// Properties and macros have names of their own.
#[derive(Clone, Default)]
pub(crate) struct Scopes {
    pub symbols: Rc<Scope>,
    pub macros: Rc<Scope>,
}

#[derive(Default)]
pub(crate) struct Scope {
    parent: Option<Rc<Scope>>,
    /// Whether it is that of an `<xacro:include ns=...>`.
    is_namespace: bool,
    entries: RefCell<HashMap<String, Entry>>,
}

#[derive(Clone)]
pub(crate) enum Entry {
    Value(Value),
    /// A property's text, which is evaluated when it is first used.
    Lazy(Rc<str>),
    /// A lazy property while it is evaluated.
    Pending,
    /// A macro's definition, or a block: `*name` for an element, and `**name` for its contents.
    Element(Rc<Element>),
}

impl Scope {
    pub fn inner(self: &Rc<Self>) -> Rc<Self> {
        Rc::new(Self { parent: Some(self.clone()), ..Self::default() })
    }

    pub fn namespace(parent: Option<Rc<Self>>) -> Rc<Self> {
        Rc::new(Self { parent, is_namespace: true, ..Self::default() })
    }

    /// This scope and those around it.
    fn outward(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
    }

    pub fn outermost(self: &Rc<Self>) -> &Rc<Self> {
        self.outward().last().unwrap_or(self)
    }

    /// What `scope="parent"` means here. A macro's parent is its caller, whatever namespace the macro is in.
    pub fn caller(self: &Rc<Self>) -> Option<&Rc<Self>> {
        self.outward().skip(1).find(|scope| self.is_namespace || !scope.is_namespace)
    }

    pub fn set(&self, name: &str, entry: Entry) {
        self.entries.borrow_mut().insert(name.into(), entry);
    }

    pub fn remove(self: &Rc<Self>, name: &str) {
        self.outward().for_each(|scope| _ = scope.entries.borrow_mut().remove(name));
    }

    /// The nearest entry of this name, and the scope that has it.
    pub fn get(self: &Rc<Self>, name: &str) -> Option<(Entry, &Rc<Self>)> {
        self.outward().find_map(|scope| Some((scope.entries.borrow().get(name)?.clone(), scope)))
    }

    pub fn has(self: &Rc<Self>, name: &str) -> bool {
        self.get(name).is_some() || python::global(name).is_some()
    }

    pub fn element(self: &Rc<Self>, name: &str) -> Option<Rc<Element>> {
        if let (Entry::Element(element), _) = self.get(name)? { Some(element) } else { None }
    }
}

impl Expander<'_> {
    /// The value of a property, or of one of Python's own names.
    pub(crate) fn look_up(&mut self, name: &str, scope: &Rc<Scope>) -> Result<Value> {
        match scope.get(name) {
            Some((Entry::Value(value), _)) => Ok(value),
            Some((Entry::Lazy(text), owner)) => {
                owner.set(name, Entry::Pending);
                let value = self.substitute(&text, owner)?.literal()?;
                owner.set(name, Entry::Value(value.clone()));
                Ok(value)
            }
            Some((Entry::Pending, _)) => Err(format!("`{name}` is defined by itself").into()),
            Some((Entry::Element(_), _)) | None => {
                Ok(python::global(name).ok_or_else(|| format!("`{name}` is not defined"))?)
            }
        }
    }
}
