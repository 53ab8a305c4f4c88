//! The simulated machine, as the plant reads it for itself from the URDF and `cell.toml`.
//!
//! A mistake that the plant shared with the guard would cancel out, so neither its reader nor its model is used here.

use std::collections::BTreeMap;

use armwarden_config::Cell;
use nalgebra::{Isometry3, Matrix3, Point3, Translation3, Unit, UnitQuaternion, Vector3};
use roxmltree::{Document, Node};
use serde::Deserialize;

use super::units::{DriveTable, Units};

/// A mass (kg), its centre (m), and its inertia about that centre (kg m²), in some frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mass {
    pub mass: f64,
    pub centre: Point3<f64>,
    pub inertia: Matrix3<f64>,
}

/// All that moves with one supervised joint, or with one that mimics it, in the frame of the joint's child link.
#[derive(Clone, Debug)]
pub(crate) struct Body {
    /// Its number and its parent's. A driven body has its joint's place in the cell, and the others come after those.
    pub number: usize,
    pub parent: Option<usize>,
    /// The place in the cell of the joint that moves it, and how far it goes for each unit of that.
    pub joint: usize,
    pub ratio: f64,
    /// Its frame in the parent's, with the joint at zero.
    pub mount: Isometry3<f64>,
    pub axis: Unit<Vector3<f64>>,
    pub slides: bool,
    pub mass: Mass,
    /// At the joint: the motor's inertia, dry friction, and friction for each unit of speed. A mimic joint has none.
    pub rotor_inertia: f64,
    pub coulomb_friction: f64,
    pub viscous_friction: f64,
    /// What the drive must give for a counterbalance: the factors of 1, cos q and sin q.
    pub balance: [f64; 3],
}

/// A frame on a body, or with no body in the world.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub body: Option<usize>,
    pub pose: Isometry3<f64>,
}

/// An arm's bodies, its tool and elbow, and its drives' units.
#[derive(Clone, Debug)]
pub struct Machine {
    /// Parents first.
    pub(crate) bodies: Vec<Body>,
    pub(crate) tool: Site,
    pub(crate) elbow: Site,
    /// The frames of all links.
    pub(crate) links: Vec<Site>,
    /// The first link of each body, by its number.
    children: Vec<String>,
    /// In the cell's order.
    pub(crate) units: Vec<Units>,
    /// In the tool's frame.
    pub(crate) parts: Vec<Mass>,
}

#[derive(Deserialize)]
struct CellFile {
    robot: RobotTable,
    joint: Vec<JointTable>,
    payload: Option<LoadTable>,
    #[serde(default)]
    part: Vec<LoadTable>,
    #[serde(default)]
    locked: BTreeMap<String, f64>,
    geometry: Option<GeometryTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct RobotTable {
    base_xyz: [f64; 3],
    base_rpy: [f64; 3],
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct JointTable {
    name: String,
    effort: Option<f64>,
    rotor_inertia: f64,
    coulomb_friction: Option<f64>,
    viscous_friction: Option<f64>,
    drive: DriveTable,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoadTable {
    link: Option<String>,
    mass: f64,
    centre: [f64; 3],
    inertia: [f64; 6],
}

#[derive(Deserialize)]
struct GeometryTable {
    elbow: Option<String>,
}

impl Machine {
    /// The machine that `cell` describes. What it has learned of its arm takes the place of what its files state.
    pub fn of(cell: &Cell) -> Self {
        let mut machine = Self::read(&cell.source.urdf, &cell.source.toml, &cell.tip);
        let file: CellFile = toml::from_str(&cell.source.toml).expect("the cell has been validated");
        for (j, (units, table)) in machine.units.iter_mut().zip(&file.joint).enumerate() {
            units.set_make(cell, j, &table.drive);
        }
        let learned = |joint: usize| cell.learned.as_ref()?.joints[joint].body;
        let frames = machine.cell_frames(cell);
        for body in machine.bodies.iter_mut().filter(|body| body.is_driven()) {
            let Some(learned) = learned(body.joint) else { continue };
            let (centre, inertia) = (frames[body.joint] * Point3::from(learned.centre), body.mass.inertia);
            body.mass = Mass { mass: learned.mass, centre, inertia: inertia * learned.inertia_scale };
            (body.rotor_inertia, body.balance) = (learned.rotor_inertia, learned.balance);
            (body.coulomb_friction, body.viscous_friction) =
                (learned.coulomb_friction, learned.viscous_friction);
        }
        machine
    }

    /// The number here of the body that has this `number` in `cell`.
    pub(crate) fn body_of(&self, cell: &Cell, number: usize) -> usize {
        let is_it = |child: &String| cell.model.link(child).and_then(|link| link.body()) == Some(number);
        self.children.iter().position(is_it).expect("the same links move")
    }

    /// For each body, the frame in which `cell` keeps its shapes and learned centre, in that body's frame.
    pub(crate) fn cell_frames(&self, cell: &Cell) -> Vec<Isometry3<f64>> {
        let frame = |child: &String| cell.model.link(child).expect("the URDF has it").pose().inverse();
        self.children.iter().map(frame).collect()
    }

    /// From the text of a valid URDF and `cell.toml`, with the tool at the link `tip`.
    pub fn read(urdf: &str, cell: &str, tip: &str) -> Self {
        let file: CellFile = toml::from_str(cell).expect("the cell has been validated");
        let document =
            Document::parse(urdf.trim_start_matches('\u{feff}').trim_start()).expect("so has its URDF");
        let named = |tag| document.root_element().children().filter(move |node| node.has_tag_name(tag));
        let link_of = |joint, end| text(child(joint, end), "link");
        let is_held =
            |link: &Node| named("joint").any(|joint| link_of(joint, "child") == text(Some(*link), "name"));
        let root = text(named("link").find(|link| !is_held(link)), "name");

        let base = Site { body: None, pose: pose(file.robot.base_xyz, file.robot.base_rpy) };
        let (mut sites, mut pending) = (BTreeMap::from([(root, base)]), vec![root]);
        let (mut bodies, mut children, mut units) = (Vec::<Body>::new(), BTreeMap::new(), BTreeMap::new());
        while let Some(parent) = pending.pop() {
            for joint in named("joint").filter(|&joint| link_of(joint, "parent") == parent) {
                let (name, link) = (text(Some(joint), "name"), link_of(joint, "child"));
                let mut site = Site { pose: sites[parent].pose * origin(joint), ..sites[parent] };
                let axis = Unit::new_normalize(
                    numbers(child(joint, "axis"), "xyz").unwrap_or([1.0, 0.0, 0.0]).into(),
                );
                let slides = text(Some(joint), "type") == "prismatic";
                let (driven, ratio, offset) = file.coupling(joint);
                if offset != 0.0 {
                    site.pose *= displacement(axis, slides, offset);
                }
                if let Some(index) = driven {
                    let mut body = Body {
                        number: file.joint.len() + bodies.iter().filter(|body| !body.is_driven()).count(),
                        parent: site.body,
                        joint: index,
                        ratio,
                        mount: site.pose,
                        axis,
                        slides,
                        mass: Mass::default(),
                        rotor_inertia: 0.0,
                        coulomb_friction: 0.0,
                        viscous_friction: 0.0,
                        balance: [0.0; 3],
                    };
                    let table = &file.joint[index];
                    if table.name == name {
                        let stated = |tag, key| numbers(child(joint, tag), key).map(|[value]| value);
                        let friction = |own: Option<f64>, key| own.or(stated("dynamics", key)).unwrap_or(0.0);
                        (body.number, body.rotor_inertia) = (index, table.rotor_inertia);
                        body.coulomb_friction = friction(table.coulomb_friction, "friction");
                        body.viscous_friction = friction(table.viscous_friction, "damping");
                        let effort =
                            table.effort.or(stated("limit", "effort").filter(|&effort| effort > 0.0));
                        units.insert(index, Units::new(&table.drive, slides, effort));
                    }
                    site = Site { body: Some(body.number), pose: Isometry3::identity() };
                    children.insert(body.number, link.to_owned());
                    bodies.push(body);
                }
                sites.insert(link, site);
                pending.push(link);
            }
        }

        let third_turning = bodies.iter().filter(|body| body.is_driven() && !body.slides).take(3).last();
        let usual_elbow =
            third_turning.map(|body| Site { body: Some(body.number), pose: Isometry3::identity() });
        let elbow = file.geometry.and_then(|table| table.elbow).map(|link| sites[&*link]).or(usual_elbow);
        let mut machine = Self {
            bodies,
            tool: sites[tip],
            elbow: elbow.unwrap_or(sites[tip]),
            links: sites.values().copied().collect(),
            children: children.into_values().collect(),
            units: units.into_values().collect(),
            parts: file.part.iter().map(LoadTable::mass).collect(),
        };
        for link in named("link") {
            machine.attach(sites[text(Some(link), "name")], inertial(link));
        }
        if let Some(payload) = &file.payload {
            machine.attach(sites[payload.link.as_deref().unwrap_or(tip)], payload.mass());
        }
        machine
    }

    /// Fix `load`, which is given in the frame of `site`, to the body there.
    pub(crate) fn attach(&mut self, site: Site, load: Mass) {
        if let Some(body) = self.bodies.iter_mut().find(|body| Some(body.number) == site.body) {
            body.mass = body.mass.with(load.placed(&site.pose));
        }
    }
}

impl Body {
    /// Whether its joint has a drive.
    pub fn is_driven(&self) -> bool {
        self.number == self.joint
    }

    /// What its counterbalance takes of the drive at position `q`.
    pub fn balance_at(&self, q: f64) -> f64 {
        let [offset, cos, sin] = self.balance;
        if self.balance == [0.0; 3] { 0.0 } else { offset + cos * q.cos() + sin * q.sin() }
    }
}

impl CellFile {
    /// A `joint` of the URDF stands at a ratio times the position of a driven joint, if any moves it, plus an offset.
    /// Gives that joint's place, the ratio and the offset.
    fn coupling(&self, joint: Node) -> (Option<usize>, f64, f64) {
        let name = text(Some(joint), "name");
        if let Some(place) = self.joint.iter().position(|table| table.name == name) {
            return (Some(place), 1.0, 0.0);
        }
        let mimic = child(joint, "mimic").filter(|_| text(Some(joint), "type") != "fixed");
        let is_leader =
            |node: &Node| node.has_tag_name("joint") && text(Some(*node), "name") == text(mimic, "joint");
        let Some(leader) = mimic.and_then(|_| joint.parent()?.children().find(is_leader)) else {
            return (None, 1.0, self.locked.get(name).copied().unwrap_or(0.0));
        };
        let ([multiplier], [offset]) =
            (numbers(mimic, "multiplier").unwrap_or([1.0]), numbers(mimic, "offset").unwrap_or([0.0]));
        let (driven, ratio, leaders_offset) = self.coupling(leader);
        (driven, multiplier * ratio, multiplier * leaders_offset + offset)
    }
}

impl Mass {
    /// The same mass, seen from a frame in which the present one has `pose`.
    pub fn placed(self, pose: &Isometry3<f64>) -> Self {
        let rotation = pose.rotation.to_rotation_matrix().into_inner();
        Self {
            mass: self.mass,
            centre: pose * self.centre,
            inertia: rotation * self.inertia * rotation.transpose(),
        }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { mass: self.mass * factor, inertia: self.inertia * factor, ..self }
    }

    /// Both as one, by the parallel axis theorem.
    fn with(self, other: Self) -> Self {
        let mass = self.mass + other.mass;
        let moment = self.centre.coords * self.mass + other.centre.coords * other.mass;
        let centre = Point3::from(if mass > 0.0 { moment / mass } else { moment });
        let about_centre =
            |part: Self| part.inertia - (part.centre - centre).cross_matrix().pow(2) * part.mass;
        Self { mass, centre, inertia: about_centre(self) + about_centre(other) }
    }
}

impl LoadTable {
    fn mass(&self) -> Mass {
        Mass { mass: self.mass, centre: self.centre.into(), inertia: tensor(self.inertia) }
    }
}

/// What a joint at `position` does to its child.
pub(super) fn displacement(axis: Unit<Vector3<f64>>, slides: bool, position: f64) -> Isometry3<f64> {
    let along = axis.scale(position);
    if slides { along.into() } else { Isometry3::rotation(along) }
}

fn inertial(link: Node) -> Mass {
    let Some(inertial) = child(link, "inertial") else { return Mass::default() };
    let value = |tag, key| numbers(child(inertial, tag), key).map_or(0.0, |[value]| value);
    let inertia = tensor(["ixx", "ixy", "ixz", "iyy", "iyz", "izz"].map(|key| value("inertia", key)));
    Mass { mass: value("mass", "value"), centre: Point3::origin(), inertia }.placed(&origin(inertial))
}

fn tensor([xx, xy, xz, yy, yz, zz]: [f64; 6]) -> Matrix3<f64> {
    Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz)
}

fn origin(element: Node) -> Isometry3<f64> {
    let [xyz, rpy] = ["xyz", "rpy"].map(|key| numbers(child(element, "origin"), key).unwrap_or_default());
    pose(xyz, rpy)
}

fn pose(xyz: [f64; 3], [roll, pitch, yaw]: [f64; 3]) -> Isometry3<f64> {
    Isometry3::from_parts(Translation3::from(xyz), UnitQuaternion::from_euler_angles(roll, pitch, yaw))
}

fn child<'a>(element: Node<'a, 'a>, tag: &str) -> Option<Node<'a, 'a>> {
    element.children().find(|node| node.has_tag_name(tag))
}

fn text<'a>(element: Option<Node<'a, 'a>>, key: &str) -> &'a str {
    element.and_then(|element| element.attribute(key)).unwrap_or_default().trim()
}

fn numbers<const N: usize>(element: Option<Node>, key: &str) -> Option<[f64; N]> {
    let numbers = element?.attribute(key)?.split_whitespace().map(|number| number.parse().ok());
    numbers.collect::<Option<Vec<f64>>>()?.try_into().ok()
}
