//! XML as xacro sees it: elements known by their prefixed names, and the text between them.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::budget::{fits, shallow};
use crate::{Error, Expander, Result};

/// The parser's time grows with the square of a tag's attributes and of a file's namespaces.
const MAX_ATTRIBUTES: usize = 512;

#[derive(Clone)]
pub(crate) enum Node {
    Element(Rc<Element>),
    Text(String),
}

#[derive(Clone)]
pub(crate) struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Node>,
    source: Rc<Source>,
    /// The byte of the source at which it starts.
    offset: usize,
}

struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    fn place(&self, offset: usize) -> Option<(PathBuf, usize, usize)> {
        let before = self.text.get(..offset)?;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Some((self.path.clone(), before.matches('\n').count() + 1, column))
    }
}

impl Expander<'_> {
    /// The root element of a file.
    pub(crate) fn read_xml(&mut self, path: &Path) -> Result<Element> {
        let source = Rc::new(Source { path: path.into(), text: self.read(path)? });
        let at = |line, column, message| Error { place: Some((path.into(), line, column)), message };
        let quoted = source.text.split('<').map(|tag| tag.matches(['"', '\'']).count() / 2);
        if quoted.chain([source.text.matches("xmlns").count()]).any(|count| count > MAX_ATTRIBUTES) {
            return Err(at(
                1,
                1,
                format!("has over {MAX_ATTRIBUTES} namespaces, or quoted values in one tag"),
            ));
        }
        let document = roxmltree::Document::parse(&source.text).map_err(|error| {
            at(
                error.pos().row as usize,
                error.pos().col as usize,
                format!("is not well-formed XML ({error})"),
            )
        })?;
        self.convert(document.root_element(), &source, 0)
    }

    fn convert(&mut self, node: roxmltree::Node, source: &Rc<Source>, depth: usize) -> Result<Element> {
        let offset = node.range().start;
        let name =
            source.text[offset + 1..].split(['/', '>', ' ', '\t', '\r', '\n']).next().unwrap_or_default();
        let attribute = |it: roxmltree::Attribute| (source.text[it.range_qname()].into(), it.value().into());
        let attributes = node.attributes().map(attribute).collect();
        let mut element =
            Element { name: name.into(), attributes, children: Vec::new(), source: source.clone(), offset };
        shallow(depth)
            .and_then(|()| self.budget.spend(node.namespaces().len()))
            .map_err(|error| element.locate(error))?;
        for namespace in node.namespaces() {
            if let Some(prefix) = namespace.name().filter(|&prefix| prefix != "xacro") {
                self.namespaces.entry(format!("xmlns:{prefix}")).or_insert_with(|| namespace.uri().into());
            }
        }
        if node.default_namespace() != node.parent_element().and_then(|parent| parent.default_namespace()) {
            element.set("xmlns", node.default_namespace().unwrap_or_default().into());
        }
        for child in node.children() {
            if child.is_element() {
                element.children.push(Node::Element(self.convert(child, source, depth + 1)?.into()));
            } else if child.is_text() {
                element.children.extend(child.text().map(|text| Node::Text(text.into())));
            }
        }
        Ok(element)
    }
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        Ok(self.attribute(name).ok_or_else(|| format!("<{}> has no `{name}`", self.name))?)
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.attributes.retain(|(key, _)| key != name);
        self.attributes.push((name.into(), value));
    }

    /// An element of the same name and place, with nothing in it.
    pub fn emptied(&self) -> Self {
        let (name, source) = (self.name.clone(), self.source.clone());
        Self { name, attributes: Vec::new(), children: Vec::new(), source, offset: self.offset }
    }

    /// Places an error here, unless it has a place further in.
    pub fn locate(&self, error: Error) -> Error {
        Error { place: error.place.or_else(|| self.source.place(self.offset)), ..error }
    }

    /// The document of which this is the root.
    pub fn to_xml(&self) -> Result<String> {
        let mut xml = "<?xml version=\"1.0\"?>".to_owned();
        self.write(&mut xml, 0)?;
        Ok(xml + "\n")
    }

    fn write(&self, xml: &mut String, depth: usize) -> Result<()> {
        shallow(depth).and(fits(xml.len())).map_err(|error| self.locate(error))?;
        let new_line = format!("\n{}", "  ".repeat(depth));
        *xml += &format!("{new_line}<{}", self.name);
        for (name, value) in &self.attributes {
            *xml += &format!(" {name}=\"{}\"", escaped(value).replace('"', "&quot;"));
        }
        let is_leaf = self.children.iter().all(|child| matches!(child, Node::Text(_)));
        let is_blank = |child: &Node| matches!(child, Node::Text(text) if text.trim().is_empty());
        if self.children.iter().all(is_blank) {
            *xml += "/>";
            return Ok(());
        }
        xml.push('>');
        for child in self.children.iter().filter(|child| is_leaf || !is_blank(child)) {
            match child {
                Node::Element(element) => element.write(xml, depth + 1)?,
                Node::Text(text) => *xml += &escaped(text),
            }
        }
        *xml += &format!("{}</{}>", if is_leaf { "" } else { &new_line }, self.name);
        Ok(())
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
