//! The `[[zone]]` and `[[shape]]` tables.

use armwarden_dynamics::geometry::{CollisionModel, Region, Solid, Zone};

use crate::key::{FARTHEST, Fault, Key};
use crate::schema::{Keep, ShapeTable, ZoneTable};
use crate::{CellZone, Loads, ZoneRule};

/// Far more than a real cell has.
pub const MAX_ZONES: usize = CollisionModel::MAX_ZONES;
const SIZES: std::ops::RangeInclusive<f64> = 1e-4..=1e3;

/// `bodies` and `loads` are those that it does not ignore. It `is_watched` if an output names it.
pub(crate) fn zone(
    at: &Key,
    table: &ZoneTable,
    bodies: Vec<usize>,
    loads: Loads,
    is_watched: bool,
) -> Result<CellZone, Fault> {
    let rule = match (table.keep, table.speed) {
        (Some(Keep::Out), None) => ZoneRule::KeepOut,
        (Some(Keep::In), None) => ZoneRule::KeepIn,
        (None, Some(speed)) => ZoneRule::Slow(at.key("speed").within(speed, 0.01..=100.0)?),
        (None, None) if is_watched => ZoneRule::Watched,
        _ => return Err(at.fault("a zone has either `keep = \"out\"`, `keep = \"in\"` or a `speed`")),
    };
    let region = match (region(at, table.cuboid.as_deref(), table.radius, table.length)?, table.plane) {
        (Some(region), false) => region,
        (None, true) => Region::Below,
        _ => return Err(at.fault(format!("a zone has {SHAPES}, or `plane = true`"))),
    };
    let least =
        table.cuboid.iter().flatten().chain(&table.radius).chain(&table.length).copied().reduce(f64::min);
    if least.is_some_and(|least| least >= FARTHEST) {
        return Err(
            at.fault(format!("its sizes are all {FARTHEST} m or more; give them in m, and not in mm"))
        );
    }
    let zone = Zone::new(region, at.pose("", table.xyz.as_deref(), table.rpy.as_deref())?);
    Ok(CellZone { name: at.key("name").name(&table.name)?, zone, rule, bodies, loads })
}

/// In the frame of its link.
pub(crate) fn solid(at: &Key, table: &ShapeTable) -> Result<Solid, Fault> {
    let form = region(at, table.cuboid.as_deref(), table.radius, table.length)?.and_then(Region::form);
    let form = form.ok_or_else(|| at.fault(format!("a shape has {SHAPES}")))?;
    Ok(Solid { pose: at.pose("", table.xyz.as_deref(), table.rpy.as_deref())?, form })
}

const SHAPES: &str = "either a `box`, a `radius` for a sphere, or a `radius` and a `length` for a cylinder";

fn region(
    at: &Key,
    cuboid: Option<&[f64]>,
    radius: Option<f64>,
    length: Option<f64>,
) -> Result<Option<Region>, Fault> {
    Ok(match (cuboid, at.key("radius").optional(radius, SIZES)?, at.key("length").optional(length, SIZES)?) {
        (None, None, None) => None,
        (Some(_), None, None) => {
            let size = at.key("box").numbers(cuboid)?;
            size.iter().try_for_each(|&side| at.key("box").within(side, SIZES).map(drop))?;
            Some(Region::Box { size })
        }
        (None, Some(radius), None) => Some(Region::Sphere { radius }),
        (None, Some(radius), Some(length)) => Some(Region::Cylinder { radius, length }),
        _ => return Err(at.fault(format!("give {SHAPES}"))),
    })
}
