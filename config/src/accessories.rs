//! The `[[accessory]]` tables: grippers and I/O nodes on the drives' bus.

use armwarden_canbridge::canopen::IoSettings;
use armwarden_canbridge::family::{AccessorySettings, DriveMode};
use armwarden_canbridge::mit::GripperSettings;

use crate::key::{Fault, Key};
use crate::schema::{AccessoryTable, CellFile};
use crate::{Accessory, Cell, MAX_ACCESSORIES, Release, drives, settings, spring};

pub(crate) fn accessories(file: &CellFile, cell: &Cell) -> Result<Vec<Accessory>, Fault> {
    let is_mit = cell.drives.mode == DriveMode::Mit;
    let replies = cell.joints.iter().filter_map(|joint| Some(joint.drive.spring?.motor.reply_id));
    let nodes = cell
        .joints
        .iter()
        .map(|joint| joint.drive.node)
        .chain((!is_mit).then_some(cell.drives.supervisor_node));
    let mut taken: Vec<u16> = nodes.map(u16::from).collect();
    let mut claim = |at: &Key, id: u16| {
        let clash =
            taken.contains(&id).then(|| at.fault(format!("the id {id} is taken; give each device its own")));
        taken.push(id);
        clash.map_or(Ok(()), Err)
    };
    replies
        .enumerate()
        .try_for_each(|(j, id)| claim(&Key::top("joint").key(j).key("drive").key("reply-id"), id))?;

    let mut accessories = Vec::new();
    for (index, table) in file.accessory.iter().enumerate() {
        let at = Key::top("accessory").key(index);
        if index >= MAX_ACCESSORIES {
            return Err(at.fault(format!("a cell may have {MAX_ACCESSORIES} accessories")));
        }
        let node = settings::node(&at.key("node"), table.node)?;
        claim(&at.key("node"), node.into())?;
        let (settings, grips) = if is_mit {
            let gripper = gripper(&at, table, node, cell.drives.fd)?;
            claim(&at.key("reply-id"), gripper.motor.reply_id)?;
            (AccessorySettings::Mit(gripper), true)
        } else {
            (AccessorySettings::Canopen(io_node(&at, table, node)?), table.grip_mask.is_some())
        };
        let release = match (table.release, grips) {
            (None, true) => Err("say where it may let go: `release = \"at-stations\"`, or \"anywhere\""),
            (Some(_), false) => Err("add the `grip-mask`, which tells a grip from a release"),
            (Some(Release::AtStations), _) if cell.parts.is_empty() => {
                Err("add a [[part]] with those stations")
            }
            (release, _) => Ok(release.unwrap_or(Release::Anywhere)),
        };
        let release = release.map_err(|remedy| at.key("release").fault(remedy))?;
        accessories.push(Accessory { name: at.key("name").name(&table.name)?, settings, release });
    }
    Ok(accessories)
}

fn gripper(at: &Key, table: &AccessoryTable, node: u8, fd: bool) -> Result<GripperSettings, Fault> {
    let is_canopen = !table.outputs.is_empty()
        || !table.allow_writes.is_empty()
        || table.grip_mask.or(table.grip_value).is_some();
    let grip = table.grip_effort.filter(|_| !is_canopen);
    let grip = grip.ok_or_else(|| {
        at.fault("an MIT-type gripper has `ranges` and a `grip-effort`, and no CANopen keys")
    })?;
    let motor = spring::motor(at, node, table.reply_id, table.ranges.as_deref())?;
    at.key("grip-effort")
        .within(grip.abs(), 0.01..=motor.ranges[2])
        .map_err(|it| it.because("its sign is the direction"))?;
    Ok(GripperSettings { node, motor, grip, fd })
}

fn io_node(at: &Key, table: &AccessoryTable, node: u8) -> Result<IoSettings, Fault> {
    let is_mit = table.ranges.is_some() || table.reply_id.is_some() || table.grip_effort.is_some();
    if is_mit || table.outputs.len() > 4 || table.grip_value.is_some() && table.grip_mask.is_none() {
        return Err(at.fault(
            "a CANopen accessory has up to 4 `outputs`, and may have a `grip-mask` with a `grip-value`",
        ));
    }
    let mut outputs = [0; 4];
    for (size, &bytes) in outputs.iter_mut().zip(&table.outputs) {
        *size = at.key("outputs").within(bytes, 0..=8)? as u8;
    }
    let grip = table.grip_mask.map(|mask| (mask as u64, table.grip_value.unwrap_or(mask) as u64));
    if grip.is_some_and(|(mask, value)| {
        mask == 0 || mask.unbounded_shr(8 * u32::from(outputs[0])) != 0 || value & !mask != 0
    }) {
        return Err(at
            .key("grip-mask")
            .fault("the `grip-mask` must lie within the first output, and the `grip-value` within it"));
    }
    let allow_writes = drives::objects(&at.key("allow-writes"), &table.allow_writes)?;
    Ok(IoSettings { node, outputs, grip, allow_writes: allow_writes.into_iter().collect() })
}
