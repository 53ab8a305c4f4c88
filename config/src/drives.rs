//! The drives' protocol: their mode, what is pinned on them, and the PDOs that the planner finds.

use std::collections::BTreeMap;
use std::sync::Arc;

use armwarden_canbridge::canopen::{
    DeviceFile, Direction, Entry, Layout, Mapping, Object, Slot, Value, may_allow_write, may_pin,
};
use armwarden_canbridge::family::{DriveMode, MAX_AXES, MAX_LISTED, Pinned};

use crate::error::suggest;
use crate::geometry::Fetch;
use crate::key::{Fault, Key};
use crate::schema::{CellFile, PdoTable, PinTable};
use crate::{Cell, settings};

/// The most that a cell may pin on all its drives together.
const MAX_PINNED: usize = MAX_AXES * MAX_LISTED;
const _: () = assert!(MAX_AXES == armwarden_dynamics::MAX_JOINTS, "each joint needs a drive");

/// The mode of this name, in any case, or what to tell the user.
pub fn drive_mode(name: &str) -> Result<DriveMode, String> {
    let modes = || DriveMode::CIA_402.into_iter().chain([DriveMode::Mit]);
    let name = name.trim().to_lowercase();
    modes().find(|mode| mode.name() == name).ok_or_else(|| match name.as_str() {
        "pp" | "pv" | "vl" | "tq" => {
            format!("in mode `{name}` a drive moves by itself, which cannot be guarded; stream csp, ip, csv or cst")
        }
        _ => format!("no such mode; {}", suggest(&name, modes().map(DriveMode::name))),
    })
}

/// In a mode that sets torques, only the dynamics tell where a command leads.
pub(crate) fn check_dynamics(cell: &Cell) -> Result<(), Fault> {
    let longest = match cell.drives.mode {
        DriveMode::Cst => 10,
        DriveMode::Mit => 20,
        _ => u128::MAX,
    };
    if cell.cycle.as_micros() > longest.saturating_mul(1000) {
        let mode = cell.drives.mode.name();
        let problem = format!(
            "in mode `{mode}` the supervisor stops the arm by torques, which takes a cycle of at most {longest} ms"
        );
        return Err(Key::top("cycle-ms").fault(problem));
    }
    let rest = Default::default();
    let is_sound = !cell.kinematic_only && cell.model.forward(&cell.home(), &rest, &rest).is_some();
    (is_sound || !cell.drives.mode.is_compliant()).then_some(()).ok_or_else(|| {
        Key::top("drives").key("mode").fault(
            "this mode sets torques, so it needs the arm's real inertias, and a `rotor-inertia` for any joint \
             that moves no mass; a cell that is `kinematic-only` can use csp, ip or csv",
        )
    })
}

/// Each joint's device file.
pub(crate) fn devices(file: &CellFile, fetch: Fetch) -> Result<Vec<Option<Arc<DeviceFile>>>, Fault> {
    let mut read = BTreeMap::<&str, Arc<DeviceFile>>::new();
    let mut devices = Vec::new();
    for (index, table) in file.joint.iter().enumerate() {
        let name = table.drive.device.as_deref();
        if let Some(name) = name.filter(|name| !read.contains_key(name)) {
            let device =
                fetch(name).and_then(|bytes| DeviceFile::parse(&bytes).map_err(|error| error.to_string()));
            let at = Key::top("joint").key(index).key("drive").key("device");
            read.insert(name, device.map_err(|problem| at.fault(format!("{name}: {problem}")))?.into());
        }
        devices.push(name.and_then(|name| read.get(name).cloned()));
    }
    Ok(devices)
}

/// The objects that the planner may write on a drive.
pub(crate) fn allowed_writes(at: &Key, entries: &[String]) -> Result<Vec<Object>, Fault> {
    let objects = objects(at, entries)?;
    match objects.iter().find(|&&object| !may_allow_write(object)) {
        Some(object) => Err(at.fault(format!(
            "`allow-writes` lists {object}, with which a planner could get round the guard; remove it, and give \
             its one right value as `pinned` under [drives], or set it with the drive's own tools"
        ))),
        None => Ok(objects),
    }
}

/// The listed objects, sorted and without repeats.
pub(crate) fn objects(at: &Key, entries: &[String]) -> Result<Vec<Object>, Fault> {
    if entries.len() > MAX_LISTED {
        let count = entries.len();
        return Err(at.fault(format!("`allow-writes` lists {count} objects, and the most is {MAX_LISTED}")));
    }
    let objects = entries.iter().enumerate().map(|(place, entry)| object(&at.key(place), entry));
    let mut objects = objects.collect::<Result<Vec<_>, _>>()?;
    objects.sort_unstable();
    objects.dedup();
    Ok(objects)
}

pub(crate) fn object(at: &Key, entry: &str) -> Result<Object, Fault> {
    let hex = |digits: &str| u16::from_str_radix(digits.trim().trim_start_matches("0x"), 16).ok();
    let parse = |(index, sub)| Some(Object::new(hex(index)?, hex(sub)?.try_into().ok()?));
    entry.to_lowercase().split_once(':').and_then(parse).ok_or_else(|| {
        let remedy = "write its index and sub-index in hexadecimal, such as \"6098:0\"";
        at.fault(format!("{entry:?} is not an object; {remedy}"))
    })
}

/// Those of the `tables` that hold in this `mode`.
pub(crate) fn pinned(at: &Key, tables: &[PinTable], mode: DriveMode) -> Result<Vec<Pinned>, Fault> {
    let mut pinned = Vec::<Pinned>::new();
    for (place, table) in tables.iter().enumerate().filter(|(_, it)| it.mode.is_none_or(|only| only == mode))
    {
        let at = at.key(place);
        let object = object(&at.key("object"), &table.object)?;
        if !may_pin(object) {
            return Err(
                at.fault(format!("{object} cannot be pinned: it works a brake, or the supervisor sets it"))
            );
        }
        let bits = 8 * at.key("bytes").within(table.bytes, 1..=4)?;
        let value = at.key("value").within(table.value, -(1 << (bits - 1))..=(1 << bits) - 1)?;
        let node = table.node.map(|node| settings::node(&at.key("node"), node)).transpose()?;
        let beside =
            pinned.iter().filter(|other| other.node.zip(node).is_none_or(|(one, other)| one == other));
        if place >= MAX_PINNED
            || beside.clone().count() >= MAX_LISTED
            || beside.clone().any(|other| other.object == object)
        {
            return Err(
                at.fault(format!("a drive may have {MAX_LISTED} objects pinned, and each of them once"))
            );
        }
        pinned.push(Pinned { node, object, value: Value::new(value as u32, table.bytes as u8) });
    }
    Ok(pinned)
}

/// What a cell calls a PDO.
pub(crate) fn pdo_name(Slot(direction, number): Slot) -> String {
    format!("{}pdo{}", if direction == Direction::Receive { 'r' } else { 't' }, number + 1)
}

pub(crate) fn layout(at: &Key, tables: &BTreeMap<String, PdoTable>) -> Result<Option<Layout>, Fault> {
    let (mut layout, names) = (Layout::default(), Slot::all().map(pdo_name).collect::<Vec<_>>());
    for (name, table) in tables {
        let at = at.key(name);
        let slot = Slot::all().find(|&slot| pdo_name(slot) == name.to_lowercase());
        let slot = slot.ok_or_else(|| {
            at.fault(format!("no such PDO; {}", suggest(name, names.iter().map(String::as_str))))
        })?;
        let transmission = table.transmission.unwrap_or(1);
        if !matches!(transmission, 0..=240 | 254 | 255) {
            return Err(at
                .key("transmission")
                .fault("`transmission` is 0 to 240 with SYNC, or 254 or 255 without"));
        }
        let entries = table.mapping.iter().map(|&entry| at.key("mapping").within(entry, 0..=u32::MAX.into()));
        let entries = entries.map(|entry| Ok(Entry(entry? as u32))).collect::<Result<Vec<_>, Fault>>()?;
        let mapping = entries
            .as_slice()
            .try_into()
            .map(|entries| Mapping { transmission: transmission as u8, entries });
        let mapping = mapping.map_err(|_| "has more than 8 entries".to_owned());
        layout[slot] = mapping
            .and_then(|it| objection(slot, &it).map_or(Ok(it), Err))
            .map_err(|why| at.fault(format!("{name} {why}")))?;
    }
    Ok((!tables.is_empty()).then_some(layout))
}

/// Why a proxy node cannot have this PDO, if it cannot.
pub(crate) fn objection(slot: Slot, mapping: &Mapping) -> Option<String> {
    let foreign =
        mapping.entries.iter().find(|entry| !entry.is_served(slot.0)).and_then(|entry| match slot.0 {
            Direction::Receive => {
                Some(format!("maps {}, which is no guarded command of that length", entry.object()))
            }
            Direction::Transmit => (![8, 16, 32].contains(&entry.bits())
                || Entry::whole(entry.object()).is_some())
            .then(|| format!("maps {} bits of {}, which is not all of it", entry.bits(), entry.object())),
        });
    foreign.or((mapping.size() > 8).then(|| "is longer than 8 bytes".into()))
}
