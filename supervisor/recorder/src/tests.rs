//! Recordings of other releases, and damaged and forged ones.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use armwarden_supervisor::{Event, Input, Output};
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::format::{Topic, pack};
use crate::{Error, Log, Recording, Replay, Step, container};

/// One recording of each format, in which the arm is moving at the start and shut down at the end.
/// `cargo run -p armwarden-scenarios --example fixture` adds this format's. Never change a released one.
fn fixtures() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn current() -> PathBuf {
    let name = format!("format-{}.mcap", crate::FORMAT);
    fixtures().into_iter().find(|path| path.ends_with(&name)).expect("this release has no fixture")
}

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

/// The current fixture with its messages changed, in a sound container of several chunks.
fn rewritten(mut change: impl FnMut(Topic, &mut Vec<u8>)) -> NamedTempFile {
    let mut reader = container::Reader::new(File::open(current()).unwrap(), true);
    let mut writer = container::Writer::new(Vec::new(), "").unwrap();
    while let Some((topic, message)) = reader.next_message().unwrap() {
        let mut message = message.to_vec();
        change(topic, &mut message);
        writer.message(topic, 0, &message).unwrap();
        if topic == Topic::Status {
            writer.flush().unwrap();
        }
    }
    file_of(&writer.finish().unwrap())
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    if let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
        bytes[at..at + old.len()].copy_from_slice(new);
    }
}

/// Every step, and whether the file is cut short.
fn read(path: &Path) -> Result<(Vec<Step>, bool), Error> {
    let (mut recording, mut steps) = (Recording::open(path)?, Vec::new());
    while let Some(cycle) = recording.next_cycle()? {
        steps.extend(cycle.steps.iter().map(|(_, step)| step.clone()));
    }
    Ok((steps, recording.is_cut_short()))
}

fn samples(path: &Path) -> Result<usize, Error> {
    Log::open(path, &["joint_1"])?.try_fold(0, |count, sample| sample.map(|_| count + 1))
}

#[test]
fn what_any_release_recorded_opens_whole() {
    assert!(fixtures().contains(&current()));
    for path in fixtures() {
        let mut recording = Recording::open(&path).unwrap();
        assert_eq!(recording.memory, None, "the saved state must be needed");
        let mut replay = Replay::new(&recording, recording.cell().unwrap()).expect("add #[serde(default)]");
        let (mut recorded, mut replayed) = (0, 0);
        let is_shutdown = |output: &Output| u32::from(matches!(output, Output::Event(Event::Shutdown(_))));
        while let Some(cycle) = recording.next_cycle().unwrap() {
            assert_eq!(cycle.status.is_some(), cycle.has_tick(), "{path:?}");
            for (_, step) in &cycle.steps {
                assert_ne!(*step, Step::Unknown, "{path:?}");
                recorded += if let Step::Output(output) = step { is_shutdown(output) } else { 0 };
            }
            // A later release may decide the details differently.
            replay.decide(cycle, &mut |_, _, output| replayed += is_shutdown(output));
        }
        assert_eq!((recorded, replayed, recording.is_cut_short()), (1, 1, false), "{path:?}");
        assert!(samples(&path).unwrap() > 20);
    }
}

#[test]
fn a_state_that_does_not_fit_leaves_all_else_readable() {
    let file = rewritten(|topic, message| {
        if topic == Topic::State {
            replace(message, b"following", b"pastimes_");
        }
    });
    let recording = Recording::open(file.path()).unwrap();
    let why = Replay::new(&recording, recording.cell().unwrap()).err().unwrap();
    assert!(why.contains("does not fit this release") && why.contains("following"), "{why}");
    assert_eq!(read(file.path()).unwrap(), read(&current()).unwrap());
    assert_eq!(samples(file.path()).unwrap(), samples(&current()).unwrap());
}

#[test]
fn an_input_of_a_later_release_is_skipped_and_a_later_format_is_refused() {
    let file =
        rewritten(|_, message| replace(message, &pack(&Input::Tick).unwrap(), &pack(&"Tock").unwrap()));
    let as_unknown = |step| if step == Step::Input(Input::Tick) { Step::Unknown } else { step };
    assert!(read(&current()).unwrap().0.into_iter().map(as_unknown).eq(read(file.path()).unwrap().0));

    let file = rewritten(|topic, message| {
        if topic == Topic::Header {
            *message = json!({ "format": 4 }).to_string().into();
        }
    });
    assert!(
        read(file.path()).unwrap_err().to_string().contains("format 4, and this Armwarden reads up to 3")
    );
}

#[test]
fn a_file_that_is_cut_anywhere_gives_its_whole_cycles_and_says_so() {
    let (bytes, (all, _)) = (fs::read(rewritten(|_, _| ())).unwrap(), read(&current()).unwrap());
    let (mut refused, mut partial) = (0, 0);
    for length in (8..bytes.len() - 8192).step_by(2999) {
        match read(file_of(&bytes[..length]).path()) {
            Ok((steps, cut_short)) => {
                assert!(cut_short && all.starts_with(&steps));
                partial += usize::from(!steps.is_empty());
            }
            Err(error) => refused += usize::from(error.to_string().contains("ends before its cell")),
        }
    }
    assert!(refused > 0 && partial > 0, "{refused} {partial}");
}

#[test]
fn damage_is_refused_and_never_read_as_other_steps() {
    let (bytes, (all, _)) = (fs::read(current()).unwrap(), read(&current()).unwrap());
    let (mut random, mut refused) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), 0);
    for _ in 0..100 {
        let mut bytes = bytes.clone();
        let at = random.random_range(0..bytes.len());
        bytes[at] ^= random.random_range(1..=255);
        match read(file_of(&bytes).path()) {
            Ok((steps, cut_short)) => assert!(steps == all && !cut_short, "byte {at}"),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 70, "{refused}");
}

#[test]
fn a_closed_file_with_a_broken_record_is_not_taken_for_a_killed_one() {
    let bytes = fs::read(rewritten(|_, _| ())).unwrap();
    let length_at = |at: usize| u64::from_le_bytes(bytes[at + 1..at + 9].try_into().unwrap()) as usize;
    let mut records = std::iter::successors(Some(8), |&at| Some(at + 9 + length_at(at)));
    let chunk = records.by_ref().filter(|&at| bytes[at] == mcap::records::op::CHUNK).nth(2).unwrap();
    for (place, value) in [(0, 0x00), (0, 0x07), (0, 0x0F), (3, 0x7F)] {
        let mut bytes = bytes.clone();
        bytes[chunk + place] = value;
        let error = read(file_of(&bytes).path()).unwrap_err().to_string();
        assert!(error.contains("damaged"), "{error}");
    }
}

#[test]
fn forged_lengths_and_values_take_little_memory() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let mut endless = mcap::MAGIC.to_vec();
    endless.extend([5, 255, 255, 255, 255, 255, 255, 255, 127]);
    assert!(read(file_of(&endless).path()).unwrap_err().to_string().contains("the limit is 64 MiB"));
    for round in 0..120 {
        let file = rewritten(|topic, message| {
            if topic == Topic::ALL[round % Topic::ALL.len()] && random.random_ratio(3, 4) {
                let at = random.random_range(0..message.len());
                message.iter_mut().skip(at).take(4).for_each(|byte| *byte = random.random::<u8>() | 0xD0);
            }
        });
        let used = allocation_counter::measure(|| drop(samples(file.path())));
        assert!(used.bytes_max < 16 << 20, "{used:?}");
    }
}
