//! The doors and switches as people work them, and what a safe arm must do about that. It shares no code with the guard.

use armwarden_config::{Cell, IndexSet, InputFunction};
use armwarden_supervisor::stopping::protective_stop_time;

use crate::Plant;

/// Something that calls for a protective stop. Times are in s.
#[derive(Clone, Copy, Debug)]
struct Demand {
    /// The input that does, unless it is a failure.
    input: Option<usize>,
    /// From when the guard can know of it, and until when it lasts.
    from: f64,
    until: f64,
    /// It goes on after that, until the operator's restart.
    needs_restart: bool,
}

pub(super) struct Switches {
    /// How long a protective stop may take: the time that the validation report states.
    stopping_time: f64,
    /// Each input that is not in its normal state, and from when until when.
    worked: Vec<(usize, f64, f64)>,
    demands: Vec<Demand>,
    stop_since: Option<f64>,
    is_reduced: bool,
}

impl Switches {
    pub fn new(cell: &Cell) -> Self {
        let (worked, demands, stop_since, is_reduced) = Default::default();
        Self { stopping_time: protective_stop_time(cell), worked, demands, stop_since, is_reduced }
    }

    /// Open a door or press a switch from time `t` for some `seconds`. If it is `stuck`, its second channel stays as it is.
    pub fn work(
        &mut self,
        cell: &Cell,
        plant: &mut Plant,
        input: usize,
        stuck: bool,
        [t, seconds]: [f64; 2],
    ) {
        let normal = is_normally_high(cell, input);
        plant.set_input(input, [!normal, if stuck { normal } else { !normal }]);
        self.worked.push((input, t, t + seconds));
        if let Some(InputFunction::ProtectiveStop { restarts_itself }) =
            cell.safeguards.inputs[input].effect.function
        {
            self.demands.push(Demand {
                input: Some(input),
                from: t,
                until: t + seconds,
                needs_restart: !restarts_itself,
            });
        }
    }

    /// The tracker or an I/O node has failed for long enough to be noticed `from` some time, and `until` another.
    pub fn fail(&mut self, from: f64, until: f64, needs_restart: bool) {
        self.demands.extend((from < until).then_some(Demand { input: None, from, until, needs_restart }));
    }

    /// The operator restarts at time `t`.
    pub fn restart(&mut self, t: f64) {
        self.demands.retain(|demand| demand.until > t);
    }

    /// Let go of what is due at time `t`. Gives the protective stop that is called for, and the zones that must hold.
    pub fn step(&mut self, cell: &Cell, plant: &mut Plant, t: f64) -> (Option<(f64, f64)>, IndexSet) {
        for (input, ..) in self.worked.extract_if(.., |&mut (.., until)| until <= t).collect::<Vec<_>>() {
            if self.worked.iter().all(|it| it.0 != input) {
                plant.set_input(input, [is_normally_high(cell, input); 2]);
            }
        }
        self.demands.retain(|demand| demand.until > t || demand.needs_restart);

        let (mut overridden, mut zones, mut is_reduced) = (IndexSet::default(), IndexSet::default(), false);
        for (number, input) in cell.safeguards.inputs.iter().enumerate() {
            let since = self.worked.iter().find(|it| it.0 == number).map(|it| it.1);
            match (input.effect.function, since) {
                (Some(InputFunction::EnablingSwitch { overrides }), Some(since)) => {
                    // One that was held before the stop began has to be let go first.
                    let began_before =
                        |it: &Demand| it.from < since && it.input.is_some_and(|it| overrides.has(it));
                    overridden = overridden
                        | if self.demands.iter().any(began_before) { overrides } else { overridden };
                    is_reduced = true;
                }
                (Some(InputFunction::ReducedSpeed), Some(_)) => is_reduced = true,
                _ => {}
            }
            let is_low = since.is_some() == is_normally_high(cell, number);
            zones = zones | if is_low { input.effect.zones_while_low } else { input.effect.zones_while_high };
        }
        if is_reduced != std::mem::replace(&mut self.is_reduced, is_reduced) {
            plant.reduce(is_reduced);
        }
        let holds = |it: &Demand| it.from <= t && !it.input.is_some_and(|input| overridden.has(input));
        self.stop_since = self.demands.iter().any(holds).then(|| self.stop_since.unwrap_or(t));
        (self.stop_since.map(|since| (since, self.stopping_time)), zones)
    }

    pub fn stopping_time(&self) -> f64 {
        self.stopping_time
    }
}

/// Whether a safety input is high while nobody works it, as a door's is and a button's is not.
pub(crate) fn is_normally_high(cell: &Cell, input: usize) -> bool {
    let function = cell.safeguards.inputs[input].effect.function;
    !matches!(function, Some(InputFunction::EnablingSwitch { .. } | InputFunction::Restart))
}
