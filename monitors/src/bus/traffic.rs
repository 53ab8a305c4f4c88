//! The default: a model of each identifier's timing and payload, from healthy frames alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use armwarden_learning::ModelFile;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::field::{Data, Field};
use super::payload::{Past, Payload};
use super::timing::{Beat, Timing};
use super::{Key, check_count};
use crate::{Error, Message, Method, Sample, Stream, Verdict, Watch};

const FEWEST_FRAMES: usize = 100;

/// In the order of their keys.
pub struct Traffic(Vec<Profile>);

#[derive(Serialize, Deserialize)]
struct Profile {
    key: Key,
    lengths: BTreeSet<u8>,
    timing: Timing,
    payload: Payload,
}

/// One identifier's frames, in each run that has any.
#[derive(Default)]
struct History {
    times: Vec<Vec<f64>>,
    payloads: Vec<Vec<Data>>,
    lengths: BTreeSet<u8>,
    run: Option<usize>,
}

impl Traffic {
    pub fn train(streams: &[Stream]) -> Result<Self, Error> {
        let (mut histories, mut duration, mut count) = (BTreeMap::<Key, History>::new(), 0.0, 0);
        for (run, part) in streams.iter().flat_map(Stream::healthy_parts).enumerate() {
            (duration, count) = (duration + part.times[part.len() - 1] - part.times[0], count + part.len());
            for (&t, frame) in part.times.iter().zip(part.frames()) {
                histories.entry(Key::of(frame)).or_default().add(run, t, frame);
                check_count(histories.len())?;
            }
        }
        if count < FEWEST_FRAMES || !duration.is_normal() {
            return Err(Error::Data(format!(
                "a bus monitor needs at least {FEWEST_FRAMES} healthy frames at different times; record the whole job"
            )));
        }
        let profile = |(key, History { times, payloads, lengths, .. })| Profile {
            key,
            lengths,
            timing: Timing::learn(&times, duration),
            payload: Payload::learn(&payloads),
        };
        Ok(Self(histories.into_iter().map(profile).collect()))
    }

    pub fn load(file: &ModelFile) -> Result<Self, Error> {
        let profiles: Vec<Profile> = file.get("profiles")?;
        let is_sound = profiles.is_sorted_by(|a, b| a.key < b.key)
            && check_count(profiles.len()).is_ok()
            && profiles.iter().all(|profile| profile.timing.is_sound() && profile.payload.is_sound());
        if is_sound { Ok(Self(profiles)) } else { Err(file.damaged("its identifiers make no sense").into()) }
    }
}

impl History {
    fn add(&mut self, run: usize, t: f64, frame: &Message) {
        if self.run.replace(run) != Some(run) {
            self.times.push(Vec::new());
            self.payloads.push(Vec::new());
        }
        let last = self.times.len() - 1;
        self.times[last].push(t);
        self.payloads[last].push(frame.data);
        self.lengths.insert(frame.length);
    }
}

impl Method for Traffic {
    fn watch(self: Arc<Self>) -> Box<dyn Watch> {
        let tracks = vec![Track::default(); self.0.len()];
        Box::new(Tracking { traffic: self, tracks, evidence: Evidence::default() })
    }

    fn store(&self, file: &mut ModelFile) {
        file.put("profiles", &self.0);
    }

    fn describe(&self) -> Vec<String> {
        let line = |it: &Profile| {
            format!("{}: every {:.1} ms, {}", it.key, 1e3 * it.timing.period, it.payload.describe())
        };
        self.0.iter().map(line).collect()
    }
}

/// It keeps nothing about identifiers that it was not trained on, so fuzzing cannot make it grow.
struct Tracking {
    traffic: Arc<Traffic>,
    tracks: Vec<Track>,
    evidence: Evidence,
}

/// One identifier in one run.
#[derive(Clone, Default)]
struct Track {
    beat: Beat,
    /// The time and payload of the last frame that was taken for its real sender's.
    trusted: Option<(f64, Data)>,
    latest: Data,
    past: Past,
}

/// Something that may be wrong with a frame.
#[derive(Clone, Copy)]
pub struct Finding {
    /// From 1 on it is wrong.
    pub score: f32,
    pub field: Option<Field>,
    pub what: &'static str,
    /// If it is wrong, a healthy machine on a poor host could not explain it, so it counts towards an alarm.
    pub is_sure: bool,
}

impl Finding {
    fn plain(what: &'static str) -> Self {
        Self { score: 1.0, field: None, what, is_sure: true }
    }

    fn is_wrong(&self) -> bool {
        self.score >= 1.0
    }

    fn is_evidence(&self) -> bool {
        self.is_wrong() && self.is_sure
    }

    fn or_worse(self, other: Self) -> Self {
        if (other.is_evidence(), other.score) > (self.is_evidence(), self.score) { other } else { self }
    }
}

impl Track {
    fn judge(&mut self, profile: &Profile, t: f64, frame: &Message) -> Finding {
        let (Profile { timing, payload, .. }, data) = (profile, &frame.data);
        timing.count(&mut self.beat, t);
        if !profile.lengths.contains(&frame.length) {
            return Finding::plain("a length that it never has");
        }
        let latest = std::mem::replace(&mut self.latest, *data);
        let (then, trusted) = *self.trusted.get_or_insert((t, *data));
        let (score, is_sure) = (timing.excess(&self.beat, t - then), timing.has_surplus(&self.beat));
        let extra = Finding { score, field: None, what: "an extra frame", is_sure };
        let finding = payload.leaps(&self.past, &trusted, &latest, data).fold(extra, Finding::or_worse);
        if finding.is_wrong() {
            return finding;
        }
        self.trusted = Some((t, *data));
        payload.follow(&mut self.past, &trusted, data);
        payload.spells(&self.past).fold(finding, Finding::or_worse)
    }
}

impl Watch for Tracking {
    fn see(&mut self, t: f64, sample: Sample) -> Option<Verdict> {
        let Sample::Frame(frame) = sample else { return None };
        let (key, profiles) = (Key::of(frame), &self.traffic.0);
        let finding = match profiles.binary_search_by_key(&key, |profile| profile.key) {
            Ok(place) => self.tracks[place].judge(&profiles[place], t, frame),
            Err(_) => Finding::plain("an unknown identifier"),
        };
        let (Finding { score, field, what, .. }, alarm) =
            (finding, self.evidence.weigh(t, finding.is_evidence()));
        if !finding.is_wrong() {
            return Some(Verdict { score, alarm, ..Verdict::default() });
        }
        let reason = field.map_or_else(|| what.into(), |field| format!("{field}: {what}"));
        Some(Verdict { class: 1, score, alarm, blame: vec![key.to_string()], reason })
    }
}
