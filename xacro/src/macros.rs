//! Calling a macro: its parameters, their defaults, and its blocks.

use std::rc::Rc;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::python::Value;
use crate::scope::{Entry, Scope, Scopes};
use crate::xml::{Element, Node};
use crate::{Expander, Result};

/// `name`, or `name:=` with a `^` or `^|`, a default, or both. A default may have blanks where it is quoted or computed.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    let default = r#"\$\{.*?\}|\$\(.*?\)|(?:'.*?'|".*?"|[^\s'"]+)+|"#;
    Regex::new(&format!(r"([^\s:=]+)\s*:?=\s*(\^\|?)?({default})(?:\s+|$)|(\S+)")).expect("it is valid")
});

struct Parameter<'a> {
    name: &'a str,
    /// Whether the caller's property of the same name comes before the default.
    inherits: bool,
    default: Option<&'a str>,
}

fn parameters(text: &str) -> Vec<Parameter<'_>> {
    let parameter = |found| {
        let part = |index| {
            regex_lite::Captures::get(&found, index).map(|it| it.as_str()).filter(|it| !it.is_empty())
        };
        Parameter {
            name: part(1).or(part(4)).unwrap_or_default(),
            inherits: part(2).is_some(),
            default: part(3),
        }
    };
    PARAMETER.captures_iter(text).map(parameter).collect()
}

impl Expander<'_> {
    /// What the macro of this `name` makes of the attributes and blocks of `call`.
    pub(crate) fn call_macro(&mut self, name: &str, call: &Element, caller: &Scopes) -> Result<Vec<Node>> {
        let (definition, around) = find(name, caller).ok_or_else(|| format!("there is no macro `{name}`"))?;
        let scopes = Scopes { symbols: around.symbols.inner(), macros: around.macros.inner() };
        let bind =
            |name, value: Value| value.literal().map(|value| scopes.symbols.set(name, Entry::Value(value)));
        let mut unbound = parameters(definition.attribute("params").unwrap_or_default());
        for (key, text) in &call.attributes {
            let index = unbound.iter().position(|parameter| parameter.name == key);
            unbound.remove(index.ok_or_else(|| format!("the macro `{name}` has no parameter `{key}`"))?);
            bind(key, self.substitute(text, &caller.symbols)?)?;
        }

        let mut contents = call.emptied();
        contents.children.clone_from(&call.children);
        let contents = self.element(&contents, caller)?.children;
        let mut blocks = contents
            .into_iter()
            .filter_map(|node| if let Node::Element(it) = node { Some(it) } else { None });
        for Parameter { name: key, inherits, default } in unbound {
            let missing = || format!("the macro `{name}` needs `{key}`");
            if key.starts_with('*') {
                scopes.symbols.set(key, Entry::Element(blocks.next().ok_or_else(missing)?));
            } else if inherits && caller.symbols.has(key) {
                bind(key, self.look_up(key, &caller.symbols)?)?;
            } else {
                bind(key, self.substitute(default.ok_or_else(missing)?, &caller.symbols)?)?;
            }
        }
        match blocks.next() {
            Some(block) => Err(format!("the macro `{name}` takes no block for <{}>", block.name).into()),
            None => Ok(self.element(&definition, &scopes)?.children),
        }
    }
}

/// A macro's definition, and the scopes around its own: the caller's, or those of the namespace in its name.
fn find(name: &str, caller: &Scopes) -> Option<(Rc<Element>, Scopes)> {
    let (mut path, mut scopes) = (name.split('.'), caller.clone());
    let name = path.next_back()?;
    for namespace in path {
        let enter = |scope: &Rc<Scope>| match scope.get(namespace)? {
            (Entry::Value(Value::Namespace(inner)), _) => Some(inner),
            _ => None,
        };
        scopes = Scopes { symbols: enter(&scopes.symbols)?, macros: enter(&scopes.macros)? };
    }
    Some((scopes.macros.element(name)?, scopes))
}
