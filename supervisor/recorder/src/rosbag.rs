//! The `sensor_msgs/JointState` messages of a rosbag2 in MCAP, as samples of motion.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use armwarden_tables::{JointValues, Sample};
use byteorder::{BigEndian, LittleEndian};
use bytes::Buf;
use mcap::MAGIC;
use mcap::records::op;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::container::{Reader, get_counted, message};
use crate::error::invalid;
use crate::recording::first_bytes;

const JOINT_STATE: &[u8] = b"sensor_msgs/msg/JointState";
/// The profile in a file's first record, after its length.
const PROFILE: &[u8] = b"\x04\0\0\0ros2";

/// In the order of the message's definition, since CDR has no names.
#[derive(Deserialize, Serialize)]
pub(crate) struct JointState {
    pub sec: i32,
    pub nanosec: u32,
    pub frame_id: String,
    pub name: Vec<String>,
    pub position: Vec<f64>,
    pub velocity: Vec<f64>,
    pub effort: Vec<f64>,
}

/// The samples of the one topic that has the arm's joints. A sample's `line` is the number of its message there.
pub(crate) struct Rosbag {
    /// The file that is being read, and then the rest of the bag.
    files: VecDeque<PathBuf>,
    reader: Option<Reader<BufReader<File>>>,
    joints: Vec<String>,
    /// In this file: the schemas of JointState, and the topics of the channels that have one of those.
    schemas: BTreeSet<u16>,
    topics: BTreeMap<u16, String>,
    /// The topic and the sample that were last read.
    last: Option<(String, Sample)>,
    /// The joints of the last message that was passed over.
    others: Vec<String>,
}

impl Rosbag {
    /// The bag at `path`, which is its folder or one of its files. None if that is no bag.
    pub fn open(path: &Path, joint_names: &[&str]) -> Result<Option<Self>, Error> {
        let is_folder = path.join("metadata.yaml").is_file();
        let mut files: Vec<_> = match is_folder {
            true => path
                .read_dir()
                .map_err(|cause| Error::new(path, cause))?
                .flatten()
                .map(|it| it.path())
                .collect(),
            false => vec![path.to_owned()],
        };
        let is_named_so = |file: &&PathBuf| is_folder && file.extension().is_some_and(|end| end == "mcap");
        if let Some(damaged) = files.iter().filter(is_named_so).find(|file| !is_rosbag(file)) {
            return Err(Error::new(
                damaged,
                "it does not begin as a file of a bag does; repair or remove it",
            ));
        }
        files.retain(|file| is_rosbag(file));
        if files.is_empty() && (is_folder || path.extension().is_some_and(|end| end == "db3" || end == "bag"))
        {
            return Err(Error::new(
                path,
                "only a rosbag2 in MCAP is read; convert this one with `ros2 bag convert`",
            ));
        }
        // Their names end in numbers of any length.
        files.sort_by_key(|file| (file.as_os_str().len(), file.clone()));
        let (reader, schemas, topics, last, others) = Default::default();
        let joints = joint_names.iter().map(|&name| name.into()).collect();
        Ok((!files.is_empty()).then(|| Self {
            files: files.into(),
            reader,
            joints,
            schemas,
            topics,
            last,
            others,
        }))
    }

    fn read(&mut self) -> io::Result<Option<Sample>> {
        while let Some(path) = self.files.front() {
            let reader = match &mut self.reader {
                Some(reader) => reader,
                None => self.reader.insert(Reader::new(BufReader::new(File::open(path)?), false)),
            };
            let Some(op) = reader.next_record()? else {
                if reader.is_cut_short() {
                    return Err(invalid("it ends abruptly; repair it with `mcap recover`"));
                } else if self.last.is_none() && self.files.len() == 1 {
                    let (ours, theirs) = (&self.joints, &self.others);
                    return Err(invalid(format!(
                        "no JointState in it has the joints {ours:?}; it has {theirs:?}"
                    )));
                }
                (self.reader, self.schemas, self.topics) = Default::default();
                self.files.pop_front();
                continue;
            };
            let mut body = reader.record();
            match op {
                op::SCHEMA => {
                    let id = body.try_get_u16_le()?;
                    self.schemas.extend((get_counted(&mut body)? == JOINT_STATE).then_some(id));
                }
                op::CHANNEL => {
                    let (id, schema) = (body.try_get_u16_le()?, body.try_get_u16_le()?);
                    let topic = String::from_utf8_lossy(get_counted(&mut body)?).into_owned();
                    self.topics.extend(self.schemas.contains(&schema).then_some((id, topic)));
                }
                op::MESSAGE => {
                    let Some(topic) = self.topics.get(&body.try_get_u16_le()?).cloned() else { continue };
                    let (logged, data) = message(reader.record())?;
                    let state = decode(data)?;
                    let is_ours = self.last.as_ref().is_some_and(|(ours, _)| *ours == topic);
                    let named = self.joints.iter().filter(|joint| state.name.contains(joint)).count();
                    if named == self.joints.len() || is_ours && named > 0 {
                        return self.sample(topic, logged, &state).map(Some);
                    }
                    self.others = state.name;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// From a message that was `logged` at this time, in ns.
    fn sample(&mut self, topic: String, logged: u64, state: &JointState) -> io::Result<Sample> {
        let line = self.last.as_ref().map_or(1, |(_, last)| last.line + 1);
        let refuse = |problem: String| invalid(format!("message {line} of {topic:?} {problem}"));
        let in_order = |values: &[f64]| {
            let mut ordered = JointValues::default();
            for (slot, joint) in ordered.iter_mut().zip(&self.joints) {
                let value = state.name.iter().position(|name| name == joint).and_then(|at| values.get(at));
                *slot = *value.filter(|value| value.is_finite()).ok_or(joint)?;
            }
            Ok::<_, &String>(ordered)
        };
        let position = in_order(&state.position).map_err(|joint| {
            refuse(format!("has no position of {joint}; record a topic with every joint"))
        })?;
        let stamp = f64::from(state.sec) + 1e-9 * f64::from(state.nanosec);
        let (speed, effort) = (in_order(&state.velocity).ok(), in_order(&state.effort).ok());
        let t = if stamp == 0.0 { 1e-9 * logged as f64 } else { stamp };
        let mut sample =
            Sample { line, t, command: None, position: Some(position), speed, effort, acceleration: None };
        if let Some((other, last)) = &self.last {
            if *other != topic {
                let remedy = "keep one of them with `ros2 bag convert`";
                return Err(invalid(format!("both {other:?} and {topic:?} have the arm's joints; {remedy}")));
            } else if t <= last.t {
                return Err(refuse(format!(
                    "is stamped {t:?}, which is not after the {:?} before it",
                    last.t
                )));
            } else if last.speed.is_some() && speed.is_none() || last.effort.is_some() && effort.is_none() {
                return Err(refuse("lacks a speed or an effort that those before it have".into()));
            }
            (sample.speed, sample.effort) = (last.speed.and(speed), last.effort.and(effort));
        }
        Ok(self.last.insert((topic, sample)).1)
    }
}

impl Iterator for Rosbag {
    type Item = Result<Sample, Error>;

    /// It ends after its first error.
    fn next(&mut self) -> Option<Self::Item> {
        let sample = self.read().transpose()?;
        Some(sample.map_err(|cause| Error::new(&std::mem::take(&mut self.files)[0], cause)))
    }
}

/// Whether `path` is a file of a rosbag2 in MCAP.
pub fn is_rosbag(path: &Path) -> bool {
    // After the magic come the record's opcode and length.
    first_bytes::<{ MAGIC.len() + 1 + 8 + PROFILE.len() }>(path)
        .is_some_and(|start| start.starts_with(MAGIC) && start.ends_with(PROFILE))
}

/// The second of four leading bytes gives the byte order.
fn decode(data: &[u8]) -> io::Result<JointState> {
    let decoded = match data {
        [0, 0, _, _, fields @ ..] => cdr_encoding::from_bytes::<_, BigEndian>(fields),
        [0, 1, _, _, fields @ ..] => cdr_encoding::from_bytes::<_, LittleEndian>(fields),
        _ => {
            return Err(invalid(
                "a JointState is not in plain CDR; record it without compressing each message",
            ));
        }
    };
    decoded.map(|(state, _)| state).map_err(|cause| invalid(format!("a JointState is damaged: {cause}")))
}
