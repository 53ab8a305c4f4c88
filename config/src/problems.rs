//! What keeps a valid cell from running, or from being kept safe.

use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::{QUICK_STOP_DECELERATION, may_allow_write};
use armwarden_canbridge::family::AccessorySettings;
use armwarden_dynamics::Model;
use armwarden_supervisor::GENTLEST_STOP;

use crate::{Cell, ControlMode, Joint};

/// A stop from the home pose may take this share of the usable effort. The rest is for moving at all.
const STOPPING_SHARE: f64 = 0.85;
/// Above this load, frames wait so long for the bus that cycles become uneven.
const SOUND_BUS_LOAD: f64 = 0.8;

impl Cell {
    /// All of them, in plain words.
    pub fn problems(&self) -> Vec<String> {
        let models = self.effort_models();
        let weak =
            (0..self.joints.len()).filter_map(|j| models.iter().find_map(|model| self.too_weak(model, j)));
        self.bus_overload()
            .into_iter()
            .chain(self.device_problems())
            .chain(weak)
            .chain(self.hazards())
            .chain(self.forbidden_writes())
            .chain(self.pair_problems())
            .chain(self.unguarded())
            .collect()
    }

    /// Those for which a supervisor does not start.
    pub fn refusals(&self) -> Vec<String> {
        self.hazards().into_iter().chain(self.forbidden_writes()).chain(self.unguarded_body()).collect()
    }

    /// The objects that an accessory lists, and that the planner may write on no node.
    fn forbidden_writes(&self) -> impl Iterator<Item = String> {
        self.accessories.iter().filter_map(|accessory| {
            let AccessorySettings::Canopen(settings) = &accessory.settings else { return None };
            let object = settings.allow_writes.iter().find(|&&object| !may_allow_write(object))?;
            Some(format!(
                "the `allow-writes` of {} lists {object}, with which a planner could get round the guard; remove it, \
                 and set it with the device's own tools", accessory.name
            ))
        })
    }

    /// The worst case on the drives' bus, as a share of its bit rate.
    pub fn bus_load(&self) -> f64 {
        // An accessory's commands and their answers are taken to be as long as the longest frame of the drives.
        let frames = self.bus_settings().traffic();
        let commands: u32 = self.accessories.iter().map(|it| u32::from(it.settings.frames_per_cycle())).sum();
        let accessories = 2 * commands * frames.iter().map(Frame::bits).max().unwrap_or(0);
        // An I/O node may map all eight bytes of each PDO.
        let pdos =
            self.safeguards.nodes().flat_map(|(_, used)| used).filter(|&bits| bits != 0).count() as u32;
        let safety_io = pdos * Frame::new(0, &[0; 8]).bits();
        f64::from(frames.iter().map(Frame::bits).sum::<u32>() + accessories + safety_io)
            / (f64::from(self.drives.bitrate) * self.cycle.as_secs_f64())
    }

    /// If its frames do not fit its bus, the shortest cycle of whole milliseconds in which they would.
    pub(crate) fn cycle_for_its_bus(&self) -> Option<Duration> {
        let excess = self.bus_load() / SOUND_BUS_LOAD;
        (excess > 1.0).then(|| Duration::from_millis((1e3 * self.cycle.as_secs_f64() * excess).ceil() as u64))
    }

    fn bus_overload(&self) -> Option<String> {
        let (load, fitting_ms) = (100.0 * self.bus_load(), self.cycle_for_its_bus()?.as_millis());
        Some(format!("the drives' bus would be {load:.0} % full; set `cycle-ms` to {fitting_ms} or more"))
    }

    /// Even at the home pose, there are motions from which the joint has not the effort to stop.
    fn too_weak(&self, model: &Model, j: usize) -> Option<String> {
        // In torque mode the drives' own ramp is the way out when the feedback fails.
        let share = if self.control_mode() == ControlMode::Torque { 1.0 } else { GENTLEST_STOP };
        let (joint, mass) = (&self.joints[j], model.mass_matrix(&self.home()));
        let braking =
            self.kernel_joints().enumerate().map(|(k, it)| mass[(j, k)].abs() * it.top_acceleration());
        let (holding, braking) = (model.gravity(&self.home())[j].abs(), share * braking.sum::<f64>());
        let (usable, unit) =
            (STOPPING_SHARE * joint.effort * (1.0 - self.guard.effort_margin), joint.effort_unit());
        (holding + braking > usable).then(|| {
            format!(
                "{} takes {holding:.1} {unit} to stand at the home pose and up to {braking:.1} more to stop there, and \
                 has {usable:.1}; check the payload and its `effort`, or lower the accelerations", joint.name
            )
        })
    }

    /// What its device files say will keep a drive from being enabled.
    fn device_problems(&self) -> impl Iterator<Item = String> {
        let mode = self.drives.mode;
        let axes = self.joints.iter().zip(self.bus_settings().axes);
        axes.zip(&self.devices).filter_map(move |((Joint { name, .. }, axis), device)| {
            match device.as_ref()? {
                device if device.offers(mode) == Some(false) => {
                    Some(format!("the drive of {name} does not offer {mode}"))
                }
                device if self.drives.torque && !device.reports_torque() => Some(format!(
                    "the drive of {name} reports no torque; set `torque = false` under [drives]"
                )),
                device => {
                    let needed = axis.quick_stop_deceleration;
                    let most = device.limits(QUICK_STOP_DECELERATION)[1].filter(|most| (1..needed.into()).contains(most))?;
                    Some(format!(
                        "the drive of {name} takes a quick stop deceleration (6085) of at most {most}, and its braking \
                         needs {needed}; check its counts, `speed-unit` and `acceleration-unit`, or lower its accelerations"
                    ))
                }
            }
        })
    }
}
