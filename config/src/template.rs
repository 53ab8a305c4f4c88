//! The commented `cell.toml` that `init` writes for a user's arm.

use std::fmt::{self, Display, Formatter};

use armwarden_dynamics::UrdfJoint;
use toml::Value;

use crate::cell::units;
use crate::draft::Draft;
use crate::files::SETTINGS;
use crate::joint::{default_resolution, resolution_key};
use crate::schema::{FORMAT, JointTable, LimitsTable};

const ABOUT_JOINTS: &str = "
# Job limits are what the planner plans to; exceeding them is a violation. Hard limits are the
# machine's, and come from the URDF unless they are narrowed here. Braking may use 1.5 times the
# job's acceleration and 3 times its jerk, within the URDF's limits: confirm that the arm can.
# The drives' values are defaults that no file gave. Set them before you move a real arm.";

const ABOUT_GEOMETRY: &str = "
# The arm's body is not guarded until there is a [geometry] table or a [[zone]].
# [geometry]                   # keeps the URDF's collision shapes clear of each other
# tool-speed = 2.0             # m/s
#
# [[zone]]
# name = \"the wall\"
# keep = \"out\"                 # or \"in\"; or instead a speed in m/s, for a slow zone
# box = [0.2, 4.0, 3.0]        # or a radius, with a length for a cylinder; or plane = true
# xyz = [2.5, 0.0, 1.5]        # its centre
";

impl Display for Draft<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "# An Armwarden cell. Run `armwarden check` on this file after every change.")?;
        writeln!(f, "# Values are in SI units (rad, m, s, kg, N m) unless their key names another.")?;
        writeln!(f, "format = {FORMAT}\nname = {}", Value::from(self.name))?;
        line(f, "cycle-ms = 4", "the period of setpoints and of the drives' SYNC")?;

        writeln!(f, "\n[robot]\nurdf = {}", Value::from(format!("{}.urdf", self.name)))?;
        line(f, &format!("kinematic-only = {}", self.kinematic_only), "true: no torque is checked")?;
        line(f, "base-xyz = [0.0, 0.0, 0.0]", "where the URDF's root link stands; gravity is along -z")?;
        line(f, "base-rpy = [0.0, 0.0, 0.0]", "its roll, pitch and yaw")?;
        line(f, "# tip = \"tool0\"", "the link that stands for the tool; by default the last that moves")?;

        if !self.locked.is_empty() {
            writeln!(
                f,
                "\n# These joints are not supervised. The model takes them to stand still here.\n[locked]"
            )?;
        }
        for joint in &self.locked {
            let position = joint.range.map_or(0.0, |(lower, upper)| lower.max(0.0).min(upper));
            let reason = if joint.mimics.is_some() { "it mimics another joint" } else { "it was not listed" };
            line(f, &format!("{} = {position:?}", Value::from(joint.name.as_str())), reason)?;
        }

        writeln!(f, "{ABOUT_JOINTS}")?;
        for (node, (table, stated)) in (1..).zip(&self.joints) {
            joint(f, node, table, stated)?;
        }
        f.write_str(SETTINGS)?;
        f.write_str(ABOUT_GEOMETRY)
    }
}

fn joint(f: &mut Formatter, node: u8, table: &JointTable, stated: &UrdfJoint) -> fmt::Result {
    let (unit, effort_unit) = units(stated.kind);
    writeln!(f, "\n[[joint]]\nname = {}", Value::from(table.name.as_str()))?;
    limits(f, "job", table.job, unit)?;
    limits(f, "hard", table.hard, unit)?;
    if let Some(effort) = table.effort {
        line(f, &format!("effort = {effort:?}"), effort_unit)?;
    }
    writeln!(f, "drive.node = {node}")?;
    let resolution = format!("drive.{} = {}", resolution_key(stated.kind), default_resolution(stated.kind));
    line(f, &resolution, "negative if the drive counts against the URDF's axis")?;
    line(f, "drive.zero-counts = 0", "the count at the URDF's zero")?;
    line(f, "# drive.brake-time-ms = 80", "without a brake, the joint keeps its torque in every stop")?;
    // Once is enough to show the keys that are seldom set.
    if node == 1 {
        line(f, "# drive.rated-effort = 500.0", "what the drive reports as 1000: half the effort")?;
        line(f, "# drive.lag-ms = 20", "how long feedback trails the setpoint: 3 cycles + 8 ms")?;
        line(f, "# drive.following-error = 0.01", "how far it may stray from that: 0.01 rad or 0.002 m")?;
        line(f, "# rotor-inertia = 0.0", "the motor's, times the gear ratio squared")?;
        line(f, "# elastic.gear = 1.0e7", "its stiffness; a link's comes from `modulus` and `section`")?;
        line(f, "# coulomb-friction = 0.0", "by default the URDF's friction")?;
        line(f, "# viscous-friction = 0.0", "by default the URDF's damping")?;
    }
    Ok(())
}

fn limits(f: &mut Formatter, table: &str, limits: LimitsTable, unit: &str) -> fmt::Result {
    for ((key, value), per_time) in limits.entries().into_iter().zip(["", "", "/s", "/s^2", "/s^3"]) {
        if let Some(value) = value {
            line(f, &format!("{table}.{key} = {value:?}"), &format!("{unit}{per_time}"))?;
        }
    }
    Ok(())
}

fn line(f: &mut Formatter, setting: &str, comment: &str) -> fmt::Result {
    writeln!(f, "{setting:<30} # {comment}")
}
