//! XML elements that hand out checked values, and errors that say where they are.

use std::fmt::Display;
use std::str::FromStr;

use roxmltree::{Document, Node};

use super::{Urdf, UrdfError};

const EXPAND_XACRO: &str = "expand the file first, with `xacro FILE > robot.urdf`";

/// Far above any length, mass or limit, and low enough that no product of them overflows.
const MAX_MAGNITUDE: f64 = 1e40;

/// Names and values are refused or cut past this many characters.
const MAX_SHOWN: usize = 200;

pub(super) struct Source<'a> {
    document: Document<'a>,
    /// Blank lines at the top, which XML forbids before its declaration.
    skipped_lines: usize,
}

impl<'a> Source<'a> {
    pub fn parse(text: &'a str) -> Result<Self, UrdfError> {
        Self::parse_up_to(text, Urdf::MAX_BYTES)
    }

    pub fn parse_up_to(text: &'a str, max_bytes: usize) -> Result<Self, UrdfError> {
        check_size(text, max_bytes)?;
        let xml = text.trim_start_matches('\u{feff}').trim_start();
        let skipped_lines = text[..text.len() - xml.len()].matches('\n').count();
        match Document::parse(xml) {
            Ok(document) => Ok(Self { document, skipped_lines }),
            Err(error) => Err(malformed(&error, xml, skipped_lines)),
        }
    }

    pub fn root(&self) -> Element<'_> {
        let node = self.document.root_element();
        Element { node, namespace: node.tag_name().namespace(), skipped_lines: self.skipped_lines }
    }

    /// The `<robot>` element, once it is known to hold no macros and no absurd nesting.
    pub fn robot(&self) -> Result<Element<'_>, UrdfError> {
        let robot = self.root();
        if !robot.is("robot") {
            return Err(robot.error("stands where <robot> should", "give a URDF file"));
        }
        for node in robot.node.descendants().filter(Node::is_element) {
            let element = Element { node, ..robot };
            if node.tag_name().namespace().is_some_and(|uri| node.lookup_prefix(uri) == Some("xacro")) {
                return Err(element.error("is a xacro macro", EXPAND_XACRO));
            }
            if node.ancestors().nth(Urdf::MAX_NESTING + 1).is_some() {
                let cause = format!("is nested more than {} deep", Urdf::MAX_NESTING);
                return Err(element.error(cause, "remove it"));
            }
        }
        Ok(robot)
    }
}

/// The parser's time grows with the square of a file's namespaces and of a tag's attributes, so
/// both are counted before it runs.
fn check_size(text: &str, max_bytes: usize) -> Result<(), UrdfError> {
    let attributes = |tag: &str| tag.matches(['"', '\'']).count() / 2;
    let cause = if text.len() > max_bytes {
        format!("the file is larger than {} MiB", max_bytes >> 20)
    } else if text.matches("xmlns").count() > Urdf::MAX_NAMESPACES {
        format!("the file declares more than {} namespaces", Urdf::MAX_NAMESPACES)
    } else if text.split('<').any(|tag| attributes(tag) > Urdf::MAX_ATTRIBUTES) {
        format!("a tag has more than {} attributes or quoted values", Urdf::MAX_ATTRIBUTES)
    } else {
        return Ok(());
    };
    Err(UrdfError { line: None, cause, remedy: "give a URDF of the arm's links and joints alone".into() })
}

fn malformed(error: &roxmltree::Error, xml: &str, skipped_lines: usize) -> UrdfError {
    use roxmltree::Error::*;
    let (cause, remedy) = match error {
        UnknownNamespace(prefix, _) if prefix == "xacro" => {
            ("the file holds xacro macros".into(), EXPAND_XACRO.into())
        }
        UnknownNamespace(prefix, _) => {
            let prefix = shown(prefix);
            (
                format!("the prefix {prefix:?} is not declared"),
                format!("add xmlns:{prefix}=\"{prefix}\" to <robot>"),
            )
        }
        DtdDetected => ("the file has a <!DOCTYPE>".into(), "remove it".into()),
        _ => (
            format!(
                "the file is not well-formed XML ({})",
                shown(&error.to_string()).replace(char::is_control, " ")
            ),
            "correct it, or export it again".into(),
        ),
    };
    let line = match error {
        DtdDetected | NoRootNode => None,
        UnclosedRootNode | UnexpectedEndOfStream => Some(xml.lines().count()),
        _ => Some(error.pos().row as usize),
    };
    UrdfError { line: line.map(|line| line + skipped_lines), cause, remedy }
}

fn shown(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_SHOWN)]
}

/// Tags and attributes match in either case, and only outside other tools' namespaces.
#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    node: Node<'a, 'a>,
    /// That of the root.
    namespace: Option<&'a str>,
    skipped_lines: usize,
}

impl<'a> Element<'a> {
    pub fn is(self, tag: &str) -> bool {
        let name = self.node.tag_name();
        name.name().eq_ignore_ascii_case(tag) && name.namespace() == self.namespace
    }

    /// The elements right inside it.
    pub fn contents(self) -> impl Iterator<Item = Self> {
        self.node.children().filter(Node::is_element).map(move |node| Self { node, ..self })
    }

    /// Those at any depth.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.node.descendants().filter(Node::is_element).map(move |node| Self { node, ..self })
    }

    pub fn children(self, tag: &str) -> impl Iterator<Item = Self> {
        self.contents().filter(move |child| child.is(tag))
    }

    /// The values that its text lists between spaces.
    pub fn list<T: FromStr>(self) -> Result<Vec<T>, UrdfError> {
        let bad = |word| {
            self.error(format!("has {:?} where a number belongs", shown(word)), "export the file again")
        };
        // A comment cuts the text in two.
        let texts = self.node.children().filter(Node::is_text).filter_map(|text| text.text());
        texts.flat_map(str::split_ascii_whitespace).map(|word| word.parse().map_err(|_| bad(word))).collect()
    }

    pub fn child(self, tag: &str) -> Option<Self> {
        self.children(tag).next()
    }

    pub fn required_child(self, tag: &str) -> Result<Self, UrdfError> {
        self.child(tag).ok_or_else(|| self.missing(&format!("<{tag}>")))
    }

    /// An attribute's text, without blanks around it.
    pub fn attribute(self, name: &str) -> Option<&'a str> {
        let mut own = self.node.attributes().filter(|attribute| attribute.namespace().is_none());
        own.find(|attribute| attribute.name().eq_ignore_ascii_case(name)).map(|found| found.value().trim())
    }

    /// A required attribute that is safe to print.
    pub fn name(self, attribute: &str) -> Result<&'a str, UrdfError> {
        let text = self.expanded(attribute)?.filter(|text| !text.is_empty());
        let text = text.ok_or_else(|| self.missing(attribute))?;
        if text.len() > MAX_SHOWN || text.contains(char::is_control) {
            return Err(
                self.bad_value(attribute, &format!("use at most {MAX_SHOWN} bytes of printable text"))
            );
        }
        Ok(text)
    }

    pub fn numbers<const N: usize>(self, attribute: &str) -> Result<Option<[f64; N]>, UrdfError> {
        let Some(text) = self.expanded(attribute)? else { return Ok(None) };
        let finite = |word: &str| word.parse().ok().filter(|number: &f64| number.abs() <= MAX_MAGNITUDE);
        let numbers: Option<Vec<f64>> = text.split_whitespace().map(finite).collect();
        numbers.and_then(|numbers| numbers.try_into().ok()).map(Some).ok_or_else(|| {
            let count =
                if N == 1 { "a finite number".into() } else { format!("{N} finite numbers between spaces") };
            self.bad_value(attribute, &format!("write {count}, with a point for decimals and no unit"))
        })
    }

    pub fn number(self, attribute: &str) -> Result<Option<f64>, UrdfError> {
        Ok(self.numbers(attribute)?.map(|[number]| number))
    }

    /// A number that cannot be negative.
    pub fn amount(self, attribute: &str) -> Result<Option<f64>, UrdfError> {
        match self.number(attribute)? {
            Some(number) if number < 0.0 => {
                Err(self.bad_value(attribute, "it cannot be negative, so correct it"))
            }
            amount => Ok(amount),
        }
    }

    fn expanded(self, attribute: &str) -> Result<Option<&'a str>, UrdfError> {
        match self.attribute(attribute) {
            Some(text) if text.contains("${") || text.contains("$(") => {
                Err(self.error(format!("has a xacro expression in {attribute}"), EXPAND_XACRO))
            }
            text => Ok(text),
        }
    }

    pub fn missing(self, what: &str) -> UrdfError {
        self.error(format!("has no {what}"), "add it")
    }

    fn bad_value(self, attribute: &str, remedy: &str) -> UrdfError {
        self.error(
            format!("has {attribute}={:?}", shown(self.attribute(attribute).unwrap_or_default())),
            remedy,
        )
    }

    /// An error that reads "*this element* `predicate`".
    pub fn error(self, predicate: impl Display, remedy: &str) -> UrdfError {
        let row = self.node.document().text_pos_at(self.node.range().start).row as usize;
        let tag = shown(self.node.tag_name().name());
        let owner = self.node.ancestors().map(|node| Self { node, ..self }).find_map(|element| {
            let kind = ["link", "joint"].into_iter().find(|kind| element.is(kind))?;
            Some((element.node, format!("{kind} {:?}", shown(element.attribute("name")?))))
        });
        let subject = match owner {
            Some((node, owner)) if node == self.node => owner,
            Some((_, owner)) => format!("<{tag}> of {owner}"),
            None => format!("<{tag}>"),
        };
        UrdfError {
            line: Some(row + self.skipped_lines),
            cause: format!("{subject} {predicate}"),
            remedy: remedy.into(),
        }
    }
}
