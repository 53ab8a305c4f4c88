//! What the keys do, and what the operator has chosen to look at.
//!
//! No key ever types text, so the stop key means stop wherever it is pressed.

use armwarden_runtime::{Entry, NetworkOrder, Request, Review};
use armwarden_supervisor::Severity;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Model;

/// Entries that PageUp and PageDown scroll by.
const PAGE: isize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Overview,
    Arm,
    Joints,
    Health,
    Log,
    Network,
}

impl View {
    /// In the order of their number keys.
    pub const ALL: [Self; 6] =
        [Self::Overview, Self::Arm, Self::Joints, Self::Health, Self::Log, Self::Network];

    fn step(self, by: usize) -> Self {
        Self::ALL[(self as usize + by) % Self::ALL.len()]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialog {
    Help,
    ConfirmReset,
    ConfirmRestart,
}

/// Which entries the log shows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Filter {
    #[default]
    All,
    Warnings,
    Alarms,
    /// Those that name the chosen joint.
    Joint,
}

/// What a key asks of the world outside the screen.
pub enum Intent {
    Quit,
    Order(Request),
    Other(char),
}

#[derive(Default)]
pub struct Controls {
    pub view: View,
    pub dialog: Option<Dialog>,
    pub filter: Filter,
    /// The joint in the plots. It goes where the trouble is, until the operator picks one.
    pub joint: usize,
    picked: bool,
    /// The number of the last entry on show, while the log is scrolled back.
    pub log_end: Option<u64>,
    /// The number of the network alarm that the keys act on. On show, it moves only by a key.
    pub alarm: Option<u64>,
}

impl Controls {
    pub fn press(&mut self, key: KeyEvent, model: &mut Model) -> Option<Intent> {
        // Caps Lock must not disarm a key.
        let code = key.code.as_char().map_or(key.code, |c| KeyCode::Char(c.to_ascii_lowercase()));
        let dialog = self.dialog.take();
        match code {
            KeyCode::Char('s') => return Some(Intent::Order(Request::Stop)),
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Some(Intent::Quit),
            KeyCode::Char('y') if dialog == Some(Dialog::ConfirmReset) => {
                return Some(Intent::Order(Request::Reset));
            }
            KeyCode::Char('y') if dialog == Some(Dialog::ConfirmRestart) => {
                return Some(Intent::Order(Request::Restart));
            }
            _ if dialog.is_some() => {}
            KeyCode::Char('q') => return Some(Intent::Quit),
            KeyCode::Char('a' | 'r' | 'g' | 'u' | 'c' | 'x') if model.live().is_none() => {
                model.notify("Not while the data is stale: you could not see what you agree to.");
            }
            KeyCode::Char('a') if model.journal.unacknowledged.count == 0 => {
                model.notify("No alarm waits to be acknowledged.");
            }
            KeyCode::Char('a') => return Some(Intent::Order(Request::Acknowledge)),
            KeyCode::Char('r') if model.is_latched() => self.dialog = Some(Dialog::ConfirmReset),
            KeyCode::Char('r') => model.notify("Nothing to reset: the arm is not latched."),
            KeyCode::Char('g') if model.awaits_restart() => self.dialog = Some(Dialog::ConfirmRestart),
            KeyCode::Char('g') => model.notify("Nothing to restart: no protective stop waits only for that."),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.dialog = Some(Dialog::Help),
            KeyCode::Char(digit @ '1'..='9') => {
                self.view = View::ALL.get(digit as usize - '1' as usize).copied().unwrap_or(self.view);
            }
            KeyCode::Tab => self.view = self.view.step(1),
            KeyCode::BackTab => self.view = self.view.step(View::ALL.len() - 1),
            KeyCode::Left => self.pick_joint(-1, model),
            KeyCode::Right => self.pick_joint(1, model),
            KeyCode::Char('f') => self.next_filter(),
            KeyCode::Char(key @ ('u' | 'c' | 'x')) if self.view == View::Network => {
                return self.network_order(key, model).map(|order| Intent::Order(Request::Network { order }));
            }
            KeyCode::Up if self.view == View::Network => self.pick_alarm(-1, model),
            KeyCode::Down if self.view == View::Network => self.pick_alarm(1, model),
            KeyCode::Up => self.scroll(-1, model),
            KeyCode::Down => self.scroll(1, model),
            KeyCode::PageUp => self.scroll(-PAGE, model),
            KeyCode::PageDown => self.scroll(PAGE, model),
            KeyCode::Home => self.scroll(isize::MIN, model),
            KeyCode::End => self.log_end = None,
            KeyCode::Esc => *self = Self { view: self.view, joint: self.joint, ..Self::default() },
            KeyCode::Char(other) => return Some(Intent::Other(other)),
            _ => {}
        }
        None
    }

    /// Keep up with what has happened.
    pub fn follow(&mut self, model: &Model) {
        self.dialog.take_if(|dialog| *dialog == Dialog::ConfirmReset && !model.is_latched());
        self.dialog.take_if(|dialog| *dialog == Dialog::ConfirmRestart && !model.awaits_restart());
        let mut alarms = model.detectors.network.overview.incidents.iter().map(|incident| incident.number);
        if self.view != View::Network || !alarms.clone().any(|number| Some(number) == self.alarm) {
            self.alarm = alarms.next();
        }
        if let Some(scene) = model.scene() {
            let suspect = scene.suspect().filter(|_| !self.picked);
            self.joint = suspect.unwrap_or(self.joint).min(scene.cell.joints.len() - 1);
        }
    }

    /// The entries that pass the filter, oldest first, with their numbers.
    pub fn entries<'a>(&self, model: &'a Model) -> Vec<(u64, &'a Entry)> {
        let joint = model.scene().and_then(|scene| scene.cell.joints.get(self.joint));
        let passes = |entry: &Entry| match self.filter {
            Filter::All => true,
            Filter::Warnings => entry.severity >= Severity::Warning,
            Filter::Alarms => entry.severity == Severity::Alarm,
            Filter::Joint => joint.is_some_and(|joint| names(&entry.text, &joint.name)),
        };
        (model.journal.forgotten..).zip(&model.journal.entries).filter(|(_, entry)| passes(entry)).collect()
    }

    /// How many of those `entries` are not scrolled off the bottom.
    pub fn unscrolled(&self, entries: &[(u64, &Entry)]) -> usize {
        let up_to = |end| entries.partition_point(|(number, _)| *number <= end).max(1).min(entries.len());
        self.log_end.map_or(entries.len(), up_to)
    }

    fn scroll(&mut self, by: isize, model: &Model) {
        let entries = self.entries(model);
        let shown = self.unscrolled(&entries).saturating_add_signed(by).max(1);
        self.log_end = (shown < entries.len()).then(|| entries[shown - 1].0);
    }

    fn pick_alarm(&mut self, by: isize, model: &Model) {
        let incidents = &model.detectors.network.overview.incidents;
        let place = incidents.iter().position(|incident| Some(incident.number) == self.alarm);
        let next = place.and_then(|place| incidents.get(place.saturating_add_signed(by)));
        self.alarm = next.map(|incident| incident.number).or(self.alarm);
    }

    fn network_order(&self, key: char, model: &mut Model) -> Option<NetworkOrder> {
        let overview = &model.detectors.network.overview;
        let incident = overview.incidents.iter().find(|incident| Some(incident.number) == self.alarm)?;
        let blocked = overview.blocked.iter().find(|blocked| Some(blocked.host) == incident.attack.source);
        match (key, blocked) {
            ('c', _) => Some(NetworkOrder::Review(incident.number, Review::Confirmed)),
            ('x', _) => Some(NetworkOrder::Review(incident.number, Review::Dismissed)),
            (_, Some(blocked)) => Some(NetworkOrder::Unblock(blocked.host)),
            (_, None) => {
                model.notify("Nothing to unblock: this alarm's host is not blocked.");
                None
            }
        }
    }

    fn next_filter(&mut self) {
        self.log_end = None;
        self.filter = match self.filter {
            Filter::All => Filter::Warnings,
            Filter::Warnings => Filter::Alarms,
            Filter::Alarms => Filter::Joint,
            Filter::Joint => Filter::All,
        };
    }

    fn pick_joint(&mut self, by: isize, model: &Model) {
        let count = model.scene().map_or(1, |scene| scene.cell.joints.len());
        (self.joint, self.picked) = ((self.joint + count).saturating_add_signed(by) % count, true);
    }
}

/// Whether `text` has `name` as a whole, so that `joint_1` does not find `joint_12`.
fn names(text: &str, name: &str) -> bool {
    let goes_on = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(name)
        .any(|(at, _)| !text[..at].ends_with(goes_on) && !text[at + name.len()..].starts_with(goes_on))
}
