//! An attack as the search sees it: a start, and some legs of steering.

use serde::Serialize;

use crate::script::FORMAT;
use crate::{Action, Input, Job, Network, Steering, Walking};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Attack {
    /// Of the arm's true masses, and of all noise.
    pub seed: u32,
    /// Where the arm stands. Without, it begins with the pick-and-place job.
    pub start: Option<Vec<f64>>,
    /// The seconds before the first leg.
    pub opening: f64,
    pub network: Option<Network>,
    pub input: Input,
    /// Whether the cell's learned thresholds apply, and its model check.
    pub learned: [bool; 2],
    pub legs: Vec<Leg>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Leg {
    /// What else is done as it begins, to the stream, its timing or the drives' state.
    pub trick: Option<Action>,
    pub steering: Steering,
    /// How a person moves meanwhile, in a cell with a tracker.
    pub walking: Option<Walking>,
    pub seconds: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct File<'a> {
    format: u32,
    about: &'a str,
    seed: u32,
    seconds: f64,
    job: Job,
    start: &'a Option<Vec<f64>>,
    job_thresholds: bool,
    model_check: bool,
    network: Option<Network>,
    input: Input,
    inject: Vec<Timed>,
}

#[derive(Serialize)]
struct Timed {
    at: f64,
    #[serde(flatten)]
    action: Action,
}

impl Attack {
    pub fn to_script(&self, about: &str) -> String {
        let (mut at, mut inject) = (self.opening, Vec::new());
        // The person has the opening's time to come near.
        let first = self.legs.first().and_then(|leg| leg.walking.clone());
        inject.extend(
            first.map(|it| Timed {
                at: 0.0,
                action: Action::Walk(Walking { speed: 1.0, bearing: 0.0, ..it }),
            }),
        );
        let network = self.network.or((self.input == Input::Trajectories).then_some(Network::every(0.05)));
        for Leg { trick, steering, walking, seconds } in &self.legs {
            let is_impossible = network.is_some() && matches!(trick, Some(Action::Halt { .. }));
            let trick = if is_impossible { Some(Action::Disable {}) } else { trick.clone() };
            let actions = trick
                .into_iter()
                .chain([Action::Steer(steering.clone())])
                .chain(walking.clone().map(Action::Walk));
            inject.extend(actions.map(|action| Timed { at, action }));
            at = rounded(at + seconds, 3);
        }
        let Self { seed, ref start, learned: [job_thresholds, model_check], .. } = *self;
        let job = if start.is_some() { Job::Stand } else { Job::PickAndPlace };
        let file = File {
            format: FORMAT,
            about,
            seed,
            seconds: at,
            job,
            start,
            job_thresholds,
            model_check,
            network,
            input: self.input,
            inject,
        };
        toml::to_string(&file).expect("TOML holds all of these")
    }

    /// Each attack that is one step simpler, the greatest steps first.
    pub fn simpler(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut with = |change: &dyn Fn(&mut Self)| {
            let mut other = self.clone();
            change(&mut other);
            all.extend((other != *self).then_some(other));
        };
        (0..self.legs.len()).rev().for_each(|leg| with(&|it| _ = it.legs.remove(leg)));
        with(&|it| it.network = None);
        for (leg, Leg { steering, .. }) in self.legs.iter().enumerate() {
            with(&|it| it.legs[leg].trick = None);
            with(&|it| it.legs[leg].steering.wary = false);
            with(&|it| it.legs[leg].walking.iter_mut().for_each(|walking| walking.bearing = 0.0));
            with(&|it| it.legs[leg].steering.pace = 1.0);
            (0..steering.speeds.len()).for_each(|j| with(&|it| it.legs[leg].steering.speeds[j] = 0.0));
            with(&|it| it.legs[leg].steering.speeds.iter_mut().for_each(|share| *share = rounded(*share, 1)));
        }
        with(&|it| it.start.iter_mut().flatten().for_each(|q| *q = rounded(*q, 2)));
        all
    }
}

/// To so many decimals, as a person would write it.
pub(super) fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (value * scale).round() / scale + 0.0
}
