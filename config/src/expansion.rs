//! The text of a URDF or an SRDF, either of which may ship as xacro.

use std::path::{Path, PathBuf};

use armwarden_dynamics::{Urdf, UrdfError};
use armwarden_xacro::{Error, Expanded, expand, is_xacro};

use crate::error::CellError;
use crate::files::read_text;
use crate::packages::Packages;

/// A file with no xacro left in it.
pub(crate) struct Text<'a> {
    pub path: &'a Path,
    pub xml: String,
    /// The names of its arguments, if it was xacro.
    arguments: Option<Vec<String>>,
}

impl<'a> Text<'a> {
    pub fn read(
        path: &'a Path,
        arguments: &[(String, String)],
        package_path: &[PathBuf],
    ) -> Result<Self, CellError> {
        let xml = read_text(path, Urdf::MAX_BYTES)?;
        if !is_xacro(path, &xml) {
            return Ok(Self { path, xml, arguments: None });
        }
        let packages = Packages::around(path, package_path);
        match expand(path, arguments, &|name| packages.package(name)) {
            Ok(Expanded { xml, arguments }) => Ok(Self { path, xml, arguments: Some(arguments) }),
            Err(Error { place: None, message }) => Err(CellError::new(path, message)),
            Err(Error { place: Some((file, line, column)), message }) => {
                Err(CellError { position: Some((line, column)), ..CellError::new(&file, message) })
            }
        }
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().flatten().map(String::as_str)
    }

    /// The lines of an expansion are in no file, so an error there has none.
    pub fn parse<T>(&self, parse: fn(&str) -> Result<T, UrdfError>) -> Result<T, CellError> {
        parse(&self.xml).map_err(|error| {
            CellError::new(
                self.path,
                UrdfError { line: error.line.filter(|_| self.arguments.is_none()), ..error },
            )
        })
    }
}
