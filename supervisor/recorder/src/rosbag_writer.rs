//! Writes an arm's measured motion as a rosbag2 in MCAP, for Foxglove, RViz and the other tools of ROS 2.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use armwarden_config::Cell;
use armwarden_dynamics::{Link, Model, per_joint};
use armwarden_supervisor::{Measured, Status};
use byteorder::LittleEndian;
use mcap::records::MessageHeader;
use mcap::write::NoSeek;
use mcap::{Compression, WriteOptions};
use serde::Serialize;

use crate::container::into_io;
use crate::error::invalid;
use crate::format::nanoseconds;
use crate::rosbag::JointState;

/// The links' poses are for looking at, and far larger than the joints' states.
const TF_PERIOD: Duration = Duration::from_millis(20);
/// What precedes each message: plain CDR, with the least significant byte first.
const ENCAPSULATION: [u8; 4] = [0, 1, 0, 0];

/// Each topic, its type, and the definition of that.
const TOPICS: [(&str, &str, &str); 3] = [
    ("/robot_description", "std_msgs/msg/String", "string data\n"),
    ("/joint_states", "sensor_msgs/msg/JointState", include_str!("schemas/JointState.msg")),
    ("/tf", "tf2_msgs/msg/TFMessage", include_str!("schemas/TFMessage.msg")),
];

/// In the order of the message's definition, since CDR has no names.
#[derive(Serialize)]
struct TransformStamped<'a> {
    sec: i32,
    nanosec: u32,
    frame_id: &'a str,
    child_frame_id: &'a str,
    translation: [f64; 3],
    /// x, y, z and w.
    rotation: [f64; 4],
}

/// A bag that is being written: the URDF once, the joints' states of every cycle, and the links' poses at 50 Hz.
pub struct RosbagWriter<W: Write> {
    file: mcap::Writer<NoSeek<W>>,
    /// In the order of [`TOPICS`].
    channels: [u16; 3],
    model: Model,
    joints: Vec<String>,
    has_efforts: bool,
    /// The frame that zones are given in, and each link with its name.
    world: String,
    links: Vec<(String, Link)>,
    /// Until it has been written.
    urdf: Option<String>,
    started: Duration,
    next_tf: Duration,
}

impl<W: Write> RosbagWriter<W> {
    /// For a run of `cell` that began at this Unix time.
    pub fn new(out: W, cell: &Cell, started_ns: u64) -> io::Result<Self> {
        let options = WriteOptions::new().profile("ros2").disable_seeking(true);
        let mut file =
            options.compression(Some(Compression::Lz4)).create(NoSeek::new(out)).map_err(into_io)?;
        let metadata = BTreeMap::from([("offered_qos_profiles".into(), String::new())]);
        let mut channels = [0; TOPICS.len()];
        for (channel, (topic, name, definition)) in channels.iter_mut().zip(TOPICS) {
            let schema = file.add_schema(name, "ros2msg", definition.as_bytes()).map_err(into_io)?;
            *channel = file.add_channel(schema, topic, "cdr", &metadata).map_err(into_io)?;
        }
        let (model, mut world) = (cell.model.clone(), String::from("cell"));
        while model.link(&world).is_some() {
            world.push('_');
        }
        Ok(Self {
            file,
            channels,
            joints: cell.joints.iter().map(|joint| joint.name.clone()).collect(),
            has_efforts: cell.drives.torque,
            world,
            links: model.link_names().filter_map(|name| Some((name.into(), model.link(name)?))).collect(),
            model,
            urdf: Some(cell.source.urdf.clone()),
            started: Duration::from_nanos(started_ns),
            next_tf: Duration::ZERO,
        })
    }

    /// Add the cycle at `time` since the start. One in which some drive has not reported is left out.
    pub fn cycle(&mut self, time: Duration, status: &Status) -> io::Result<()> {
        let measured: Option<Vec<Measured>> = status.joints.iter().map(|joint| joint.measured).collect();
        let Some(measured) = measured else { return Ok(()) };
        let ([description, joint_states, tf], stamp) = (self.channels, self.started.saturating_add(time));
        let (sec, nanosec) = (stamp.as_secs() as i32, stamp.subsec_nanos());
        if let Some(urdf) = self.urdf.take() {
            write(&mut self.file, description, stamp, &urdf)?;
        }
        let state = JointState {
            sec,
            nanosec,
            frame_id: String::new(),
            name: self.joints.clone(),
            position: measured.iter().map(|it| it.position).collect(),
            velocity: measured.iter().map(|it| it.speed).collect(),
            effort: measured.iter().filter(|_| self.has_efforts).map(|it| it.effort).collect(),
        };
        write(&mut self.file, joint_states, stamp, &state)?;
        if time < self.next_tf {
            return Ok(());
        }
        self.next_tf = time.saturating_add(TF_PERIOD);
        let (q, mut transforms) = (per_joint(state.position), Vec::new());
        for (name, link) in &self.links {
            let pose = self.model.link_pose(*link, &q);
            transforms.push(TransformStamped {
                sec,
                nanosec,
                frame_id: &self.world,
                child_frame_id: name,
                translation: pose.translation.vector.into(),
                rotation: pose.rotation.coords.into(),
            });
        }
        write(&mut self.file, tf, stamp, &transforms)
    }

    /// Write the summary and the footer.
    pub fn finish(mut self) -> io::Result<()> {
        self.file.finish().map_err(into_io)?;
        self.file.into_inner().into_inner().flush()
    }
}

fn write<W: Write>(
    file: &mut mcap::Writer<NoSeek<W>>,
    channel_id: u16,
    stamp: Duration,
    message: &impl Serialize,
) -> io::Result<()> {
    let fields = cdr_encoding::to_vec::<_, LittleEndian>(message).map_err(invalid)?;
    let time = nanoseconds(stamp);
    let header = MessageHeader { channel_id, sequence: 0, log_time: time, publish_time: time };
    file.write_to_known_channel(&header, &[&ENCAPSULATION, &fields[..]].concat()).map_err(into_io)
}
