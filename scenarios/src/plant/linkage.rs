//! An arm with mimic joints, in the coordinates of its driven joints alone, so that the linkage holds exactly.
//!
//! rapier couples two joints by a constraint that it sweeps together with friction. Each joint then needs an inertia
//! of its own, and the links of a linkage are often drawn with no mass.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use nalgebra::SVector;

use super::machine::Machine;
use super::mechanism::{Load, Push, State};

type Column = SVector<f64, MAX_JOINTS>;

/// The seconds over which the bodies' momenta are differentiated.
const INSTANT: f64 = 1e-7;
/// The joints' dry friction is swept until a sweep changes no speed by more than this, or so many times.
const SETTLED: f64 = 1e-10;
const MOST_SWEEPS: usize = 200;

/// One step of semi-implicit Euler: `(M + h D) (v' - v) = h (tau - D v - bias - friction)`, and `q' = q + h v'`.
pub(super) fn step(
    machine: &Machine,
    State { q, v }: &mut State,
    seconds: f64,
    loads: &[Load; MAX_JOINTS],
    push: Option<Push>,
) {
    let (poses, ahead) = (machine.poses(q), machine.poses(&std::array::from_fn(|j| q[j] + INSTANT * v[j])));
    let [now, next] = [&poses, &ahead].map(|poses| machine.momenta(poses, v));
    let bias = machine.link_efforts(&poses, |n| [0, 1].map(|part| (next[n][part] - now[n][part]) / INSTANT));

    let (mut mass, mut efforts, mut grip) =
        (machine.mass_matrix(&poses), -Column::from(bias), Joints::default());
    for body in machine.bodies.iter().filter(|body| body.is_driven()) {
        let (j, load) = (body.joint, loads[body.joint]);
        let damping = body.viscous_friction + load.damping;
        mass[(j, j)] += body.rotor_inertia + seconds * damping;
        efforts[j] += load.effort - body.balance_at(q[j]) - damping * v[j];
        grip[j] = seconds * (body.coulomb_friction + load.friction);
    }
    if let Some((site, force)) = push {
        for (j, [linear, _]) in machine.jacobian(&poses, site.body, site.place(&poses)) {
            efforts[j] += linear.dot(&force);
        }
    }
    let joints = machine.units.len();
    (joints..MAX_JOINTS).for_each(|unused| mass[(unused, unused)] = 1.0);
    let mobility = mass.cholesky().expect("each joint moves some mass").inverse();
    let mut speeds = Column::from(*v) + mobility * efforts * seconds;

    // Projected Gauss-Seidel: each joint in turn gets the impulse that stops it, as far as its grip goes.
    let mut impulses = Joints::default();
    for _ in 0..MOST_SWEEPS {
        let before = speeds;
        for j in 0..joints {
            let impulse = (impulses[j] - speeds[j] / mobility[(j, j)]).clamp(-grip[j], grip[j]);
            speeds += mobility.column(j) * (impulse - impulses[j]);
            impulses[j] = impulse;
        }
        if (speeds - before).amax() < SETTLED {
            break;
        }
    }
    (*q, *v) = ((Column::from(*q) + speeds * seconds).into(), speeds.into());
}
