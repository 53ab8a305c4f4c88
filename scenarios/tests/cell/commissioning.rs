//! Drives that their cell knows nothing of are measured, with a simulated operator.

use std::collections::VecDeque;
use std::f64::consts::TAU;
use std::sync::Arc;

use armwarden_canbridge::Frame;
use armwarden_commissioning::{Findings, Question, Site, measure};
use armwarden_config::{Cell, Description, Origin, Source, init};
use armwarden_dynamics::per_joint;
use armwarden_scenarios::drives::Task;
use armwarden_scenarios::{Guarding, Job, Plant, Script, Search, TrueArm, World};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::{edited, heavy7, room, run, script};

const SAG: f64 = 0.003;
/// In degrees.
const ACCURACY: f64 = 0.1;

/// The arm, and an operator who reads it no better than stated.
struct Workshop {
    plant: Plant,
    random: ChaCha8Rng,
    answer: Option<String>,
    /// Where each joint was when it was first read.
    first_seen: [Option<f64>; 7],
    questions: usize,
    /// What the operator types for a reading.
    misreads: fn(f64) -> f64,
}

impl Workshop {
    fn new(arm: &TrueArm) -> Self {
        let mut plant = arm.plant(&arm.cell.home(), arm.seed);
        plant.start(&mut drop);
        let (random, (answer, first_seen, questions)) =
            (ChaCha8Rng::seed_from_u64(arm.seed), Default::default());
        Self { plant, random, answer, first_seen, questions, misreads: |reading| reading }
    }
}

impl Site for Workshop {
    fn cycle(
        &mut self,
        frames: Vec<Frame>,
        answer: &mut dyn FnMut(&Frame) -> Vec<Frame>,
    ) -> anyhow::Result<()> {
        let (mut underway, began) = (VecDeque::from(frames), self.plant.time());
        while let Some(frame) = underway.pop_front() {
            self.plant.handle_frame(&frame, &mut |reply| underway.extend(answer(&reply)));
        }
        if self.plant.time() == began {
            self.plant.host_is_down();
            self.plant.idle(&mut |reply| _ = answer(&reply));
        }
        Ok(())
    }

    fn ask(&mut self, question: Question, _: &str) {
        self.questions += 1;
        let degrees = |j: usize| self.plant.mechanism().q()[j].to_degrees();
        self.answer = Some(match question {
            Question::PositionIfMoved(j) if (degrees(j) - self.first_seen[j].unwrap()).abs() < 0.5 => {
                String::new()
            }
            Question::Position(j) | Question::PositionIfMoved(j) => {
                self.first_seen[j].get_or_insert(degrees(j));
                let reading = degrees(j) + self.random.random_range(-ACCURACY..ACCURACY);
                format!("{}°", (self.misreads)(reading))
            }
            Question::Brake(_) => "80 ms".into(),
            Question::Accuracy(_) | Question::StandClear | Question::Supported | Question::LetGo => {
                String::new()
            }
        });
    }

    fn answer(&mut self) -> anyhow::Result<Option<String>> {
        Ok(self.answer.take())
    }

    fn tell(&mut self, _: &str) {}
}

/// What `init` makes of heavy7's URDF and its limits, with the zones of its room.
fn from_init() -> Cell {
    let (folder, room) = (tempfile::tempdir().unwrap(), room());
    let limits = room.joints.iter().map(|joint| {
        let (name, speed, acceleration) = (&joint.name, joint.job.speed, joint.job.acceleration);
        format!("  {name}: {{ has_velocity_limits: true, max_velocity: {speed}, has_acceleration_limits: true, max_acceleration: {acceleration} }}\n")
    });
    let [urdf, yaml] = ["arm.urdf", "limits.yaml"].map(|name| folder.path().join(name));
    std::fs::write(&urdf, &room.source.urdf).unwrap();
    std::fs::write(&yaml, format!("joint_limits:\n{}", limits.collect::<String>())).unwrap();
    let origin = Origin::Urdf(Description { urdf, limits: Some(yaml), ..Description::default() });
    let cell = Cell::load(init(&folder.path().join("cell"), origin).unwrap().path.to_str().unwrap()).unwrap();
    let zones = toml::Table::from_iter([(
        "zone".into(),
        room.source.toml.parse::<toml::Table>().unwrap()["zone"].clone(),
    )]);
    with_toml(&cell, format!("{}\n{zones}", cell.source.toml).replace("ignore = [\"a casting\"]", ""))
}

fn with_toml(cell: &Cell, toml: String) -> Cell {
    Cell::from_source(Source { toml, ..cell.source.clone() }).unwrap()
}

/// `cell`, with these keys of each joint's drive.
fn with_drives(cell: &Cell, mut keys: impl FnMut(usize) -> Vec<(&'static str, toml::Value)>) -> Cell {
    let mut file: toml::Table = cell.source.toml.parse().unwrap();
    for (j, joint) in file["joint"].as_array_mut().unwrap().iter_mut().enumerate() {
        joint["drive"]
            .as_table_mut()
            .unwrap()
            .extend(keys(j).into_iter().map(|(key, value)| (key.into(), value)));
    }
    with_toml(cell, file.to_string())
}

/// Drives with any gear, encoder, sign and zero, which count their speeds in rpm of the motor. The motors and gears have
/// the inertia and friction of heavy7's, of which no URDF knows.
fn unknown_arm(cell: &Cell, seed: u64) -> Arc<TrueArm> {
    let [mut file, geared] = [cell, &heavy7()].map(|it| it.source.toml.parse::<toml::Table>().unwrap());
    for (j, joint) in file["joint"].as_array_mut().unwrap().iter_mut().enumerate() {
        let keys = ["rotor-inertia", "coulomb-friction", "viscous-friction"];
        joint.as_table_mut().unwrap().extend(keys.map(|key| (key.into(), geared["joint"][j][key].clone())));
    }
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let cell = with_drives(&with_toml(cell, file.to_string()), |_| {
        let (encoder, gear) =
            (f64::from(1 << random.random_range(13..=17)), random.random_range(80.0..240.0));
        vec![
            ("counts-per-turn", (encoder * gear * if random.random() { 1.0 } else { -1.0 }).into()),
            ("zero-counts", random.random_range(-50_000_000..50_000_000).into()),
            ("speed-unit", (encoder / 60.0).into()),
            ("acceleration-unit", [1.0, 1.0, 10.0, 0.1][random.random_range(0..4)].into()),
            ("lag-ms", random.random_range(10.0..80.0).into()),
            ("brake-time-ms", 80.into()),
        ]
    });
    Arc::new(TrueArm { cell, seed, sag: SAG })
}

fn measured(cell: &Cell, workshop: &mut Workshop, joints: &[usize]) -> (Cell, Findings) {
    let findings = measure(cell, joints, workshop).unwrap();
    assert_eq!(workshop.plant.ruling().breach, None);
    (with_toml(cell, findings.written_into(&cell.source.toml).unwrap()), findings)
}

/// Commissions an arm, and gives what goes wrong in so many legal `jobs` and `rounds` of the search.
fn commission_and_work(stated: &Cell, seed: u64, jobs: u64, rounds: usize) -> Vec<String> {
    let arm = unknown_arm(stated, seed);
    let mut workshop = Workshop::new(&arm);
    let (cell, findings) = measured(stated, &mut workshop, &[0, 1, 2, 3, 4, 5, 6]);
    assert!(
        findings.are_sound() && cell.guesses().is_empty() && cell.hazards().is_empty(),
        "{findings:#?} {:?}",
        cell.hazards()
    );
    assert!(cell.provenance().iter().all(|it| it.stated.is_empty()));
    println!("seed {seed}: {} questions and {:.0} s of motion", workshop.questions, workshop.plant.time());
    for (j, (ours, theirs)) in cell.joints.iter().zip(&arm.cell.joints).enumerate() {
        for q in [ours.hard.lower, ours.hard.upper] {
            let error = ours.drive.position(theirs.drive.counts(q), q) - q;
            assert!(
                error.abs() <= ours.drive.position_uncertainty,
                "seed {seed}: {error} with {:?}",
                ours.drive
            );
        }
        assert!(
            (ours.drive.speed_unit / theirs.drive.speed_unit - 1.0).abs() < 0.02,
            "{:?}",
            findings.joints[j]
        );
        let units = [&cell, &arm.cell].map(|it| it.drives.profiles[j].acceleration_unit);
        assert!((0.9..=1.02).contains(&(units[0] / units[1])), "seed {seed}: {units:?}");
    }

    let mut job = Script::plain(Job::Random, 10.0);
    job.true_arm = Some(arm.clone());
    let outcomes = (0..jobs)
        .into_par_iter()
        .map(|job_seed| World::new(&cell, &job, Guarding::Full, job_seed).unwrap().run(&mut ()));
    let mut failures: Vec<_> = outcomes.flat_map(|it| it.failures).collect();
    let mut search = Search::new(&cell, seed).on(arm);
    (0..rounds).for_each(|_| _ = search.step().unwrap());
    assert!(search.has_moved());
    failures.extend(search.find().map(|find| find.script));
    failures.into_iter().map(|failure| format!("seed {seed}: {failure}")).collect()
}

#[test]
fn from_init_alone_it_yields_a_cell_that_stops_no_job_and_holds_under_search() {
    assert_eq!(commission_and_work(&from_init(), 0, 4, 1), [""; 0]);
}

/// `SEEDS=20 ROUNDS=20` gives the figures in the docs.
#[test]
#[ignore = "takes a minute"]
fn it_does_so_for_every_seed() {
    let [first, seeds, rounds] = [("FIRST", 1), ("SEEDS", 2), ("ROUNDS", 2)]
        .map(|(name, usual)| std::env::var(name).map_or(usual, |it| it.parse().unwrap()));
    let stated = from_init();
    let failures = (first..first + seeds)
        .into_par_iter()
        .flat_map(|seed| commission_and_work(&stated, seed, 20, rounds as usize));
    assert_eq!(failures.collect::<Vec<_>>(), [""; 0]);
}

fn heavy7_as_stated() -> TrueArm {
    TrueArm { cell: heavy7(), seed: 0, sag: SAG }
}

#[test]
fn a_scale_from_a_data_sheet_is_kept_and_so_are_the_files_comments() {
    let arm = heavy7_as_stated();
    let stated = with_drives(&arm.cell, |j| {
        Vec::from_iter((j == 4).then(|| ("counts-per-turn", (-1_048_576).into())))
    });
    let (cell, _) = measured(&stated, &mut Workshop::new(&arm), &[4]);
    assert!((cell.joints[4].drive.counts_per_unit * TAU - 1_048_576.0).abs() < 1e-6);
    assert!(cell.joints[4].drive.position_uncertainty < 1.1 * ACCURACY.to_radians());

    let (cell, _) = measured(&arm.cell, &mut Workshop::new(&arm), &[6]);
    let changed: Vec<_> =
        cell.source.toml.lines().filter(|line| !arm.cell.source.toml.contains(line)).collect();
    assert!(
        changed.len() == 1 && cell.source.toml.lines().count() == arm.cell.source.toml.lines().count(),
        "{changed:?}"
    );

    // A value that is changed by hand is no longer the measured one.
    let edited = with_drives(&cell, |j| Vec::from_iter((j == 6).then(|| ("lag-ms", 30.into()))));
    assert_eq!([&cell, &edited].map(|it| it.provenance()[6].stated.clone()), [vec![], vec!["lag-ms"]]);
}

#[test]
fn a_slip_of_the_operators_pen_writes_nothing() {
    let arm = heavy7_as_stated();
    let mut workshop =
        Workshop { misreads: |it| if it > 40.0 { it - 10.0 } else { it }, ..Workshop::new(&arm) };
    let error = format!("{:#}", measure(&arm.cell, &[4], &mut workshop).unwrap_err());
    assert!(error.contains("at joint_5") && error.contains("no straight line"), "{error}");
}

#[test]
fn a_drive_that_runs_on_without_its_master_is_found_out_and_stays_a_guess() {
    let arm = heavy7_as_stated();
    let stated = edited(arm.cell.clone(), "[drives]\n", "[drives]\nwatchdog-ms = 20\n");
    let mut workshop = Workshop::new(&arm);
    (0..7).for_each(|j| workshop.plant.drive_mut(j).1.runs_on = true);
    let mut slow = SlowWatchdogs(workshop);
    let findings = measure(&stated, &[6], &mut slow).unwrap();
    assert!(
        findings.joints[0].problem.as_ref().is_some_and(|it| it.contains("does not stop in time")),
        "{findings:#?}"
    );
    let cell = with_toml(&stated, findings.written_into(&stated.source.toml).unwrap());
    assert!(
        cell.guesses().iter().any(|guess| guess.contains("stops-by-itself") && guess.ends_with("joint_7"))
    );
}

/// Drives whose heartbeat time is 500 ms, whatever they are told and say.
struct SlowWatchdogs(Workshop);

impl Site for SlowWatchdogs {
    fn cycle(
        &mut self,
        frames: Vec<Frame>,
        answer: &mut dyn FnMut(&Frame) -> Vec<Frame>,
    ) -> anyhow::Result<()> {
        let retimed = |mut frame: Frame, from: u16, to: u16| {
            if frame.data.len() == 8
                && frame.data[1..4] == [0x16, 0x10, 1]
                && frame.data[4..6] == from.to_le_bytes()
            {
                frame.data[4..6].copy_from_slice(&to.to_le_bytes());
            }
            frame
        };
        let slowed = |frames: Vec<Frame>| frames.into_iter().map(|frame| retimed(frame, 20, 500)).collect();
        self.0.cycle(slowed(frames), &mut |reply| slowed(answer(&retimed(reply.clone(), 500, 20))))
    }

    fn ask(&mut self, question: Question, words: &str) {
        self.0.ask(question, words);
    }

    fn answer(&mut self) -> anyhow::Result<Option<String>> {
        self.0.answer()
    }

    fn tell(&mut self, _: &str) {}
}

/// As drives without speed feed-forward have.
pub fn with_lags(lags: [f64; 2]) -> Cell {
    with_drives(&room().without_model_check(), |j| vec![("lag-ms", lags[usize::from(j >= 3)].into())])
        .without_model_check()
}

/// Someone passes a light curtain whenever the drives have just been put down.
struct Curtain {
    workshop: Workshop,
    was_powered: bool,
    /// It has been passed, and the operator has not been told to stand clear since.
    is_inside: bool,
    passes: u32,
}

impl Site for Curtain {
    fn cycle(
        &mut self,
        frames: Vec<Frame>,
        answer: &mut dyn FnMut(&Frame) -> Vec<Frame>,
    ) -> anyhow::Result<()> {
        let plant = &mut self.workshop.plant;
        let is_powered = plant.demands().any(|demand| demand.task != Task::Off);
        assert!(!(is_powered && self.is_inside) && (0..4).all(|output| !plant.output(output)));
        let passes = std::mem::replace(&mut self.was_powered, is_powered) && !is_powered;
        plant.set_input(0, [!passes; 2]);
        (self.is_inside, self.passes) = (self.is_inside || passes, self.passes + u32::from(passes));
        self.workshop.cycle(frames, answer)
    }

    fn ask(&mut self, question: Question, words: &str) {
        self.is_inside &= !matches!(question, Question::StandClear);
        self.workshop.ask(question, words);
    }

    fn answer(&mut self) -> anyhow::Result<Option<String>> {
        self.workshop.answer()
    }

    fn tell(&mut self, _: &str) {}
}

#[test]
fn after_a_safety_input_has_called_for_a_stop_no_move_begins_without_the_operator() {
    let arm = TrueArm { cell: crate::people(), ..heavy7_as_stated() };
    let mut site = Curtain { workshop: Workshop::new(&arm), was_powered: false, is_inside: false, passes: 0 };
    measure(&arm.cell, &[0], &mut site).unwrap();
    assert!(site.passes > 2);
}

#[test]
fn unequal_lags_are_matched_and_cost_little_margin() {
    let tools_margin = |cell: &Cell| {
        let settings = cell.kernel_settings();
        let errors =
            per_joint(settings.joints.iter().map(|joint| settings.tracking_error(joint, joint.job.speed)));
        cell.geometry.as_ref().unwrap().collision.zone_margin(6, &errors)
    };
    for lags in [[75.0, 41.0], [41.0, 75.0]] {
        let [unequal, equal] = [lags, [75.0; 2]].map(|lags| tools_margin(&with_lags(lags)));
        println!("{unequal:.3} m with {lags:?} ms, and {equal:.3} m with equal lags");
        assert!(unequal <= 1.5 * equal);
        for seed in 0..3 {
            let mut job = script(8.0, &[]);
            (job.pace, job.job) = (1.0, Job::Random);
            assert_eq!(run(&with_lags(lags), &job, seed).0.shutdown, None);
        }
    }
}
