//! How fast the tool and the elbow may go, for the motions that the supervisor times itself.

use armwarden_dynamics::{Joints, MAX_JOINTS};
use armwarden_kernel::{Point, REDUCED_SPEED, Safeguards, Settings, SlowZone};

/// The share of a speed limit that is aimed for. The kernel adds overshoot and vibration, and samples coarsely.
const SHARE: f64 = 0.85;
/// A slow zone's limit is reached this many metres before it, by slowing at this many m/s².
const SLOW_ZONE_MARGIN: f64 = 0.1;
const SLOW_ZONE_BRAKING: f64 = 0.5;

/// The factor by which the speeds `v` at pose `q` may grow, within every limit that holds there. It is infinite if
/// none does.
pub(crate) fn factor(settings: &Settings, safeguards: &Safeguards, q: &Joints, v: &Joints) -> f64 {
    within(settings, safeguards, |point| point.speed, settings.workspace.slow_zones(safeguards.zones), [q, v])
}

/// The same within only the limits that come and go: reduced speed, and the slow zones that are switched on.
pub(crate) fn switched_factor(settings: &Settings, safeguards: &Safeguards, q: &Joints, v: &Joints) -> f64 {
    let zones = settings.workspace.slow_zones(safeguards.zones).filter(|it| it.switched.is_some());
    within(settings, safeguards, |_| f64::INFINITY, zones, [q, v])
}

fn within<'a>(
    settings: &Settings,
    safeguards: &Safeguards,
    own_limit: fn(&Point) -> f64,
    zones: impl Iterator<Item = &'a SlowZone> + Clone,
    [q, v]: [&Joints; 2],
) -> f64 {
    let (workspace, most) =
        (&settings.workspace, if safeguards.reduced { REDUCED_SPEED } else { f64::INFINITY });
    let factor = |point: &Point| {
        let near_zones = zones.clone().map(|SlowZone { zone, speed: limit, .. }| {
            let origin = workspace.model.link_pose(point.extent.link, q).translation.vector;
            let room = zone.distance(origin.into()) - 2.0 * point.extent.radius() - SLOW_ZONE_MARGIN;
            (limit * limit + 2.0 * SLOW_ZONE_BRAKING * room.max(0.0)).sqrt()
        });
        let limit = near_zones.fold(own_limit(point).min(most), f64::min);
        if limit.is_finite() { SHARE * limit / speed(settings, point, q, v) } else { limit }
    };
    workspace.points.iter().map(factor).fold(f64::INFINITY, f64::min)
}

/// A bound on the speed of `point`, with each joint anywhere from rest to its speed in `v`: when the drives brake by
/// themselves, speeds that cancel now no longer do.
fn speed(settings: &Settings, point: &Point, q: &Joints, v: &Joints) -> f64 {
    let (model, link) = (&settings.workspace.model, point.extent.link);
    let (jacobian, joints) = (model.jacobian(link, q), 0..settings.joints.len().min(MAX_JOINTS));
    let mut square = 0.0;
    for (i, j) in itertools::iproduct!(joints.clone(), joints) {
        square += (v[i] * v[j] * jacobian.column(i).dot(&jacobian.column(j))).max(0.0);
    }
    // The link's origin is in the box, so no corner is further from it than the diagonal.
    let turning: f64 = model.chain(link.body()).map(|body| (body.ratio * v[body.joint]).abs()).sum();
    square.sqrt() + 2.0 * point.extent.radius() * turning
}
