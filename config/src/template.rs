//! The commented `cell.toml` that `init` writes for a user's arm.

use std::fmt::{self, Display, Formatter};

use armwarden_canbridge::canopen::may_pin;
use armwarden_dynamics::{JointKind, UrdfJoint};
use toml::Value;

use crate::draft::Draft;
use crate::drives::pdo_name;
use crate::files::SETTINGS;
use crate::joint::{default_resolution, resolution_key};
use crate::schema::{FORMAT, JointTable, LimitsTable};
use crate::wiring::{Node, Wiring};
use armwarden_supervisor::settings::units;

/// In rad. It lets through the splines that ros2_control makes of MoveIt's time-optimal plans.
const TOLERANCE: f64 = 0.01;

const ABOUT_JOINTS: &str = "
# Job limits are what the planner plans to; exceeding them is a violation. Hard limits are the
# machine's, and come from the URDF unless they are narrowed here. Braking may use 1.5 times the
# job's acceleration and 3 times its jerk, within the URDF's limits: confirm that the arm can.
# A drive's values that no file gave are defaults. Set them, and prove them with `armwarden commission`:
# `run` takes no default for counts, zero or brake, unless the joint has `drive.confirmed = true`.";

const ABOUT_ZONES: &str = "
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
        self.wiring
            .notes
            .iter()
            .try_for_each(|note| writeln!(f, "# Note: {}", note.replace(char::is_control, " ")))?;
        writeln!(f, "format = {FORMAT}\nname = {}", Value::from(self.name))?;
        let cycle_ms = self.wiring.cycle.map_or(4.0, |cycle| cycle.as_micros() as f64 / 1e3);
        line(f, &format!("cycle-ms = {cycle_ms}"), "the period of setpoints and of the drives' SYNC")?;

        writeln!(f, "\n[robot]\nurdf = {}", Value::from(format!("{}.urdf", self.name)))?;
        line(f, &format!("kinematic-only = {}", self.kinematic_only), "true: no torque is checked")?;
        line(f, "base-xyz = [0.0, 0.0, 0.0]", "where the URDF's root link stands; gravity is along -z")?;
        line(f, "base-rpy = [0.0, 0.0, 0.0]", "its roll, pitch and yaw")?;
        if let Some(tip) = &self.tip {
            line(f, &format!("tip = {}", Value::from(tip.as_str())), "the link that stands for the tool")?;
        }

        let locked: Vec<_> = self.locked.iter().filter(|joint| joint.mimics.is_none()).collect();
        if !locked.is_empty() {
            writeln!(
                f,
                "\n# These joints are not supervised. The model takes them to stand still here.\n[locked]"
            )?;
        }
        for joint in locked {
            let position = joint.range.map_or(0.0, |(lower, upper)| lower.max(0.0).min(upper));
            line(f, &format!("{} = {position:?}", Value::from(joint.name.as_str())), "it was not listed")?;
        }

        writeln!(f, "{ABOUT_JOINTS}")?;
        for (j, ((table, stated), node)) in self.joints.iter().zip(&self.wiring.nodes).enumerate() {
            joint(f, j == 0, node, table, stated)?;
        }
        settings(f, &self.wiring)?;
        geometry(f, self)?;
        f.write_str(ABOUT_ZONES)
    }
}

fn geometry(f: &mut Formatter, draft: &Draft) -> fmt::Result {
    writeln!(f)?;
    let off = if draft.guards_body { "" } else { "# " };
    if !draft.guards_body {
        writeln!(f, "# The arm's body is not guarded until there is a [geometry] table or a [[zone]].")?;
    }
    line(f, &format!("{off}[geometry]"), "keeps the URDF's collision shapes clear of each other")?;
    if let Some(name) = &draft.srdf {
        line(
            f,
            &format!("{off}srdf = {}", Value::from(name.as_str())),
            "the pairs that it disables are not checked",
        )?;
    }
    if !draft.may_touch.is_empty() {
        line(f, &format!("{off}may-touch = ["), "these links are NOT kept apart")?;
        draft
            .may_touch
            .iter()
            .try_for_each(|group| writeln!(f, "{off}    {},", Value::from(group.clone())))?;
        writeln!(f, "{off}]")?;
    }
    line(f, "# tool-speed = 2.0", "m/s")
}

/// The default settings, with what the drives' files have changed of them.
fn settings(f: &mut Formatter, wiring: &Wiring) -> fmt::Result {
    let allowed: Vec<_> = wiring.allow_writes.iter().map(ToString::to_string).collect();
    let changes = [
        ("tolerance", Some(TOLERANCE.to_string())),
        ("trajectories", Some(true.to_string())),
        ("synchronised", Some((!wiring.unsynchronised).to_string())),
        ("allow-writes", Some(format!("{allowed:?}"))),
        ("mode", Some(format!("{:?}", wiring.mode.name()))),
        ("bitrate", wiring.bitrate.map(|bitrate| bitrate.to_string())),
        ("torque", Some((!wiring.no_torque).to_string())),
        ("supervisor-node", Some(wiring.supervisor_node.to_string())),
    ];
    for text in SETTINGS.lines() {
        let change = changes.iter().find(|(key, _)| text.starts_with(&format!("{key} = ")));
        match (change, text.split_once(" # ")) {
            (Some((key, Some(value))), Some((_, comment))) => line(f, &format!("{key} = {value}"), comment)?,
            _ => writeln!(f, "{text}")?,
        }
        if text.starts_with("supervisor-node") {
            pinned(f, wiring)?;
        }
    }
    let Some(layout) = &wiring.layout else { return Ok(()) };
    writeln!(
        f,
        "\n# What the planner finds until it maps others. An entry is an index, a sub-index and a length in bits."
    )?;
    writeln!(f, "[planner.pdo]")?;
    layout.used().try_for_each(|(slot, mapping)| {
        let entries: Vec<_> =
            mapping.entries.iter().map(|it| format!("0x{:04X}_{:04X}", it.0 >> 16, it.0 & 0xFFFF)).collect();
        writeln!(
            f,
            "{} = {{ transmission = {}, mapping = [{}] }}",
            pdo_name(slot),
            mapping.transmission,
            entries.join(", ")
        )
    })
}

fn pinned(f: &mut Formatter, wiring: &Wiring) -> fmt::Result {
    let withheld: Vec<_> = wiring.withheld.iter().filter(|(object, ..)| may_pin(*object)).collect();
    if withheld.is_empty() {
        return Ok(());
    }
    writeln!(
        f,
        "# The master writes these, and is refused. Look each up in the drive's manual. If its value is right, take"
    )?;
    writeln!(
        f,
        "# away its `#`: the supervisor then sets it, and the master may write that value and no other.\npinned = ["
    )?;
    for (object, value, nodes) in withheld {
        let each: Vec<_> = nodes.iter().map(|node| format!("node = {node}, ")).collect();
        for node in if nodes.len() == wiring.nodes.len() { vec![String::new()] } else { each } {
            writeln!(
                f,
                "    # {{ {node}object = \"{object}\", bytes = {}, value = {} }},",
                value.size(),
                value.signed()
            )?;
        }
    }
    writeln!(f, "]")
}

fn joint(
    f: &mut Formatter,
    is_first: bool,
    node: &Node,
    table: &JointTable,
    stated: &UrdfJoint,
) -> fmt::Result {
    let (unit, effort_unit) = units(stated.kind);
    writeln!(f, "\n[[joint]]\nname = {}", Value::from(table.name.as_str()))?;
    limits(f, "job", table.job, unit)?;
    limits(f, "hard", table.hard, unit)?;
    if let Some(effort) = table.effort {
        line(f, &format!("effort = {effort:?}"), effort_unit)?;
    }
    if let Some(home) = table.home {
        line(f, &format!("home = {home:?}"), &format!("{unit}, in the home pose"))?;
    }
    writeln!(f, "drive.node = {}", node.id)?;
    node.device.iter().try_for_each(|it| writeln!(f, "drive.device = {}", Value::from(it.name.as_str())))?;
    let [position, speed] = node.scales;
    let units = if stated.kind == JointKind::Revolute { std::f64::consts::TAU } else { 1.0 };
    let counts =
        position.map_or(default_resolution(stated.kind), |scale| (1e3 * scale * units).round() / 1e3);
    let resolution = format!("drive.{} = {counts}", resolution_key(stated.kind));
    line(f, &resolution, "negative if the drive counts against the URDF's axis")?;
    if let Some((position, speed)) = position.zip(speed) {
        line(
            f,
            &format!("drive.speed-unit = {:?}", (position / speed).abs()),
            "counts a second for a speed of 1",
        )?;
    }
    line(f, &format!("drive.zero-counts = {}", node.zero), "the count at the URDF's zero")?;
    line(f, "# drive.brake-time-ms = 80", "without a brake, the joint keeps its torque in every stop")?;
    let straying = "how far it may stray from its lagged setpoint";
    match table.drive.following_error {
        Some(error) => {
            line(f, &format!("drive.following-error = {error:?}"), &format!("{unit}: {straying}"))?
        }
        None if is_first => {
            line(f, "# drive.following-error = 0.01", &format!("{straying}: 0.01 rad or 0.002 m"))?
        }
        None => {}
    }
    // Once is enough to show the keys that are seldom set.
    if is_first {
        line(f, "# drive.rated-effort = 500.0", "what the drive reports as 1000: half the effort")?;
        line(f, "# drive.lag-ms = 20", "how long feedback trails the setpoint: 3 cycles + 8 ms")?;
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
