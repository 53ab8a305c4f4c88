//! An arm with mimic joints, with its own masses and with stand-ins.

use armwarden_config::{Cell, Source};
use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_scenarios::{Guarding, Job, Load, Machine, Mechanism, Script, World, stand_in_note};

use crate::body::turn;
use crate::{edited, run};

pub const PALLETISER: &str = include_str!("palletiser.urdf");

fn palletiser(tables: &str) -> Cell {
    let joint =
        |name| format!("[[joint]]\nname = '{name}'\njob.acceleration = 2.0\nhard.acceleration = 3.0\n");
    let head = "format = 1\nname = 'palletiser'\nlocked = { latch = 0.4 }\n[robot]\nurdf = 'arm.urdf'\ntip = 'wrist'\n";
    let toml = [head, &["swing", "shoulder", "elbow"].map(joint).concat(), tables].concat();
    Cell::from_source(Source { toml, urdf: PALLETISER.into(), ..Source::default() }).unwrap()
}

#[test]
fn the_referee_sees_where_a_linkage_takes_its_links() {
    // The counterweight's ball is 0.8 m behind a pivot at 0.6 m, and tilts by half the elbow's angle less 0.1.
    let cell = palletiser("[[zone]]\nname = 'the floor'\nkeep = 'out'\nplane = true\nxyz = [0, 0, 0.2]");
    let ruling =
        |to, guarding| World::new(&cell, &turn(2, [0.0, to], 0.4), guarding, 0).unwrap().run(&mut ()).ruling;
    let height = ruling(-0.4, Guarding::Off).least_clearance_m.unwrap();
    assert!((height - (0.6 - 0.8 * 0.3_f64.sin() - 0.1 - 0.2)).abs() < 1e-3, "{height}");
    let breach = ruling(-0.65, Guarding::Off).breach.unwrap();
    assert_eq!((breach.what, &*breach.joint), ("zone", "elbow"));
    assert_eq!(ruling(-0.65, Guarding::Full).breach, None);
}

#[test]
fn brakes_hold_a_linkage_whose_links_have_no_mass_between_them() {
    let q: Joints = std::array::from_fn(|j| if j < 3 { 0.5 } else { 0.0 });
    let sunk = |friction| {
        let mut mechanism = Mechanism::new(&Machine::of(&palletiser("")), &q, &Joints::default());
        (0..100).for_each(|_| mechanism.step(0.002, &[Load { friction, ..Load::default() }; MAX_JOINTS]));
        mechanism.q().iter().zip(q).map(|(now, then)| (now - then).abs()).fold(0.0, f64::max)
    };
    assert!(sunk(2000.0) < 1e-8 && sunk(20.0) > 0.01);
}

#[test]
fn legal_jobs_pass_untouched_with_real_masses_and_with_stand_ins() {
    let real =
        palletiser("[geometry]\ntool-speed = 2.0\n[[zone]]\nname = 'the floor'\nkeep = 'out'\nplane = true");
    let kinematic = edited(real.clone(), "[robot]\n", "[robot]\nkinematic-only = true\n");
    // A limit far too small for the stand-ins, as a placeholder in a URDF is.
    let weak = edited(kinematic.clone(), "name = 'shoulder'\n", "name = 'shoulder'\neffort = 5.0\n");
    for cell in [real, kinematic, weak] {
        let (outcome, events) = run(&cell, &Script::plain(Job::Random, 20.0), 0);
        assert!(events.violations() == 0 && outcome.ruling.peak_speed > 0.2, "{outcome:?}");
        assert!(outcome.ruling.peak_effort > 0.02, "{outcome:?}");
        assert_eq!(stand_in_note(&cell).is_some(), cell.kinematic_only);
    }
}
