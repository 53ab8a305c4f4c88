//! Carries frames and inputs between the planner, the supervisor and the plant.

use armwarden_canbridge::Frame;
use armwarden_canbridge::family::Target;
use armwarden_canbridge::ring::End;
use armwarden_supervisor::network::Answer;
use armwarden_supervisor::{Input, Output};

use super::{Observer, Source, World};
use crate::plant::fault::Truth;
use crate::score::Mark;

/// Something on its way.
pub(super) enum Delivery {
    FromPlanner(Frame),
    FromPlant(Frame),
    ToPlanner(Frame),
    ToPlant(Frame),
    ToCore(Input),
}

impl World {
    /// Pass everything on, and then what the ring's far end sends again.
    pub(super) fn deliver(&mut self, observer: &mut dyn Observer) {
        while !self.underway.is_empty() {
            self.deliver_once(observer);
            let Some(ring) = &mut self.ring else { return };
            for frame in ring.send_again() {
                let mut answer = |frame| self.underway.push_back(Delivery::FromPlant(frame));
                self.plant.handle_frame_at(ring.cable.drives_at(End::Far), &frame, &mut answer);
            }
        }
    }

    fn deliver_once(&mut self, observer: &mut dyn Observer) {
        let Self {
            planner,
            supervisor,
            baseline,
            plant,
            scorer,
            underway,
            host,
            ring,
            now,
            harness,
            cell,
            ..
        } = self;
        while let Some(delivery) = underway.pop_front() {
            let input = match (delivery, supervisor.is_some()) {
                (Delivery::ToPlanner(frame), _) | (Delivery::FromPlant(frame), false) => {
                    let mut send = |frame| underway.push_back(Delivery::FromPlanner(frame));
                    match (&mut *planner, &mut *baseline) {
                        (_, Some(baseline)) => _ = baseline.drives.master.handle_frame(&frame, &mut send),
                        (Source::Bus(planner), None) => planner.handle_frame(&frame, &mut send),
                        (Source::NetworkPlanner(_), None) => {}
                    }
                    continue;
                }
                (Delivery::ToPlant(frame), _) | (Delivery::FromPlanner(frame), false) => {
                    let come_round = |frame| underway.push_back(Delivery::ToCore(Input::Drives(frame)));
                    let drives =
                        ring.as_mut().map_or(0..cell.joints.len(), |ring| ring.send(&frame, come_round));
                    plant.handle_frame_at(drives, &frame, &mut |frame| {
                        underway.push_back(Delivery::FromPlant(frame))
                    });
                    continue;
                }
                (Delivery::FromPlanner(frame), true) => Input::Planner(frame),
                (Delivery::FromPlant(frame), true) => match ring.as_mut().map_or(1, |ring| ring.hear(&frame))
                {
                    1 => Input::Drives(frame),
                    times => {
                        (0..times).for_each(|_| {
                            underway.push_front(Delivery::ToCore(Input::Drives(frame.clone())))
                        });
                        continue;
                    }
                },
                (Delivery::ToCore(input), _) => input,
            };
            let Some(supervisor) = supervisor else { continue };
            let Some(input) = host.take(input, &mut |frame| underway.push_back(Delivery::ToPlant(frame)))
            else {
                continue;
            };
            let sends = input != Input::Tick || host.sends();
            observer.input(*now, supervisor, &input);
            if let Some(harness) = harness {
                let lies =
                    |fault: Truth| fault.diagnosis.signals().map(|(j, _)| cell.joints[j].drive.node).next();
                let twin =
                    harness.overhear(now.as_secs_f64(), &input, plant.fault().and_then(lies), observer);
                underway.extend(twin.map(Delivery::ToCore));
            }
            supervisor.handle(*now, &input, &mut |output| {
                observer.output(*now, &output);
                match output {
                    Output::Planner(frame) => underway.push_back(Delivery::ToPlanner(frame)),
                    Output::Drives(frame) => underway.extend(sends.then_some(Delivery::ToPlant(frame))),
                    Output::Remember(_) => underway.push_back(Delivery::ToCore(Input::Remembered)),
                    Output::Judged { targets, asked, good } => {
                        let judged = asked.unwrap_or(targets.map(Target::at));
                        let is_it =
                            |mark: &Mark| matches!(mark, Mark::Targets(sent) if judged.starts_with(sent));
                        scorer.judged(*now, is_it, good)
                    }
                    Output::Network(Answer::Verdict { seq, verdict }) => {
                        scorer.judged(*now, |mark| *mark == Mark::Seq(seq), verdict.violation.is_none())
                    }
                    Output::Network(Answer::Refused { seq, refusal }) => {
                        seq.iter().for_each(|_| scorer.refused(refusal))
                    }
                    Output::Network(Answer::Accessory(_)) => {}
                    Output::Event(event) => scorer.event(*now, &event),
                }
            });
            if input == Input::Tick {
                host.ticked(supervisor);
            }
        }
    }
}
