//! Times the dynamics on the same work as the C++ peers: 256 random states, and the median of the
//! thread's CPU time. The last line is a JSON object for the widest instruction set, in ns a state.
//! Lines marked `calls` time the single calls of a control cycle, in ns a call. They have no peer.

use std::hint::black_box;
use std::{array, env, fs};

use anyhow::{Context, Result};
use armwarden_dynamics::geometry::{CollisionModel, Form, Hierarchy, Region, Zone};
use armwarden_dynamics::{
    Assembly, BATCH, BodyBox, Braking, Collision, Columns, Joints, Link, MAX_JOINTS, Model, Motion, Shape,
    States, Stop, Urdf, VectorWidth, collisions,
};
use arrayvec::ArrayVec;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};

const STATES: usize = 256;
const ROUNDS: usize = 301;
/// The peers take no margin for errors.
static NO_UNCERTAINTY: Columns = [[0.0; BATCH]; MAX_JOINTS];
/// The uncertainty bound of each joint (rad) in the calls of a control cycle.
const TRACKING_ERROR: f64 = 0.005;

/// Positions, speeds and accelerations. As in the peers, the last also serve as torques.
type State = [Joints; 3];

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let [path, boxes] = &arguments[..] else {
        println!("usage: cargo bench -p armwarden-dynamics --bench peers -- URDF BOXES");
        println!("Cargo runs this in dynamics/, so give absolute paths, or paths from there.");
        return Ok(());
    };
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let urdf = Urdf::parse(&text).with_context(|| path.clone())?;
    let model = Model::new(&urdf, &Assembly::rigid(&urdf)).with_context(|| path.clone())?;

    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut draw = |bound: f64| array::from_fn(|_| random.random_range(-bound..bound));
    let states: Vec<State> = (0..STATES).map(|_| [1.0, 1.0, 4.0].map(&mut draw)).collect();

    let stop_check = StopCheck::new(&text, &urdf, &model, boxes)?;

    for width in VectorWidth::available() {
        let model = model.with_vector_width(width);
        println!("{width:8} peers {}", measure(&model, &stop_check, &states));
        println!("{width:8} calls {}", measure_calls(&model, &stop_check, &states));
    }
    println!("{}", measure(&model, &stop_check, &states));
    Ok(())
}

fn measure(model: &Model, stop_check: &StopCheck, states: &[State]) -> Value {
    let collision_model = stop_check.collision_model(model);
    let batches: Vec<_> = states.chunks(BATCH).map(batch).collect();
    let mut torque = Columns::default();
    // A singular arm gives up early, and that time would flatter it.
    let solvable = states.iter().all(|[q, v, tau]| model.forward(q, v, tau).is_some());
    json!({
        "inverse_ns": median_ns(states, |[q, v, a]| {
            black_box(model.inverse(q, v, a));
        }),
        "forward_ns": solvable.then(|| median_ns(states, |[q, v, tau]| {
            black_box(model.forward(q, v, tau));
        })),
        "batch_inverse_ns": median_ns(&batches, |batch| model.inverse_batch(batch, black_box(&mut torque))),
        "stop_check_ns": median_ns(states, |state| {
            black_box(stop_check.margins(model, &collision_model, state));
        }),
    })
}

/// Each call by itself, with `enough = 0` as in a control cycle: what is far away is skipped.
fn measure_calls(model: &Model, stop_check: &StopCheck, states: &[State]) -> Value {
    let collision_model = stop_check.collision_model(model);
    let stops: Vec<_> = states.iter().map(|state| SynchronisedStop::new(model, state)).collect();
    let paths: Vec<_> = stops.iter().map(|stop| stop.path(model)).collect();
    let (bounds, tip) = ([[TRACKING_ERROR; BATCH]; MAX_JOINTS], Link::of_body(model.joint_count() - 1));
    let mut found = |clearance| _ = black_box(clearance);
    json!({
        "sample_ns": median_ns(&stops, |stop| _ = black_box(&stop.path(model))),
        "sweeps_ns": median_ns(&paths, |path| _ = black_box(&model.sweeps([BodyBox::around(tip, []); 2], &path.q))),
        "clearances_ns": median_ns(&paths, |path| collision_model.clearances(&path.q, &bounds, 0.0, &mut found)),
        "clearances_at_ns": median_ns(states, |[q, ..]| {
            collision_model.clearances_at(q, &[TRACKING_ERROR; MAX_JOINTS], 0.0, &mut found);
        }),
    })
}

/// A stop in which all joints come to rest together.
struct SynchronisedStop {
    joints: ArrayVec<Stop, MAX_JOINTS>,
    seconds: f64,
}

impl SynchronisedStop {
    fn new(model: &Model, [q, v, a]: &State) -> Self {
        let braking = Braking { acceleration: 5.0, jerk: 50.0 };
        let quickest = |j: usize| Stop::quickest(Motion { q: q[j], v: v[j], a: a[j] }, braking);
        let mut joints: ArrayVec<_, MAX_JOINTS> = (0..model.joint_count()).map(quickest).collect();
        let seconds = joints.iter().map(Stop::duration).fold(0.0, f64::max);
        joints.iter_mut().for_each(|stop| *stop = stop.stretched(seconds));
        Self { joints, seconds }
    }

    /// Its states at evenly spaced times.
    fn path(&self, model: &Model) -> States {
        let times = array::from_fn(|n| self.seconds * n as f64 / (BATCH - 1) as f64);
        let mut states = States::default();
        Stop::sample(&self.joints, &times, &mut states, model.vector_width());
        states
    }
}

/// The peers' check of a stop, made of the calls that the guard makes. Nothing is skipped for being far away.
struct StopCheck {
    /// Each with the joint that moves it.
    spheres: Vec<(usize, Hierarchy)>,
    boxes: Vec<Zone>,
    efforts: Vec<f64>,
}

impl StopCheck {
    fn new(text: &str, urdf: &Urdf, model: &Model, boxes: &str) -> Result<Self> {
        let sphere = |Collision { link, pose, shape }| {
            let (link, Shape::Given(form @ Form::Sphere { .. })) = (model.link(&link)?, shape) else {
                return None;
            };
            Some((link.joint()?, Hierarchy::new(&form.pieces(), &(link.pose() * pose))?))
        };
        let zone = |[x, y, z, a, b, c]: [f64; 6]| {
            Zone::new(Region::Box { size: [2.0 * a, 2.0 * b, 2.0 * c] }, [x, y, z].into())
        };
        let mut table = csv::Reader::from_path(boxes).with_context(|| format!("cannot read {boxes}"))?;
        Ok(Self {
            spheres: collisions(text)?.into_iter().filter_map(sphere).collect(),
            boxes: table.deserialize().map(|row| row.map(zone)).collect::<Result<_, _>>()?,
            efforts: urdf.moving_joints().iter().map(|joint| joint.effort.unwrap_or(f64::INFINITY)).collect(),
        })
    }

    fn collision_model(&self, model: &Model) -> CollisionModel {
        let spheres = |body| {
            self.spheres
                .iter()
                .filter(|&&(joint, _)| Some(joint) == body)
                .map(|(_, sphere)| sphere.clone())
                .collect()
        };
        let (mut collision_model, joints) =
            (CollisionModel::new(model, spheres, &Joints::default()), 0..model.joint_count());
        self.boxes.iter().for_each(|zone| collision_model.add_zone(zone.clone(), false, joints.clone()));
        joints.for_each(|one| {
            (0..one.saturating_sub(2)).for_each(|other| collision_model.add_pair(one, Some(other)))
        });
        collision_model
    }

    /// The least margin of any effort, and the least clearance.
    fn margins(&self, model: &Model, collision_model: &CollisionModel, state: &State) -> [f64; 2] {
        let states = SynchronisedStop::new(model, state).path(model);
        let (mut efforts, mut least) = (Columns::default(), f64::INFINITY);
        model.inverse_batch(&states, &mut efforts);
        collision_model.clearances(&states.q, &NO_UNCERTAINTY, f64::INFINITY, &mut |clearance| {
            least = least.min(clearance.metres)
        });
        let margin = |(efforts, limit): (&[f64; BATCH], &f64)| {
            limit - efforts.iter().fold(0.0, |peak, effort| effort.abs().max(peak))
        };
        [efforts.iter().zip(&self.efforts).map(margin).fold(f64::INFINITY, f64::min), least]
    }
}

fn batch(states: &[State]) -> States {
    let [q, v, a] =
        [0, 1, 2].map(|order| array::from_fn(|joint| array::from_fn(|i| states[i][order][joint])));
    States { q, v, a }
}

/// The time for each state, where `inputs` hold all the states between them.
fn median_ns<T>(inputs: &[T], mut work: impl FnMut(&T)) -> f64 {
    let mut times: [i64; ROUNDS] = array::from_fn(|_| {
        let start = cpu_ns();
        inputs.iter().for_each(|input| work(black_box(input)));
        cpu_ns() - start
    });
    times.sort_unstable();
    (times[ROUNDS / 2] as f64 / STATES as f64 * 10.0).round() / 10.0
}

fn cpu_ns() -> i64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
