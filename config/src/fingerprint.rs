//! A hash of what a cell means.
//!
//! Structs are taken apart without `..`, so that a new field cannot be forgotten here.

use std::time::Duration;

use armwarden_canbridge::family::{Access, DriveProfile, Pinned};
use armwarden_dynamics::geometry::{Hierarchy, Region};
use armwarden_dynamics::{Assembly, JointKind, JointSetup, Model, Payload};
use armwarden_supervisor::CellSettings;
use sha2::{Digest, Sha256};

use crate::{Accessory, CellZone, Geometry, Part, PartShape, Spring, ToText, ZoneRule};
use crate::{Cell, Drive, DriveSettings, GuardSettings, Joint, Limits, NetworkSettings, PlannerSettings};

pub(crate) fn fingerprint(cell: &Cell, assembly: &Assembly, ramp_time: Duration) -> String {
    let Cell {
        settings,
        name,
        source,
        stated_model: _,
        tip,
        payload: _,
        devices: _,
        network,
        monitors,
        locked: _,
        waive,
        gaps: _,
        guesses: _,
        provenance: _,
        loosening: _,
        fingerprint: _,
        stated_fingerprint: _,
    } = cell;
    let CellSettings {
        model: _,
        heavier_model: _,
        tool: _,
        parts,
        kinematic_only,
        cycle,
        joints,
        accessories,
        guard,
        planner,
        drives,
        geometry,
        safeguards,
        job: _,
        learned: _,
    } = settings;
    let mut hash = Hash::default();
    // A checkout or an editor on another system may change a file's line ends and byte order mark.
    let urdf: Vec<_> = source.urdf.trim_start_matches('\u{feff}').lines().collect();
    hash.text(&urdf.join("\n")).text(name).text(tip);
    hash.numbers([*kinematic_only]).times([*cycle, ramp_time]).count(joints.len());
    joints.iter().for_each(|joint| hash.joint(joint));
    hash.assembly(assembly);
    hash.settings(guard, planner, drives);
    hash.network(network);
    hash.plain(monitors);
    parts.iter().for_each(|part| hash.part(part));
    for Accessory { name, settings, release } in accessories {
        hash.text(name).plain(settings).numbers([*release as u8]);
    }
    geometry.iter().for_each(|geometry| hash.geometry(geometry));
    if !safeguards.is_empty() {
        hash.plain(safeguards);
    }
    if *waive != Default::default() {
        hash.plain(waive);
    }
    hash.hex()
}

impl Cell {
    /// This cell, with a fingerprint that covers what it has learned.
    pub(crate) fn fingerprinted(self) -> Self {
        let (model, job) =
            (self.learned.as_ref().map(|it| it.to_text()), self.job.as_ref().map(|it| it.to_text()));
        let chain = |so_far: String, text: String| {
            let mut hash = Hash::default();
            hash.text(&so_far).text(&text);
            hash.hex()
        };
        let learned = [model, job].into_iter().flatten().chain(self.source.detectors.clone());
        Self { fingerprint: learned.fold(self.stated_fingerprint.clone(), chain), ..self }
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    Hash(Sha256::new_with_prefix(bytes)).hex()
}

/// Stored thresholds carry this, so it must never change for the same arm. Values are rounded to a
/// millionth, far above the last bits in which two versions of the arithmetic might differ.
pub(crate) fn arm_fingerprint(cell: &Cell, model: &Model) -> String {
    let mut hash = Hash::default();
    let rounded = |value: &f64| (value * 1e6).round();
    for body in model.bodies() {
        hash.text(&cell.joints[body.joint].name)
            .count(body.joint)
            .numbers([body.kind == JointKind::Prismatic]);
        hash.numbers(body.placement.to_matrix().iter().chain(&body.centre).chain([&body.mass]).map(rounded));
    }
    hash.text(&cell.tip);
    hash.hex()
}

/// Takes values in one byte order, and lists after their length, so that no two cells look alike.
#[derive(Default)]
struct Hash(Sha256);

impl Hash {
    fn hex(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn joint(&mut self, Joint { name, kind: _, hard, job, effort, stiffness, home, drive }: &Joint) {
        for &Limits { lower, upper, speed, acceleration, jerk } in [hard, job] {
            self.numbers([lower, upper, speed, acceleration, jerk]);
        }
        let Drive {
            node,
            counts_per_unit,
            speed_unit,
            zero_counts,
            rated_effort,
            lag,
            following_error,
            position_uncertainty,
            brake_time,
            spring,
        } = *drive;
        self.text(name).numbers([node.into(), zero_counts]);
        self.numbers([*effort, *stiffness, counts_per_unit, speed_unit, rated_effort, following_error]);
        self.plain(&spring.map(|Spring { motor, kp, kd }| (motor, kp, kd)));
        self.times([lag, brake_time.unwrap_or_default()]);
        if position_uncertainty > 0.0 {
            self.text("position-uncertainty").numbers([position_uncertainty]);
        }
        home.iter().for_each(|&home| _ = self.text("home").numbers([home]));
    }

    fn assembly(&mut self, Assembly { joints, locked, base, payload }: &Assembly) {
        for JointSetup { name: _, rotor_inertia, coulomb_friction, viscous_friction } in joints {
            self.numbers([*rotor_inertia, *coulomb_friction, *viscous_friction]);
        }
        self.count(locked.len()).numbers(locked.iter().map(|(_, position)| *position));
        self.numbers(base.translation.vector.iter().chain(&base.rotation.coords).copied());
        self.numbers([payload.is_some()]);
        payload.iter().for_each(|payload| self.payload(payload));
    }

    fn payload(&mut self, Payload { link, mass, centre, inertia }: &Payload) {
        self.text(link).numbers([mass].into_iter().chain(centre).chain(inertia).copied());
    }

    fn part(&mut self, Part { name, load, pick, place, reach }: &Part) {
        self.text(name).numbers([*reach]).count(pick.len()).count(place.len());
        self.numbers(pick.iter().chain(place).flat_map(|station| station.iter().copied())).payload(load);
    }

    fn settings(&mut self, guard: &GuardSettings, planner: &PlannerSettings, drives: &DriveSettings) {
        let GuardSettings {
            alarm_after,
            stop_after,
            window,
            window_violations,
            hold_deviation,
            effort_margin,
            ringing,
            damping,
        } = *guard;
        self.numbers([alarm_after, stop_after, window, window_violations]).numbers([
            hold_deviation,
            effort_margin,
            ringing,
            damping,
        ]);

        let PlannerSettings {
            bus,
            input,
            tolerance,
            trajectories,
            synchronised,
            buffer,
            jitter,
            silence,
            approach_speed,
            gains,
            access: Access { allow_writes, layout },
        } = planner;
        self.text(bus).numbers([*synchronised]).times([*buffer, *silence]);
        self.plain(&(jitter, approach_speed, gains, allow_writes, layout));
        // A cell that takes only exact setpoints keeps the fingerprint that an integrator has pinned.
        if (*input, *tolerance, *trajectories) != Default::default() {
            self.plain(&(input, tolerance, trajectories));
        }

        let DriveSettings {
            bus,
            ring,
            standby,
            bitrate,
            supervisor_node,
            watchdog,
            feedback_timeout,
            torque,
            mode,
            feed_forward,
            fd,
            times_out,
            pinned,
            profiles,
        } = drives;
        // A cell that says nothing of these keeps the fingerprint that an integrator has pinned.
        if ring.is_some() || !standby {
            self.plain(&(ring, standby));
        }
        // Which makers have a profile is up to the release, and no part of the cell.
        let profiles = profiles.iter().map(|it| DriveProfile { other_vendors: Vec::new(), ..it.clone() });
        for numbered in profiles.enumerate().filter(|(_, it)| *it != DriveProfile::default()) {
            self.plain(&numbered);
        }
        let pinned: Vec<_> =
            pinned.iter().map(|Pinned { node, object, value }| (node, object, value)).collect();
        self.plain(&(mode, feed_forward, fd, times_out, pinned));
        self.text(bus)
            .numbers([*bitrate, (*supervisor_node).into(), (*torque).into()])
            .times([*watchdog, *feedback_timeout]);
    }

    /// The convex pieces stand for the shapes and meshes, since they are what the guard uses.
    fn geometry(&mut self, geometry: &Geometry) {
        let Geometry { solids: _, links, collision, parts, zones, elbow, speeds } = geometry;
        let body = |number: Option<usize>| number.map_or(-1.0, |number| number as f64);
        let of_parts =
            parts.iter().flatten().map(|PartShape { collision, body, .. }| (collision, Some(*body)));
        for (collision, number) in links.keys().map(|&number| (collision, number)).chain(of_parts) {
            let pieces: Vec<_> = collision.solids(number).iter().flat_map(Hierarchy::pieces).collect();
            self.numbers([body(number)]).count(pieces.len()).count(collision.pairs().count());
            for piece in pieces {
                self.count(piece.vertices().len()).numbers([piece.padding()]);
                self.numbers(piece.vertices().flat_map(|vertex| vertex.data.0[0]));
            }
        }
        self.count(collision.pairs().count())
            .numbers(collision.pairs().flat_map(|(one, other)| [Some(one), other].map(body)));
        for CellZone { name, zone, rule, bodies, loads } in zones {
            let shape = match zone.region() {
                Region::Box { size } => size,
                Region::Below => [0.0; 3],
                Region::Sphere { radius } => [radius, 0.0, 0.0],
                Region::Cylinder { radius, length } => [radius, length, 0.0],
            };
            let rule = match *rule {
                ZoneRule::KeepOut => -1.0,
                ZoneRule::Watched => -2.0,
                ZoneRule::KeepIn => 0.0,
                ZoneRule::Slow(speed) => speed,
            };
            self.text(name)
                .numbers(shape)
                .numbers([rule, loads.0.into()])
                .numbers(zone.pose().to_matrix().iter().copied());
            self.count(bodies.len()).numbers(bodies.iter().map(|&body| body as f64));
        }
        let elbow = elbow
            .iter()
            .flat_map(|link| [body(link.body())].into_iter().chain(link.pose().translation.vector.data.0[0]));
        self.numbers(*speeds).numbers(elbow);
    }

    fn network(&mut self, NetworkSettings { watch, interfaces, block, protect }: &NetworkSettings) {
        self.numbers([*watch, *block]).count(interfaces.len()).count(protect.len());
        let hosts = protect.iter().map(ToString::to_string);
        interfaces.iter().cloned().chain(hosts).for_each(|name| _ = self.text(&name));
    }

    fn numbers(&mut self, values: impl IntoIterator<Item: Into<f64>>) -> &mut Self {
        // Adding zero turns -0 into 0.
        values.into_iter().for_each(|value| self.0.update((value.into() + 0.0).to_le_bytes()));
        self
    }

    /// Takes data that holds no infinity.
    fn plain(&mut self, data: &impl serde::Serialize) -> &mut Self {
        self.text(&serde_json::to_string(data).expect("its keys are text"))
    }

    fn times(&mut self, times: [Duration; 2]) -> &mut Self {
        self.numbers(times.map(|time| time.as_nanos() as f64))
    }

    fn count(&mut self, count: usize) -> &mut Self {
        self.numbers([count as f64])
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.count(text.len()).0.update(text);
        self
    }
}
