//! The referee's view of the arm's body: exact shapes, and none of the guard's spheres or pieces.

use armwarden_config::{Cell, CellZone, IndexSet, ZoneRule};
use armwarden_dynamics::geometry::Obstacle;

use super::shape::{Placed, Region, Shape};
use crate::plant::{Machine, Poses};

/// What the arm's shapes must keep clear of, while the tool carries one load.
pub(crate) struct Surroundings {
    /// The links' shapes, and last that of the load, if it has one.
    pub shapes: Vec<Shape>,
    /// Each shape, by its place among those, with the number of each zone that always holds for it.
    pub zoned: Vec<(usize, usize)>,
    /// The same for the zones that are switched; the numbers of those, and of the ones that count as on.
    sometimes_zoned: Vec<(usize, usize)>,
    switched: IndexSet,
    pub on: IndexSet,
    /// The shapes that must not touch.
    pub pairs: Vec<Pair>,
    zones: Vec<(ZoneRule, Region)>,
}

/// Two shapes, of which the first moves.
pub(crate) struct Pair {
    pub shapes: [usize; 2],
    /// If not, the cell holds that they never meet.
    pub is_guarded: bool,
}

/// The gap between a body and a zone or another body. The numbers of bodies are the plant's.
pub(crate) struct Gap {
    pub metres: f64,
    pub body: usize,
    pub obstacle: Obstacle,
}

impl Surroundings {
    /// With the tool carrying `load`; None if the cell has no geometry.
    pub fn new(cell: &Cell, machine: &Machine, load: usize) -> Option<Self> {
        let (geometry, mut shapes) = (cell.geometry.as_ref()?, Shape::of_links(cell, machine));
        let links = shapes.len();
        shapes.extend(Shape::of_load(cell, machine, load));
        let on = |body: Option<usize>| {
            let (body, shapes) = (body.map(|number| machine.body_of(cell, number)), &shapes);
            (0..shapes.len()).filter(move |&shape| shapes[shape].body == body)
        };

        let mut zoned = Vec::new();
        for (number, CellZone { bodies, loads, .. }) in geometry.zones.iter().enumerate() {
            let held = bodies.iter().flat_map(|&body| on(Some(body))).filter(|&shape| shape < links);
            let part = (links..shapes.len()).filter(|_| loads.has(load));
            zoned.extend(held.chain(part).map(|shape| (shape, number)));
        }

        let mut pairs = Vec::new();
        let guarded = geometry.collision.pairs().map(|pair| (pair, true));
        for ((body, other), is_guarded) in
            guarded.chain(geometry.collision.separated_pairs().map(|pair| (pair, false)))
        {
            for shapes in on(Some(body)).flat_map(|ours| on(other).map(move |theirs| [ours, theirs])) {
                pairs.push(Pair { shapes, is_guarded: is_guarded && !shapes.contains(&links) });
            }
        }
        // A part must not touch what the tool must not, and has pairs of its own.
        let part = load.checked_sub(1).and_then(|part| geometry.parts[part].as_ref());
        for other in part.iter().flat_map(|part| part.collision.pairs()).flat_map(|(_, other)| on(other)) {
            pairs.retain(|pair| pair.shapes != [links, other] && pair.shapes != [other, links]);
            pairs.push(Pair { shapes: [links, other], is_guarded: true });
        }
        let zones = geometry.zones.iter().map(|zone| (zone.rule, Region::new(&zone.zone))).collect();
        let switched = cell.safeguards.switched_zones();
        let (sometimes_zoned, zoned) = zoned.into_iter().partition(|&(_, zone)| switched.has(zone));
        Some(Self { shapes, zoned, sometimes_zoned, switched, on: IndexSet::default(), pairs, zones })
    }

    /// These `zones` are on. One that has caught the arm counts only once that is out of it.
    pub fn switch(&mut self, zones: IndexSet, poses: &Poses) {
        let is_out = |zone: &usize| {
            let mut held = self.sometimes_zoned.iter().filter(|it| it.1 == *zone);
            self.on.has(*zone) || held.all(|&it| self.keeps(it, f64::MIN_POSITIVE, poses))
        };
        self.on = zones.iter().filter(is_out).collect();
    }

    /// The narrowest gap to a zone, if any is under `enough`, or two links that touch. It is then zero or less.
    /// The gap of a mesh is that of its convex hull, until that touches.
    pub fn nearest(&self, poses: &Poses, mut enough: f64) -> Option<Gap> {
        let placed: Vec<_> = self.shapes.iter().map(|shape| shape.at(poses)).collect();
        let mut nearest = None;
        for &(shape, zone) in
            self.zoned.iter().chain(self.sometimes_zoned.iter().filter(|it| self.on.has(it.1)))
        {
            let (metres, (rule, region)) = (self.hull_gap(placed[shape], zone, enough), &self.zones[zone]);
            if metres < enough
                && (metres > 0.0 || *rule != ZoneRule::KeepOut || region.is_touched(placed[shape]))
            {
                let obstacle = Obstacle::Zone(zone as u8);
                (enough, nearest) =
                    (metres, self.shapes[shape].body.map(|body| Gap { metres, body, obstacle }));
            }
        }
        let mut pairs = self.pairs.iter().map(|pair| pair.shapes).filter(|_| enough > 0.0);
        let touching = pairs.find(|&[ours, theirs]| placed[ours].touches(placed[theirs]));
        let contact = touching.and_then(|[ours, theirs]| {
            let obstacle = Obstacle::Body(self.shapes[theirs].body.map(|body| body as u8));
            Some(Gap { metres: 0.0, body: self.shapes[ours].body?, obstacle })
        });
        contact.or(nearest)
    }

    /// Whether the convex hull of one of the `zoned` shapes keeps a `clearance` from its zone.
    pub fn keeps(&self, (shape, zone): (usize, usize), clearance: f64, poses: &Poses) -> bool {
        self.hull_gap(self.shapes[shape].at(poses), zone, clearance) >= clearance
    }

    /// The speed limit of the zones that any of some `shapes` comes within `reach` of.
    pub fn speed_limit(&self, shapes: &[Shape], poses: &Poses, reach: f64) -> f64 {
        let is_near = |region: &Region, shape: &Shape| match reach > 0.0 {
            true => region.distance(shape.at(poses), reach) < reach,
            false => region.is_touched(shape.at(poses)),
        };
        let limit = |(rule, region): &(ZoneRule, Region)| match *rule {
            ZoneRule::Slow(speed) if shapes.iter().any(|shape| is_near(region, shape)) => speed,
            _ => f64::INFINITY,
        };
        let holding =
            self.zones.iter().enumerate().filter(|&(zone, _)| !self.switched.without(self.on).has(zone));
        holding.map(|(_, zone)| limit(zone)).fold(f64::INFINITY, f64::min)
    }

    /// How far the convex hull of a shape is from breaking the rule of a zone, or `enough` if that is less.
    fn hull_gap(&self, shape: Placed, zone: usize, enough: f64) -> f64 {
        match &self.zones[zone] {
            (ZoneRule::KeepOut, region) => region.distance(shape, enough),
            (ZoneRule::KeepIn, region) => region.room(shape, enough),
            (ZoneRule::Slow(_) | ZoneRule::Watched, _) => enough,
        }
    }
}
