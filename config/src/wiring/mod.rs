//! What `init` derives from device files, a ros2_canopen `bus.yml` or a recorded boot.
//!
//! Each says what a master does, and none of them is a reason to allow it. Only writes that can do no harm go on the
//! allow-list. The others are written as comments, for the integrator to decide.

mod bus_yml;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use armwarden_canbridge::canopen::{
    DeviceFile, HOMING_METHOD, HOMING_MODE, Layout, MODE, Mapping, Object, Slot, Value, is_answered_locally,
    is_makers_own, may_allow_write, may_pin,
};
use armwarden_canbridge::family::{DriveMode, MAX_LISTED};

use crate::drives::{objection, pdo_name};
use crate::error::CellError;

/// What the drives that offer only interpolated position are usually run at.
const INTERPOLATION_CYCLE: Duration = Duration::from_millis(10);

/// What a user knows of the drives.
#[derive(Clone, Debug, Default)]
pub struct Drives {
    /// Device files, a `bus.yml`, or logs of a boot.
    pub files: Vec<PathBuf>,
    /// Their node ids, in the order of the joints.
    pub nodes: Vec<u8>,
    /// Their mode.
    pub mode: Option<DriveMode>,
}

/// A device file, and the name of its copy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Described {
    pub name: String,
    pub bytes: Vec<u8>,
    pub device: DeviceFile,
}

/// What the files say of one drive.
#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub id: u8,
    /// What a `bus.yml` calls it.
    name: Option<String>,
    pub device: Option<Described>,
    layout: Option<Layout>,
    /// What its master writes as it boots.
    writes: BTreeMap<Object, Value>,
    /// Counts for each rad or m, and for each rad/s or m/s.
    pub scales: [Option<f64>; 2],
    /// The count at zero.
    pub zero: i64,
}

/// All that the files say.
#[derive(Debug, Default)]
struct Found {
    nodes: Vec<Node>,
    /// Device files that are for no node in particular.
    devices: Vec<Described>,
    cycle: Option<Duration>,
    unsynchronised: bool,
    master: Option<u8>,
    notes: Vec<String>,
}

/// The drives' part of a new cell.
#[derive(Debug, Default)]
pub(crate) struct Wiring {
    /// One for each joint.
    pub nodes: Vec<Node>,
    pub mode: DriveMode,
    pub cycle: Option<Duration>,
    pub bitrate: Option<u32>,
    pub unsynchronised: bool,
    pub supervisor_node: u8,
    pub no_torque: bool,
    pub layout: Option<Layout>,
    pub allow_writes: BTreeSet<Object>,
    /// What a master writes and may not, with the nodes that it writes it to.
    pub withheld: Vec<(Object, Value, Vec<u8>)>,
    pub notes: Vec<String>,
}

impl Wiring {
    pub fn new(drives: &Drives, joints: &[&str]) -> Result<Self, CellError> {
        let mut found = Found::default();
        drives.files.iter().try_for_each(|path| found.read(path))?;
        let nodes = found.assign(drives, joints);
        let devices = || nodes.iter().filter_map(|node| Some(&node.device.as_ref()?.device));
        let is_free = |id: &u8| nodes.iter().all(|node| node.id != *id) && found.master != Some(*id);
        let mut wiring = Self {
            bitrate: devices().find_map(|device| device.bitrate),
            no_torque: devices().any(|device| !device.reports_torque()),
            unsynchronised: found.unsynchronised,
            supervisor_node: (1..=127).rev().find(is_free).unwrap_or(127),
            notes: found.notes,
            nodes,
            ..Self::default()
        };
        wiring.choose_mode(drives.mode);
        wiring.cycle = found.cycle.or((wiring.mode == DriveMode::Ip).then_some(INTERPOLATION_CYCLE));
        wiring.choose_layout();
        wiring.sort_writes();
        Ok(wiring)
    }

    /// The one that the master selects or maps, or else the safest that the drives offer.
    fn choose_mode(&mut self, asked: Option<DriveMode>) {
        let lacking = |mode| {
            self.nodes
                .iter()
                .filter_map(|node| node.device.as_ref())
                .find(|it| it.device.offers(mode) == Some(false))
        };
        let offered = || DriveMode::CIA_402.into_iter().filter(|&mode| lacking(mode).is_none());
        let selected =
            self.nodes.iter().find_map(|node| node.writes.get(&MODE)).map(|mode| mode.signed() as i8);
        let mapped = |&mode: &DriveMode| {
            self.nodes.iter().filter_map(|node| node.layout.as_ref()).any(|it| it.streams(mode))
        };
        let chosen = offered()
            .find(|mode| Some(mode.code()) == selected)
            .or(offered().find(mapped))
            .or(offered().next());
        let mode = asked.or(chosen).unwrap_or_default();
        let refused = selected.filter(|&code| ![0, HOMING_MODE, mode.code()].contains(&code));
        let notes = [
            lacking(mode)
                .map(|it| format!("{} does not offer {mode}, so its drives will not be enabled.", it.name)),
            refused.map(|code| {
                format!("The master selects mode {code}, which will be refused; have it select {mode}.")
            }),
        ];
        self.notes.extend(notes.into_iter().flatten());
        self.mode = mode;
    }

    fn choose_layout(&mut self) {
        let mut layouts = self.nodes.iter().filter_map(|node| Some((node.id, node.layout.as_ref()?)));
        let Some((id, first)) = layouts.find(|(_, layout)| layout.used().next().is_some()) else { return };
        if layouts.any(|(_, other)| other != first) {
            self.notes
                .push(format!("The drives' PDOs differ. Each stand-in starts with those of node {id}."));
        }
        let mut layout = first.clone();
        for slot in Slot::all() {
            if let Some(why) = objection(slot, &layout[slot]) {
                self.notes.push(format!("{} is left off, since it {why}.", pdo_name(slot).to_uppercase()));
                layout[slot] = Mapping::default();
            }
        }
        self.layout = Some(layout);
    }

    fn sort_writes(&mut self) {
        let writes = self
            .nodes
            .iter()
            .flat_map(|node| node.writes.iter().map(|(&object, &value)| (node.id, object, value)));
        let (local, writes): (Vec<_>, Vec<_>) =
            writes.partition(|&(_, object, _)| is_answered_locally(object));
        let kept_back: BTreeSet<_> = local.iter().map(|it| it.1).filter(|&object| may_pin(object)).collect();
        for (node, object, value) in writes {
            let has_room = self.allow_writes.len() < MAX_LISTED || self.allow_writes.contains(&object);
            if may_allow_write(object) && !is_makers_own(object) && has_room {
                self.allow_writes.insert(object);
            } else if let Some((.., nodes)) =
                self.withheld.iter_mut().find(|it| (it.0, it.1) == (object, value))
            {
                nodes.push(node);
            } else {
                self.withheld.push((object, value, vec![node]));
            }
        }
        let list = |pinnable: bool| {
            let objects = self.withheld.iter().map(|it| it.0).filter(|&object| may_pin(object) == pinnable);
            let objects: Vec<_> = objects.collect::<BTreeSet<_>>().iter().map(Object::to_string).collect();
            (!objects.is_empty()).then(|| objects.join(", "))
        };
        let homes =
            self.nodes.iter().any(|node| node.writes.get(&HOMING_METHOD).is_some_and(|it| it.bits() != 0));
        let notes = [
            list(true).map(|list| {
                format!("The master writes {list}, which is NOT allowed. Review each under `pinned`.")
            }),
            list(false).map(|list| {
                format!("The master writes {list}, which can never be allowed. Take that out of its boot.")
            }),
            (!kept_back.is_empty()).then(|| {
                let list: Vec<_> = kept_back.iter().map(Object::to_string).collect();
                format!(
                    "The master's values for {} reach no drive. Add those that it needs to `pinned`.",
                    list.join(", ")
                )
            }),
            homes.then(|| {
                "The master sets a homing method. It can home only after `armwarden maintain`.".into()
            }),
        ];
        self.notes.extend(notes.into_iter().flatten());
    }
}

impl Found {
    fn note_no_drive(&mut self, id: u8) {
        self.notes.push(format!(
            "Node {id} is no drive. It is out of the planner's reach until it is an [[accessory]]."
        ));
    }

    /// A node for each joint.
    fn assign(&mut self, drives: &Drives, joints: &[&str]) -> Vec<Node> {
        let named = |joint: &&str| {
            self.nodes.iter().find(|node| node.name.as_deref() == Some(*joint)).map(|node| node.id)
        };
        let mut ids = match joints.iter().map(named).collect() {
            _ if !drives.nodes.is_empty() => drives.nodes.clone(),
            Some(ids) => ids,
            None => self.nodes.iter().map(|node| node.id).collect::<BTreeSet<_>>().into_iter().collect(),
        };
        let (stated, is_chosen) =
            (ids.clone(), !drives.nodes.is_empty() || joints.iter().all(|joint| named(joint).is_some()));
        let after = ids.last().copied().unwrap_or(0);
        ids.extend((after + 1..=127).chain(1..after).filter(|id| !stated.contains(id)));
        ids.truncate(joints.len());
        if !drives.files.is_empty() && !is_chosen {
            let seen = if stated.is_empty() { "no node id".into() } else { format!("the nodes {stated:?}") };
            self.notes.push(format!(
                "The files give {seen}. The joints got {ids:?}, in order; --nodes gives others."
            ));
        }
        let node = |(j, id): (usize, u8)| {
            let mut node = self
                .nodes
                .iter()
                .find(|node| node.id == id)
                .cloned()
                .unwrap_or(Node { id, ..Node::default() });
            let common = self.devices.get(if self.devices.len() == joints.len() { j } else { 0 });
            node.device = node.device.or(common.cloned());
            if let Some(Described { device, .. }) = &node.device {
                node.layout.get_or_insert_with(|| device.layout());
                node.writes = device.configured(id).chain(node.writes).collect();
            }
            node
        };
        let mut nodes: Vec<_> = ids.into_iter().enumerate().map(node).collect();
        // The copies share one folder.
        let all: Vec<_> = nodes.iter().filter_map(|node| node.device.clone()).collect();
        for (id, own) in nodes.iter_mut().filter_map(|node| Some((node.id, node.device.as_mut()?))) {
            if all.iter().any(|other| other.name == own.name && other.bytes != own.bytes) {
                own.name = format!("node-{id}-{}", own.name);
            }
        }
        if ![0, 1, joints.len()].contains(&self.devices.len()) {
            self.notes
                .push("Only the first device file is used; give one for all joints, or one for each.".into());
        }
        nodes
    }

    /// The node with this id, which is added if it is new.
    fn node(&mut self, id: u8) -> &mut Node {
        let place = self.nodes.iter().position(|node| node.id == id).unwrap_or(self.nodes.len());
        self.nodes.resize(self.nodes.len().max(place + 1), Node { id, ..Node::default() });
        &mut self.nodes[place]
    }
}
