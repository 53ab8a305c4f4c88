//! `idbn train` and `idbn eval`.

use serde_json::json;

use crate::harness::{Desk, assert_has, number};

/// NSL-KDD text: web requests and unanswered SYNs, in turn.
fn made_up() -> String {
    let rest = ",0".repeat(35);
    let pair =
        |n| format!("0,tcp,http,SF,{},4000{rest},normal,20\n0,tcp,http,S0,0,0{rest},neptune,20\n", 200 + n);
    (0..200).map(pair).collect()
}

#[test]
fn a_trained_model_is_scored() {
    let desk = Desk::new();
    desk.write("kdd.txt", &made_up());
    desk.run("idbn train kdd.txt kdd.txt --out m --headers-only --seed 4")
        .exits(0)
        .prints(&["Recipe default, seed 4: 109-64-32-5 on the 28 header features", "kdd.txt (400 rows)"]);
    desk.run("idbn eval m kdd.txt").exits(0).prints(&["false positives", "100.00 %"]).logs(&["flatter"]);
    assert_has(
        &desk.run("idbn eval m kdd.txt --json").exits(0).json(),
        json!({"accuracy": 1.0, "binary_accuracy": 1.0, "f1": 1.0, "recall": 1.0, "false_positive_rate": 0.0}),
    );
}

#[test]
fn mistaken_arguments_are_refused() {
    let desk = Desk::new();
    desk.write("kdd.txt", &made_up());
    desk.run("idbn train absent.txt --out m").refuses(&["absent.txt", "give the path"]);
    desk.run("idbn train kdd.txt --out ./kdd.txt").refuses(&["would be overwritten"]);
    desk.spawn(std::process::Command::new("mkfifo").arg("pipe")).end().exits(0);
    desk.run("idbn train kdd.txt --out pipe").refuses(&["is a device or a pipe"]);
    desk.run("idbn train kdd.txt --out absent/m").refuses(&["absent/m", "there is no folder"]);
    desk.run("idbn train kdd.txt --out m --novelty 3").refuses(&["from 0 to 0.5"]);
    desk.run("idbn eval kdd.txt m").refuses(&["kdd.txt", "give a file that `train` wrote"]);
}

#[test]
#[ignore = "needs the shared data"]
fn the_default_recipe_finds_attacks_that_it_never_saw() {
    let desk = Desk::with_shared_data();
    desk.run("idbn train data/nsl-kdd/KDDTrain+_20Percent.txt.gz --out m").exits(0);
    let eval = |file| desk.run(&format!("idbn eval m data/nsl-kdd/{file}.gz --json")).exits(0).json();
    let report = eval("KDDTest+.txt");
    assert!(number(&report["binary_accuracy"]) >= 0.89 && number(&report["accuracy"]) >= 0.8, "{report}");
    assert!(number(&report["false_positive_rate"]) <= 0.05, "{report}");
    assert_eq!(eval("KDDTest-21.arff")["binary_accuracy"], eval("KDDTest-21.txt")["binary_accuracy"]);
}
