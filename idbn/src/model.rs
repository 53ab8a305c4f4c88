//! A trained detector, and its file.

use std::net::IpAddr;
use std::path::Path;

use armwarden_learning::{ModelFile, Network, Provenance, Source};

use crate::class::{Class, Judgement};
use crate::connection::Connection;
use crate::detect::Kind;
use crate::encoding::{EMPTY, Encoding};
use crate::error::Error;
use crate::novelty::{Novelty, Surge};
use crate::recipe::Settings;

const KIND: &str = "idbn";

/// Raised whenever the same file would come to mean something else, as it would with another list of services.
const FORMAT: u32 = 1;

/// What a model that was trained without families calls every attack: the class with the mildest meaning.
pub(crate) const ANY_ATTACK: Class = Class::Probe;

/// An encoding, a deep belief network and, by default, a novelty score.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) encoding: Encoding,
    pub(crate) network: Network,
    pub(crate) novelty: Option<Novelty>,
    pub(crate) families: bool,
    pub(crate) settings: Settings,
    pub(crate) provenance: Provenance,
    pub(crate) site: Option<Source>,
    /// Hosts whose healthy work looks like an attack of this kind.
    pub(crate) familiar: Vec<(Kind, IpAddr)>,
}

impl Model {
    /// The network's likeliest class; beyond the novelty limit, its likeliest attack. It does not allocate.
    ///
    /// A model that [uses content](Self::uses_content) is for connections that have it.
    pub fn classify(&self, connection: &Connection) -> Judgement {
        let (mut buffer, mut scores) = (EMPTY, [0.0; Class::ALL.len()]);
        let inputs = self.encoding.encode(connection, &mut buffer);
        self.network.apply(inputs, &mut scores);
        let novelty = self.novelty.as_ref().map_or(0.0, |novelty| novelty.score(inputs));
        let is_known = |class: &Class| class.is_attack() && (self.families || *class == ANY_ATTACK);
        let score = |class: Class| scores[class as usize];
        let attacks = Class::ALL.into_iter().filter(is_known);
        let attack = attacks.max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap_or(ANY_ATTACK);
        let is_known = score(attack) >= score(Class::Normal);
        let class = if is_known || novelty > 1.0 { attack } else { Class::Normal };
        Judgement { class, by_novelty: class.is_attack() && !is_known, novelty }
    }

    /// What weighs this model's verdicts on a stream of connections.
    pub fn surge(&self) -> Surge {
        Surge::new(self.novelty.as_ref())
    }

    /// Makes a site's `healthy` connections, which `name` describes, the ones that novelty is measured from.
    /// About this `share` of such connections will be flagged. The network stays as it is.
    pub fn fit_novelty(&mut self, name: &str, healthy: &[Connection], share: f64) -> Result<(), Error> {
        if self.novelty.is_none() {
            return Err(Error::NoNovelty);
        }
        if self.uses_content() && healthy.iter().any(|connection| connection.content.is_none()) {
            return Err(Error::NoContent);
        }
        self.novelty = Some(Novelty::fit(&self.encoding.encode_all(healthy), self.encoding.width(), share)?);
        self.site = Some(Source { name: name.into(), rows: healthy.len(), sha256: None });
        Ok(())
    }

    /// Whether it needs all 41 features, and not only the 28 that headers give.
    pub fn uses_content(&self) -> bool {
        self.encoding.uses_content()
    }

    /// Whether it was trained on the families of attack. If not, it calls every attack a probe.
    pub fn knows_families(&self) -> bool {
        self.families
    }

    /// The number of inputs, and then of each layer's units.
    pub fn shape(&self) -> Vec<usize> {
        self.network.shape()
    }

    /// How it was trained.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What it was trained on.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// What [`Self::fit_novelty`] last fitted it on.
    pub fn site(&self) -> Option<&Source> {
        self.site.as_ref()
    }

    /// Reads a model file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::load(&ModelFile::read(path, KIND, FORMAT)?)
    }

    /// As [`Self::read`], from bytes that messages call `name`.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::load(&ModelFile::from_bytes(name, bytes, KIND, FORMAT)?)
    }

    /// Writes the model file, or replaces it in one step.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        Ok(self.store().write(path)?)
    }

    /// The bytes of the model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        Ok(self.store().to_bytes()?)
    }

    fn store(&self) -> ModelFile {
        let mut file = ModelFile::new(KIND, FORMAT);
        self.encoding.store(&mut file);
        self.network.store("network", &mut file);
        if let Some(novelty) = &self.novelty {
            novelty.store(&mut file);
        }
        file.put("families", &self.families);
        file.put("settings", &self.settings);
        file.put("provenance", &self.provenance);
        file.put("site", &self.site);
        file.put("familiar", &self.familiar);
        file
    }

    fn load(file: &ModelFile) -> Result<Self, Error> {
        let encoding = Encoding::load(file)?;
        Ok(Self {
            network: Network::load("network", [encoding.width(), Class::ALL.len()], file)?,
            novelty: Novelty::load(encoding.width(), file)?,
            encoding,
            families: file.get("families")?,
            settings: file.get("settings")?,
            provenance: file.get("provenance")?,
            site: file.get("site")?,
            familiar: file.get::<Option<_>>("familiar")?.unwrap_or_default(),
        })
    }
}
