//! The recorder as a live supervisor uses it, with the disk's turn taken in simulated time.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use armwarden_canbridge::Frame;
use armwarden_recorder::{Folder, Header, Log, Notice, Recorder, Recording, Replay, Tap};
use armwarden_scenarios::{Guarding, Job, Observer, Script, World};
use armwarden_supervisor::{Input, Memory, Supervisor};
use tempfile::TempDir;

use crate::{heavy7, script};

#[derive(Default)]
struct Inputs(Vec<(Duration, Input)>);

impl Observer for Inputs {
    fn input(&mut self, now: Duration, _: &Supervisor, input: &Input) {
        self.0.push((now, input.clone()));
    }
}

struct Bench {
    /// Those that are still to come.
    inputs: Vec<(Duration, Input)>,
    supervisor: Supervisor,
    tap: Tap,
    recorder: Recorder,
    notices: Vec<Notice>,
    place: TempDir,
}

/// A file that has been decided again with no difference.
struct Checked {
    path: PathBuf,
    header: Header,
    cycles: u64,
    start: f64,
    end: f64,
}

impl Bench {
    fn new(seconds: f64, injections: &[&str], budget: u64) -> Self {
        let mut inputs = Inputs::default();
        World::new(&heavy7(), &script(seconds, injections), Guarding::Full, 0).unwrap().run(&mut inputs);
        let (supervisor, place) = (Supervisor::new(&heavy7(), Memory::Clear), TempDir::new().unwrap());
        let (tap, feed) = Tap::new(&supervisor);
        let folder = Folder::claim(place.path().join("recordings"), budget).unwrap();
        let recorder =
            Recorder::new(feed, folder, heavy7(), Memory::Clear, Duration::from_secs(1_800_000_000));
        Self { inputs: inputs.0, supervisor, tap, recorder, notices: Vec::new(), place }
    }

    /// The control thread's work up to a time, in which it may not allocate.
    fn control_until(&mut self, seconds: f64) {
        let due = self.inputs.partition_point(|(now, _)| now.as_secs_f64() < seconds);
        let used = allocation_counter::measure(|| {
            for (now, input) in self.inputs.drain(..due) {
                self.tap.input(now, &input);
                self.supervisor.handle(now, &input, &mut |output| self.tap.output(&output));
                if input == Input::Tick {
                    self.tap.end_cycle(&self.supervisor);
                }
            }
        });
        assert_eq!(used.count_total, 0);
    }

    /// The work of both threads up to a time.
    fn run_until(&mut self, seconds: f64) {
        while let Some(now) = self.inputs.first().map(|it| it.0.as_secs_f64()).filter(|&now| now < seconds) {
            self.control_until(seconds.min(now + 0.4));
            self.notices.extend(self.recorder.work());
        }
    }

    fn files(&self) -> Vec<Checked> {
        Folder::latest_run(&self.place.path().join("recordings")).unwrap().into_iter().map(check).collect()
    }

    fn cycles(&self) -> u64 {
        self.supervisor.status().counters.cycles
    }
}

fn check(path: PathBuf) -> Checked {
    let mut recording = Recording::open(&path).unwrap();
    let mut replay = Replay::new(&recording, recording.cell().unwrap()).unwrap();
    let mut file = Checked { path, header: recording.header().clone(), cycles: 0, start: f64::MAX, end: 0.0 };
    while let Some(cycle) = recording.next_cycle().unwrap() {
        assert!(replay.decide(cycle, &mut |_, _, _| ()).is_empty(), "{:?}", file.path);
        if let Some(recorded) = &cycle.status {
            let replayed = replay.supervisor().status();
            let exact = |status: &armwarden_supervisor::Status| {
                let joint = status.joints[1];
                let sent = replay.cell().joints[1].drive.counts(joint.sent);
                (status.mode, status.cause, joint.commanded, sent, joint.measured.map(|it| it.position))
            };
            assert_eq!(exact(recorded), exact(&replayed));
        }
        file.cycles += u64::from(cycle.has_tick());
        (file.start, file.end) = (file.start.min(cycle.time.as_secs_f64()), cycle.time.as_secs_f64());
    }
    file
}

/// Every cycle is in one of the files, or counted as lost by the next.
fn assert_accounted_for(files: &[Checked], cycles: u64) {
    let end = files.iter().fold(0, |so_far, file| {
        assert_eq!(so_far + file.header.lost_cycles, file.header.earlier_cycles);
        file.header.earlier_cycles + file.cycles
    });
    assert_eq!(end, cycles);
}

#[test]
fn files_rotate_within_the_budget_and_an_incident_outlasts_what_came_after() {
    const BUDGET: u64 = 4_000_000;
    let mut bench = Bench::new(130.0, &["at = 3, do = 'burst', length = [3, 3], size = [0.1, 0.5]"], BUDGET);
    bench.run_until(20.0);
    assert!(bench.files().len() > 2);
    assert_accounted_for(&bench.files(), bench.cycles());

    bench.run_until(f64::MAX);
    let files = bench.files();
    assert!(files.iter().map(|file| file.path.metadata().unwrap().len()).sum::<u64>() <= BUDGET);
    let (incident, ordinary): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.path.to_str().unwrap().ends_with("-incident.mcap"));
    assert!(incident[0].start == 0.0 && (33.0..42.0).contains(&incident.last().unwrap().end));
    assert!(ordinary[0].start > 50.0 && ordinary.last().unwrap().end > 130.0);
    assert!(bench.notices.is_empty() && files.iter().all(|file| file.header.lost_cycles == 0));
}

#[test]
fn a_stalled_disk_makes_a_marked_gap_only_after_some_seconds() {
    let mut bench = Bench::new(16.0, &[], 1 << 30);
    bench.run_until(1.0);
    bench.control_until(3.5);
    bench.run_until(5.0);
    assert!(bench.notices.is_empty());

    bench.control_until(14.0);
    assert!(bench.tap.is_dropping());
    bench.run_until(f64::MAX);
    let ([Notice::Resumed { lost_cycles }], [_, after]) = (&bench.notices[..], &bench.files()[..]) else {
        panic!("{:?}", bench.notices)
    };
    let log = Log::open(&bench.place.path().join("recordings"), &heavy7().joint_names()).unwrap();
    let rows = Vec::from_iter(log.map(Result::unwrap));
    let resumed = rows.array_windows().filter(|[_, row]| row.after_a_gap);
    let gaps = Vec::from_iter(resumed.map(|[before, after]| after.sample.t - before.sample.t));
    assert!(matches!(gaps[..], [seconds] if (seconds / 0.004 - *lost_cycles as f64).abs() < 5.0), "{gaps:?}");
    assert!(!bench.tap.is_dropping() && *lost_cycles == after.header.lost_cycles && *lost_cycles > 500);
    assert_accounted_for(&bench.files(), bench.cycles());
}

#[test]
fn a_failing_disk_is_told_of_once_and_tried_until_it_works() {
    let mut bench = Bench::new(10.0, &[], 1 << 30);
    let folder = bench.place.path().join("recordings");
    fs::remove_dir_all(&folder).unwrap();
    bench.run_until(6.0);
    fs::create_dir(&folder).unwrap();
    bench.run_until(f64::MAX);
    assert!(matches!(bench.notices[..], [Notice::Failed(_), Notice::Resumed { lost_cycles: 1500..2250 }]));
    assert_accounted_for(&bench.files(), bench.cycles());
}

#[test]
fn a_flooded_cycle_is_recorded_in_full() {
    let mut bench = Bench::new(1.0, &[], 1 << 30);
    let flood = (0..20_000).map(|n| (bench.inputs[5000].0, Input::Planner(Frame::new(n % 0x800, &[1, 2]))));
    bench.inputs.splice(5000..5000, flood.collect::<Vec<_>>());
    bench.run_until(f64::MAX);
    assert!(bench.supervisor.status().counters.denied_frames > 10_000 && bench.notices.is_empty());
    assert_accounted_for(&bench.files(), bench.cycles());
}

#[test]
fn an_hour_of_motion_takes_at_most_200_mb_and_keeps_each_cycles_numbers_to_a_count() {
    let (cell, seconds) = (heavy7(), 30.0);
    let script = Script::plain(Job::Random, seconds);
    let world = || World::new(&cell, &script, Guarding::Full, 0).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    world().record(file.reopen().unwrap()).unwrap();
    let megabytes = file.as_file().metadata().unwrap().len() as f64 * 1e-6 * 3600.0 / seconds;
    assert!(megabytes <= 200.0, "{megabytes}");

    let (mut recording, mut world) = (Recording::open(file.path()).unwrap(), world());
    while let Some(status) = recording.next_cycle().unwrap().and_then(|cycle| cycle.status.as_ref()) {
        world.step(&mut ());
        for (read, true_) in status.joints.iter().zip(world.supervisor().unwrap().status().joints) {
            let count = cell.joints[0].drive.counts_per_unit.recip();
            assert_eq!(read.commanded, true_.commanded);
            assert_eq!(read.measured.map(|it| it.position), true_.measured.map(|it| it.position));
            assert!(
                (read.sent - true_.sent).abs() <= count && (read.stop - true_.stop).abs() <= 16.0 * count
            );
            assert!(
                (read.measured.unwrap_or_default().effort - true_.measured.unwrap_or_default().effort).abs()
                    < 1e-6
            );
        }
    }
    assert!(world.is_over());
}
