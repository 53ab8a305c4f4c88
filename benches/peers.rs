//! Times the dynamics on the same work as the C++ peers: 256 random states, and the median of the
//! thread's CPU time. The last line is a JSON object for the widest instruction set, in ns a state.

use std::hint::black_box;
use std::{array, env, fs};

use anyhow::{Context, Result};
use armwarden_dynamics::{Assembly, BATCH, Columns, Joints, Model, States, Urdf, VectorWidth};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};

const STATES: usize = 256;
const ROUNDS: usize = 301;

/// Positions, speeds and accelerations. As in the peers, the last also serve as torques.
type State = [Joints; 3];

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let [path, _boxes] = &arguments[..] else {
        println!("usage: cargo bench --bench peers -- URDF BOXES");
        return Ok(());
    };
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    let urdf = Urdf::parse(&text).with_context(|| path.clone())?;
    let model = Model::new(&urdf, &Assembly::rigid(&urdf)).with_context(|| path.clone())?;

    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut draw = |bound: f64| array::from_fn(|_| random.random_range(-bound..bound));
    let states: Vec<State> = (0..STATES).map(|_| [1.0, 1.0, 4.0].map(&mut draw)).collect();

    for width in VectorWidth::available() {
        println!("{width:8} {}", measure(&model.with_vector_width(width), &states));
    }
    println!("{}", measure(&model, &states));
    Ok(())
}

fn measure(model: &Model, states: &[State]) -> Value {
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
    })
}

fn batch(states: &[State]) -> States {
    let [q, v, a] = [0, 1, 2].map(|part| array::from_fn(|joint| array::from_fn(|i| states[i][part][joint])));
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
