//! The part of a [`Status`] that changes in every cycle, laid out as `schemas/Joints.msg` says.

use std::io;

use armwarden_supervisor::{JointStatus, Measured, Status};
use bytes::{Buf, BufMut};

use crate::error::invalid;

pub(crate) fn encode(status: &Status) -> Vec<u8> {
    let mut out = Vec::with_capacity(512);
    out.put_u32_le(status.joints.len() as u32);
    for &JointStatus { commanded, sent, predicted, stop, measured, .. } in &status.joints {
        let [position, speed, effort] =
            measured.map_or([f64::NAN; 3], |it| [it.position, it.speed, it.effort]);
        [commanded.unwrap_or(f64::NAN), sent, position].into_iter().for_each(|exact| out.put_f64_le(exact));
        [speed, effort, predicted, stop].into_iter().for_each(|rounded| out.put_f32_le(rounded as f32));
    }
    out
}

/// Bring the numbers of an earlier `status` up to date.
pub(crate) fn decode(mut message: &[u8], status: &mut Status) -> io::Result<()> {
    if message.try_get_u32_le()? as usize != status.joints.len() {
        return Err(invalid("the number of joints changes"));
    }
    for joint in &mut status.joints {
        let mut exact = || message.try_get_f64_le();
        let [commanded, sent, position] = [exact()?, exact()?, exact()?];
        let mut rounded = || message.try_get_f32_le().map(f64::from);
        let [speed, effort, predicted, stop] = [rounded()?, rounded()?, rounded()?, rounded()?];
        let commanded = (!commanded.is_nan()).then_some(commanded);
        let measured = joint.measured.map(|earlier| Measured { position, speed, effort, ..earlier });
        *joint = JointStatus { commanded, sent, predicted, stop, measured, ..*joint };
    }
    Ok(())
}

/// A speed scale that people cause is stored again once it has changed by this much.
const SCALE_STEP: f64 = 0.05;

/// Whether `status` differs from an `earlier` one in a way that cannot wait for the next to be stored whole.
pub(crate) fn is_news(earlier: &Status, status: &Status) -> bool {
    let drive = |joint: &JointStatus| (joint.measured.map(|measured| measured.state), joint.fault);
    let trajectory = |it: &Status| it.trajectory.map(|it| (it.header.number, it.phase));
    let summary = |it: &Status| (it.mode, it.cause, it.run, it.reduced, it.loads, it.uneven, trajectory(it));
    let signals = |Status { safeguards: it, .. }: &Status| {
        (it.inputs.clone(), it.outputs, it.zones, it.node_fault, it.stop, it.reduced, it.waits_for_zone)
    };
    // With someone nearby the scale changes in every cycle.
    let is_gradual = [earlier, status].iter().all(|it| it.safeguards.separation_scale.is_some());
    let step = if is_gradual { SCALE_STEP } else { 0.0 };
    summary(earlier) != summary(status)
        || signals(earlier) != signals(status)
        || (earlier.speed_scale - status.speed_scale).abs() > step
        || !earlier.joints.iter().map(drive).eq(status.joints.iter().map(drive))
}
