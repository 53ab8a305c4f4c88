//! A model as one safetensors file: its tensors, and a header that says what they are and where they came from.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use candle_core::{Tensor, Var};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::operations::values;

/// The largest model file that is read.
pub const MAX_MODEL_BYTES: u64 = 64 << 20;

/// The one key of the safetensors metadata. Several would be written in an order that changes between runs.
const KEY: &str = "armwarden";

/// A model file that cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct FileError {
    file: String,
    problem: String,
}

impl FileError {
    fn new(file: impl Display, problem: impl Display) -> Self {
        Self { file: file.to_string(), problem: problem.to_string() }
    }
}

/// Where a model came from. It holds no date, so that the same training writes the same bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// The version of Armwarden that trained it.
    pub version: String,
    /// The seed of the training.
    pub seed: u64,
    /// What it was trained on.
    pub sources: Vec<Source>,
}

impl Provenance {
    /// Of a model that this version trains.
    pub fn new(seed: u64, sources: Vec<Source>) -> Self {
        Self { version: env!("CARGO_PKG_VERSION").into(), seed, sources }
    }
}

/// One set of training rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The file's name without its folder, or a few words on how the rows were made.
    pub name: String,
    /// How many rows it gave.
    pub rows: usize,
    /// The SHA-256 of the file, in hexadecimal.
    pub sha256: Option<String>,
}

/// Named tensors of `f32`, and named values.
#[derive(Debug)]
pub struct ModelFile {
    /// What messages call it.
    name: String,
    header: Map<String, Value>,
    tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl ModelFile {
    /// An empty file for this `kind` of model, in this version of that kind's `format`.
    pub fn new(kind: &str, format: u32) -> Self {
        let mut file = Self { name: kind.into(), header: Map::new(), tensors: BTreeMap::new() };
        file.put("kind", &kind);
        file.put("format", &format);
        file
    }

    /// Reads a file, which must be of this `kind` and `format`.
    pub fn read(path: &Path, kind: &str, format: u32) -> Result<Self, FileError> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_MODEL_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| FileError::new(&name, format!("{cause}; give the path of a model file")))?;
        if bytes.len() as u64 > MAX_MODEL_BYTES {
            let problem =
                format!("it is over {} MiB, which no model is; check the path", MAX_MODEL_BYTES >> 20);
            return Err(FileError::new(name, problem));
        }
        Self::from_bytes(&name, &bytes, kind, format)
    }

    /// As [`Self::read`], from bytes that messages call `name`.
    pub fn from_bytes(name: &str, bytes: &[u8], kind: &str, format: u32) -> Result<Self, FileError> {
        let refuse =
            |problem: String| FileError::new(name, format!("{problem}; give a file that `train` wrote"));
        let not_safetensors = |cause| refuse(format!("it is not a whole safetensors file ({cause})"));
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(not_safetensors)?;
        let header =
            metadata.metadata().as_ref().and_then(|entries| serde_json::from_str(entries.get(KEY)?).ok());
        let header = header.ok_or_else(|| refuse("it is not an Armwarden model".into()))?;
        let mut file = Self { name: name.into(), header, tensors: BTreeMap::new() };

        let (found_kind, found_format): (String, u32) = (file.get("kind")?, file.get("format")?);
        if found_kind != kind {
            return Err(refuse(format!("its kind is {found_kind:?}, not {kind:?}")));
        }
        if found_format != format {
            let remedy = "train it again, or use the version of Armwarden that wrote it";
            let problem = format!("it has format {found_format}, and this version reads {format}; {remedy}");
            return Err(FileError::new(name, problem));
        }
        for (tensor, view) in SafeTensors::deserialize(bytes).map_err(not_safetensors)?.iter() {
            let values: Vec<_> = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            if view.dtype() != Dtype::F32 || !values.iter().all(|value| value.is_finite()) {
                return Err(file.damaged(format!("{tensor:?} is not all finite 32-bit numbers")));
            }
            file.put_tensor(tensor, view.shape(), values);
        }
        Ok(file)
    }

    /// The file's bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>, FileError> {
        let bytes = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        let tensors: Vec<_> =
            self.tensors.iter().map(|(name, (shape, values))| (name, shape, bytes(values))).collect();
        let views = tensors.iter().map(|(name, shape, bytes)| {
            TensorView::new(Dtype::F32, shape.to_vec(), bytes).map(|view| (*name, view))
        });
        let metadata = HashMap::from([(KEY.into(), Value::from(self.header.clone()).to_string())]);
        (views.collect::<Result<Vec<_>, _>>())
            .and_then(|views| safetensors::serialize(views, Some(metadata)))
            .map_err(|cause| FileError::new(&self.name, cause))
    }

    /// Writes the file. A reader sees the old one or the new one, and never a part.
    pub fn write(&self, path: &Path) -> Result<(), FileError> {
        armwarden_tables::replace_file(path, &self.to_bytes()?).map_err(|cause| {
            FileError::new(path.display(), format!("{cause}; name a file in a folder that you can write to"))
        })
    }

    /// Keeps `value` in the header. One that JSON cannot hold is kept as null.
    pub fn put(&mut self, name: &str, value: &impl Serialize) {
        self.header.insert(name.into(), serde_json::to_value(value).unwrap_or_default());
    }

    /// The value that [`Self::put`] kept.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, FileError> {
        T::deserialize(self.header.get(name).unwrap_or(&Value::Null))
            .map_err(|cause| self.damaged(format!("`{name}`: {cause}")))
    }

    /// Keeps a tensor, given row after row.
    pub fn put_tensor(&mut self, name: &str, shape: &[usize], values: Vec<f32>) {
        self.tensors.insert(name.into(), (shape.to_vec(), values));
    }

    /// The tensor `name`, which must have this shape.
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<&[f32], FileError> {
        match self.tensors.get(name) {
            Some((found, values)) if found == shape => Ok(values),
            _ => Err(self.damaged(format!("it has no tensor `{name}` of shape {shape:?}"))),
        }
    }

    /// The same, for numbers that are divided by.
    pub fn positive(&self, name: &str, shape: &[usize]) -> Result<&[f32], FileError> {
        let values = self.tensor(name, shape)?;
        let is_sound = values.iter().all(|&value| value > 0.0);
        is_sound.then_some(values).ok_or_else(|| self.damaged(format!("`{name}` must be above 0")))
    }

    /// Keeps the `variables` of a network that runs on candle.
    pub fn put_variables(&mut self, name: &str, variables: &[Var]) {
        for (number, variable) in variables.iter().enumerate() {
            self.put_tensor(
                &format!("{name}.{number}"),
                variable.dims(),
                values(variable).unwrap_or_default(),
            );
        }
    }

    /// Gives `variables` the values that [`Self::put_variables`] kept, which must have their shapes.
    pub fn restore_variables(&self, name: &str, variables: &[Var]) -> Result<(), FileError> {
        variables.iter().enumerate().try_for_each(|(number, variable)| {
            let kept = self.tensor(&format!("{name}.{number}"), variable.dims())?;
            let tensor = Tensor::from_slice(kept, variable.shape(), variable.device());
            tensor.and_then(|tensor| variable.set(&tensor)).map_err(|cause| self.damaged(cause))
        })
    }

    /// The error for contents that training cannot have written.
    pub fn damaged(&self, problem: impl Display) -> FileError {
        FileError::new(&self.name, format!("the model is damaged ({problem}); restore it or train it again"))
    }
}
