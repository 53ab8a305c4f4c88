//! The walk through the elements, and what each `<xacro:...>` does.

use std::path::PathBuf;
use std::rc::Rc;

use crate::python::{Value, is_identifier};
use crate::scope::{Entry, Scope, Scopes};
use crate::xml::{Element, Node};
use crate::{Expander, Result};

impl Expander<'_> {
    /// The element with its attributes and contents expanded.
    pub(crate) fn element(&mut self, element: &Element, scopes: &Scopes) -> Result<Element> {
        let expanded = self.nested(|this| {
            let mut expanded = element.emptied();
            for (name, value) in element.attributes.iter().filter(|(name, _)| !name.starts_with("xacro:")) {
                this.budget.spend(name.len())?;
                expanded.attributes.push((name.clone(), this.substitute_text(value, &scopes.symbols)?));
            }
            for child in &element.children {
                match child {
                    Node::Text(text) => {
                        expanded.children.push(Node::Text(this.substitute_text(text, &scopes.symbols)?))
                    }
                    Node::Element(child) => {
                        this.child(child, &mut expanded, scopes).map_err(|error| child.locate(error))?
                    }
                }
            }
            Ok(expanded)
        });
        expanded.map_err(|error| element.locate(error))
    }

    /// Adds what `child` stands for to its expanded `parent`.
    fn child(&mut self, child: &Rc<Element>, parent: &mut Element, scopes: &Scopes) -> Result<()> {
        self.budget.spend(child.name.len())?;
        let Some(directive) = child.name.strip_prefix("xacro:") else {
            parent.children.push(Node::Element(self.element(child, scopes)?.into()));
            return Ok(());
        };
        let symbols = &scopes.symbols;
        match directive {
            "property" => self.property(child, symbols)?,
            "macro" => {
                let name = child.required("name")?.trim_start_matches("xacro:");
                scopes.macros.set(name, Entry::Element(child.clone()));
            }
            "arg" => {
                let name = self.substitute_text(child.required("name")?, symbols)?;
                if self.argument(&name).is_err() {
                    let default = child.attribute("default").map(|text| self.substitute_text(text, symbols));
                    let value = default.unwrap_or_else(|| self.argument(&name))?;
                    self.arguments.insert(name, value);
                }
            }
            "if" | "unless" => {
                if self.substitute(child.required("value")?, symbols)?.condition()? == (directive == "if") {
                    parent.children.extend(self.element(child, scopes)?.children);
                }
            }
            "include" => parent.children.extend(self.include(child, scopes)?),
            "insert_block" => {
                let name = child.required("name")?;
                if let Some(block) = symbols.element(&format!("**{name}")) {
                    parent.children.extend(self.element(&block, scopes)?.children);
                } else {
                    let block = symbols
                        .element(&format!("*{name}"))
                        .ok_or_else(|| format!("there is no block `{name}`"))?;
                    parent.children.push(Node::Element(self.element(&block, scopes)?.into()));
                }
            }
            "element" => {
                let mut named = Element::clone(child);
                named.name = self.xml_name(child.required("xacro:name")?, symbols)?;
                named.attributes.retain(|(name, _)| name != "xacro:name");
                self.child(&named.into(), parent, scopes)?;
            }
            "attribute" => {
                let name = self.xml_name(child.required("name")?, symbols)?;
                parent.set(&name, self.substitute_text(child.required("value")?, symbols)?);
            }
            "call" => {
                let (name, mut call) =
                    (self.substitute_text(child.required("macro")?, symbols)?, Element::clone(child));
                call.attributes.retain(|(name, _)| name != "macro");
                parent.children.extend(self.call_macro(&name, &call, scopes)?);
            }
            name => parent.children.extend(self.call_macro(name, child, scopes)?),
        }
        Ok(())
    }

    fn xml_name(&mut self, text: &str, symbols: &Rc<Scope>) -> Result<String> {
        let name = self.substitute_text(text, symbols)?;
        let is_valid = is_identifier(&name.replace(':', "_").replace(['.', '-'], "0"));
        if is_valid { Ok(name) } else { Err(format!("{name:?} is no name in XML").into()) }
    }

    fn property(&mut self, element: &Rc<Element>, symbols: &Rc<Scope>) -> Result<()> {
        let name = self.substitute_text(element.required("name")?, symbols)?;
        let mut flag =
            |key, default| self.substitute(element.attribute(key).unwrap_or(default), symbols)?.condition();
        let (is_removed, is_lazy) = (flag("remove", "false")?, flag("lazy_eval", "true")?);
        let (value, default) = (element.attribute("value"), element.attribute("default"));
        if !is_identifier(&name) {
            return Err(format!("a property cannot be called {name:?}").into());
        }
        if usize::from(is_removed) + value.iter().chain(&default).count() > 1 {
            return Err(format!("`{name}` has more than one of `value`, `default` and `remove`").into());
        }
        if is_removed {
            symbols.remove(&name);
            return Ok(());
        }
        let (owner, is_lazy) = match element.attribute("scope") {
            Some("global") => (Some(symbols.outermost()), false),
            Some("parent") => (symbols.caller(), false),
            _ => (Some(symbols), is_lazy),
        };
        let Some(owner) = owner.filter(|_| default.is_none() || !symbols.has(&name)) else { return Ok(()) };
        let Some(text) = value.or(default) else {
            owner.set(&format!("**{name}"), Entry::Element(element.clone()));
            return Ok(());
        };
        self.budget.spend(text.len())?;
        let value = if is_lazy { text.into() } else { self.substitute(text, symbols)? };
        match value.literal()? {
            Value::Text(text) if is_lazy => owner.set(&name, Entry::Lazy(text)),
            value => owner.set(&name, Entry::Value(value)),
        }
        Ok(())
    }

    fn include(&mut self, element: &Element, outer: &Scopes) -> Result<Vec<Node>> {
        let mut scopes = outer.clone();
        if let Some(name) = element.attribute("ns").filter(|name| !name.is_empty()) {
            let name = self.substitute_text(name, &outer.symbols)?;
            scopes = Scopes {
                symbols: Scope::namespace(Some(outer.symbols.clone())),
                macros: Scope::namespace(None),
            };
            outer.symbols.set(&name, Entry::Value(Value::Namespace(scopes.symbols.clone())));
            outer.macros.set(&name, Entry::Value(Value::Namespace(scopes.macros.clone())));
        }
        let is_optional = Value::from(element.attribute("optional").unwrap_or("false")).condition()?;
        let name = self.substitute_text(element.required("filename")?, &outer.symbols)?;
        let mut contents = Vec::new();
        for path in matching(self.resolve(&name))?.into_iter().filter(|path| !is_optional || path.exists()) {
            let root = self.read_xml(&path)?;
            let including = std::mem::replace(&mut self.file, path);
            contents.extend(self.element(&root, &scopes)?.children);
            self.file = including;
        }
        Ok(contents)
    }
}

/// The files that a name with wildcards stands for, in order. Where xacro would only warn that there is none, a part
/// of the arm would be missing, so the name is kept and cannot be read.
fn matching(pattern: PathBuf) -> Result<Vec<PathBuf>> {
    let text = pattern.to_string_lossy();
    if pattern.exists() || !text.contains(['*', '?', '[']) {
        return Ok(vec![pattern]);
    }
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    // To Python, two stars are no more than one.
    let paths: Vec<_> = glob::glob_with(&text.replace("**", "*"), options)?.collect::<Result<_, _>>()?;
    Ok(if paths.is_empty() { vec![pattern] } else { paths })
}
