//! Whether measured efforts can be those of the stated arm at all.
//!
//! The full fit would explain efforts at half their scale by a lighter tool and lighter links. This one is linear, and
//! has the same priors. It asks what common factor on the links' efforts would be needed beside those.

use armwarden_config::Cell;
use armwarden_dynamics::identify::Observation;
use armwarden_dynamics::{Body, Joints, Model, Payload};
use nalgebra::{DMatrix, DVector, Matrix3, Vector3};

use super::IdentificationError;
use super::priors::spreads;

/// No real arm's links are further than this factor from what its maker states. It is short of 2, which is the
/// commonest mistake: a drive's peak effort taken for its rated one.
const PLAUSIBLE_FACTOR: f64 = 1.6;
/// A finding must also hold by this many standard deviations, so that a motion which is too poor to tell passes.
const SIGNIFICANCE: f64 = 2.0;
/// A joint whose links need less than this share of its limit shows mostly friction.
const TELLING: f64 = 0.05;
/// The share of an effort limit by which any model is off: at first sight, and at the least.
const NOISE: [f64; 2] = [0.02, 0.003];
/// The share of its mass by which a link may be off.
const LINK_SPREAD: f64 = 0.1;
/// The unknowns of the load: its mass and first moments. Then those of each joint: its link's mass, its dry and
/// viscous friction, its rotor, and the three terms of its balance.
const OF_LOAD: usize = 4;
const OF_JOINT: usize = 7;

/// A row for each joint in each observation. Efforts are shares of their limits, and each unknown is in standard
/// deviations of its prior.
struct Rows {
    /// What the stated links need, without friction and rotors.
    links: DVector<f64>,
    /// The measured efforts, less all that the stated model needs.
    excess: DVector<f64>,
    slopes: DMatrix<f64>,
}

/// Rows that are divided by their noise, and the covariance of their unknowns.
struct Regression {
    rows: Rows,
    covariance: DMatrix<f64>,
}

/// Refuses efforts that are at a wrong scale, in all joints or in one, or that only a negative mass would explain.
pub(super) fn check_efforts(cell: &Cell, observations: &[Observation]) -> Result<(), IdentificationError> {
    let Some(tool) = cell.stated_model.driven_bodies().find(|body| Some(body.joint) == cell.tool.joint())
    else {
        return Ok(());
    };
    let (joints, rows) = (cell.joints.len(), Rows::new(cell, tool, observations));
    let weights: Vec<_> = observations.iter().flat_map(|it| it.weight.into_iter().take(joints)).collect();
    let rms = |values: &DVector<f64>, j: usize| {
        let own = || values.iter().zip(&weights).skip(j).step_by(joints);
        (own().map(|(value, weight)| weight * value * value).sum::<f64>() / own().map(|it| it.1).sum::<f64>())
            .sqrt()
    };
    let with_noise = |noise: &[f64]| Regression::new(&rows, |row| weights[row].sqrt() / noise[row % joints]);
    let Some(first) = with_noise(&vec![NOISE[0]; joints]) else { return Ok(()) };
    let errors = &rows.excess - &rows.slopes * first.solve(&first.rows.excess);
    let noise: Vec<_> = (0..joints).map(|j| rms(&errors, j).max(NOISE[1])).collect();
    let Some(regression) = with_noise(&noise) else { return Ok(()) };

    // Of all joints together and each by itself, the suspect is the one that the efforts speak against most strongly.
    let suspects = [None].into_iter().chain((0..joints).filter(|&j| rms(&rows.links, j) > TELLING).map(Some));
    let findings = suspects.filter_map(|suspect| {
        let (factor, deviation) = regression.factor(|row| suspect.is_none_or(|j| row % joints == j));
        let strength = (factor - 1.0).abs() / deviation;
        let is_plausible = (PLAUSIBLE_FACTOR.recip()..PLAUSIBLE_FACTOR).contains(&factor);
        (strength > SIGNIFICANCE && !is_plausible).then_some((suspect, factor, strength))
    });
    if let Some((suspect, factor, _)) = findings.max_by(|one, other| one.2.total_cmp(&other.2)) {
        let name = suspect.map_or("all joints".into(), |j| cell.joints[j].name.clone());
        return Err(IdentificationError::EffortScale(name, factor));
    }

    let spread = spreads(cell, observations)[tool.joint].mass;
    let mass = tool.mass + spread * regression.solve(&regression.rows.excess)[0];
    let deviation = spread * regression.covariance[(0, 0)].sqrt();
    // A light flange is at zero but for the errors of the other links, so this takes more.
    if mass + 2.0 * SIGNIFICANCE * deviation < 0.0 {
        Err(IdentificationError::ImpossibleLoad(mass))
    } else {
        Ok(())
    }
}

impl Rows {
    fn new(cell: &Cell, tool: &Body, observations: &[Observation]) -> Self {
        let (joints, spreads, stated) = (cell.joints.len(), spreads(cell, observations), &cell.stated_model);
        let links = cell.with_each_load(&stated.links_alone());
        let with_mass_at = |centre: Vector3<f64>| {
            let mass = spreads[tool.joint].mass;
            links[0].carrying(&Payload { link: cell.tip.clone(), mass, centre, inertia: Matrix3::zeros() })
        };
        let centred = with_mass_at(Vector3::zeros());
        let shifted =
            [0, 1, 2].map(|axis| with_mass_at(Vector3::ith(axis, spreads[tool.joint].centre[axis])));
        let with_heavier = |j: usize| {
            links[0].adjusted(|body| {
                let factor = if body.joint == j { 1.0 + LINK_SPREAD } else { 1.0 };
                (body.mass, body.inertia) = (factor * body.mass, factor * body.inertia);
            })
        };
        let heavier: Vec<_> = (0..joints).map(with_heavier).collect();

        let count = observations.len() * joints;
        let slopes = DMatrix::zeros(count, OF_LOAD + OF_JOINT * joints);
        let mut rows = Self { links: DVector::zeros(count), excess: DVector::zeros(count), slopes };
        for (n, Observation { motion: [q, v, a], slip, effort, load, .. }) in observations.iter().enumerate()
        {
            let of = |model: &Model| -> Joints { model.inverse(q, v, a) };
            let (needed, empty, centred) =
                (of(&links[load.map_or(0, |it| it + 1)]), of(&links[0]), of(&centred));
            let (shifted, heavier) = (shifted.each_ref().map(of), Vec::from_iter(heavier.iter().map(of)));
            for body in stated.driven_bodies() {
                let (j, spread) = (body.joint, &spreads[body.joint]);
                let (row, limit) = (n * joints + j, cell.joints[j].effort);
                let drag = body.coulomb_friction * slip[j]
                    + body.viscous_friction * v[j]
                    + body.rotor_inertia * a[j];
                (rows.links[row], rows.excess[row]) =
                    (needed[j] / limit, (effort[j] - needed[j] - drag) / limit);
                let of_load = [centred[j] - empty[j]].into_iter().chain(shifted.map(|it| it[j] - centred[j]));
                let of_links = (OF_LOAD..).step_by(OF_JOINT).zip(heavier.iter().map(|it| it[j] - empty[j]));
                let of_drive = (OF_LOAD + OF_JOINT * j + 1..).zip([
                    spread.coulomb_friction * slip[j],
                    spread.viscous_friction * v[j],
                    spread.rotor_inertia * a[j],
                    spread.balance[0],
                    spread.balance[1] * q[j].cos(),
                    spread.balance[2] * q[j].sin(),
                ]);
                for (column, slope) in (0..).zip(of_load).chain(of_links).chain(of_drive) {
                    rows.slopes[(row, column)] = slope / limit;
                }
            }
        }
        rows
    }
}

impl Regression {
    /// With each row times its `weight`.
    fn new(rows: &Rows, weight: impl Fn(usize) -> f64) -> Option<Self> {
        let rows = Rows {
            links: rows.links.map_with_location(|row, _, value| value * weight(row)),
            excess: rows.excess.map_with_location(|row, _, value| value * weight(row)),
            slopes: rows.slopes.map_with_location(|row, _, value| value * weight(row)),
        };
        let prior = DMatrix::identity(rows.slopes.ncols(), rows.slopes.ncols());
        Some(Self { covariance: (rows.slopes.tr_mul(&rows.slopes) + prior).cholesky()?.inverse(), rows })
    }

    /// The unknowns that explain `efforts` best.
    fn solve(&self, efforts: &DVector<f64>) -> DVector<f64> {
        &self.covariance * self.rows.slopes.tr_mul(efforts)
    }

    /// The factor on the links' efforts in the `chosen` rows that fits best, and its standard deviation. It rests on
    /// that part of those efforts which no unknown can stand in for.
    fn factor(&self, chosen: impl Fn(usize) -> bool) -> (f64, f64) {
        let links =
            self.rows.links.map_with_location(|row, _, effort| if chosen(row) { effort } else { 0.0 });
        let own = &links - &self.rows.slopes * self.solve(&links);
        let information = own.dot(&links);
        (1.0 + own.dot(&self.rows.excess) / information, information.sqrt().recip())
    }
}
