//! What the tool carries, and the grippers that hold it.

use armwarden_canbridge::family::AccessorySettings;
use armwarden_dynamics::{Joints, Model, Motions, Payload};
use armwarden_kernel::{MAX_LOADS, REDUCED_SPEED};
use nalgebra::Point3;
use serde::Deserialize;

use super::{CellSettings, Loads};

/// The most parts that a cell may have. The empty tool is a load too.
pub const MAX_PARTS: usize = MAX_LOADS - 1;

/// Something that the tool carries at times.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// What the operator calls it.
    pub name: String,
    /// Its mass, on the tool.
    pub load: Payload,
    /// Where in the world the tool picks it up, and where it puts it down.
    pub pick: Vec<Point3<f64>>,
    /// As `pick`.
    pub place: Vec<Point3<f64>>,
    /// How far from one of those the tool may then be, in m.
    pub reach: f64,
}

impl Part {
    /// Whether a tool at this place could be picking it up or putting it down.
    pub fn may_change_hands(&self, tool: Point3<f64>) -> bool {
        self.pick.iter().chain(&self.place).any(|station| (tool - station).norm() <= self.reach)
    }
}

impl CellSettings {
    /// The arm with each load: first with nothing, and then with each part.
    pub fn laden_models(&self) -> Vec<Model> {
        self.with_each_load(&self.model)
    }

    /// The same, as efforts are held to their limits. There is none in a kinematic cell.
    pub fn effort_models(&self) -> Vec<Model> {
        let arm = self.heavier_model.as_ref().unwrap_or(&self.model);
        if self.kinematic_only { Vec::new() } else { self.with_each_load(arm) }
    }

    /// The same for any model of the `arm`.
    pub fn with_each_load(&self, arm: &Model) -> Vec<Model> {
        let laden = self.parts.iter().map(|part| arm.carrying(&part.load));
        [arm.clone()].into_iter().chain(laden).collect()
    }

    /// Where the tool is at pose `q`.
    pub fn tool_at(&self, q: &Joints) -> Point3<f64> {
        self.model.link_pose(self.tool, q) * Point3::origin()
    }

    /// What the tool may have taken or let go at pose `q`; empty away from every station.
    pub fn loads_at(&self, q: &Joints) -> Loads {
        let tool = if self.parts.is_empty() { Point3::origin() } else { self.tool_at(q) };
        let at_hand = self.parts.iter().zip(1..).filter(|(part, _)| part.may_change_hands(tool));
        Loads(at_hand.fold(0, |loads, (_, load)| loads | Loads::only(0).0 | Loads::only(load).0))
    }

    /// Some loads in words.
    pub fn describe_loads(&self, loads: Loads) -> String {
        let names = ["nothing"].into_iter().chain(self.parts.iter().map(|part| part.name.as_str()));
        loads.pick(names).collect::<Vec<_>>().join(" or ")
    }
}

/// The most accessories that a cell may have.
pub const MAX_ACCESSORIES: usize = 8;

/// A node that is no joint.
#[derive(Clone, Debug, PartialEq)]
pub struct Accessory {
    /// What the operator calls it.
    pub name: String,
    /// What the planner may use of it.
    pub settings: AccessorySettings,
    /// Where it may let go, if it grips.
    pub release: Release,
}

/// Where a gripper may let go. In a stop it never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Release {
    /// Wherever the planner says.
    Anywhere,
    /// Within reach of where a part is picked or placed, and at no more than the reduced speed.
    AtStations,
}

impl CellSettings {
    /// Whether a gripper with this rule may let go during this `motion` of the arm.
    pub fn may_release(&self, release: Release, motion: &Motions) -> bool {
        if release == Release::Anywhere {
            return true;
        }
        let dt = self.cycle.as_secs_f64();
        let [now, next] = [0.0, dt].map(|t| self.tool_at(&motion.map(|it| it.q + it.v * t)));
        (next - now).norm() <= REDUCED_SPEED * dt && self.parts.iter().any(|part| part.may_change_hands(now))
    }
}
