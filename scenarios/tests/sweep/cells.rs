//! Random cells: every public arm and the presets' arms, in any mode, at any cycle, with what an installation may add.

use std::f64::consts::PI;
use std::fmt::Write;

use armwarden_config::{Cell, CellError, Source};
use armwarden_dynamics::{Assembly, JointKind, MAX_JOINTS, Model, Urdf};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Random;
use toml::{Table, Value};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data/urdf");
/// A list of its own, since one more preset would give every number another cell, and the results cite those numbers.
pub const PRESETS: [&str; 4] = ["heavy7", "heavy7-job", "heavy7-room", "openarm"];
/// These state no usable masses or no efforts, so only their motion can be checked.
const KINEMATIC: [&str; 4] = ["irb6640_no_inertials", "kr210_l150", "kr300_ultra_150kg", "schunk_lwa4d"];
/// These are light enough for MIT-type drives.
const LIGHT: [&str; 2] = ["kinova_gen3", "openarm_v10"];

pub struct Drawn {
    pub arm: String,
    pub mode: &'static str,
    /// All that was drawn, in words.
    pub about: String,
    pub cell: Result<Cell, CellError>,
}

/// The presets' names, and then those of the public arms.
pub fn arms() -> Vec<String> {
    let files = std::fs::read_dir(FOLDER).expect("the shared data").map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> =
        files.filter_map(|name| Some(name.to_str()?.strip_suffix(".urdf")?.to_owned())).collect();
    names.sort();
    PRESETS.iter().map(|&name| name.to_owned()).chain(names).collect()
}

/// The arms take turns, and all else comes from the number.
pub fn draw(number: u64) -> Drawn {
    let (arms, random) = (arms(), &mut Random::seed_from_u64(number));
    let arm = arms[number as usize % arms.len()].clone();
    let is_preset = PRESETS.contains(&&*arm);
    let mode = match &*arm {
        "openarm" => "mit",
        arm if LIGHT.contains(&arm) && random.random_bool(0.4) => "mit",
        arm if KINEMATIC.contains(&arm) => ["csp", "ip", "csv"].choose(random).unwrap(),
        _ => ["csp", "csp", "ip", "csv", "cst", "cst"].choose(random).unwrap(),
    };
    // Classic CAN holds no cycle under 4 ms, so such a cell can only be refused. A few are drawn all the same.
    let cycles: &[f64] = match mode {
        "mit" => &[1.0, 2.0, 4.0, 10.0, 20.0],
        _ if random.random_bool(0.02) => &[1.0, 2.0],
        "cst" => &[4.0, 4.0, 5.0, 8.0, 10.0],
        _ => &[4.0, 4.0, 5.0, 8.0, 10.0, 16.0, 20.0],
    };
    let cycle = *cycles.choose(random).unwrap();
    let source = match is_preset {
        true => Source { model: None, job: None, ..Cell::preset(&arm).unwrap().source },
        false => describe(&arm, mode, random),
    };
    let mut file: Table = source.toml.parse().unwrap();
    let mut about = format!("{arm} in {mode} at {cycle} ms");
    file.insert("cycle-ms".into(), cycle.into());
    table(&mut file, "drives").insert("mode".into(), mode.into());
    if cycle == 1.0 {
        file.remove("accessory");
    }

    let counts = (mode != "mit" && random.random_bool(0.3)).then(|| 1_i64 << random.random_range(14..=19));
    let lag = random.random_bool(0.3).then(|| (2.0 * cycle + random.random_range(6.0..60.0)).round());
    for joint in file["joint"].as_array_mut().unwrap() {
        let drive = table(joint.as_table_mut().unwrap(), "drive");
        if let Some(counts) = counts.filter(|_| !drive.contains_key("counts-per-metre")) {
            drive.insert(
                "counts-per-turn".into(),
                if random.random_bool(0.3) { -counts } else { counts }.into(),
            );
        }
        drive.extend(lag.map(|lag| ("lag-ms".into(), lag.into())));
    }
    about += &counts.map_or(String::new(), |counts| format!(", {counts} counts"));
    about += &lag.map_or(String::new(), |lag| format!(", a lag of {lag} ms"));
    // The room's zones are laid out for an upright arm.
    if arm != "heavy7-room" && random.random_bool(0.3) {
        let tilt = if random.random_bool(0.3) { PI } else { random.random_range(0.05..0.6) };
        table(&mut file, "robot")
            .insert("base-rpy".into(), vec![tilt, 0.0, random.random_range(-PI..PI)].into());
        write!(about, ", tilted by {tilt:.2}").unwrap();
    }
    if !KINEMATIC.contains(&&*arm) && random.random_bool(0.5) {
        let urdf = Urdf::parse(&source.urdf).unwrap();
        let weight: f64 =
            Model::new(&urdf, &Assembly::rigid(&urdf)).unwrap().bodies().iter().map(|it| it.mass).sum();
        let (mass, offset) = (weight * random.random_range(0.01..0.1), 0.02 * weight.cbrt());
        let inertia = 0.5 * mass * offset * offset;
        let payload = table(&mut file, "payload");
        payload.insert("mass".into(), mass.into());
        payload.insert(
            "centre".into(),
            Vec::from_iter((0..3).map(|_| offset * random.random_range(-0.5..0.5))).into(),
        );
        payload.insert("inertia".into(), vec![inertia, 0.0, 0.0, inertia, 0.0, inertia].into());
        write!(about, ", with {mass:.1} kg").unwrap();
    }
    Drawn { arm, mode, about, cell: Cell::from_source(Source { toml: file.to_string(), ..source }) }
}

fn table<'a>(parent: &'a mut Table, key: &str) -> &'a mut Table {
    parent.entry(key).or_insert(Value::Table(Table::new())).as_table_mut().unwrap()
}

/// A cell for a public arm, much as `init` writes one from a limits file.
fn describe(arm: &str, mode: &str, random: &mut Random) -> Source {
    let text = std::fs::read_to_string(format!("{FOLDER}/{arm}.urdf")).unwrap();
    let urdf = Urdf::parse(&text).unwrap();
    let model = Model::new(&urdf, &Assembly::rigid(&urdf)).unwrap();
    let is_heavy = model.bodies().iter().map(|body| body.mass).sum::<f64>() > 200.0 || arm.starts_with("irb");
    let inertia = model.mass_matrix(&[0.3; MAX_JOINTS]);
    let (has_jerk, has_motors, has_brakes) =
        (random.random(), random.random(), mode != "mit" && random.random_bool(0.7));
    let (room, quickness) = (*[1.0, 1.1, 1.25].choose(random).unwrap(), random.random_range(0.5..1.5));

    let kinematic = KINEMATIC.contains(&arm);
    let mut toml = format!(
        "format = 1\nname = 'drawn'\nrobot = {{ urdf = 'arm.urdf', kinematic-only = {kinematic} }}\n"
    );
    toml += if mode == "mit" { "drives = { fd = true, on-exit = 'hold' }\n" } else { "" };
    let driven = urdf
        .moving_joints()
        .iter()
        .enumerate()
        .filter(|(_, it)| it.mimics.is_none() && !it.name.contains("finger"));
    for (j, joint) in driven.filter(|(_, it)| !it.name.contains("cylinder") && !it.name.contains("piston")) {
        let (speed, effort) = (joint.speed.unwrap_or(1.5).min(3.2), joint.effort.unwrap_or(f64::INFINITY));
        let acceleration: f64 = quickness * if is_heavy { 0.8 } else { 3.0 } * if j < 3 { 1.0 } else { 2.5 };
        let acceleration = acceleration.min(joint.acceleration.unwrap_or(f64::INFINITY) / 1.5);
        let jerk = |factor: f64| {
            if has_jerk { format!(", jerk = {}", factor * acceleration) } else { String::new() }
        };
        let range = if joint.range.is_none() && (mode == "mit" || !joint.continuous) {
            ", lower = -3, upper = 3"
        } else {
            ""
        };
        writeln!(toml, "[[joint]]\nname = '{}'", joint.name).unwrap();
        writeln!(toml, "job = {{ speed = {}, acceleration = {acceleration}{} }}", speed / room, jerk(10.0))
            .unwrap();
        writeln!(
            toml,
            "hard = {{ speed = {speed}, acceleration = {}{}{range} }}",
            1.5 * acceleration,
            jerk(30.0)
        )
        .unwrap();
        let rotor = 0.3 * inertia[(j, j)] + 0.002 * effort;
        if (has_motors || mode == "mit") && !kinematic {
            writeln!(
                toml,
                "rotor-inertia = {rotor}\ncoulomb-friction = {0}\nviscous-friction = {0}",
                0.01 * effort
            )
            .unwrap();
        }
        if mode == "mit" {
            let (kp, kd) = (2.0 * effort, (0.12 * effort).min(5.0));
            writeln!(
                toml,
                "drive = {{ ranges = [12.5, 30, {}], kp = {kp}, kd = {kd}, following-error = 0.03 }}",
                1.2 * effort
            )
            .unwrap();
        } else if joint.kind == JointKind::Prismatic {
            toml += "drive.counts-per-metre = 1e6\n";
        }
        toml += if has_brakes { "drive.brake-time-ms = 60\n" } else { "" };
    }
    Source { toml, urdf: text, ..Source::default() }
}
