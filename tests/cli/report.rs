//! The incident report, as `scenario run` and `verify` write it and as a browser shows it.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Desk, assert_has};
use crate::verify::{changed, even_times, log, verify};

/// Assert that `report.html` has these phrases, and give it.
#[track_caller]
fn page_with(desk: &Desk, phrases: &[&str]) -> String {
    let page = desk.read("report.html");
    phrases.iter().for_each(|phrase| assert!(page.contains(phrase), "the page lacks `{phrase}`"));
    assert!(!page.contains("NaN") && !page.contains("inf "));
    page
}

#[test]
fn a_shutdown_leads_the_page_and_lesser_incidents_follow() {
    let desk = Desk::new();
    desk.run("scenario run tour --report report.html").exits(0);
    let page = page_with(
        &desk,
        &[
            "<h1>The supervisor shut the arm down",
            "5 bad setpoints in a row",
            "The arm was at rest",
            "The tool",
        ],
    );
    let incidents: Vec<_> = page.split("<section class=\"incident\"").skip(1).collect();
    assert!(incidents.len() >= 2);
    assert!(incidents[0].contains("Verified stop") && !incidents[1].contains("Verified stop"));
}

#[test]
fn a_drive_that_fell_silent_is_not_passed_off_as_measured() {
    let desk = Desk::new();
    desk.run("scenario run lost-feedback --report report.html").exits(0);
    page_with(&desk, &["stopped reporting", "Not every drive reported", "not measured"]);
}

#[test]
fn of_several_runs_the_first_that_failed_is_shown() {
    let desk = Desk::new();
    // The stop comes within the run for some seeds only.
    let script = "format = 1\nseconds = 1\n[[inject]]\nat = 0.3\nspread = 1\ndo = 'stop'\n";
    desk.write("script.toml", script);
    let summary = desk.run("scenario run script.toml --runs 12 --json --report report.html").exits(1).json();
    let seed = summary["first_failed_seed"].as_u64().unwrap();
    assert!(seed > 0 && summary["failures"][0].as_str().unwrap().starts_with(&format!("seed {seed}:")));
    page_with(
        &desk,
        &[&format!("script.toml, seed {seed}<"), "The referee failed this run: no injection took effect"],
    );
}

#[test]
fn without_a_guard_the_page_shows_what_the_arm_truly_did() {
    let desk = Desk::new();
    desk.run("scenario run limit-run --guard off --report report.html").exits(1);
    let page =
        page_with(&desk, &["<h1>The arm broke a hard limit", "no supervisor", "data-series=\"measured\""]);
    assert!(!page.contains("data-series=\"sent\""));
}

#[test]
fn verify_reports_on_the_log_or_on_its_flight() {
    let (desk, plan) = (Desk::new(), log(&["q"], even_times()));
    verify(&desk, &plan, "--report report.html").exits(0);
    let page = page_with(&desk, &["<h1>No violation was found", "0.000 to 0.500 rad", "0.250 rad/s"]);
    assert!(!page.contains("class=\"incident\""));
    verify(&desk, &plan, "--simulate --report report.html").exits(0);
    page_with(&desk, &["<h1>No incident"]);

    let jump = changed(&plan, 500, "q3", 0.1);
    verify(&desk, &jump, "--report report.html").exits(1);
    page_with(&desk, &["<h1>The supervisor would refuse setpoints", "At 2.000 s", "(line 502)"]);
    verify(&desk, &jump, "--simulate --report report.html").exits(1);
    page_with(&desk, &["with no shutdown</h1>", "at t = 2 s on line 502", "data-series=\"predicted\""]);

    let wild = changed(&log(&["q", "tau"], even_times()), 500, "q3", 1e300);
    verify(&desk, &wild, "--report report.html").exits(1);
    page_with(&desk, &["<h1>The arm broke a hard limit", "was measured at"]);
}

#[test]
fn a_report_never_replaces_the_log_and_needs_a_folder() {
    let (desk, plan) = (Desk::new(), log(&["q"], even_times()));
    verify(&desk, &plan, "--report log.csv").refuses(&["log.csv", "would be overwritten"]);
    verify(&desk, &plan, "--report absent/report.html").refuses(&["no folder absent"]);
    verify(&desk, &plan, "--report cell").refuses(&["it is a folder"]);
}

/// What Chromium makes of `report.html`, at each of the probe's widths.
fn in_chromium(desk: &Desk) -> Vec<Value> {
    desk.write("probe.html", include_str!("report_probe.html"));
    let options = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                   --disable-component-update --disable-sync --user-data-dir=profile \
                   --allow-file-access-from-files --dump-dom";
    let mut chromium = Command::new("chromium");
    chromium.args(options.split_whitespace()).arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let dom = desk.spawn(chromium.arg(desk.path("probe.html"))).end().exits(0).stdout;
    serde_json::from_str(dom.split_once("<pre>").unwrap().1.split_once("</pre>").unwrap().0).unwrap()
}

#[test]
#[ignore = "needs Chromium and the shared data"]
fn the_validation_report_draws_the_arm_and_its_sliders_move_it() {
    let desk = Desk::with_shared_data();
    desk.run(
        "init fanuc --urdf data/arms/fanuc_m900ib/fanuc_m900ib.urdf --kinematic-only --acceleration-time 0.8",
    )
    .exits(0);
    for (cell, phrase) in
        [("heavy7-room", "cylinder of radius 0.200 m"), ("fanuc", "plink_1 and link_1 may touch")]
    {
        let checked = desk.run(&format!("check {cell} --json --report report.html")).exits(0).json();
        page_with(&desk, &[checked["fingerprint"].as_str().unwrap(), phrase, "A dead host", "Our stop"]);
        for view in in_chromium(&desk) {
            assert_has(&view, json!({ "fetched": 0, "too_wide": false, "drawn": true, "moves": true }));
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_names_stay_text_in_chromium() {
    const HOSTILE: &str = "\"'></title></style></svg><script>document.title=1</script><img src=x.png onerror=alert(1)>\
                           &lt;<!--WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW";
    let desk = Desk::new();
    let in_xml = HOSTILE.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    let (mut cell, mut urdf) = (desk.read("cell/cell.toml"), desk.read("cell/heavy7.urdf"));
    let names: Vec<_> =
        cell.lines().filter_map(|line| line.strip_prefix("name = ")).map(String::from).collect();
    assert_eq!(names.len(), 8, "the cell's and each joint's");
    for (index, name) in names.iter().enumerate() {
        cell = cell.replace(
            &format!("name = {name}"),
            &format!("name = {}", json!(format!("{index}{HOSTILE}\u{202E}"))),
        );
        urdf =
            urdf.replace(&format!("<joint name={name}"), &format!("<joint name=\"{index}{in_xml}\u{202E}\""));
    }
    desk.write("cell/cell.toml", &cell);
    desk.write("cell/heavy7.urdf", &urdf);
    desk.run("scenario run tour --cell cell --report report.html").exits(0);

    let views = in_chromium(&desk);
    assert_eq!(views.len(), 2);
    for view in views {
        let title = format!("0{HOSTILE}\\u{{202e}}: The supervisor shut the arm down");
        assert_has(
            &view,
            json!({ "title": title, "fetched": 0, "too_wide": false, "styled": true, "links_lead_within": true, "scripts": 1, "drawn": true }),
        );
        let text = view["text"].as_str().unwrap();
        assert!(
            (0..8).all(|index| text.contains(&format!("{index}{HOSTILE}"))) && !text.contains('\u{202E}')
        );
        assert!(text.contains("Written by Armwarden"), "the page is cut short");

        let list = |key: &str| serde_json::from_value::<Vec<String>>(view[key].clone()).unwrap();
        assert!(!list("elements").iter().any(|name| ["img", "link"].contains(&name.as_str())));
        assert!(!list("attributes").iter().any(|name| name.starts_with("on") || name == "src"));
        for series in ["commanded", "sent", "predicted", "measured"] {
            assert!(list("series").contains(&series.into()), "{series} is not drawn");
        }
    }
}

#[test]
fn a_recorded_door_and_walk_in_replay_alike_and_their_pages_show_the_safeguards() {
    let desk = Desk::new();
    for (scenario, event, phrases) in [
        (
            "door",
            "the door is low",
            ["<h1>A safeguard stopped the arm", "The arm was at rest", "station (off)"],
        ),
        ("walk-in", "someone is too near", ["Nearest person, m", "class=\"person\"", "the door is high"]),
    ] {
        desk.run(&format!("scenario run {scenario} --record run.mcap"))
            .exits(0)
            .prints(&["protective stops"]);
        desk.run("replay run.mcap --report report.html")
            .exits(0)
            .prints(&[event, "every decision and frame"]);
        assert!(page_with(&desk, &phrases).contains("Speed scale, %"));
    }
}

#[test]
fn without_a_guard_the_page_shows_the_person_who_was_touched() {
    let desk = Desk::new();
    desk.run("scenario run walk-in --guard off --runs 4 --report report.html").exits(1).prints(&["contact"]);
    page_with(&desk, &["<h1>The moving arm touched a person", "class=\"person\""]);
}

#[test]
fn check_states_the_safeguards_of_a_cell_that_has_them() {
    let desk = Desk::new();
    assert!(desk.run("check heavy7 --json").json()["safeguards"].is_null());
    let desk = desk.with_preset("heavy7-people");
    desk.edit("cell/cell.toml", "name = \"at rest\"", "name = \"<b>at rest\"");
    let stated = &desk.run("check cell --json").json()["safeguards"];
    assert_has(stated, json!({ "switched_zones": ["the hand-over station"], "safety_rated": false }));
    assert_has(&stated["inputs"][0], json!({ "name": "the door", "node": 32, "bits": [0, 1] }));
    for figure in ["protective_distance_m", "field_radius_m"] {
        let [scan, capsules] =
            ["scan", "capsules"].map(|kind| stated["tracker"][figure][kind].as_f64().unwrap());
        assert!((scan - capsules - 0.85).abs() < 1e-9, "{stated}");
    }
    let phrases = ["in spite of the door", "the arm rests within", "None of this is safety-rated"];
    desk.run("check cell --report report.html").prints(&phrases);
    assert!(page_with(&desk, &phrases).contains("&lt;b&gt;at rest"));
}
