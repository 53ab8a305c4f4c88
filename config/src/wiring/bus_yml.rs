//! The `bus.yml` of ros2_canopen, with its nodes at the top or under `nodes`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use armwarden_canbridge::canopen::{Direction, Entry, Mapping, Object, Slot, Value};
use serde::Deserialize;
use serde_saphyr::UserMessageFormatter;

use super::{Described, Found};
use crate::error::CellError;
use crate::files::{MAX_SETTINGS_BYTES, read_text};

/// The counts for each rad or m that ros2_canopen takes unless it is told others.
const USUAL_SCALE: f64 = 1000.0;

/// A node, or one of the sections that are none. Keys that do not concern the supervisor are ignored.
#[derive(Clone, Default, Deserialize)]
#[serde(expecting = "a section of a bus.yml")]
struct Section {
    node_id: Option<u8>,
    /// In µs.
    sync_period: Option<u64>,
    driver: Option<String>,
    dcf: Option<String>,
    scale_pos_to_dev: Option<f64>,
    scale_vel_to_dev: Option<f64>,
    offset_pos_to_dev: Option<f64>,
    sdo: Option<Vec<Access>>,
    rpdo: Option<BTreeMap<u16, Pdo>>,
    tpdo: Option<BTreeMap<u16, Pdo>>,
}

#[derive(Clone, Deserialize)]
struct Pdo {
    enabled: Option<bool>,
    transmission: Option<u8>,
    mapping: Option<Vec<Access>>,
}

#[derive(Clone, Copy, Deserialize)]
struct Access {
    index: u16,
    #[serde(default)]
    sub_index: u8,
    #[serde(default)]
    value: i64,
}

#[derive(Deserialize)]
struct Nested {
    #[serde(default)]
    nodes: BTreeMap<String, Section>,
}

impl Found {
    pub(super) fn read_bus_yml(&mut self, path: &Path) -> Result<(), CellError> {
        let text = read_text(path, MAX_SETTINGS_BYTES)?;
        let mut sections: BTreeMap<String, Section> = parse(path, &text)?;
        let [master, defaults] = ["master", "defaults"].map(|name| sections.remove(name).unwrap_or_default());
        sections.extend(parse::<Nested>(path, &text)?.nodes);
        sections.retain(|_, section| section.node_id.is_some());
        if sections.is_empty() {
            return Err(CellError::new(path, "no section has a `node_id`; is it a bus.yml of ros2_canopen?"));
        }
        let period = master.sync_period.filter(|&us| us > 0).map(Duration::from_micros);
        // It updates each node on a timer of its own.
        (self.cycle, self.master, self.unsynchronised) = (period.or(self.cycle), master.node_id, true);
        sections.into_iter().try_for_each(|(name, section)| self.add_node(path, name, section.or(&defaults)))
    }

    fn add_node(&mut self, path: &Path, name: String, section: Section) -> Result<(), CellError> {
        let problem = || CellError::new(path, format!("{name}: `node_id` must be from 1 to 127"));
        let id = section.node_id.filter(|id| (1..=127).contains(id)).ok_or_else(problem)?;
        if section.driver.as_ref().is_some_and(|driver| !driver.contains("402")) {
            self.note_no_drive(id);
            return Ok(());
        }
        let file = section.dcf.as_ref().map(|name| path.with_file_name(name));
        let described = file.as_deref().filter(|file| file.exists()).map(Described::read).transpose()?;
        let missing = section.dcf.as_ref().filter(|_| described.is_none());
        let missing = missing.map(|name| format!("{name:?} is not beside the bus.yml, so it was not read."));
        self.notes.extend(missing.filter(|note| !self.notes.contains(note)));

        let device = described.as_ref().map(|it| &it.device);
        let size = |object| {
            let known = Entry::whole(object).map(|entry| (entry.bits() / 8) as u8);
            known.or(device.and_then(|device| device.size_of(object))).unwrap_or(4)
        };
        let mut layout = device.map(|device| device.layout()).unwrap_or_default();
        for (direction, pdos) in [(Direction::Receive, &section.rpdo), (Direction::Transmit, &section.tpdo)] {
            for (number, pdo) in pdos.iter().flatten().filter(|(number, _)| (1..=4).contains(*number)) {
                let Mapping { transmission, entries } = &mut layout[Slot(direction, number - 1)];
                *transmission = pdo.transmission.unwrap_or(*transmission);
                if let Some(mapping) = &pdo.mapping {
                    let objects = mapping.iter().map(Access::object).take(entries.capacity());
                    *entries = objects.map(|object| Entry::new(object, 8 * size(object))).collect();
                }
                entries.retain(|_| pdo.enabled != Some(false));
            }
        }
        let writes = section
            .sdo
            .iter()
            .flatten()
            .map(|it| (it.object(), Value::new(it.value as u32, size(it.object()))));
        let node = self.node(id);
        node.writes.extend(writes);
        node.scales =
            [section.scale_pos_to_dev, section.scale_vel_to_dev].map(|scale| scale.or(Some(USUAL_SCALE)));
        node.zero = section.offset_pos_to_dev.unwrap_or(0.0).round() as i64;
        (node.name, node.layout, node.device) = (Some(name), Some(layout), described.or(node.device.take()));
        Ok(())
    }
}

impl Section {
    fn or(self, defaults: &Self) -> Self {
        let defaults = defaults.clone();
        Self {
            driver: self.driver.or(defaults.driver),
            dcf: self.dcf.or(defaults.dcf),
            scale_pos_to_dev: self.scale_pos_to_dev.or(defaults.scale_pos_to_dev),
            scale_vel_to_dev: self.scale_vel_to_dev.or(defaults.scale_vel_to_dev),
            offset_pos_to_dev: self.offset_pos_to_dev.or(defaults.offset_pos_to_dev),
            sdo: self.sdo.or(defaults.sdo),
            rpdo: self.rpdo.or(defaults.rpdo),
            tpdo: self.tpdo.or(defaults.tpdo),
            ..self
        }
    }
}

impl Access {
    fn object(&self) -> Object {
        Object::new(self.index, self.sub_index)
    }
}

fn parse<T: serde::de::DeserializeOwned>(path: &Path, text: &str) -> Result<T, CellError> {
    let options = serde_saphyr::options! { coerce_quoted_scalars: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| CellError::new(path, error.render_with_formatter(&UserMessageFormatter)))
}
