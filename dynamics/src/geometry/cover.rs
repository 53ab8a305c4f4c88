//! Wraps solids in a few spheres that stand out from them as little as may be.
//!
//! Each of some hundred points of the surface offers the largest sphere that touches it from within (Ma, Bae
//! and Choi's shrinking-ball algorithm). All of those are grown by one excess, which rises until a greedy
//! choice of a few holds the whole surface. That is a search, and may be rough. What makes the result safe is
//! the last step, which gives every triangle to a sphere and grows the sphere to hold it.

use std::collections::BTreeMap;

use nalgebra::{Point3, Vector3};

use super::{Form, Solid, Triangle};

/// How many spheres a body's surfaces get. Solids that are spheres stay as they are, and come on top.
const SPHERES_PER_BODY: usize = 16;
/// The surface is cut into pieces of at most this share of its diagonal.
const GRAIN: f64 = 1.0 / 32.0;
const CANDIDATES: usize = 400;
/// The factor by which the excess rises from one try to the next.
const GROWTH: f64 = 1.15;

/// A sphere in some frame. Lengths are in m.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Sphere {
    pub centre: Point3<f64>,
    pub radius: f64,
}

/// Spheres that hold every point of some solids' surfaces, so that nothing can reach those without entering
/// one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cover {
    /// In the solids' frame.
    pub spheres: Vec<Sphere>,
    /// About how far they stand out from the solids, at most, in m.
    pub excess: f64,
}

/// A point of the surface, and the direction into the solid.
type Sample = (Point3<f64>, Vector3<f64>);

/// The same solids give the same spheres on every machine.
pub fn cover(solids: &[Solid]) -> Cover {
    let surface: Vec<_> = solids.iter().flat_map(Solid::surface).collect();
    let mut cover = if surface.is_empty() { Cover::default() } else { wrap(&surface) };
    for Solid { pose, form } in solids {
        if let &Form::Sphere { radius } = form {
            cover.spheres.push(Sphere { centre: pose * Point3::origin(), radius });
        }
    }
    cover
}

fn wrap(surface: &[Triangle]) -> Cover {
    let corners = || surface.iter().flatten().copied();
    let (low, high) = (corners().reduce(|a, b| a.inf(&b)), corners().reduce(|a, b| a.sup(&b)));
    let (low, high) = (low.unwrap_or_default(), high.unwrap_or_default());
    // Far from the origin, halving a piece that is finer than its coordinates' rounding would never end.
    let diagonal = (high - low).norm().max(1e-6).max(1e-9 * high.coords.norm());
    let grain = GRAIN * diagonal;

    let mut cells = BTreeMap::<[i64; 3], Sample>::new();
    each_piece(surface, grain, &mut |[a, b, c]| {
        let centre = Point3::from((a.coords + b.coords + c.coords) / 3.0);
        let inward = (c - a).cross(&(b - a)).try_normalize(0.0).unwrap_or_default();
        cells.entry((centre / grain).coords.map(|x| x.floor() as i64).into()).or_insert((centre, inward));
    });
    let samples: Vec<_> = cells.into_values().collect();
    let offered = samples.iter().step_by(samples.len().div_ceil(CANDIDATES));
    let candidates: Vec<_> = offered.map(|sample| inscribed(sample, &samples, diagonal / 2.0)).collect();
    let chosen = choose(&candidates, &samples, grain / 4.0);

    let mut grown: Vec<_> = chosen.iter().map(|sphere| Sphere { radius: 0.0, ..*sphere }).collect();
    each_piece(surface, grain, &mut |piece| {
        let needed =
            |sphere: &Sphere| piece.iter().map(|corner| (corner - sphere.centre).norm()).fold(0.0, f64::max);
        let excesses = chosen.iter().map(|sphere| needed(sphere) - sphere.radius).enumerate();
        if let Some((best, _)) = excesses.min_by(|a, b| a.1.total_cmp(&b.1)) {
            grown[best].radius = grown[best].radius.max(needed(&chosen[best]));
        }
    });
    let excess = grown.iter().zip(&chosen).map(|(new, old)| new.radius - old.radius).fold(0.0, f64::max);
    Cover { spheres: grown, excess }
}

/// Halve each triangle across its longest side, until none is longer than `grain`.
fn each_piece(triangles: &[Triangle], grain: f64, take: &mut dyn FnMut(Triangle)) {
    for &[a, b, c] in triangles {
        let length = |[from, to, _]: &Triangle| (to - from).norm_squared();
        let [a, b, c] = [[b, c, a], [c, a, b]].into_iter().fold([a, b, c], |longest, rotated| {
            if length(&rotated) > length(&longest) { rotated } else { longest }
        });
        if length(&[a, b, c]) > grain * grain {
            let middle = nalgebra::center(&a, &b);
            each_piece(&[[a, middle, c], [middle, b, c]], grain, take);
        } else {
            take([a, b, c]);
        }
    }
}

/// The largest sphere that touches the surface at one sample, and has no other inside it.
fn inscribed(&(point, inward): &Sample, samples: &[Sample], largest: f64) -> Sphere {
    let through = |(other, _): &Sample| {
        let (chord, depth) = (other - point, (other - point).dot(&inward));
        (depth > 1e-9 * largest).then(|| chord.norm_squared() / (2.0 * depth))
    };
    // An open mesh may have no far side, and then no inside either.
    let radius = samples.iter().filter_map(through).reduce(f64::min).filter(|&radius| radius <= largest);
    let radius = radius.unwrap_or_default();
    Sphere { centre: point + inward * radius, radius }
}

/// At most [`SPHERES_PER_BODY`] of the `candidates`, which hold all samples with the least excess that was
/// tried.
fn choose(candidates: &[Sphere], samples: &[Sample], mut excess: f64) -> Vec<Sphere> {
    let outside = |sphere: &Sphere| {
        samples.iter().map(|(point, _)| (point - sphere.centre).norm() - sphere.radius).collect()
    };
    let outside: Vec<Vec<f64>> = candidates.iter().map(outside).collect();
    loop {
        let bits = |some: &[f64]| some.iter().fold(0, |bits, &by| bits << 1 | u64::from(by <= excess));
        let held: Vec<Vec<u64>> = outside.iter().map(|row| row.chunks(64).map(bits).collect()).collect();
        let (mut chosen, mut covered, mut left) = (Vec::new(), vec![0_u64; held[0].len()], samples.len());
        while left > 0 && chosen.len() < SPHERES_PER_BODY {
            let gain =
                |row: &Vec<u64>| row.iter().zip(&covered).map(|(new, old)| (new & !old).count_ones()).sum();
            let (gained, best): (u32, _) = held.iter().map(gain).zip(0..).max().unwrap_or_default();
            covered.iter_mut().zip(&held[best]).for_each(|(old, new)| *old |= new);
            left -= gained as usize;
            chosen.push(candidates[best]);
        }
        if left == 0 {
            return chosen;
        }
        excess *= GROWTH;
    }
}
