//! The bus monitor, on a made-up drive and on three real vehicles.

use std::path::Path;

use armwarden_learning::seeded;
use armwarden_monitors::*;
use rand::RngExt;

const CYCLE_S: f64 = 0.004;
const REPORT: u32 = 0x283;
/// Attacks begin at this time, in runs that last twice as long.
const ONSET_S: f64 = 8.0;
const RECIPES: [&str; 3] = ["default", "paper-scg", "paper-lm"];

fn report(speed: i32, torque: i16) -> Message {
    let data = (u64::from(speed as u32) | u64::from(torque as u16) << 32).to_le_bytes();
    Message { bus: 1, id: REPORT, length: 6, data }
}

/// SYNC and a drive's reports, as a host reads them that is often a cycle late and stalls for 30 ms each second.
/// From the onset, `attack` says what is sent in place of a speed and torque.
fn run(seconds: f64, seed: u64, mut attack: impl FnMut(i32, i16) -> Vec<Message>) -> Stream {
    let (mut stream, mut random) = (Stream::new("drive", Vec::new()), seeded(seed));
    for t in (0..(seconds / CYCLE_S) as u32).map(|cycle| f64::from(cycle) * CYCLE_S) {
        let read = f64::max(t + CYCLE_S * f64::from(random.random_range(0..2)), t.floor() + 0.03);
        let speed = (50_000.0 * t.sin()) as i32 + random.random_range(-20..=20);
        let torque = (300.0 * t.cos()) as i16 + random.random_range(-5..=5);
        let honest = [Message { id: 0x80, ..Message::default() }, report(speed, torque)];
        let sent = if t < ONSET_S { vec![honest[1]] } else { attack(speed, torque) };
        for (place, frame) in [honest[0]].iter().chain(&sent).enumerate() {
            let label = stream.label(if honest.get(place) == Some(frame) { "normal" } else { "forged" });
            stream.push(read, Sample::Frame(frame), label);
        }
    }
    stream
}

fn healthy(seconds: f64, seed: u64) -> Stream {
    run(seconds, seed, |speed, torque| vec![report(speed, torque)])
}

/// By way of its file.
fn trained(recipe: &str, streams: Vec<Stream>) -> Model {
    let bytes = Model::train(Kind::Bus, recipe, streams, 1).unwrap().to_file().to_bytes().unwrap();
    Model::from_bytes(Kind::Bus, &bytes).unwrap()
}

/// The recall, and the share of false positives.
fn rates(model: &Model, stream: Stream) -> (f64, f64) {
    let detection = model.evaluate(vec![stream], 0).unwrap().confusion.detection();
    (detection.attacks.recall.unwrap(), detection.false_positive_rate.unwrap())
}

fn assert_caught(blame: &str, reason: &str, attack: impl FnMut(i32, i16) -> Vec<Message>) {
    let (model, stream) = (trained("default", vec![healthy(60.0, 1)]), run(2.0 * ONSET_S, 2, attack));
    let mut watch = model.watch();
    let mut verdicts = stream.samples().map(|(t, sample)| (t, watch.see(t, sample).unwrap()));
    let (t, verdict) = verdicts.find(|(_, verdict)| verdict.alarm).expect("an alarm");
    assert!(t > ONSET_S && verdict.blame == [blame] && verdict.reason.contains(reason), "{t}: {verdict:?}");
    let evaluation = model.evaluate(vec![stream.clone()], 0).unwrap();
    assert!(evaluation.confusion.detection().attacks.recall > Some(0.9), "{evaluation:?}");
    assert!(evaluation.blamed[blame] * 100 >= evaluation.judged[1] * 95, "{evaluation:?}");
}

#[test]
fn jitter_and_stalls_raise_no_alarm_even_if_the_training_had_none() {
    let mut punctual = healthy(60.0, 1);
    punctual.times = (0..punctual.len()).map(|frame| (frame / 2) as f64 * CYCLE_S).collect();
    for (training, most_flags) in [(healthy(60.0, 1), 0.001), (punctual, 0.3)] {
        let evaluation = trained("default", vec![training]).evaluate(vec![healthy(200.0, 2)], 0).unwrap();
        assert_eq!(evaluation.alarms, [0, 0]);
        assert!(evaluation.confusion.detection().false_positive_rate.unwrap() < most_flags);
    }
}

#[test]
fn twins_of_one_frame_in_ten_are_caught() {
    let mut random = seeded(3);
    let twins = |speed, torque| vec![report(speed, torque); 1 + usize::from(random.random_bool(0.1))];
    assert_caught("283 on bus 1", "extra frame", twins);
}

#[test]
fn a_masquerade_with_a_typical_value_is_caught() {
    let forged = |speed: i32, _| vec![report(speed, 100 + (speed % 3) as i16)];
    assert_caught("283 on bus 1", "bytes 4-5: stuck", forged);
}

#[test]
fn a_masquerade_with_a_wild_value_is_caught() {
    assert_caught("283 on bus 1", "bytes 4-5: far out of range", |speed, _| vec![report(speed, 9999)]);
}

#[test]
fn a_drive_with_coarser_sensors_is_caught() {
    assert_caught("283 on bus 1", "resolution", |speed, torque| vec![report(speed / 10 * 10, torque)]);
}

fn flood(speed: i32, torque: i16) -> Vec<Message> {
    vec![report(speed, torque), Message { length: 8, ..Message::default() }]
}

#[test]
fn flooding_is_caught() {
    assert_caught("000", "unknown identifier", flood);
}

#[test]
fn the_papers_recipes_learn_flooding_from_labels() {
    for recipe in &RECIPES[1..] {
        let model = trained(recipe, vec![run(9.0, 1, flood)]);
        assert_eq!(rates(&model, run(10.0, 2, flood)), (1.0, 0.0), "{recipe}");
        assert_eq!(model.evaluate(vec![run(10.0, 2, flood)], 0).unwrap().alarms, [1, 0], "{recipe}");
    }
}

fn of_machine(name: &str, mut stream: Stream) -> Stream {
    stream.classes.truncate(1);
    let label = stream.label(name);
    stream.labels.fill(label);
    stream
}

/// They share their identifiers, and differ in a byte.
fn two_machines(seed: u64) -> Vec<Stream> {
    let mut random = seeded(seed);
    let machine = |(name, mark)| {
        let mut stream = Stream::new(name, Vec::new());
        for id in (0..400).map(|count| count % 4) {
            let data = [mark, random.random(), 0, 0, 0, 0, 0, 0];
            stream.push(0.0, Sample::Frame(&Message { bus: 0, id, length: 2, data }), None);
        }
        of_machine(name, stream)
    };
    [("left", 0x11), ("right", 0xC4)].map(machine).into()
}

#[test]
fn every_recipe_tells_machines_apart_repeatably_and_without_an_alarm() {
    for recipe in RECIPES {
        let [model, again] = [(); 2].map(|()| trained(recipe, two_machines(1)));
        assert_eq!(model.to_file().to_bytes().unwrap(), again.to_file().to_bytes().unwrap(), "{recipe}");
        let evaluation = model.evaluate(two_machines(2), 0).unwrap();
        assert_eq!((evaluation.confusion.accuracy(), evaluation.alarms), (Some(1.0), [0, 0]), "{recipe}");
    }
}

#[test]
fn unsuitable_data_is_refused_with_a_remedy() {
    let mut ids = 0x1000..;
    let mut fuzzed =
        run(30.0, 1, |_, _| Vec::from_iter(ids.next().map(|id| Message { id, ..Message::default() })));
    fuzzed.labels.fill(None);
    for (recipe, stream, remedy) in [
        ("default", healthy(0.1, 1), "at least 100 healthy frames"),
        ("default", fuzzed.clone(), "not being fuzzed"),
        ("default", of_machine("alone", fuzzed), "two machines"),
        ("paper-lm", healthy(1.0, 1), "use `default`"),
    ] {
        let error = Model::train(Kind::Bus, recipe, vec![stream], 1).err().unwrap().to_string();
        assert!(error.contains(remedy), "{error}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_runs_without_a_panic() {
    let stream = healthy(1.0, 1);
    let bytes = trained("default", vec![stream.clone()]).to_file().to_bytes().unwrap();
    let mut refused = 0;
    for place in (0..bytes.len().min(2500)).filter(|&place| bytes[place].is_ascii_digit()) {
        let mut bytes = bytes.clone();
        bytes[place] = b'9';
        match Model::from_bytes(Kind::Bus, &bytes) {
            Ok(model) => assert_eq!(model.evaluate(vec![stream.clone()], 0).unwrap().judged[0], 500),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 10, "{refused}");
}

fn shared(name: &str) -> Stream {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/data"));
    Stream::read(Kind::Bus, &folder.join(name), None).unwrap()
}

fn road(capture: &str) -> Stream {
    shared(&format!("can-road/{capture}.csv.gz"))
}

/// Before and after the middle of the drive, which is the same in all its captures.
fn volvo(capture: &str) -> [Stream; 2] {
    let stream = shared(&format!("can-daga-volvo/V40_03_{capture}.csv.gz"));
    let middle = stream.times.partition_point(|&t| t < 76.0);
    [stream.part(0..middle), stream.part(middle..stream.len())]
}

fn assert_rates(model: &Model, stream: Stream, least_recall: f64, most_false_positives: f64) {
    let name = Path::new(&stream.name).file_name().unwrap().display().to_string();
    let (recall, false_positives) = rates(model, stream);
    let recipe = &model.about.recipe;
    println!(
        "{recipe}, {name}: recall {:.2} %, false positives {:.3} %",
        100.0 * recall,
        100.0 * false_positives
    );
    assert!(recall >= least_recall && false_positives <= most_false_positives);
}

#[test]
#[ignore = "needs the shared data"]
fn each_road_capture_is_judged_by_a_model_of_the_others() {
    // The least recall on it and on its masquerade twin, and the most false positives.
    let captures = [
        ("fuzzing_attack_1", 0.99, None, 0.003),
        ("fuzzing_attack_2", 0.99, None, 0.003),
        ("correlated_signal_attack_2", 0.97, Some(0.9), 0.01),
        ("max_engine_coolant_temp_attack", 0.97, Some(0.9), 0.003),
        // The forged value is legal, so the masquerade's recall is only reported.
        ("reverse_light_off_attack_1", 0.97, Some(0.0), 0.003),
    ];
    let streams = captures.map(|(name, ..)| road(name));
    for (place, (name, recall, twins_recall, false_positives)) in captures.into_iter().enumerate() {
        let mut others = streams.to_vec();
        let own = others.remove(place);
        // Twins repeat most of their frames, which must not make the model surer than it may be.
        let twins = captures.iter().filter(|it| it.0 != name && it.2.is_some());
        others.extend(twins.map(|it| road(&format!("{}_masquerade", it.0))));
        let model = trained("default", others);
        assert_rates(&model, own, recall, false_positives);
        if let Some(recall) = twins_recall {
            assert_rates(&model, road(&format!("{name}_masquerade")), recall, false_positives);
        }
    }
}

fn assert_volvo_attacks_are_found(recipe: &str) {
    let (early, late): (Vec<_>, Vec<_>) =
        ["dos", "id_fuzzing", "payload_fuzzing_145"].map(volvo).into_iter().map(<(_, _)>::from).unzip();
    let model = trained(recipe, if recipe == "default" { volvo("clean")[..1].into() } else { early });
    late.into_iter().for_each(|stream| assert_rates(&model, stream, 0.99, 0.003));
}

#[test]
#[ignore = "needs the shared data"]
fn the_default_finds_the_attacks_in_the_second_half_of_the_volvos_drive() {
    assert_volvo_attacks_are_found("default");
}

#[test]
#[ignore = "needs the shared data"]
fn the_papers_recipes_find_attacks_like_those_that_they_were_shown() {
    for recipe in &RECIPES[1..] {
        assert_volvo_attacks_are_found(recipe);
    }
}

fn assert_vehicles_are_told_apart(recipe: &str) {
    let vehicles = [
        ("road", road("reverse_light_off_attack_1")),
        ("volvo", shared("can-daga-volvo/V40_03_clean.csv.gz")),
        ("crysys", shared("can-crysys/S-1-1-benign.log.gz")),
    ];
    let split = |(name, stream): (&str, Stream)| {
        let (cut, stream) = (stream.len() * 7 / 10, of_machine(name, stream));
        (stream.part(0..cut), stream.part(cut..stream.len()))
    };
    let (early, late) = vehicles.into_iter().map(split).unzip();
    let confusion = trained(recipe, early).evaluate(late, 0).unwrap().confusion;
    let recalls = [1, 2, 3].map(|vehicle| confusion.class(vehicle).recall.unwrap());
    println!("{recipe}: accuracy {:.4}, recall of each vehicle {recalls:.4?}", confusion.accuracy().unwrap());
    assert!(confusion.accuracy().unwrap() >= 0.995);
}

#[test]
#[ignore = "needs the shared data"]
fn the_default_tells_three_vehicles_apart() {
    assert_vehicles_are_told_apart("default");
}

#[test]
#[ignore = "needs the shared data"]
fn scaled_conjugate_gradient_tells_three_vehicles_apart() {
    assert_vehicles_are_told_apart("paper-scg");
}

#[test]
#[ignore = "needs the shared data"]
fn levenberg_marquardt_tells_three_vehicles_apart() {
    assert_vehicles_are_told_apart("paper-lm");
}
