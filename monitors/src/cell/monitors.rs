//! All of a cell's monitors at work.

use std::fmt;

use armwarden_idbn::Frame;
use serde::{Deserialize, Serialize};

use super::board::{Board, Setup, Sign};
use super::rows::Rows;
use crate::{Kind, Model, Sample, Verdict, Watch};

/// An alarm is over, and the next may be raised, once its monitor has been quiet for this many seconds.
const QUIET: f64 = 30.0;
const MOST_BLAMED: usize = 3;

/// A monitor calls the operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// Which.
    pub kind: Kind,
    /// Why.
    pub reason: String,
    /// The signals or identifiers to blame, likeliest first.
    pub blame: Vec<String>,
}

/// How one monitor stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Glance {
    /// Which.
    pub kind: Kind,
    /// Its verdicts so far.
    pub verdicts: u64,
    /// The highest score since the last glance, or else the one before. From 1 on it flags.
    pub score: f32,
    /// Its alarms so far.
    pub alarms: u64,
    /// The latest, and whether that is still going on.
    pub latest: Option<(Alarm, bool)>,
}

struct Post {
    model: Model,
    /// None while the arm is not at work.
    run: Option<(Rows, Box<dyn Watch>)>,
    glance: Glance,
    peak: Option<f32>,
    quiet_from: f64,
}

/// Watches a cell while its arm is at work.
pub struct Monitors {
    board: Board,
    posts: Vec<Post>,
}

impl Monitors {
    /// With models that were learned for this cell.
    pub fn new(setup: Setup, models: impl IntoIterator<Item = Model>) -> Self {
        let post = |model: Model| Post {
            glance: Glance { kind: model.kind, verdicts: 0, score: 0.0, alarms: 0, latest: None },
            model,
            run: None,
            peak: None,
            quiet_from: f64::MIN,
        };
        Self { board: Board::new(setup), posts: models.into_iter().map(post).collect() }
    }

    /// Take in a frame of the cell's network.
    pub fn packet(&mut self, frame: Frame) {
        self.board.packet(frame);
    }

    /// Take in a sign, and give each alarm that begins.
    pub fn see(&mut self, sign: &Sign, out: &mut impl FnMut(Alarm)) {
        match sign {
            Sign::Frame(t, message) => {
                for post in self.posts.iter_mut().filter(|post| post.model.kind == Kind::Bus) {
                    let verdict =
                        post.run.as_mut().and_then(|(_, watch)| watch.see(*t, Sample::Frame(message)));
                    verdict.and_then(|verdict| post.take(*t, verdict)).into_iter().for_each(&mut *out);
                }
            }
            Sign::Arm(t, joints) => {
                let snapshot = self.board.cycle(*t, joints);
                for post in &mut self.posts {
                    let model = &post.model;
                    let start =
                        || (Rows::new(&model.about.signals, &self.board.setup, &model.habits), model.watch());
                    let (rows, watch) = post.run.get_or_insert_with(start);
                    let row =
                        snapshot.as_ref().filter(|_| model.kind != Kind::Bus).and_then(|it| rows.row(it));
                    let verdict = row.and_then(|row| watch.see(*t, Sample::Row(&row)));
                    verdict.and_then(|verdict| post.take(*t, verdict)).into_iter().for_each(&mut *out);
                }
            }
            // What goes on after a stop and a reset must alarm again.
            Sign::Pause => {
                self.board.pause();
                self.posts.iter_mut().for_each(|post| (post.run, post.quiet_from) = (None, f64::MIN));
            }
        }
    }

    /// How each stands.
    pub fn glances(&mut self) -> Vec<Glance> {
        let glance = |post: &mut Post| {
            post.glance.score = post.peak.take().unwrap_or(post.glance.score);
            post.glance.clone()
        };
        self.posts.iter_mut().map(glance).collect()
    }
}

impl Post {
    fn take(&mut self, t: f64, Verdict { score, alarm, mut blame, reason, .. }: Verdict) -> Option<Alarm> {
        self.glance.verdicts += 1;
        self.peak = Some(self.peak.unwrap_or(0.0).max(score.min(f32::MAX)));
        let was_quiet = t >= self.quiet_from;
        self.glance.latest.iter_mut().for_each(|(_, goes_on)| *goes_on = !was_quiet);
        if !alarm {
            return None;
        }
        self.quiet_from = t + QUIET;
        was_quiet.then(|| {
            blame.truncate(MOST_BLAMED);
            let alarm = Alarm { kind: self.model.kind, reason, blame };
            self.glance.alarms += 1;
            self.glance.latest = Some((alarm.clone(), true));
            alarm
        })
    }
}

impl Glance {
    /// In a word. It waits until the arm is at work, and every register has been seen.
    pub fn state(&self) -> &'static str {
        match self.latest {
            Some((_, true)) => "ALARM",
            _ if self.verdicts == 0 => "waiting",
            _ if self.score >= 1.0 => "unusual",
            _ => "normal",
        }
    }
}

impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the {} monitor: {}", self.kind, self.reason)?;
        if self.blame.is_empty() { Ok(()) } else { write!(f, "; look at {}", self.blame.join(", ")) }
    }
}
