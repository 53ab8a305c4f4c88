use std::hint::black_box;

use armwarden_idbn::{Class, Connection, Dataset, Error, Judgement, Label, Model, Recipe, Service, Traffic};

use crate::{made_up, without_content};

fn train(data: &[Dataset], seed: u64) -> Model {
    Model::train(data, &Recipe::Default.settings(), seed, || ()).unwrap()
}

/// Like the web requests, but to a service that training never saw.
fn unseen(seed: u64) -> Vec<Connection> {
    let normal = made_up(300, seed).examples.into_iter().filter(|example| !example.label.is_attack());
    normal.map(|example| Connection { service: Service::Ssh, ..example.connection }).collect()
}

#[test]
fn every_recipe_learns_and_its_file_gives_it_back() {
    for (recipe, shape) in
        Recipe::ALL.into_iter().zip([[122, 64, 32, 5], [41, 20, 20, 5], [122, 20, 20, 5], [41, 20, 20, 5]])
    {
        let (settings, mut epochs) = (recipe.settings(), 0);
        let model = Model::train(&[made_up(12_000, 0)], &settings, 0, || epochs += 1).unwrap();
        assert_eq!((model.shape(), epochs), (shape.to_vec(), settings.epochs()));
        let accuracy = model.evaluate(&made_up(300, 1)).unwrap().confusion.accuracy();
        assert!(accuracy > Some(0.9), "{recipe}: {accuracy:?}");
        assert_eq!(Model::from_bytes("m", &model.to_bytes().unwrap()).unwrap(), model);
    }
}

#[test]
fn the_seed_decides_the_model() {
    let [first, again, other] = [1, 1, 2].map(|seed| train(&[made_up(90, 0)], seed));
    assert_eq!(first.to_bytes().unwrap(), again.to_bytes().unwrap());
    assert_ne!(first.classify(&unseen(0)[0]), other.classify(&unseen(0)[0]));
}

#[test]
fn novelty_flags_the_unseen_until_it_is_fitted_to_the_site() {
    let mut model = train(&[made_up(900, 0)], 0);
    let flood = made_up(3, 5).examples[1].connection;
    let judged = |model: &Model| unseen(1).iter().map(|flow| model.classify(flow)).collect::<Vec<_>>();
    assert!(judged(&model).iter().all(|it| it.class.is_attack() && it.novelty > 1.0 && it.by_novelty));

    model.fit_novelty("site", &unseen(2), 0.03).unwrap();
    let model = Model::from_bytes("m", &model.to_bytes().unwrap()).unwrap();
    assert!(judged(&model).iter().all(|it| it.class == Class::Normal && it.novelty < 1.0));
    let after = model.classify(&flood);
    assert_eq!((after.class, after.by_novelty, model.site().unwrap().rows), (Class::Dos, false, 100));
}

#[test]
fn mild_novelty_counts_only_in_a_surge_and_great_novelty_always() {
    let model = train(&[made_up(900, 0)], 0);
    let novel = |novelty| Judgement { class: Class::Probe, by_novelty: true, novelty };
    let flagged = |one_in: usize, novelty| {
        let (mut surge, normal) =
            (model.surge(), Judgement { class: Class::Normal, by_novelty: false, novelty: 0.5 });
        let stream = (1..=3000).map(|n| if n % one_in == 0 { novel(novelty) } else { normal });
        stream.filter(|&judgement| surge.weigh(judgement).class.is_attack()).count()
    };
    assert_eq!([flagged(30, 1.0), flagged(30, 100.0)], [0, 100]);
    assert!(flagged(5, 1.0) > 580);
}

#[test]
fn one_table_without_content_makes_a_model_for_headers() {
    let flows = without_content(made_up(90, 1));
    let model = train(&[made_up(90, 0), flows.clone()], 0);
    assert_eq!((model.uses_content(), model.shape()[0], model.provenance().sources.len()), (false, 109, 2));
    assert_eq!(model.evaluate(&flows).unwrap(), model.evaluate(&made_up(90, 1)).unwrap());
    assert!(matches!(train(&[made_up(90, 0)], 0).evaluate(&flows), Err(Error::NoContent)));
}

#[test]
fn anomalies_without_families_are_learned_and_scored_as_one_class() {
    let mut binary = made_up(900, 0);
    binary.examples.iter_mut().filter(|row| row.label.is_attack()).for_each(|row| row.label = Label::Anomaly);
    let typed = made_up(900, 1);
    for (training, asked) in [(&binary, &typed), (&typed, &binary)] {
        let evaluation = train(std::slice::from_ref(training), 0).evaluate(asked).unwrap();
        assert_eq!(
            (evaluation.classes, evaluation.confusion.accuracy()),
            (vec!["normal", "anomaly"], Some(1.0))
        );
    }
}

#[test]
fn training_needs_both_healthy_traffic_and_attacks() {
    let train = |data| Model::train(&[data], &Recipe::Default.settings(), 0, || ());
    assert!(matches!(train(made_up(30, 0)), Err(Error::TooFewHealthy(10))));
    let mut healthy = made_up(90, 0);
    healthy.examples.retain(|example| !example.label.is_attack());
    assert!(matches!(train(healthy), Err(Error::NoAttacks)));
}

#[test]
fn any_numbers_are_judged_without_allocating() {
    let model = train(&[made_up(90, 0)], 0);
    let heap = allocation_counter::measure(|| {
        for number in [0.0, -1.0, f32::MAX, f32::INFINITY, f32::NAN] {
            let traffic = Traffic::from([number; Traffic::COUNT]);
            let judgement = model.classify(black_box(&Connection { traffic, ..Connection::default() }));
            assert!(judgement.class.is_attack() && judgement.novelty > 1.0);
        }
    });
    assert_eq!(heap.count_total, 0);
}
