//! The plant's side of the safety inputs and outputs: the contacts that are wired to its I/O nodes.

use armwarden_config::Channels;

use super::Plant;
use super::io_node::IoNode;
use crate::floor::is_normally_high;

impl Plant {
    /// With the cell's I/O nodes: every door closed, and no switch or button pressed.
    pub(super) fn with_safety_nodes(mut self) -> Self {
        self.io_nodes = self.cell.safeguards.nodes().map(|(node, _)| IoNode::new(node)).collect();
        for number in 0..self.cell.safeguards.inputs.len() {
            self.set_input(number, [is_normally_high(&self.cell, number); 2]);
        }
        self
    }

    /// Without them, so that others can take their place on the bus.
    #[must_use]
    pub fn without_safety_nodes(self) -> Self {
        Self { io_nodes: Vec::new(), ..self }
    }

    /// Take each channel of the safety input with this `number` high or low.
    pub fn set_input(&mut self, number: usize, [first, second]: [bool; 2]) {
        let Channels { node, bits, antivalent } = self.cell.safeguards.inputs[number].channels;
        for node in self.io_nodes.iter_mut().filter(|it| it.node == node) {
            for (bit, is_high) in [(bits[1], second != antivalent), (bits[0], first)] {
                node.inputs = node.inputs & !(1 << bit) | u64::from(is_high) << bit;
            }
        }
    }

    /// Whether both channels of the safety output with this `number` are high at the node's terminals.
    pub fn output(&self, number: usize) -> bool {
        let Channels { node, bits, .. } = self.cell.safeguards.outputs[number].channels;
        self.io_nodes.iter().any(|it| it.node == node && bits.iter().all(|bit| it.outputs >> bit & 1 == 1))
    }

    /// Cut the cable of every I/O node, or mend it.
    pub fn cut_off_io(&mut self, is_cut_off: bool) {
        self.io_nodes.iter_mut().for_each(|node| node.is_cut_off = is_cut_off);
    }
}
