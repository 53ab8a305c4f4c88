//! Paths through joint space, and the nearest point on them.

use armwarden_dynamics::{Joints, MAX_JOINTS};

/// Deep enough for far more segments than a file may hold.
const DEPTH: usize = 48;

/// Polylines in a tree of boxes, so that a search takes logarithmic time.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// Each node is followed by its first child's subtree, and then its second's.
    nodes: Vec<Node>,
    /// One over the length that counts as a unit of distance on each joint.
    weight: Joints,
}

#[derive(Clone, Debug)]
struct Node {
    /// A branch's lowest and highest corner, or a leaf's two ends.
    ends: [Joints; 2],
    kind: Kind,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Branch { second: usize },
    Leaf { path: usize, pose: usize },
}

/// A point on a path.
#[derive(Clone, Copy, Debug)]
pub struct Nearest {
    /// The worst joint's offset, in its units.
    pub distance: f64,
    /// From the point to the pose that was asked about.
    pub offset: Joints,
    /// Which path.
    pub path: usize,
    /// The point's place on it: the index of the pose before it, and the share of the way to the next.
    pub along: (usize, f64),
}

impl Paths {
    /// Index `paths`. Distances will count in each joint's `unit`.
    pub fn new(paths: &[Vec<Joints>], unit: Joints) -> Self {
        let mut leaves = Vec::new();
        for (path, poses) in paths.iter().enumerate() {
            let leaf =
                |(pose, ends): (usize, &[Joints; 2])| Node { ends: *ends, kind: Kind::Leaf { path, pose } };
            leaves.extend(poses.array_windows().enumerate().map(leaf));
        }
        let mut index = Self { nodes: Vec::new(), weight: unit.map(f64::recip) };
        index.grow(&mut leaves);
        index
    }

    fn grow(&mut self, leaves: &mut [Node]) {
        if leaves.len() <= 1 {
            return self.nodes.extend_from_slice(leaves);
        }
        let corner = |pick: fn(f64, f64) -> f64| -> Joints {
            std::array::from_fn(|j| {
                leaves.iter().flat_map(|leaf| leaf.ends.map(|end| end[j])).reduce(pick).unwrap_or(0.0)
            })
        };
        let ends = [corner(f64::min), corner(f64::max)];
        let width = |j: &usize| ends[1][*j] - ends[0][*j];
        let widest = (0..MAX_JOINTS).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
        let middle = |leaf: &Node| leaf.ends[0][widest] + leaf.ends[1][widest];
        leaves.sort_by(|a, b| middle(a).total_cmp(&middle(b)));

        let (branch, (first, second)) = (self.nodes.len(), leaves.split_at_mut(leaves.len() / 2));
        self.nodes.push(Node { ends, kind: Kind::Branch { second: branch + 2 * first.len() } });
        self.grow(first);
        self.grow(second);
    }

    /// The nearest point to `q`, or the first found within `close_enough`. It does not allocate.
    pub fn nearest(&self, q: &Joints, close_enough: f64) -> Option<Nearest> {
        let mut best: Option<Nearest> = None;
        let mut pending = arrayvec::ArrayVec::<(usize, f64), DEPTH>::new();
        _ = pending.try_push((0, 0.0));
        while let Some((index, at_least)) = pending.pop() {
            if best.is_some_and(|best| best.distance <= at_least.max(close_enough)) {
                continue;
            }
            let node = self.nodes.get(index)?;
            match node.kind {
                Kind::Leaf { path, pose } => {
                    let (offset, share) = from_segment(q, &node.ends);
                    let distance = self.length(&offset);
                    if best.is_none_or(|best| distance < best.distance) {
                        best = Some(Nearest { distance, offset, path, along: (pose, share) });
                    }
                }
                Kind::Branch { second } => {
                    let [a, b] = [index + 1, second].map(|child| (child, self.outside(child, q)));
                    let further_first = if a.1 > b.1 { [a, b] } else { [b, a] };
                    _ = pending.try_extend_from_slice(&further_first);
                }
            }
        }
        best
    }

    /// How far `q` is outside a node's box.
    fn outside(&self, index: usize, q: &Joints) -> f64 {
        let Some(Node { ends: [a, b], .. }) = self.nodes.get(index) else { return f64::INFINITY };
        self.length(&std::array::from_fn(|j| q[j] - q[j].max(a[j].min(b[j])).min(a[j].max(b[j]))))
    }

    fn length(&self, offset: &Joints) -> f64 {
        offset.iter().zip(self.weight).map(|(offset, weight)| offset.abs() * weight).fold(0.0, f64::max)
    }
}

/// The offset of `q` from its foot on a segment, and how far along the segment that foot is.
pub fn from_segment(q: &Joints, [from, to]: &[Joints; 2]) -> (Joints, f64) {
    let along: f64 = (0..MAX_JOINTS).map(|j| (q[j] - from[j]) * (to[j] - from[j])).sum();
    let length: f64 = (0..MAX_JOINTS).map(|j| (to[j] - from[j]) * (to[j] - from[j])).sum();
    let share = if length > 0.0 { (along / length).clamp(0.0, 1.0) } else { 0.0 };
    (std::array::from_fn(|j| q[j] - from[j] - share * (to[j] - from[j])), share)
}
