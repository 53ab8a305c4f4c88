//! The `invariants` monitor, on a small made-up cell and on BATADAL.

use std::path::Path;

use armwarden_learning::seeded;
use armwarden_monitors::*;
use rand::RngExt;

const SIGNALS: [&str; 7] = ["door", "conveyor", "count", "speed", "inflow", "level", "pressure"];
const DOOR: usize = 0;
const COUNT: usize = 2;
const SPEED: usize = 3;

fn table(signals: &[impl ToString], rows: impl IntoIterator<Item = Vec<f32>>) -> Stream {
    let mut stream = Stream::new("table", signals.iter().map(ToString::to_string).collect());
    rows.into_iter()
        .enumerate()
        .for_each(|(t, row)| stream.push(t as f64 / 10.0, Sample::Row(&row), Some(0)));
    stream
}

fn numbered(width: usize, rows: impl IntoIterator<Item = Vec<f32>>) -> Stream {
    table(&Vec::from_iter((0..width).map(|place| format!("s{place}"))), rows)
}

/// The arm stands while the door is open, give or take two rows of polling. A tank fills and drains.
fn cell(seed: u64) -> Vec<Vec<f32>> {
    let (mut random, mut inflow, mut level) = (seeded(seed), 2.0, 4.0);
    let row = |t: usize| {
        let is_open = |t: usize| t % 400 >= 340;
        let mut noise = |size: f32| random.random_range(-size..size);
        inflow += 0.05 * (2.0 - inflow) + noise(0.2);
        level += 0.2 * inflow - 0.1 * level;
        let speed = if is_open(t + 398) { 0.0 } else { 1.0 + 0.5 * (t as f32 / 9.0).sin() };
        let states = [is_open(t).into(), (t % 70 < 30).into(), (t / 70) as f32];
        states.into_iter().chain([speed, inflow, level, 3.0 * level].map(|it| it + noise(0.01))).collect()
    };
    (0..4000).map(row).collect()
}

fn train(recipe: &str, stream: Stream) -> Result<Model, Error> {
    Model::train(Kind::Invariants, recipe, vec![stream], 1)
}

fn cell_model(recipe: &str) -> Model {
    train(recipe, table(&SIGNALS, cell(1))).unwrap()
}

fn verdicts(model: &Model, rows: &[Vec<f32>]) -> Vec<Verdict> {
    let mut watch = model.watch();
    rows.iter().enumerate().map(|(t, row)| watch.see(t as f64 / 10.0, Sample::Row(row)).unwrap()).collect()
}

fn rules(model: &Model) -> Vec<String> {
    model
        .describe()
        .into_iter()
        .filter(|line| line.starts_with("if ") || line.starts_with("always "))
        .collect()
}

#[test]
fn a_healthy_run_raises_no_alarm_though_polling_lags_and_the_counter_is_far_on() {
    let mut rows = cell(2);
    rows.iter_mut().for_each(|row| row[COUNT] += 50_000.0);
    let verdicts = verdicts(&cell_model("default"), &rows);
    assert!(verdicts.iter().all(|it| !it.alarm && !it.reason.contains("rule")));
    assert!(verdicts.iter().filter(|it| it.class > 0).count() < rows.len() / 50);
}

#[test]
fn moving_with_the_door_open_names_the_rule() {
    let mut rows = cell(2);
    rows[750..790].iter_mut().for_each(|row| row[SPEED] = 0.4);
    let verdicts = verdicts(&cell_model("default"), &rows);
    let first = verdicts.iter().position(|it| it.alarm).unwrap();
    assert!((755..770).contains(&first), "{first}");
    assert_eq!(verdicts[first].reason, "broken rule: if door = 1 then |speed| <= 0.045");
    assert_eq!(verdicts[first].blame[..2], ["speed", "door"]);
    assert!(!verdicts[800].alarm);
}

#[test]
fn a_state_never_seen_before_breaks_a_rule_that_always_held() {
    let shut: Vec<_> = cell(1).into_iter().filter(|row| row[DOOR] == 0.0).collect();
    let model = train("default", table(&SIGNALS, shut)).unwrap();
    assert_eq!(verdicts(&model, &cell(2))[390].reason, "broken rule: always door = 0");
}

#[test]
fn a_lying_sensor_is_blamed_rather_than_those_coupled_to_it() {
    for (recipe, liar) in ["default", "paper"].into_iter().flat_map(|it| (4..7).map(move |liar| (it, liar))) {
        let mut rows = cell(2);
        rows[500..700].iter_mut().for_each(|row| row[liar] *= 3.0);
        let verdicts = verdicts(&cell_model(recipe), &rows);
        assert_eq!(verdicts[500].blame[0], SIGNALS[liar], "{recipe}");
        assert!(recipe == "paper" || verdicts[699].alarm, "{}", SIGNALS[liar]);
    }
}

#[test]
fn a_rule_may_have_seven_antecedents_and_is_given_once() {
    let all_but_one = |width: usize| {
        let row = move |bits: usize| Vec::from_iter((0..width).map(|bit| (bits >> bit & 1) as f32));
        // Rows with all but one state on come often enough to be frequent.
        let often = (0..width).flat_map(move |off| [(1 << width) - 1 - (1 << off); 20]);
        numbered(width, (0..(1 << width) - 1).chain(often).map(row))
    };
    let rules = rules(&train("paper", all_but_one(8)).unwrap());
    assert_eq!(rules.len(), 1, "{rules:?}");
    assert_eq!(rules[0].matches(" = 1").count(), 7);
    assert!(rules[0].ends_with(" = 0"));
    assert!(train("paper", all_but_one(9)).is_err());
}

#[test]
fn a_rule_that_a_shorter_one_implies_is_pruned() {
    let row = |t: usize| [t % 3 < 1, t % 3 < 2, t % 2 < 1].map(f32::from).to_vec();
    assert_eq!(rules(&train("paper", numbered(3, (0..120).map(row))).unwrap()), ["if s0 = 1 then s1 = 1"]);
}

#[test]
fn a_wide_table_of_random_states_is_mined_within_bounds() {
    let mut random = seeded(1);
    let rows = (0..500).map(|_| (0..48).map(|_| random.random_bool(0.1).into()).collect());
    assert!((1..=2000).contains(&rules(&train("paper", numbered(48, rows)).unwrap()).len()));
}

#[test]
fn unsuitable_data_is_refused_with_what_is_needed() {
    let problem = |stream| train("default", stream).err().unwrap().to_string();
    assert!(problem(table(&SIGNALS, cell(1)[..50].to_vec())).contains("need 100 healthy rows"));
    assert!(problem(numbered(129, [vec![0.0; 129]])).contains("1 to 128 signals"));
    assert!(problem(numbered(1, (0..200).map(|t| vec![t as f32]))).contains("no rule holds"));
    let mut attacked = table(&SIGNALS, cell(1));
    let label = attacked.label("anomaly");
    attacked.labels.fill(label);
    assert!(problem(attacked).contains("there are 0"));
}

#[test]
fn training_repeats_and_a_model_survives_its_file() {
    for recipe in ["default", "paper"] {
        let model = cell_model(recipe);
        let bytes = model.to_file().to_bytes().unwrap();
        assert_eq!(bytes, cell_model(recipe).to_file().to_bytes().unwrap());
        let loaded = Model::from_bytes(Kind::Invariants, &bytes).unwrap();
        assert_eq!(verdicts(&loaded, &cell(2)), verdicts(&model, &cell(2)));
    }
}

#[test]
fn a_damaged_file_is_refused() {
    let model = cell_model("default");
    let mut files = [model.to_file(), model.to_file()];
    files[0].put("invariants", &"nonsense");
    files[1].put("about", &About { signals: vec!["door".into()], ..model.about.clone() });
    for file in files {
        assert!(Model::from_file(Kind::Invariants, &file).err().unwrap().to_string().contains("damaged"));
    }
}

/// The share of healthy hours flagged, S, and in how many attacks a true component is named.
fn batadal(recipe: &str) -> (f64, f64, usize) {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data")).join("batadal");
    let read = |name, attacks: Option<&mut Attacks>| {
        Stream::read(Kind::Invariants, &folder.join(name), attacks).unwrap()
    };
    let attacks = folder.join("attacks.csv");
    let model = train(recipe, read("BATADAL_dataset03.csv.gz", None)).unwrap();
    let evaluation = model
        .evaluate(vec![read("BATADAL_dataset04.csv.gz", Some(&mut Attacks::read(&attacks).unwrap()))], 0)
        .unwrap();
    assert_eq!(evaluation.attacks.iter().filter(|attack| attack.delay.is_some()).count(), 7);

    let is_named = |(line, attack): &(&str, &Attack)| {
        let mut components = line.rsplit(',').next().unwrap().split(' ');
        components.any(|part| attack.blame.iter().any(|it| it == part || it[2..] == *part))
    };
    let truth = std::fs::read_to_string(&attacks).unwrap();
    let named = truth.lines().skip(1).zip(&evaluation.attacks).filter(is_named).count();
    let flagged = evaluation.confusion.detection().false_positive_rate.unwrap();
    let score = evaluation.timeliness_score().unwrap();
    println!("{recipe}: {:.2} % of healthy hours flagged, S {score:.3}, {named} of 7 named", 100.0 * flagged);
    (flagged, score, named)
}

#[test]
#[ignore = "needs the shared data"]
fn the_default_finds_and_names_the_attacks_of_batadal() {
    let (flagged, score, named) = batadal("default");
    assert!(flagged <= 0.02 && score >= 0.93 && named >= 6);
}

#[test]
#[ignore = "needs the shared data"]
fn the_papers_recipe_finds_them_later_and_names_fewer() {
    let (flagged, score, named) = batadal("paper");
    assert!(flagged <= 0.02 && score >= 0.90 && named >= 5);
}
