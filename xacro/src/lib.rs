//! Expands a xacro file to the XML that ROS 2's `xacro` gives, less its comments.
//!
//! Xacro's expressions are Python's. Those that descriptions use are evaluated as Python does, and any other is
//! refused by name. The crates `xacro-rs` 0.2 and `xurdf` 0.6 are no substitute: their evaluator takes `-r**2` for
//! `(-r)**2`, has neither integers nor booleans, and cannot read the descriptions of Franka or OpenArm.

mod budget;
mod directives;
mod macros;
mod python;
mod scope;
mod substitution;
mod xml;
mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use budget::Budget;
use scope::Scopes;

/// The largest file that is read or written, and the largest value, in bytes.
pub const MAX_BYTES: usize = 4 << 20;

/// Gives the folder of a ROS package, or says why it cannot.
pub type FindPackage<'a> = &'a (dyn Fn(&str) -> Result<PathBuf, String> + Sync);

/// Why a file cannot be expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The file, line and column of the element at fault, if one is.
    pub place: Option<(PathBuf, usize, usize)>,
    /// The cause.
    pub message: String,
}

impl<T: fmt::Display> From<T> for Error {
    fn from(message: T) -> Self {
        Self { place: None, message: message.to_string() }
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// An expanded file.
#[derive(Clone, Debug)]
pub struct Expanded {
    /// Its text.
    pub xml: String,
    /// The arguments that it declares or reads.
    pub arguments: Vec<String>,
}

/// Whether the file at `path`, which holds `text`, is one to expand. An expanded one may still have xacro in comments.
pub fn is_xacro(path: &Path, text: &str) -> bool {
    let mut uncommented = text.split("-->").filter_map(|piece| piece.split("<!--").next());
    path.extension().is_some_and(|it| it == "xacro") || uncommented.any(|piece| piece.contains("<xacro:"))
}

/// Expands the file at `path`, with values for its `<xacro:arg>`s.
pub fn expand(path: &Path, arguments: &[(String, String)], find_package: FindPackage) -> Result<Expanded> {
    let expand = || {
        let mut expander = Expander {
            given: arguments.iter().cloned().collect(),
            arguments: BTreeMap::new(),
            find_package,
            packages: BTreeMap::new(),
            file: path.into(),
            namespaces: BTreeMap::new(),
            budget: Budget::new(),
        };
        let root = expander.read_xml(path)?;
        expander
            .namespaces
            .extend(root.attribute("xacro:targetNamespace").map(|uri| ("xmlns".into(), uri.into())));
        let mut root = expander.element(&root, &Scopes::default())?;
        expander.namespaces.into_iter().for_each(|(name, uri)| root.set(&name, uri));
        Ok(Expanded { xml: root.to_xml()?, arguments: expander.arguments.into_keys().collect() })
    };
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(budget::STACK_BYTES).spawn_scoped(scope, expand)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The state of one expansion.
struct Expander<'a> {
    /// The values that the caller has for arguments.
    given: BTreeMap<String, String>,
    /// The arguments that were declared or read so far.
    arguments: BTreeMap<String, String>,
    find_package: FindPackage<'a>,
    /// Those that were found so far.
    packages: BTreeMap<String, PathBuf>,
    /// The innermost file that is being included. Relative paths start from it, even in another file's macro.
    file: PathBuf,
    /// The XML namespaces of all files, as attributes for the root.
    namespaces: BTreeMap<String, String>,
    budget: Budget,
}

impl Expander<'_> {
    fn resolve(&self, name: &str) -> PathBuf {
        self.file.parent().unwrap_or(&self.file).join(name)
    }

    fn read(&mut self, path: &Path) -> Result<String> {
        let unreadable = |cause: &dyn fmt::Display| format!("{} cannot be read: {cause}", path.display());
        let file = path.metadata().map_err(|error| unreadable(&error))?;
        if !file.is_file() || file.len() > MAX_BYTES as u64 {
            return Err(unreadable(&format!("it is no file of at most {} MiB", MAX_BYTES >> 20)).into());
        }
        let text = std::fs::read_to_string(path).map_err(|error| unreadable(&error))?;
        self.budget.spend(text.len())?;
        Ok(text.trim_start_matches('\u{feff}').into())
    }
}
