//! The `[[input]]`, `[[output]]` and `[tracker]` tables.

use armwarden_config::{Cell, InputFunction, Signal, Source, ZoneRule};

/// `heavy7-people`, with the first of a passage replaced.
fn edited(from: &str, to: &str) -> Result<Cell, String> {
    let source = Cell::preset("heavy7-people").unwrap().source;
    assert!(source.toml.contains(from), "{from}");
    Cell::from_source(Source { toml: source.toml.replacen(from, to, 1), ..source })
        .map_err(|it| it.to_string())
}

#[test]
fn the_preset_is_sound_and_its_defaults_are_the_careful_ones() {
    let cell = Cell::preset("heavy7-people").unwrap();
    assert_eq!((cell.problems(), cell.guesses()), (vec![], &[][..]));
    let tracker = cell.safeguards.tracker.as_ref().unwrap();
    assert_eq!((tracker.speed, tracker.reach, tracker.restarts_itself), (1.6, 0.85, false));
    let door = &cell.safeguards.inputs[0];
    assert_eq!(door.effect.function, Some(InputFunction::ProtectiveStop { restarts_itself: false }));
    assert_eq!(cell.safeguards.outputs[3].signal, Signal::Clear(0));
    assert_eq!(Vec::from_iter(cell.safeguards.nodes()), [(32, [0b11_1111, 0b11_0111])]);
}

#[test]
fn each_key_is_part_of_the_fingerprint() {
    let changes = [
        ("[tracker]", "[tracker]"),
        ("[tracker]", "[tracker]\nspeed = 2\n"),
        ("[tracker]", "[tracker]\nrestart = 'automatic'\n"),
        ("bits = [0, 1]", "bits = [0]"),
        ("bits = [0, 1]", "bits = [0, 1]\nantivalent = true"),
        ("bits = [0, 1]", "bits = [0, 1]\ndiscrepancy-ms = 20"),
        ("zones-while-low", "zones-while-high"),
        ("\"at-rest\"", "\"healthy\""),
    ];
    let fingerprints = changes.map(|(from, to)| edited(from, to).unwrap().fingerprint());
    assert_eq!(std::collections::BTreeSet::from(fingerprints).len(), changes.len());
}

#[test]
fn a_zone_needs_no_rule_if_an_output_watches_it() {
    let tables = "[[zone]]\nname = 'the bay'\nradius = 1\n\n[[output]]\nname = 'bay'\nnode = 33\nbits = [9]\nsignal = 'clear'\nzone = 'the bay'\n\n[[zone]]";
    assert_eq!(
        edited("[[zone]]", tables).unwrap().geometry.as_ref().unwrap().zones[0].rule,
        ZoneRule::Watched
    );
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let gripper = "[[accessory]]\nname = 'the gripper'\nnode = 32\noutputs = [1]\n\n[[input]]";
    for (from, to, cause) in [
        ("node = 32", "node = 3", "the id 3 is taken"),
        ("node = 32", "node = 128", "127"),
        ("[[input]]", gripper, "the planner can write to the gripper"),
        ("bits = [0, 1]", "bits = []", "give one bit, or two different ones"),
        ("bits = [0, 1]", "bits = [1, 1]", "give one bit, or two different ones"),
        ("bits = [0, 1]", "bits = [0, 64]", "63"),
        ("bits = [0, 1]", "bits = [0]\nantivalent = true", "cannot be antivalent"),
        ("bits = [0, 1]", "bits = [0, 1]\ndiscrepancy-ms = nan", "discrepancy-ms"),
        ("bits = [0, 1]", "bit = 0", "unknown key `bit`"),
        ("function = \"protective-stop\"", "", "it does nothing"),
        ("function = \"protective-stop\"", "function = 'stop'", "`protective-stop`"),
        ("overrides = [\"the door\"]", "", "lists the protective stops"),
        ("overrides = [\"the door\"]", "overrides = ['the dor']", "no input \"the dor\""),
        ("overrides = [\"the door\"]", "overrides = ['the door']\nrestart = 'manual'", "has a `restart`"),
        ("name = \"the enabling switch\"", "name = 'the door'", "a name of its own"),
        ("low = [\"the hand-over station\"]", "low = ['the station']", "there is no zone \"the station\""),
        ("keep = \"out\"", "", "has no `keep` or `speed` to switch"),
        ("keep = \"out\"", "keep = 'in'", "name a zone with `keep = \"out\"`"),
        ("bits = [1]", "bits = [0]", "at rest has one of these bits already"),
        ("zone = \"the hand-over station\"", "", "names a `zone`"),
        ("[tracker]", "[tracker]\nspeed = 1600\n", "speed"),
        ("[tracker]", "[tracker]\nreach = 850\n", "reach"),
        ("[tracker]", "[tracker]\ntimeout-ms = 20\n", "must be longer"),
    ] {
        let error = edited(from, to).err().unwrap_or_else(|| panic!("{to} passes"));
        assert!(error.contains(cause) && error.starts_with("cell.toml:"), "{to}: {error}");
    }
}

#[test]
fn an_arm_with_no_shape_or_with_mit_type_drives_is_refused_what_it_cannot_have() {
    let with = |preset: &str, tables: &str, change: fn(String) -> String| {
        let source = Cell::preset(preset).unwrap().source;
        let source =
            Source { toml: source.toml.clone() + tables, urdf: change(source.urdf.clone()), ..source };
        Cell::from_source(source).unwrap_err().to_string()
    };
    let door = "\n[[input]]\nname = 'door'\nnode = 32\nbits = [0]\nfunction = 'protective-stop'";
    assert!(with("openarm", door, |urdf| urdf).contains("MIT-type drives"));
    let tracker = "\n[geometry]\nself-collision = false\n[tracker]";
    assert!(with("heavy7", tracker, |urdf| urdf.replace("collision>", "visual>")).contains("no moving link"));
}
