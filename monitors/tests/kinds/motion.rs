//! The `motion` monitor, on a made-up job, a made-up steady process and SKAB.

use std::f32::consts::TAU;
use std::ops::Range;

use armwarden_learning::{Confusion, seeded};
use armwarden_monitors::*;
use rand::RngExt;

const SIGNALS: [&str; 4] = ["a position", "a speed", "b position", "b speed"];
const ATTACK: Range<usize> = 100..200;

/// A run of `rows` rows that `values` gives, with a little noise.
fn run(rows: usize, seed: u64, values: impl Fn(usize) -> [f32; 4]) -> Stream {
    let (mut stream, mut random) = (Stream::new("run", SIGNALS.map(String::from).into()), seeded(seed));
    for row in 0..rows {
        let noisy = values(row).map(|value| value + random.random_range(-0.02..0.02));
        stream.push(row as f64 / 10.0, Sample::Row(&noisy), Some(0));
    }
    stream
}

/// Two joints that swing in step, unless `b` is ahead by `lead` turns.
fn swing(row: usize, lead: f32) -> [f32; 4] {
    let [a, b] = [0.0, lead].map(|lead| TAU * (row as f32 / 37.3 + lead));
    [a.sin(), a.cos(), b.sin(), b.cos()]
}

fn job(row: usize) -> [f32; 4] {
    swing(row, 0.0)
}

/// The job, but for `b speed` in these `rows`.
fn spoofed(rows: Range<usize>, value: f32) -> Stream {
    run(300, 2, |row| {
        std::array::from_fn(|it| if it == 3 && rows.contains(&row) { value } else { job(row)[it] })
    })
}

fn steady(_: usize) -> [f32; 4] {
    [1.0, 2.0, 3.0, 4.0]
}

fn trained(recipe: &str, stream: Stream) -> Model {
    Model::train(Kind::Motion, recipe, vec![stream], 1).unwrap()
}

fn verdicts(model: &Model, stream: &Stream) -> Vec<Verdict> {
    let mut watch = model.watch();
    stream.samples().map(|(t, sample)| watch.see(t, sample).unwrap()).collect()
}

/// The signal that the first alarm blames. It must come in the attack, and nothing be flagged before or long after.
fn culprit(model: &Model, stream: &Stream) -> String {
    let verdicts = verdicts(model, stream);
    assert!(verdicts[..ATTACK.start].iter().chain(&verdicts[ATTACK.end + 30..]).all(|it| it.class == 0));
    verdicts[ATTACK].iter().find(|it| it.alarm).expect("an alarm").blame[0].clone()
}

fn reloaded(model: &Model) -> Model {
    Model::from_bytes(Kind::Motion, &model.to_file().to_bytes().unwrap()).unwrap()
}

#[test]
fn a_spoofed_signal_is_named_whether_its_value_is_high_or_typical() {
    let model = reloaded(&trained("default", run(600, 1, job)));
    for value in [f32::MAX, 5.0, 0.3] {
        assert_eq!(culprit(&model, &spoofed(ATTACK, value)), "b speed", "{value}");
    }
}

#[test]
fn a_foreign_move_within_every_signals_range_raises_an_alarm() {
    let takeover = run(300, 2, |row| swing(row, if ATTACK.contains(&row) { 0.25 } else { 0.0 }));
    assert!(SIGNALS.contains(&culprit(&trained("default", run(600, 1, job)), &takeover).as_str()));
}

#[test]
fn a_glitch_or_a_slightly_faster_job_is_not_flagged() {
    let model = trained("default", run(600, 1, job));
    for stream in [spoofed(100..102, 1e6), run(300, 2, |row| job(row * 11 / 10).map(|it| 1.1 * it))] {
        assert!(verdicts(&model, &stream).iter().all(|it| it.class == 0));
    }
}

#[test]
fn a_steady_process_is_flagged_for_a_shift_that_is_within_its_noise() {
    let model = reloaded(&trained("default", run(600, 1, steady)));
    let shifted = run(300, 2, |row| [1.0, if ATTACK.contains(&row) { 2.02 } else { 2.0 }, 3.0, 4.0]);
    assert_eq!(culprit(&model, &shifted), "a speed");
}

#[test]
fn a_signal_that_never_changed_is_blamed_when_it_does() {
    let switched = |rows: Range<usize>| {
        let mut stream = Stream::new("switch", vec!["door".into()]);
        (0..300)
            .for_each(|row| stream.push(row as f64, Sample::Row(&[f32::from(rows.contains(&row))]), None));
        stream
    };
    assert_eq!(culprit(&trained("default", switched(0..0)), &switched(ATTACK)), "door");
}

#[test]
fn the_papers_networks_name_a_high_signal_after_a_reload() {
    for recipe in ["paper-lstm", "paper-convlstm"] {
        let (model, attacked) = (trained(recipe, run(100, 1, job)), spoofed(ATTACK, 5.0));
        let verdicts_then = verdicts(&model, &attacked);
        assert_eq!(verdicts(&reloaded(&model), &attacked), verdicts_then);
        assert!(verdicts_then[..ATTACK.start].iter().all(|it| !it.alarm), "{recipe}");
        assert!(
            verdicts_then[130..ATTACK.end].iter().all(|it| it.alarm && it.blame[0] == "b speed"),
            "{recipe}"
        );
    }
}

#[test]
fn a_seed_repeats_the_training() {
    for recipe in ["default", "paper-lstm"] {
        let bytes = || trained(recipe, run(100, 1, job)).to_file().to_bytes().unwrap();
        assert!(bytes() == bytes(), "{recipe}");
    }
}

#[test]
fn labelled_attacks_are_not_learned_from() {
    let mut training = spoofed(ATTACK, 5.0);
    let label = training.label("spoof");
    training.labels[ATTACK].fill(label);
    assert_eq!(culprit(&trained("default", training.clone()), &training), "b speed");
}

#[test]
fn too_few_rows_are_refused() {
    let error = Model::train(Kind::Motion, "default", vec![run(99, 1, job)], 1).err().unwrap();
    assert!(error.to_string().contains("at least 100 healthy rows"), "{error}");
}

#[test]
fn a_damaged_file_is_refused() {
    for model in [job, steady].map(|values| trained("default", run(200, 1, values))) {
        for tensor in ["deviations", "tolerances"] {
            let mut file = model.to_file();
            file.put_tensor(tensor, &[4], vec![0.0; 4]);
            assert!(Model::from_file(Kind::Motion, &file).is_err(), "{tensor}");
        }
        let mut file = model.to_file();
        file.put("states", &usize::MAX);
        assert!(Model::from_file(Kind::Motion, &file).is_err());
    }
}

#[test]
#[ignore = "needs the shared data"]
fn skab_reaches_an_f1_of_80_percent_with_or_without_history() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data/skab")).unwrap();
    let labelled = folder.map(Result::unwrap).filter(|file| file.file_name().to_string_lossy().contains('_'));
    let streams: Vec<_> =
        labelled.map(|file| Stream::read(Kind::Motion, &file.path(), None).unwrap()).collect();
    assert_eq!(streams.len(), 34);
    for history in [400, 0] {
        let mut pooled = Confusion::new(2);
        for stream in &streams {
            let (model, rest) =
                (trained("default", stream.part(0..400)), stream.part(400 - history..stream.len()));
            let confusion = model.evaluate(vec![rest], history).unwrap().confusion;
            for (truth, verdict) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                (0..confusion.verdicts(truth)[verdict]).for_each(|_| pooled.add(truth, verdict));
            }
        }
        let (f1, false_alarms) =
            (pooled.class(1).f1.unwrap(), pooled.detection().false_positive_rate.unwrap());
        println!("{} rows, {history} of history: F1 {f1:.3}, false alarms {false_alarms:.3}", pooled.rows());
        assert!(f1 >= 0.80 && false_alarms < 0.135);
    }
}
