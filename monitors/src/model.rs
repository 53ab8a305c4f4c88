//! A trained monitor of any kind, and its file.

use std::path::Path;
use std::sync::Arc;

use armwarden_learning::{ModelFile, Provenance, Source};

use crate::cell::Habits;
use crate::kind::{implementation, recipes};
use crate::repeats::Seen;
use crate::{About, Error, Kind, Method, Stream, TrainingSet, Watch};

const FORMAT: u32 = 1;

/// A trained monitor.
#[derive(Clone)]
pub struct Model {
    /// What it looks at.
    pub kind: Kind,
    /// What it was made for.
    pub about: About,
    /// What it was made from.
    pub provenance: Provenance,
    /// What it has learned of a cell, if it is for one.
    pub habits: Habits,
    pub(crate) method: Arc<dyn Method>,
    pub(crate) seen: Arc<Seen>,
}

impl Model {
    /// Train by one of the kind's recipes. The same streams and seed give the same model.
    pub fn train(kind: Kind, recipe: &str, streams: Vec<Stream>, seed: u64) -> Result<Self, Error> {
        let recipes = recipes(kind);
        let recipe = recipes.iter().find(|it| it.eq_ignore_ascii_case(recipe));
        let recipe =
            recipe.ok_or_else(|| Error::Data(format!("the recipes of {kind} are {}", recipes.join(", "))))?;
        let first = streams.iter().find(|stream| !stream.is_empty());
        let signals =
            first.ok_or_else(|| Error::Data("there is nothing to learn from".into()))?.signals.clone();
        let (mut aligned, mut classes) = (Vec::<Stream>::new(), vec!["normal".to_owned()]);
        for stream in streams.into_iter().filter(|stream| !stream.is_empty()) {
            let stream = stream.aligned(&signals, &classes)?;
            classes.clone_from(&stream.classes);
            aligned.push(stream);
        }
        classes.resize(classes.len().max(2), "anomaly".into());
        aligned.iter_mut().for_each(|stream| stream.classes.clone_from(&classes));
        let about = About { recipe: recipe.to_string(), signals, classes };
        let source = |stream: &Stream| {
            let name = Path::new(&stream.name).file_name().unwrap_or_default().to_string_lossy().into();
            Source { name, rows: stream.len(), sha256: None }
        };
        Ok(Self {
            kind,
            method: (implementation(kind).train)(&TrainingSet { about: &about, streams: &aligned, seed })?,
            provenance: Provenance::new(seed, aligned.iter().map(source).collect()),
            habits: Habits::default(),
            seen: Seen::of(&aligned).into(),
            about,
        })
    }

    /// Begin to watch a new run, whose rows have the signals of [`Self::about`].
    pub fn watch(&self) -> Box<dyn Watch> {
        self.method.clone().watch()
    }

    /// What it has learned, in lines for people.
    pub fn describe(&self) -> Vec<String> {
        self.method.describe()
    }

    /// As a file holds it.
    pub fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(self.kind.name(), FORMAT);
        file.put("about", &self.about);
        file.put("provenance", &self.provenance);
        file.put("cell", &self.habits);
        self.seen.store(&mut file);
        self.method.store(&mut file);
        file
    }

    /// Reads a file, which must be of this kind.
    pub fn read(kind: Kind, path: &Path) -> Result<Self, Error> {
        Self::from_file(kind, &ModelFile::read(path, kind.name(), FORMAT)?)
    }

    /// The same from its bytes.
    pub fn from_bytes(kind: Kind, bytes: &[u8]) -> Result<Self, Error> {
        Self::from_file(kind, &ModelFile::from_bytes(kind.name(), bytes, kind.name(), FORMAT)?)
    }

    /// The model in a file of this kind.
    pub fn from_file(kind: Kind, file: &ModelFile) -> Result<Self, Error> {
        let about: About = file.get("about")?;
        let is_sound = recipes(kind).contains(&about.recipe.as_str())
            && (2..=256).contains(&about.classes.len())
            && about.signals.is_empty() == (kind == Kind::Bus)
            && !about.signals.iter().chain(&about.classes).any(|name| name.contains(char::is_control));
        if !is_sound {
            return Err(file.damaged("its recipe, signals or classes make no sense").into());
        }
        Ok(Self {
            kind,
            method: (implementation(kind).load)(&about, file)?,
            provenance: file.get("provenance")?,
            habits: file.get("cell")?,
            seen: Seen::load(file)?.into(),
            about,
        })
    }
}
