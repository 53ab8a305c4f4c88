//! The monitor of Modbus registers, on a table in TON_IoT's form and on a small machine.

use std::fmt::Write;

use armwarden_learning::{Random, seeded};
use armwarden_monitors::*;
use rand::RngExt;

const NETWORKS: [&str; 3] = ["paper-mlp", "paper-lstm", "paper-cnn"];
const CLASSES: [&str; 6] = ["normal", "backdoor", "injection", "password", "scanning", "xss"];

fn train(recipe: &str, stream: Stream) -> Model {
    Model::train(Kind::Registers, recipe, vec![stream], 1).unwrap()
}

fn evaluate(model: &Model, stream: Stream) -> Evaluation {
    model.evaluate(vec![stream], 0).unwrap()
}

/// Four values, and a place in `CLASSES`.
type Reading = ([u16; 4], usize);

/// Two in three are normal, and the values say nothing of the class.
fn noise(count: usize, random: &mut Random) -> Vec<Reading> {
    (0..count)
        .map(|_| ([(); 4].map(|()| random.random()), random.random_range(0..15usize).saturating_sub(9)))
        .collect()
}

/// Written as TON_IoT's files are, and read back.
fn ton_iot(readings: &[Reading]) -> Stream {
    let mut text = String::from(
        "\u{feff}ts,date,time,FC1_Read_Input_Register,FC2_Read_Discrete_Value,FC3_Read_Holding_Register,\
         FC4_Read_Coil,label,type\r\n",
    );
    for (row, &([a, b, c, d], class)) in readings.iter().enumerate() {
        let (second, label, class) = (row / 2, u8::from(class > 0), CLASSES[class]);
        let time = format!(" {:02}:{:02}:{:02} ", second / 3600, second / 60 % 60, second % 60);
        write!(text, "{},25-Apr-19,{time},{a},{b},{c},{d},{label},{class}\r\n", 1_556_150_400 + second)
            .unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Train_Test_IoT_Modbus.csv");
    std::fs::write(&path, text).unwrap();
    Stream::read(Kind::Registers, &path, None).unwrap()
}

#[test]
fn a_table_in_ton_iots_form_is_read() {
    let stream = ton_iot(&[([1, 2, 3, 65535], 0), ([0; 4], 5), ([0; 4], 1)]);
    assert_eq!(stream.signals[0], "FC1_Read_Input_Register");
    assert_eq!(stream.rows().next().unwrap(), [1.0, 2.0, 3.0, 65535.0]);
    assert_eq!(stream.times, [1_556_150_400.0, 1_556_150_400.0, 1_556_150_401.0]);
    assert_eq!(stream.classes, ["normal", "xss", "backdoor"]);
    assert_eq!(stream.labels, [Some(0), Some(1), Some(2)]);
}

#[test]
fn repeated_rows_flatter_every_network() {
    let mut random = seeded(1);
    let (known, new) = (noise(80, &mut random), noise(600, &mut random));
    let table = ton_iot(&Vec::from_iter((0..1750).map(|_| known[random.random_range(0..known.len())])));
    for recipe in NETWORKS {
        let model = train(recipe, table.part(0..1400));
        let [repeated, new] = [table.part(1400..1750), ton_iot(&new)].map(|rows| evaluate(&model, rows));
        let [flattering, honest, trivial] =
            [&repeated.confusion, &new.confusion, &new.of_always(0)].map(|it| it.accuracy().unwrap());
        println!(
            "{recipe}: {flattering:.3} on repeats, {honest:.3} on new rows, {trivial:.3} by saying normal"
        );
        assert_eq!(model.about.classes.len(), 6);
        assert!(repeated.repeat_share() > Some(0.97) && flattering > 0.95, "{recipe}");
        assert!(new.repeat_share() == Some(0.0) && honest < trivial + 0.02, "{recipe}");
    }
}

#[test]
fn every_network_learns_a_real_sign_of_attack_and_blames_it() {
    let mut random = seeded(2);
    let mut table = |rows| {
        let mut stream = Stream::new("table", ["a", "b", "mode", "c"].map(String::from).into());
        for t in 0..rows {
            let mut row = [(); 4].map(|()| random.random_range(0..30u8).into());
            let is_attack = t % 100 >= 70;
            row[2] = f32::from(random.random_range(40..44u8) + 4 * u8::from(is_attack));
            let label = stream.label(if is_attack { "anomaly" } else { "normal" });
            stream.push(t.into(), Sample::Row(&row), label);
        }
        stream
    };
    for recipe in NETWORKS {
        let model = train(recipe, table(400));
        let evaluation = evaluate(&model, table(200));
        assert!(
            evaluation.repeat_share() < Some(0.03) && evaluation.confusion.accuracy() > Some(0.98),
            "{recipe}"
        );
        assert_eq!(evaluation.alarms, [2, 0], "{recipe}");
        assert_eq!(evaluation.attacks[0].blame[0], "mode", "{recipe}");
    }
}

const SIGNALS: [&str; 9] =
    ["step", "clamp", "part", "force", "heat", "made", "door", "program", "unusual requests"];
const STEP: usize = 0;
const CLAMP: usize = 1;
const PART: usize = 2;
const FORCE: usize = 3;
const HEAT: usize = 4;
const MADE: usize = 5;
const PROGRAM: usize = 7;
const REQUESTS: usize = 8;

type Row = [f32; SIGNALS.len()];

/// A press goes through four steps, and at times waits with its door open. The clamp is polled late.
fn press(seed: u64, cycles: u16, made: u16) -> Vec<Row> {
    let (mut random, mut rows) = (seeded(seed), Vec::new());
    for (cycle, step) in (0..cycles).flat_map(|cycle| (0..4u8).map(move |step| (cycle, step))) {
        let wait = if step == 0 && random.random_bool(0.15) { random.random_range(20..200) } else { 0 };
        let late = random.random_range(0..3);
        for row in 0..wait + random.random_range(20..30) {
            let [force, heat] = [100 * u16::from(step == 2), 400].map(|it| it + random.random_range(0..5));
            let clamp = if row < late { step == 3 } else { step == 2 };
            let [clamp, part, door] = [clamp, step > 0, row < wait].map(u16::from);
            rows.push(
                [step.into(), clamp, part, force, heat, made.wrapping_add(cycle), door, 7, 0].map(f32::from),
            );
        }
    }
    rows
}

fn stream(rows: &[Row]) -> Stream {
    let mut stream = Stream::new("press", SIGNALS.map(String::from).into());
    (0..).zip(rows).for_each(|(t, row)| stream.push(f64::from(t) / 10.0, Sample::Row(row), Some(0)));
    stream
}

fn press_model() -> Model {
    train("default", stream(&press(1, 60, 100)))
}

fn verdicts(mut watch: Box<dyn Watch>, rows: &[Row]) -> Vec<Verdict> {
    stream(rows).samples().map(|(t, sample)| watch.see(t, sample).unwrap()).collect()
}

/// On six cycles that have been tampered with.
fn first_alarm(tamper: impl FnOnce(&mut Vec<Row>)) -> Verdict {
    let mut rows = press(2, 6, 5000);
    tamper(&mut rows);
    verdicts(press_model().watch(), &rows).into_iter().find(|verdict| verdict.alarm).expect("an alarm")
}

#[test]
fn ten_healthy_hours_are_not_flagged_though_the_counter_wraps_and_the_press_waits() {
    let mut rows = press(2, 3000, 65_000);
    let waiting =
        Vec::from_iter(rows.iter().filter(|row| row[STEP] == 0.0 && row[CLAMP] == 0.0).take(20).copied());
    rows.splice(0..0, waiting.repeat(1000));
    assert!(rows.len() > 360_000);
    assert!(verdicts(press_model().watch(), &rows).iter().all(|verdict| verdict.class == 0));
}

#[test]
fn a_counter_in_the_upper_half_of_its_register_is_still_a_counter() {
    let signed = |mut rows: Vec<Row>| {
        rows.iter_mut().for_each(|row| row[MADE] = (row[MADE] as u16).cast_signed().into());
        rows
    };
    let model = train("default", stream(&signed(press(1, 60, 40_000))));
    assert!(verdicts(model.watch(), &signed(press(2, 20, 45_000))).iter().all(|verdict| verdict.class == 0));
}

#[test]
fn a_model_that_only_flags_is_not_credited_with_naming_the_attack() {
    let mut attacked = stream(&press(2, 6, 5000));
    let label = attacked.label("dos");
    attacked.labels[100..].fill(label);
    let evaluation = evaluate(&press_model(), attacked.clone());
    assert_eq!(evaluation.classes, ["normal", "anomaly"]);
    assert_eq!(evaluation.flagged_by_class["dos"], [attacked.len() as u64 - 100, 0]);
    assert!(evaluation.of_always(1).accuracy() > Some(0.5));
}

#[test]
fn a_value_that_it_never_has_raises_an_alarm() {
    let reason =
        |signal: usize, value| first_alarm(|rows| rows.iter_mut().for_each(|row| row[signal] = value)).reason;
    assert_eq!(reason(PROGRAM, 8.0), "broken rule: program is 7");
    assert_eq!(reason(STEP, 4.0), "broken rule: step is 0 or 1 or 2 or 3");
    assert_eq!(reason(HEAT, 450.0), "broken rule: heat is 392 to 412");
}

#[test]
fn a_glitch_and_a_restarted_counter_are_flagged_but_call_nobody() {
    for (signal, place) in [(HEAT, 300..303), (MADE, 300..600)] {
        let mut rows = press(2, 6, 5000);
        rows[place].iter_mut().for_each(|row| row[signal] -= 300.0);
        let verdicts = verdicts(press_model().watch(), &rows[..600]);
        assert_eq!(verdicts[300].blame[0], SIGNALS[signal]);
        assert!(verdicts.iter().all(|verdict| !verdict.alarm) && verdicts[599].class == 0);
    }
}

#[test]
fn a_stuck_sensor_or_counter_is_blamed() {
    for (signal, value) in [(CLAMP, 0.0), (PART, 1.0), (FORCE, 2.0), (HEAT, 402.0), (MADE, 5000.0)] {
        let verdict = first_alarm(|rows| rows.iter_mut().for_each(|row| row[signal] = value));
        // Where only two signals disagree, either may be the liar.
        assert!(verdict.blame.iter().take(2).any(|it| it == SIGNALS[signal]), "{verdict:?}");
    }
}

#[test]
fn a_counter_that_races_is_blamed() {
    let verdict = first_alarm(|rows| rows.iter_mut().for_each(|row| row[MADE] *= 10.0));
    assert_eq!(verdict.reason, "broken rule: made counts up by 0 to 3");
}

#[test]
fn a_step_that_never_happens_raises_an_alarm() {
    let verdict = first_alarm(|rows| rows.retain(|row| row[STEP] != 1.0));
    assert!(verdict.reason.contains("just before step becomes 2"), "{}", verdict.reason);
}

#[test]
fn legal_rows_in_the_wrong_order_raise_an_alarm() {
    let verdict = first_alarm(|rows| {
        let made = Vec::from_iter(rows.iter().map(|row| row[MADE]));
        rows.reverse();
        rows.iter_mut().zip(made).for_each(|(row, made)| row[MADE] = made);
    });
    assert!(verdict.reason.contains("just before"), "{}", verdict.reason);
}

#[test]
fn legal_values_in_the_wrong_combination_raise_an_alarm() {
    let replayed = press(3, 12, 0);
    let verdict = first_alarm(|rows| {
        rows.iter_mut().zip(&replayed[50..]).for_each(|(row, old)| row[FORCE] = old[FORCE])
    });
    assert_eq!(verdict.blame[0], "force");
}

#[test]
fn one_request_of_an_intruder_raises_an_alarm_that_ends() {
    let mut rows = press(2, 6, 0);
    rows[100][REQUESTS] = 1.0;
    let verdicts = verdicts(press_model().watch(), &rows);
    assert!(!verdicts[99].alarm && verdicts[100].alarm && verdicts[300].class == 0);
    assert_eq!(verdicts[100].blame, ["unusual requests"]);
}

#[test]
fn the_default_finds_nothing_in_noise() {
    let table = ton_iot(&noise(2000, &mut seeded(1)));
    assert_eq!(evaluate(&train("default", table.part(0..1600)), table.part(1600..2000)).judged, [400, 0]);
}

/// Whose last rows are labelled as an attack.
fn attacked_press() -> Stream {
    let mut stream = stream(&press(1, 2, 0)[..128]);
    let label = stream.label("anomaly");
    stream.labels[100..].fill(label);
    stream
}

#[test]
fn unsuitable_data_is_refused_with_what_is_needed() {
    let problem =
        |recipe, stream| Model::train(Kind::Registers, recipe, vec![stream], 1).err().unwrap().to_string();
    assert!(problem("default", attacked_press().part(1..128)).contains("100 healthy rows, and there are 99"));
    assert!(problem("paper-mlp", attacked_press().part(0..100)).contains("two classes"));
    let mut wide = Stream::new("wide", vec!["level".into()]);
    wide.label("anomaly");
    (0..70_000).for_each(|t| wide.push(t.into(), Sample::Row(&[t as f32]), Some(t as u8 % 2)));
    assert!(problem("paper-cnn", wide).contains("at most 65536 different values"));
}

#[test]
fn training_repeats_and_a_model_survives_its_file() {
    for recipe in ["default"].into_iter().chain(NETWORKS) {
        let make = || if recipe == "default" { press_model() } else { train(recipe, attacked_press()) };
        let (model, mut rows) = (make(), press(2, 1, 0));
        let bytes = model.to_file().to_bytes().unwrap();
        assert_eq!(bytes, make().to_file().to_bytes().unwrap());
        let loaded = Model::from_bytes(Kind::Registers, &bytes).unwrap();
        rows.reverse();
        assert_eq!(verdicts(loaded.watch(), &rows), verdicts(model.watch(), &rows), "{recipe}");
    }
}

#[test]
fn a_damaged_file_is_refused() {
    for (model, key) in [(press_model(), "rules"), (train("paper-mlp", attacked_press()), "vocabulary")] {
        let mut files = [model.to_file(), model.to_file(), model.to_file()];
        files[0].put(key, &[0; 0]);
        files[1].put(key, &usize::MAX);
        files[2].put("about", &About { signals: vec!["step".into()], ..model.about.clone() });
        for file in files {
            assert!(Model::from_file(Kind::Registers, &file).err().unwrap().to_string().contains("damaged"));
        }
    }
}
