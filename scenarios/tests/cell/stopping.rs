//! The stopping distances of the validation report, against the plant.

use armwarden_config::Cell;
use armwarden_dynamics::Joints;
use armwarden_scenarios::{Guarding, Job, World};
use armwarden_supervisor::Order;
use armwarden_supervisor::stopping::table;

/// How far a `joint` goes from this `speed`, after the operator's stop or the host's death.
fn travel(cell: &Cell, joint: usize, speed: f64, host_dies: bool, seed: u64) -> f64 {
    let (cycle, ramp) = (cell.cycle.as_secs_f64(), 1.6 * speed / cell.joints[joint].job.acceleration);
    let (moment, start) = (ramp + 0.25, cell.joints[joint].job.lower.max(-1.2) + 0.05);
    let pose = |n: u32| -> Joints {
        let (t, mut q) = (f64::from(n) * cycle, cell.home());
        let s = (t / ramp).min(1.0);
        q[joint] = start + speed * (ramp * s.powi(3) * (1.0 - 0.5 * s) + (t - ramp).max(0.0));
        q
    };
    let stall = format!("at = {moment}, do = 'stall', seconds = 5");
    let mut script = crate::script(moment + 3.0, &Vec::from_iter(host_dies.then_some(stall.as_str())));
    script.job = Job::Setpoints((0..((moment + 0.3) / cycle) as u32).map(pose).collect());
    let mut world = World::new(cell, &script, Guarding::Full, seed).unwrap();
    let position = |world: &World| world.plant().mechanism().q()[joint];
    let mut from = 0.0;
    while world.planner().job_time() < moment - 0.5 * cycle {
        world.step(&mut ());
        from = position(&world);
    }
    if !host_dies {
        world.order(Order::Stop);
    }
    let furthest = (0..(2.0 / cycle) as u32).map(|_| {
        world.step(&mut ());
        position(&world)
    });
    furthest.fold(from, f64::max) - from
}

/// Some drives stop dead without a SYNC, so the drives' own stop is compared with those that go furthest. Ours begin it
/// where the joint is. A real one may begin at its demand, which is a lag further on, and the table allows for that.
#[test]
fn they_are_within_a_tenth_of_the_plants_and_never_less() {
    let cell = crate::heavy7();
    for row in table(&cell, None).iter().filter(|row| (row.reach, row.load) == (0.66, 1.0)) {
        for (stated, host_dies) in row.stops.unwrap().into_iter().zip([false, true]) {
            let speed = row.speed * cell.joints[row.joint].job.speed;
            let furthest =
                (0..4).map(|seed| travel(&cell, row.joint, speed, host_dies, seed)).fold(0.0, f64::max);
            println!("{} at {speed:.2}, {host_dies}: {:.4} and {furthest:.4}", row.joint, stated.distance);
            let lag = if host_dies { speed * cell.joints[row.joint].drive.lag.as_secs_f64() } else { 0.0 };
            assert!((furthest..=1.1 * furthest + lag).contains(&stated.distance), "{row:?}: {furthest}");
        }
    }
}
