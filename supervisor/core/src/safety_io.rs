//! The I/O nodes of the safety inputs and outputs: their bits become the kernel's channels, and its outputs their bits.

use armwarden_canbridge::Frame;
use armwarden_canbridge::canopen::SafetyNode;
use armwarden_kernel::{MAX_INPUTS, SafetyOutputs};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use crate::settings::MAX_SAFETY_NODES;
use crate::{CellSettings, Rules};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SafetyIo {
    pub nodes: ArrayVec<SafetyNode, MAX_SAFETY_NODES>,
    /// What was sent last.
    pub outputs: SafetyOutputs,
}

impl SafetyIo {
    pub fn new(cell: &CellSettings) -> Self {
        let node = |(node, [inputs, outputs]): (u8, [u64; 2])| {
            SafetyNode::new(&cell.bus_settings(), node, inputs, outputs)
        };
        Self { nodes: cell.safeguards.nodes().take(MAX_SAFETY_NODES).map(node).collect(), ..Self::default() }
    }

    /// Takes a frame from the drives' bus, and tells whether it is another device's command to one of the nodes.
    pub fn handle_frame(&mut self, frame: &Frame, send: &mut impl FnMut(Frame)) -> bool {
        self.nodes.iter_mut().for_each(|node| node.handle_frame(frame, send));
        self.nodes.iter().any(|node| node.is_commanded_by(frame))
    }

    /// Those of each input. They go stale as soon as a drive's feedback would.
    pub fn channels(&self, cell: &CellSettings, rules: &Rules) -> [Option<[bool; 2]>; MAX_INPUTS] {
        let mut all = [None; MAX_INPUTS];
        for (channels, input) in all.iter_mut().zip(&cell.safeguards.inputs) {
            let node = self.nodes.iter().find(|node| node.node() == input.channels.node);
            let data = node.and_then(|node| node.inputs(rules.cycles(cell.drives.feedback_timeout)));
            *channels = data.map(|data| input.channels.read(data));
        }
        all
    }

    /// Ends a cycle, whose SYNC has been sent.
    pub fn cycle(&mut self, cell: &CellSettings, outputs: SafetyOutputs, send: &mut impl FnMut(Frame)) {
        self.outputs = outputs;
        for node in &mut self.nodes {
            let ours = cell.safeguards.outputs.iter().filter(|it| it.channels.node == node.node());
            let high = ours.filter(|it| it.signal.is_high(&outputs));
            let data = high.fold(0, |data, it| data | it.channels.mask());
            node.cycle(data, send);
        }
    }
}
