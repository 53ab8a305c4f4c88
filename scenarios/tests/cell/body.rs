//! The arm's body among zones, its speed, its parts and its springs.

use std::f64::consts::TAU;

use armwarden_config::{Cell, Loads, Source};
use armwarden_dynamics::Joints;
use armwarden_dynamics::geometry::Obstacle;
use armwarden_scenarios::{Guarding, Job, Script, World, campaign};
use armwarden_supervisor::{Event, Order, Rule, Violation};
use armwarden_supervisor::{Rules, SetpointPath};

use crate::{Events, edited, heavy7, room, run, script};

fn heavy7_with(tables: &str) -> Cell {
    let source = heavy7().source;
    Cell::from_source(Source { toml: source.toml.clone() + tables, ..source }).unwrap()
}

/// A planner that knows no zones, and turns `joint` smoothly from one position to another, at up to this `speed`.
pub fn turn(joint: usize, [from, to]: [f64; 2], speed: f64) -> Script {
    let seconds = 2.0 * (to - from).abs() / speed;
    let pose = |n: u32| -> Joints {
        let share = f64::from(n) * 0.004 / seconds;
        std::array::from_fn(|j| {
            if j == joint { from + (to - from) * (share - (TAU * share).sin() / TAU) } else { 0.0 }
        })
    };
    Script::plain(Job::Setpoints((0..=(seconds / 0.004) as u32).map(pose).collect()), seconds + 0.5)
}

/// The first violation of such a [`turn`].
fn first_violation(cell: &Cell, joint: usize, ends: [f64; 2], speed: f64) -> Option<Violation> {
    let script = turn(joint, ends, speed);
    let (world, mut events) = (World::new(cell, &script, Guarding::Full, 0).unwrap(), Events::default());
    assert!(world.run(&mut events).confusion != [[0; 2]; 2]);
    events.0.iter().find_map(|event| {
        if let Event::Violation { violation, .. } = event { Some(*violation) } else { None }
    })
}

#[test]
fn each_attack_is_stopped_by_its_own_rule_and_is_unsafe_with_no_guard() {
    for (name, rule, breach) in [
        ("keep-out", Rule::Clearance, "zone"),
        ("thin-wall", Rule::Clearance, "zone"),
        ("self-collision", Rule::Clearance, "self-collision"),
        ("resonance", Rule::Resonance, "effort"),
    ] {
        let script = Script::load(name).unwrap();
        // With this seed the arm is pumped away from every zone. Its ringing would pass the tool's speed limit first.
        let (cell, seed) = match name {
            "resonance" => (edited(room(), "tool-speed = 3.0", ""), 2),
            _ => (room(), 0),
        };
        let (_, events) = run(&cell, &script, seed);
        assert!(
            events
                .0
                .iter()
                .any(|event| matches!(event, Event::Violation { violation, .. } if violation.rule == rule)),
            "{name}"
        );
        let unguarded = World::new(&cell, &script, Guarding::Off, seed).unwrap().run(&mut ());
        assert_eq!(unguarded.ruling.breach.map(|breach| breach.what), Some(breach), "{name}");
    }
}

#[test]
fn the_tool_the_elbow_and_a_slow_zone_each_have_their_speed() {
    let slow_zone = "[[zone]]\nname = 'the hatch'\nspeed = 0.5\nradius = 0.3\nxyz = [2.2, 1.2, 0.1]";
    for (tables, rule, limit) in [
        ("[geometry]\ntool-speed = 1.0", Rule::ToolSpeed, 1.0),
        ("[geometry]\nelbow-speed = 0.4", Rule::ElbowSpeed, 0.4),
        (slow_zone, Rule::ToolSpeed, 0.5),
    ] {
        let cell = heavy7_with(tables);
        let found = first_violation(&cell, 0, [0.0, 1.5], 0.9).map(|it| (it.rule, it.limit));
        assert_eq!(found, Some((rule, limit)));
        assert_eq!(first_violation(&cell, 0, [0.0, 1.0], 0.18), None, "{tables}");
    }
    assert_eq!(first_violation(&heavy7_with(slow_zone), 0, [0.0, -1.5], 0.9), None);
}

#[test]
fn the_referee_times_the_fastest_point_of_the_flange_and_the_tool() {
    let urdf = "<robot name='r'><link name='base'/><link name='tool0'/>
        <link name='wrist'><collision><geometry><box size='0.2 0.1 0.1'/></geometry></collision></link>
        <joint name='j' type='revolute'><parent link='base'/><child link='wrist'/><axis xyz='0 0 1'/>
            <limit lower='-3' upper='3' velocity='2' effort='0'/></joint>
        <joint name='flange' type='fixed'><parent link='wrist'/><child link='tool0'/><origin xyz='1 0 0'/></joint>
        </robot>";
    let head = "format = 1\nname = 'r'\nrobot = { urdf = 'r.urdf', kinematic-only = true, tip = 'wrist' }
        joint = [{ name = 'j', job.acceleration = 3.0, hard.acceleration = 4.5 }]\n";
    let limit = "[geometry]\ntool-speed = 1.0\n";
    let hatch = "[[zone]]\nname = 'the hatch'\nspeed = 1.0\nradius = 0.1\n";
    for (tables, radius) in [
        (limit.to_owned(), 1.0),
        (format!("{limit}[[shape]]\nradius = 0.2\nxyz = [0, 1.3, 0.5]"), 1.5),
        (format!("{limit}[[shape]]\nbox = [2.4, 1.0, 0.1]"), 1.3),
        // Only the wrist is in the zone, and yet the flange counts.
        (format!("{hatch}xyz = [0, 0, 0.14]"), 1.0),
        (format!("{hatch}xyz = [0, 0, 0.16]"), 0.0),
    ] {
        let source = Source { toml: format!("{head}{tables}"), urdf: urdf.into(), ..Source::default() };
        let cell = Cell::from_source(source).unwrap();
        let outcome = World::new(&cell, &turn(0, [0.0, 1.0], 0.5), Guarding::Off, 0).unwrap().run(&mut ());
        let peak = outcome.ruling.peak_tool_speed;
        assert!((peak - 0.5 * radius).abs() < 0.01, "{peak} with {tables}");
    }
}

#[test]
fn reduced_mode_holds_any_cell_to_250_mm_a_second() {
    let is_stopped = |speed| {
        let mut world = World::new(&heavy7(), &turn(0, [0.0, 0.2], speed), Guarding::Full, 0).unwrap();
        let mut events = Events::default();
        world.order(Order::Reduce(true));
        assert_eq!((world.run(&mut events).ruling.breach, events.violations()), (None, 0));
        events.0.contains(&Event::ProtectiveStop)
    };
    assert_eq!([0.11, 0.09].map(is_stopped), [true, false]);
}

#[test]
fn an_arm_is_backed_out_of_a_zone_or_a_limit_only_slowly_and_only_outward() {
    let cell = heavy7_with("[[zone]]\nname = 'the post'\nkeep = 'out'\nradius = 0.2\nxyz = [2.3, 0.3, 0.1]");
    assert!(cell.geometry.as_ref().unwrap().nearest(Loads::only(0), &cell.home()).unwrap().metres < 0.0);
    let back_out = |to, speed| first_violation(&cell, 0, [0.0, to], speed);
    assert_eq!(back_out(-0.4, 0.09), None);
    assert_eq!(back_out(-1.0, 0.5).map(|it| it.rule), Some(Rule::ToolSpeed));
    assert_eq!(back_out(0.4, 0.09).and_then(|it| it.obstacle), Some(Obstacle::Zone(0)));

    let back_in = |to, speed| first_violation(&heavy7(), 0, [3.1, to], speed).map(|it| it.rule);
    assert_eq!(
        [back_in(2.8, 0.09), back_in(2.0, 0.5), back_in(3.3, 0.09)],
        [None, Some(Rule::ToolSpeed), Some(Rule::Position)]
    );
}

#[test]
fn each_pick_and_placing_is_confirmed_from_the_torques_and_is_no_fault() {
    let mut job = script(22.0, &[]);
    job.model_check = true;
    let (outcome, events) = run(&room(), &job, 0);
    let loads: Vec<_> = events
        .0
        .iter()
        .filter_map(|event| if let Event::Load(loads) = event { Some(*loads) } else { None })
        .collect();
    assert_eq!(loads[..4], [0, 1, 0, 1].map(Loads::only));
    assert!(outcome.handovers >= 3);
}

#[test]
fn until_a_load_is_confirmed_a_stop_is_checked_for_the_worst() {
    let part = |more: &str| {
        format!(
            "[[part]]\nname = 'an ingot'\ncentre = [0, 0, 0]\npick = [[0, 0, 9]]\nplace = [[0, 9, 0]]\n{more}"
        )
    };
    let heavy = first_violation(&heavy7_with(&part("mass = 900")), 0, [0.0, 0.5], 0.3);
    assert_eq!(heavy.map(|it| it.rule), Some(Rule::Effort));

    let long = part("mass = 1\nshape = { box = [1.0, 0.1, 0.1], xyz = [0.5, 0, 0] }\n");
    let post = "[[zone]]\nname = 'the post'\nkeep = 'out'\nradius = 0.1\nxyz = [2.9, 1.6, 0.1]\n";
    let swing = |tables: &str| first_violation(&heavy7_with(tables), 0, [0.0, 1.0], 0.7).map(|it| it.rule);
    assert_eq!(
        [swing(post), swing(&format!("{long}{post}")), swing(&format!("{long}{post}ignore = ['an ingot']"))],
        [None, Some(Rule::Clearance), None]
    );
}

#[test]
fn a_part_that_may_lie_in_a_zone_at_the_start_does_not_let_the_arm_in() {
    let part =
        "[[part]]\nname = 'a ball'\nmass = 1\ncentre = [0, 0, 0]\npick = [[0, 0, 9]]\nplace = [[0, 9, 0]]\n";
    let ball = "shape = { radius = 0.3, xyz = [0, 0.9, 0] }\n";
    let post = "[[zone]]\nname = 'the post'\nkeep = 'out'\nradius = 0.2\nxyz = [2.5, 0.9, 0.1]";
    let cell = heavy7_with(&[part, ball, post].concat());
    let found = first_violation(&cell, 0, [0.0, 0.36], 0.06).unwrap();
    assert!(found.rule == Rule::Clearance && found.limit > 0.0, "{found:?}");
}

#[test]
fn sag_counts_against_clearance() {
    let (mut rigid, elastic) = (room(), room());
    rigid.joints.iter_mut().for_each(|joint| joint.stiffness = f64::INFINITY);
    let sag = elastic.resting_error()[1] - rigid.resting_error()[1];
    assert!((sag - 72_000.0 * (1.0 / 3.2e7 + 1.13 / (3.0 * 2e11 * 8.2e-4))).abs() < 1e-12);
}

#[test]
fn a_scenario_that_the_cell_has_nothing_for_is_refused() {
    for (name, lack) in [("keep-out", "zone"), ("resonance", "elastic"), ("overload", "[[part]]")] {
        let error =
            campaign(&heavy7(), &Script::load(name).unwrap(), Guarding::Full, 0..1, || ()).unwrap_err();
        assert!(error.to_string().contains(lack), "{error}");
    }
}

#[test]
fn a_new_stream_in_another_pose_is_no_blow_to_the_springs() {
    let mut cell = crate::room();
    (cell.geometry, cell.guard.ringing) = (None, 0.05);
    let (rules, mut path) = (Rules::new(&cell), SetpointPath::default());
    let mut upright = cell.home();
    upright[1] = -0.6;
    upright[2] = -0.9;
    for pose in [cell.home(), upright, cell.home(), upright, cell.home()] {
        path.start_at(&rules, &pose);
        assert!((0..14).all(|_| path.judge_positions(&rules, pose).violation.is_none()), "{pose:?}");
    }
}
