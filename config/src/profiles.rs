//! Drive profiles: what a maker's drive needs. One is named by its joint, or matched by the maker in its device file.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use armwarden_canbridge::canopen::{DeviceFile, Object, Value, object};
use armwarden_canbridge::family::{DriveMode, DriveProfile, Expected, MAX_LISTED, OwnStop, Pinned, micros};

use crate::error::suggest;
use crate::key::{Fault, Key, POSITIVE};
use crate::schema::{CellFile, DriveTable, ExpectedTable, ProfileTable};
use crate::settings::Settings;
use crate::units::Unit;
use crate::{DriveSettings, Joint, drives};

static SHIPPED: LazyLock<BTreeMap<String, ProfileTable>> = LazyLock::new(|| {
    toml::from_str(include_str!("../presets/profiles.toml")).expect("the shipped profiles parse")
});

/// All that follows from the make of one joint's drive.
pub(crate) struct Make {
    pub profile: DriveProfile,
    /// The counts a second for one count of speed. None if it is known only that this is not 1.
    pub speed_unit: Option<f64>,
    /// Whether the profile's unit of acceleration is known to be right.
    pub knows_acceleration: bool,
    pinned: Vec<Pinned>,
}

/// One for each joint.
pub(crate) fn makes(
    file: &CellFile,
    devices: &[Option<Arc<DeviceFile>>],
    settings: &Settings,
) -> Result<Vec<Make>, Fault> {
    for (name, profile) in &file.profile {
        profile.make(&Key::top("profile").key(name), settings)?;
    }
    // The cell's own come first, and so are found before a shipped one of the same name or maker.
    let known: Vec<_> = file.profile.iter().chain(&*SHIPPED).collect();
    let make = |(index, device): (usize, &Option<Arc<DeviceFile>>)| {
        let (at, table) = (Key::top("joint").key(index).key("drive"), &file.joint[index].drive);
        let matched = device.as_ref().and_then(|device| known.iter().find(|(_, it)| it.matches(device)));
        let mut make = match table.profile.as_ref().or(matched.map(|(name, _)| *name)) {
            Some(wanted) => {
                let found = known.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
                let (name, profile) = found.ok_or_else(|| {
                    let names = known.iter().map(|(name, _)| name.as_str());
                    at.key("profile").fault(format!("no such profile; {}", suggest(wanted, names)))
                })?;
                profile.make(&Key::top("profile").key(name), settings)?
            }
            None => Make::plain(known.iter().filter_map(|(_, profile)| profile.vendor_id).collect()),
        };
        if let Some(device) = device {
            make.add_device(&at, device)?;
        }
        make.add_table(&at, table)?;
        Ok(make)
    };
    devices.iter().enumerate().map(make).collect()
}

/// Gives the `drives` their profiles. What the cell pins itself goes before what a profile does.
pub(crate) fn apply(makes: &[Make], joints: &[Joint], drives: &mut DriveSettings) -> Result<(), Fault> {
    for (make, Joint { name, drive, .. }) in makes.iter().zip(joints) {
        let on_it = drives.pinned.iter().filter(|it| it.node.is_none_or(|node| node == drive.node));
        let stated: Vec<_> = on_it.map(|it| it.object).collect();
        let added: Vec<_> = make.pinned.iter().filter(|it| !stated.contains(&it.object)).collect();
        if stated.len() + added.len() > MAX_LISTED {
            let problem = format!("with its profile's, {name} has more than {MAX_LISTED} objects pinned");
            return Err(Key::top("drives").key("pinned").fault(problem));
        }
        drives.pinned.extend(added.into_iter().map(|&it| Pinned { node: Some(drive.node), ..it }));
        drives.profiles.push(make.profile.clone());
    }
    Ok(())
}

impl ProfileTable {
    fn matches(&self, device: &DeviceFile) -> bool {
        let is_named = |name: &String| device.vendor_name.to_lowercase().starts_with(&name.to_lowercase());
        self.vendor_id.is_some_and(|id| device.vendor_id == Some(id))
            || self.vendor_name.as_ref().is_some_and(is_named)
    }

    fn make(&self, at: &Key, settings: &Settings) -> Result<Make, Fault> {
        let mode = settings.drives.mode;
        if let Some(place) = self.pinned.iter().position(|it| it.node.is_some()) {
            let remedy =
                "a profile holds for each drive that has it; pin a single node's value under [drives]";
            return Err(at.key("pinned").key(place).key("node").fault(remedy));
        }
        let mut pinned = drives::pinned(&at.key("pinned"), &self.pinned, mode)?;
        if self.needs_sync_period {
            pinned.push(Pinned {
                node: None,
                object: object::SYNC_PERIOD,
                value: micros(settings.cycle).into(),
            });
        }
        let unit = |key, value| Ok(at.key(key).optional(value, POSITIVE)?.unwrap_or(1.0));
        let profile = DriveProfile {
            acceleration_unit: unit("acceleration-unit", self.acceleration_unit)?,
            own_stop: if self.lacks_stop_options { OwnStop::Unknown } else { OwnStop::Configured },
            holds_after_quick_stop: self.holds_after_quick_stop,
            disables_without_master: self.disables_without_master,
            expected: self.expected(&at.key("expected"), mode)?,
            ready: self.ready.as_ref().map(|it| it.read(&at.key("ready"), mode)).transpose()?.flatten(),
            other_vendors: Vec::new(),
        };
        Ok(Make {
            profile,
            speed_unit: Some(unit("speed-unit", self.speed_unit)?),
            knows_acceleration: true,
            pinned,
        })
    }

    /// The maker's id comes first, so that another maker's drive is refused for that.
    fn expected(&self, at: &Key, mode: DriveMode) -> Result<Vec<Expected>, Fault> {
        // The id and the two units need room too.
        if self.expected.len() > MAX_LISTED - 3 {
            return Err(at.fault(format!("a profile may expect {} values", MAX_LISTED - 3)));
        }
        let mut expected = Vec::from_iter(self.vendor_id.map(|id| whole(object::VENDOR_ID, id)));
        for (place, table) in self.expected.iter().enumerate() {
            expected.extend(table.read(&at.key(place), mode)?);
        }
        Ok(expected)
    }
}

impl ExpectedTable {
    /// None if it is for another `mode`.
    fn read(&self, at: &Key, mode: DriveMode) -> Result<Option<Expected>, Fault> {
        let object = drives::object(&at.key("object"), &self.object)?;
        let value = at.key("value").within(self.value, i32::MIN.into()..=u32::MAX.into())? as u32;
        let expected = Expected { object, value, mask: self.mask.unwrap_or(u32::MAX) };
        Ok(self.mode.is_none_or(|only| only == mode).then_some(expected))
    }
}

impl Make {
    /// A drive that keeps to the standard, and so is from none of the `other_vendors`.
    fn plain(other_vendors: Vec<u32>) -> Self {
        let profile = DriveProfile { other_vendors, ..DriveProfile::default() };
        Self { profile, speed_unit: Some(1.0), knows_acceleration: true, pinned: Vec::new() }
    }

    fn expects(&self, object: Object) -> Option<u32> {
        self.profile.expected.iter().find(|it| it.object == object).map(|it| it.value)
    }

    /// Takes in what a device file says of the drive's stop and of its units.
    fn add_device(&mut self, at: &Key, device: &DeviceFile) -> Result<(), Fault> {
        if let Some((ours, theirs)) = self.expects(object::VENDOR_ID).zip(device.vendor_id)
            && ours != theirs
        {
            return Err(at.key("profile").fault(format!(
                "this profile is for the vendor id {ours:#X}, and the device file has {theirs:#X}; correct one of them"
            )));
        }
        if !object::OWN_STOP.into_iter().all(|object| device.has(object)) {
            self.profile.own_stop = OwnStop::Unknown;
        }
        for object in [object::VELOCITY_UNIT, object::ACCELERATION_UNIT] {
            if let Some(code) = device.value(object, 1).map(Value::bits).filter(|&code| code != 0) {
                self.profile.expected.retain(|it| it.object != object);
                self.profile.expected.push(whole(object, code));
            }
        }
        Ok(())
    }

    /// Takes in the joint's own keys, which go before all else.
    fn add_table(&mut self, at: &Key, table: &DriveTable) -> Result<(), Fault> {
        let number = |key, value| at.key(key).optional(value, POSITIVE);
        let motor = number("counts-per-motor-turn", table.counts_per_motor_turn)?;
        let [speed, acceleration] = [object::VELOCITY_UNIT, object::ACCELERATION_UNIT]
            .map(|object| self.expects(object).map(Unit::decode));
        let is_in_turns = |unit| matches!(unit, Some(Some(Unit::MotorTurns(_))));
        if motor.is_some() && !is_in_turns(speed) && !is_in_turns(acceleration) {
            let remedy = "neither a profile nor a device file says that this drive counts in rpm; give its \
                          `speed-unit`, which for rpm is this number divided by 60";
            return Err(at.key("counts-per-motor-turn").fault(remedy));
        }
        let stated_speed = speed.map_or(self.speed_unit, |unit| unit?.in_counts(motor));
        self.speed_unit = number("speed-unit", table.speed_unit)?.or(stated_speed);

        let stated_acceleration = match (acceleration, speed) {
            (None, _) => Some(self.profile.acceleration_unit),
            (Some(Some(Unit::MotorTurns(ours))), Some(Some(Unit::MotorTurns(speed)))) => Some(ours / speed),
            (Some(unit), _) => unit.and_then(|unit| Some(unit.in_counts(motor)? / self.speed_unit?)),
        };
        let unit = number("acceleration-unit", table.acceleration_unit)?.or(stated_acceleration);
        (self.profile.acceleration_unit, self.knows_acceleration) = (unit.unwrap_or(1.0), unit.is_some());
        if let Some(stops) = table.stops_by_itself {
            self.profile.own_stop = if stops { OwnStop::Measured } else { OwnStop::Unknown };
        }
        Ok(())
    }
}

fn whole(object: Object, value: u32) -> Expected {
    Expected { object, value, mask: u32::MAX }
}
