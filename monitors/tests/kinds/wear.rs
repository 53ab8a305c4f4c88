//! The wear monitor, on made-up machines and on public data.

use std::path::Path;

use armwarden_learning::{Random, seeded};
use armwarden_monitors::*;
use rand::RngExt;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data");

/// The rows of one cycle, without its number, and with times from its start.
type Rows = Vec<(f64, Vec<f32>)>;

/// A cycle of two joints. `wear` is their friction, and `knock` a jolt to and fro in the second.
fn work(wear: f32, knock: f32, random: &mut Random) -> Rows {
    let row = |number: i32| {
        let swing = (number as f32 / 10.0).sin();
        let jolt = if (40..46).contains(&number) { knock.copysign(42.5 - number as f32) } else { 0.0 };
        let powers = [100.0 * swing + wear * swing.abs(), (20.0 + wear) * swing.powi(2) + jolt];
        (f64::from(number) / 10.0, powers.map(|power| power + random.random_range(-1.0..1.0)).into())
    };
    (0..94).map(row).collect()
}

fn life(wear: impl IntoIterator<Item = f32>, seed: u64) -> Vec<Rows> {
    let mut random = seeded(seed);
    wear.into_iter().map(|wear| work(wear, 0.0, &mut random)).collect()
}

/// With times that restart in each cycle.
fn stream(cycles: &[Rows]) -> Stream {
    let curves = (1..=cycles[0][0].1.len()).map(|joint| format!("power{joint}"));
    let mut stream = Stream::new("run", [CYCLE.into()].into_iter().chain(curves).collect());
    for (number, rows) in cycles.iter().enumerate() {
        for (t, values) in rows {
            stream.push(*t, Sample::Row(&[&[number as f32], &values[..]].concat()), Some(0));
        }
    }
    stream
}

fn train(recipe: &str, cycles: &[Rows]) -> Result<Model, Error> {
    Model::train(Kind::Wear, recipe, vec![stream(cycles)], 1)
}

fn model() -> Model {
    train("default", &life([10.0; 30], 0)).unwrap()
}

/// The first two cycles get no verdict, and stand here as if they were normal.
fn watch(model: &Model, stream: &Stream) -> Vec<Verdict> {
    let mut watch = model.watch();
    let verdicts = Vec::from_iter(stream.samples().filter_map(|(t, row)| watch.see(t, row)));
    [vec![Verdict::default(); 2], verdicts, Vec::from_iter(watch.finish())].concat()
}

/// A mark for each cycle: `!` for an alarm, and `?` for any other flag.
fn marks(model: &Model, cycles: &[Rows]) -> String {
    let mark = |verdict: &Verdict| ['.', '?', '!'][verdict.class + usize::from(verdict.alarm)];
    watch(model, &stream(cycles)).iter().map(mark).collect()
}

#[test]
fn a_thousand_cycles_of_slow_ageing_are_never_flagged() {
    let ageing = life((0..1000).map(|number| 10.0 + (number as f32 / 100.0).powi(2)), 1);
    assert_eq!(marks(&model(), &ageing), ".".repeat(1000));
}

#[test]
fn a_fault_that_is_labelled_in_the_middle_of_a_cycle_makes_that_cycle_an_attack() {
    let mut cycles = life([10.0; 6], 1);
    cycles[4] = work(10.0, 60.0, &mut seeded(2));
    let mut stream = stream(&cycles);
    let label = stream.label("jam");
    stream.labels[4 * 94 + 40..][..6].fill(label);
    let confusion = model().evaluate(vec![stream], 0).unwrap().confusion;
    assert_eq!([confusion.verdicts(0), confusion.verdicts(1)], [[3, 0], [0, 1]]);
}

#[test]
fn each_odd_cycle_gets_its_finding_and_spoils_no_forecast() {
    let model = model();
    for (wear, knock, expected, finding) in [
        (10.0, 0.0, "...!...", "concealed wear"),
        (50.0, 0.0, "...!...", "faked wear"),
        (30.0, 10.0, "...?...", "minor anomaly"),
        (30.0, 200.0, "...!...", "sudden failure"),
    ] {
        let mut cycles = life([30.0; 7], 1);
        cycles[3] = work(wear, knock, &mut seeded(2));
        let verdict = &watch(&model, &stream(&cycles))[3];
        assert_eq!(marks(&model, &cycles), expected, "{verdict:?}");
        assert!(verdict.reason.starts_with(finding), "{verdict:?}");
        assert_eq!(verdict.blame == ["power2"], knock > 0.0);
    }
}

#[test]
fn a_repair_alarms_and_then_becomes_normal() {
    assert_eq!(marks(&model(), &life([[30.0; 5], [10.0; 5]].concat(), 1)), ".....!!...");
}

#[test]
fn an_anomaly_that_does_not_pass_is_a_failure() {
    let (model, mut cycles) = (model(), life([30.0; 3], 1));
    cycles.extend((0..2).map(|seed| work(30.0, 10.0, &mut seeded(seed))));
    assert_eq!(marks(&model, &cycles), "...?!");
    assert!(watch(&model, &stream(&cycles))[4].reason.starts_with("sudden failure"));
}

#[test]
fn an_erratic_machine_stays_in_alarm() {
    let wear = [10.0, 10.0, 10.0, 40.0, 70.0, 40.0, 70.0, 40.0, 10.0];
    assert_eq!(marks(&model(), &life(wear, 1)), "...!!!!!.");
}

#[test]
fn a_cycle_that_is_held_up_is_flagged_without_an_alarm() {
    let mut cycles = life([10.0; 6], 1);
    cycles[3][30..].iter_mut().for_each(|row| row.0 += 60.0);
    assert_eq!(marks(&model(), &cycles), "...?..");
}

#[test]
fn rests_that_have_no_rows_do_not_hide_wear() {
    let resting = |mut cycles: Vec<Rows>| {
        for (number, rows) in cycles.iter_mut().enumerate() {
            rows[15..].iter_mut().for_each(|row| row.0 += (number % 3) as f64 / 2.0);
        }
        cycles
    };
    let model = train("default", &resting(life([10.0; 30], 0))).unwrap();
    assert_eq!(marks(&model, &resting(life([10.0, 10.0, 10.0, 13.0, 10.0], 1))), "...!.");
}

#[test]
fn an_odd_start_raises_no_alarm() {
    assert_eq!(marks(&model(), &life([10.0, 50.0, 10.0, 10.0, 10.0, 10.0], 1)), "..??..");
}

#[test]
fn a_run_may_begin_and_end_within_a_cycle() {
    let (model, mut cycles) = (model(), life([10.0; 5], 1));
    cycles[0].drain(..50);
    for (wear, rows, expected) in [(10.0, 1, "....."), (10.0, 40, "....."), (40.0, 40, "....!")] {
        cycles[4] = work(wear, 0.0, &mut seeded(2))[..rows].into();
        assert_eq!(marks(&model, &cycles), expected);
    }
}

#[test]
fn times_may_run_on() {
    let (model, mut run) = (model(), stream(&life([10.0, 10.0, 10.0, 40.0, 10.0], 1)));
    let restarting = watch(&model, &run);
    run.times = (0..run.len()).map(|row| 1e6 + row as f64 / 10.0).collect();
    for (left, right) in watch(&model, &run).iter().zip(restarting) {
        assert!((left.score - right.score).abs() < 1e-3, "{left:?} {right:?}");
    }
}

#[test]
fn wild_values_and_times_are_flagged_and_forgotten() {
    let mut cycles = life([10.0; 8], 1);
    cycles[3].iter_mut().for_each(|row| row.1.fill(f32::MAX));
    cycles[5][9].0 = 1e300;
    assert_eq!(marks(&model(), &cycles), "...!.?..");
}

#[test]
fn unsuitable_data_is_refused_with_what_is_needed() {
    let refusal = |recipe, cycles: &[Rows]| train(recipe, cycles).err().unwrap().to_string();
    assert!(refusal("default", &life([10.0; 10], 1)).contains("11 healthy cycles"));
    assert!(refusal("paper", &life([10.0; 26], 1)).contains("27 healthy cycles"));
    assert!(refusal("default", &vec![vec![(0.0, vec![1.0])]; 20]).contains("several rows"));
    assert!(refusal("default", &vec![vec![(0.0, vec![])]; 20]).contains("a signal"));
    assert!(refusal("default", &vec![vec![(0.0, vec![1e30]), (1.0, vec![1e30])]; 20]).contains("too large"));
}

#[test]
fn both_recipes_judge_the_same_after_their_file_and_refuse_a_damaged_one() {
    let cycles = life([30.0, 30.0, 30.0, 10.0, 30.0], 1);
    for recipe in ["default", "paper"] {
        let model = train(recipe, &life([10.0; 27], 0)).unwrap();
        let loaded = Model::from_bytes(Kind::Wear, &model.to_file().to_bytes().unwrap()).unwrap();
        assert_eq!(marks(&loaded, &cycles), "...!.");
        assert_eq!(watch(&loaded, &stream(&cycles)), watch(&model, &stream(&cycles)));
        for (tensor, shape) in [("step", &[1][..]), ("limits", &[3, 3]), ("ageing", &[2])] {
            let mut damaged = model.to_file();
            damaged.put_tensor(tensor, shape, vec![0.0; shape.iter().product()]);
            assert!(Model::from_file(Kind::Wear, &damaged).is_err(), "{tensor}");
        }
    }
}

fn battery(name: &str) -> Vec<Rows> {
    let path = Path::new(DATA).join(format!("nasa-battery/{name}.csv.gz"));
    let stream = Stream::read(Kind::Wear, &path, None).unwrap();
    let rows = Vec::from_iter(stream.times.iter().zip(stream.rows()));
    let cycles = rows.chunk_by(|left, right| left.1[0] == right.1[0]);
    cycles.map(|rows| rows.iter().map(|(t, row)| (**t, row[1..].into())).collect()).collect()
}

/// The percentages of honest cycles that are flagged from the 51st on, and of every `stride`th swap that is
/// caught.
fn battery_scores(recipe: &str, [trained_on, watched]: [&str; 2], stride: usize) -> [f64; 2] {
    let (model, cycles) = (train(recipe, &battery(trained_on)).unwrap(), battery(watched));
    let (scored, honest) = (50..cycles.len(), marks(&model, &cycles));
    let flagged = 100.0 * honest[scored.clone()].replace('.', "").len() as f64 / scored.len() as f64;
    let swaps = scored.flat_map(|place| (0..cycles.len()).map(move |source| (place, source)));
    let swaps = Vec::from_iter(swaps.filter(|(place, source)| place.abs_diff(*source) >= 50).step_by(stride));
    let is_caught = |&&(place, source): &&(usize, usize)| {
        let mut watch = model.watch();
        let mut row = Vec::new();
        let run = cycles[..place].iter().chain([&cycles[source]]);
        let rows = run.enumerate().flat_map(|(number, rows)| rows.iter().map(move |row| (number, row)));
        let verdicts = rows.filter_map(|(number, (t, values))| {
            row.splice(.., [number as f32].iter().chain(values).copied());
            watch.see(*t, Sample::Row(&row))
        });
        { verdicts }.nth(place - 2).or_else(|| watch.finish()).unwrap().class > 0
    };
    let caught = 100.0 * swaps.iter().filter(is_caught).count() as f64 / swaps.len() as f64;
    println!(
        "{recipe}, {trained_on} to {watched}: {flagged:.1} % flagged, {caught:.1} % of {} caught",
        swaps.len()
    );
    [flagged, caught]
}

#[test]
#[ignore = "needs the shared data"]
fn curves_from_another_age_of_a_battery_are_caught() {
    for pair in [["B0005", "B0006"], ["B0006", "B0005"]] {
        let [flagged, caught] = battery_scores("default", pair, 47);
        assert!(flagged <= 2.0 && caught >= 98.0);
    }
}
