//! Which bodies are kept apart: all that are not neighbours, unless the cell lets them touch or they never can.

use std::collections::BTreeMap;

use armwarden_dynamics::geometry::{CollisionModel, Obstacle};
use armwarden_dynamics::{Interval, Joints, disabled_collisions};

use crate::geometry::{Fetch, find_link};
use crate::key::{Fault, Key};
use crate::schema::GeometryTable;
use crate::{Cell, Joint, Loads};

/// Two links that touch in each of so many poses, spread over the ranges, are taken to do so in all.
const POSES: u32 = 200;

/// A moving body, and another or the base.
type Pair = (usize, Option<usize>);

/// What decides on the pairs of a cell.
pub(crate) struct Pairs<'a> {
    cell: &'a Cell,
    /// The names of each body's links that have a shape.
    links: &'a BTreeMap<Option<usize>, Vec<String>>,
    /// Groups of links and parts that may touch each other.
    may_touch: Vec<Vec<String>>,
}

impl<'a> Pairs<'a> {
    pub fn read(
        at: &Key,
        table: &GeometryTable,
        cell: &'a Cell,
        links: &'a BTreeMap<Option<usize>, Vec<String>>,
        fetch: Fetch,
    ) -> Result<Self, Fault> {
        let mut may_touch = table.may_touch.clone();
        for name in
            may_touch.iter().flatten().filter(|name| cell.parts.iter().all(|part| part.name != **name))
        {
            find_link(&at.key("may-touch"), &cell.model, name)?;
        }
        if let Some(name) = &table.srdf {
            let text =
                fetch(name).and_then(|bytes| String::from_utf8(bytes).map_err(|error| error.to_string()));
            let disabled =
                text.and_then(|text| disabled_collisions(&text).map_err(|error| error.to_string()));
            let disabled = disabled.map_err(|problem| at.key("srdf").fault(format!("{name}: {problem}")))?;
            may_touch.extend(disabled.into_iter().map(Vec::from));
        }
        Ok(Self { cell, links, may_touch })
    }

    /// Let `collision` measure between the arm's own bodies.
    pub fn add_links(&self, collision: &mut CollisionModel) {
        let (bodies, mut pairs) = (self.cell.model.bodies(), Vec::new());
        for (place, body) in bodies.iter().enumerate() {
            let earlier = bodies[..place].iter().map(|body| Some(body.number)).chain([None]);
            let ours = self.links_of(Some(body.number));
            let must_not_touch =
                |&other: &Option<usize>| other != body.parent && !self.may_all_touch(ours, other);
            pairs.extend(earlier.filter(must_not_touch).map(|other| (body.number, other)));
        }
        self.add(collision, pairs);
    }

    /// Let it measure from the part with this `name`, which is on `body`, to every other.
    pub fn add_part(&self, collision: &mut CollisionModel, name: &String, body: usize) {
        let must_not_touch = |&&other: &&Option<usize>| {
            other != Some(body) && !self.may_all_touch(std::slice::from_ref(name), other)
        };
        self.add(collision, self.links.keys().filter(must_not_touch).map(|&other| (body, other)).collect());
    }

    fn add(&self, collision: &mut CollisionModel, pairs: Vec<Pair>) {
        // A joint that is sent to the end of its range may be measured somewhat past it.
        let range = |(Joint { hard, .. }, error): (&Joint, f64)| {
            Interval { lower: hard.lower, upper: hard.upper }.widened(error)
        };
        let ranges: Vec<_> = self.cell.joints.iter().zip(self.cell.resting_error()).map(range).collect();
        pairs.into_iter().for_each(|(body, other)| collision.add_pair(body, other));
        collision.prove_separations(&ranges);
    }

    fn links_of(&self, body: Option<usize>) -> &[String] {
        self.links.get(&body).map_or(&[], Vec::as_slice)
    }

    fn may_all_touch(&self, ours: &[String], other: Option<usize>) -> bool {
        let may_touch =
            |one, two| self.may_touch.iter().any(|group| group.contains(one) && group.contains(two));
        ours.iter().all(|one| self.links_of(other).iter().all(|two| may_touch(one, two)))
    }
}

impl Cell {
    /// The pairs that are kept apart and are too close at the home pose, so that the arm could hardly move there.
    pub(crate) fn pair_problems(&self) -> Vec<String> {
        let (mut problems, resting) = (Vec::new(), self.resting_error());
        for (load, collision) in self.geometry.iter().flat_map(|it| it.collision_models(Loads::default())) {
            collision.clearances_at(&self.home(), &resting, 0.0, &mut |found| {
                let Obstacle::Body(other) = found.obstacle else { return };
                let margin = collision.margin(&found, &resting);
                let [_, exact] = collision.of_pair(found.body, other.map(usize::from)).nearest(&self.home());
                let place = self.describe_place(exact.unwrap_or(found));
                let mut names = self.link_names(found.body, other.map(usize::from));
                if let Some(part) = load.checked_sub(1).map(|part| &self.parts[part]) {
                    names[0] = vec![part.name.clone()];
                }
                problems.push(format!(
                    "at the home pose {} is {place}, and their margin is up to {:.0} mm; state a smaller \
                     `drive.following-error` or another `home`, or leave them unguarded with {:?} in `may-touch` \
                     under [geometry] (--may-touch for `init`)",
                    names[0][0],
                    1e3 * margin,
                    names.concat(),
                ));
            });
        }
        problems
    }

    /// The links of each pair that is kept apart and touches wherever it was tried, as a cylinder and its piston do.
    pub(crate) fn always_touching(&self) -> Vec<Vec<String>> {
        let Some(collision) = self.geometry.as_ref().map(|it| &it.collision) else { return Vec::new() };
        let touches = |&(body, other): &Pair| {
            let pair = collision.of_pair(body, other);
            (0..POSES).all(|step| !pair.is_clear(&self.spread_pose(step), &Joints::default()))
        };
        collision.pairs().filter(touches).map(|(body, other)| self.link_names(body, other).concat()).collect()
    }

    fn link_names(&self, body: usize, other: Option<usize>) -> [Vec<String>; 2] {
        [Some(body), other].map(|body| {
            self.geometry.as_ref().and_then(|it| it.links.get(&body).cloned()).unwrap_or_default()
        })
    }
}
