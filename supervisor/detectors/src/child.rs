//! The child's loop: frames and the supervisor's messages go to the intrusion detector, and its responses are carried out.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use armwarden_idbn::response::{Input, Policy};
use armwarden_idbn::{Frame, IntrusionDetector, Model, Response, Review};
use armwarden_monitors::cell::Monitors;
use armwarden_runtime::{NetworkOrder, uptime};
use armwarden_supervisor::{Severity, TokenBucket};
use ipnet::IpNet;

use super::capture::Taps;
use super::case_files::CaseFiles;
use super::firewall::Firewall;
use super::protocol::{FromChild, Setup, Situation, ToChild};
use super::{label_of, neighbours};

/// How long the loop waits for a frame before it sees to all else.
const FRAME_TIMEOUT: Duration = Duration::from_millis(50);
const OVERVIEW_PERIOD: Duration = Duration::from_millis(500);
/// How often interfaces, gateways and name servers are looked up again, and our rules are renewed.
const LOOKUP_PERIOD: Duration = Duration::from_secs(5);
/// Below every thread of the supervisor, also where its control thread has no real-time priority.
const NICENESS: i32 = 5;
/// An attacker can raise alarms at will, so they are logged in bursts of this many, and then one a second.
const ALARM_BURST: u32 = 32;

/// Beyond these, the supervisor waits, and in the end tells the monitors of a gap.
const WAITING_MESSAGES: usize = 64;

struct Child {
    setup: Setup,
    situation: Situation,
    intrusion_detector: IntrusionDetector,
    monitors: Monitors,
    taps: Taps,
    firewall: Option<Firewall>,
    /// The firewall does not yet match the intrusion detector's list.
    firewall_is_stale: bool,
    /// Why it did not take them the last time.
    refusal: Option<String>,
    files: CaseFiles,
    alarms: TokenBucket<1, ALARM_BURST>,
    orders: u64,
    overview_due: Instant,
}

/// Serve the supervisor on stdin and stdout, in its folder, until it hangs up.
pub fn serve() -> Result<()> {
    _ = rustix::process::nice(NICENESS);
    let first = io::stdin().lines().next().context("only `armwarden run` starts this")??;
    let setup: Setup = serde_json::from_str(&first).context("only `armwarden run` starts this")?;
    let (sender, messages) = mpsc::sync_channel(WAITING_MESSAGES);
    thread::spawn(move || {
        let message = |line: io::Result<String>| serde_json::from_str(&line.ok()?).ok();
        io::stdin().lines().map_while(message).try_for_each(|message| sender.send(message))
    });
    let policy = Policy::new(Vec::new(), setup.table.is_some());
    let monitors =
        setup.monitors.iter().map(|(kind, file)| armwarden_monitors::Model::from_bytes(*kind, file));
    let child = Child {
        monitors: Monitors::new(setup.cell.clone(), monitors.collect::<Result<Vec<_>, _>>()?),
        intrusion_detector: IntrusionDetector::new(
            Model::from_bytes("the model", &setup.model)?,
            policy,
            setup.earlier_alarms,
        )?,
        firewall: setup.table.clone().map(Firewall::new),
        // A child that died may have left rules, which this one's policy does not know.
        firewall_is_stale: true,
        refusal: None,
        files: CaseFiles::new(std::env::current_dir()?),
        setup,
        situation: Situation::default(),
        taps: Taps::default(),
        alarms: TokenBucket::default(),
        orders: 0,
        overview_due: Instant::now(),
    };
    child.run(&messages)
}

impl Child {
    fn run(mut self, messages: &Receiver<ToChild>) -> Result<()> {
        // Unix time for the evidence, on a clock that nobody can set.
        let (epoch, started) = (UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now());
        let now = || epoch + started.elapsed();
        let mut lookup_due = started;
        loop {
            if Instant::now() >= lookup_due {
                lookup_due = Instant::now() + LOOKUP_PERIOD;
                if let Some(scope) = &self.setup.scope {
                    self.taps.refresh(scope).context("cannot capture")?;
                }
                // A reload of the host's own rules removes ours too.
                self.firewall_is_stale |=
                    self.refusal.is_some() || !self.intrusion_detector.blocked().is_empty();
                self.protect()?;
            }
            self.taps.read(FRAME_TIMEOUT, |link, bytes| {
                let frame = Frame { time: now(), link, bytes };
                self.intrusion_detector.handle(frame);
                self.monitors.packet(frame);
            });
            self.intrusion_detector.advance(now());
            loop {
                match messages.try_recv() {
                    Ok(message) => self.hear(message)?,
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return Ok(()),
                }
            }
            self.respond()?;
            if Instant::now() >= self.overview_due {
                self.overview_due = Instant::now() + OVERVIEW_PERIOD;
                let (overview, interfaces) = (self.intrusion_detector.overview(), self.taps.names());
                send(&FromChild::Overview {
                    overview,
                    interfaces,
                    refusal: self.refusal.clone(),
                    orders: self.orders,
                    monitors: self.monitors.statuses(),
                })?;
            }
        }
    }

    fn protect(&mut self) -> Result<()> {
        if self.firewall.is_none() {
            return Ok(());
        }
        let found = neighbours::indispensable().context("cannot tell which hosts must never be blocked")?;
        let known = self.files.known_hosts();
        let hosts = found.iter().chain(&known).chain(&self.situation.trusted).copied().map(IpNet::from);
        self.intrusion_detector
            .tell(Input::Protect(hosts.chain(self.setup.protect.iter().copied()).collect()));
        Ok(())
    }

    fn hear(&mut self, message: ToChild) -> Result<()> {
        match message {
            ToChild::Situation(situation) => {
                self.firewall_is_stale |= !self.intrusion_detector.blocked().is_empty();
                if let Err(error) = self.files.remember(&situation.trusted) {
                    say(Severity::Warning, format!("the known hosts cannot be stored: {error}"))?;
                }
                self.situation = situation;
                self.protect()?;
            }
            ToChild::Waited(time) => self.intrusion_detector.arm_waited(time),
            ToChild::Observations(observations) => {
                let mut alarms = Vec::new();
                observations
                    .iter()
                    .for_each(|observation| self.monitors.see(observation, &mut |alarm| alarms.push(alarm)));
                for alarm in alarms {
                    say(Severity::Alarm, alarm.to_string())?;
                    if self.setup.stop.contains(&alarm.kind) {
                        send(&FromChild::Stop(Some(alarm.kind)))?;
                    }
                }
            }
            ToChild::Order(number, order) => {
                (self.orders, self.overview_due) = (number, Instant::now());
                match order {
                    NetworkOrder::Unblock(host) => {
                        self.intrusion_detector.tell(Input::Unblock(host));
                        say(Severity::Info, format!("the operator unblocked {host}"))?;
                    }
                    NetworkOrder::Review(alarm, review) => self.review(alarm, label_of(review))?,
                }
            }
        }
        Ok(())
    }

    fn review(&mut self, alarm: u64, review: Review) -> Result<()> {
        let Some((incident, flows)) = self.intrusion_detector.review(alarm, review) else { return Ok(()) };
        let said = format!("the operator {review} network alarm {alarm}");
        match (!flows.is_empty()).then(|| self.files.add_reviewed(&incident, &flows)) {
            Some(Ok(file)) => {
                say(Severity::Info, format!("{said}; its {} flows are in {}", flows.len(), file.display()))
            }
            Some(Err(error)) => {
                say(Severity::Alarm, format!("{said}, but its flows cannot be stored: {error}"))
            }
            None => say(Severity::Info, format!("{said}, which has no flows to learn from")),
        }
    }

    /// The firewall comes first, so that a host is cut off by the time that the operator reads so.
    fn respond(&mut self) -> Result<()> {
        let responses = self.intrusion_detector.responses();
        self.firewall_is_stale |= responses.contains(&Response::Firewall);
        let worked = self.refusal.is_none();
        self.write_firewall()?;
        for response in responses {
            self.overview_due = Instant::now();
            match response {
                Response::Alarm(incident) if self.alarms.take(uptime()) => {
                    say(Severity::Alarm, incident.to_string())?;
                }
                Response::Alarm(_) | Response::Firewall => {}
                Response::Keep(incident, evidence) => match self.files.keep(&incident, &evidence) {
                    Ok(file) => say(Severity::Info, format!("its evidence is in {}", file.display()))?,
                    Err(error) => say(Severity::Warning, format!("its evidence cannot be kept: {error}"))?,
                },
                Response::Stop(_) => send(&FromChild::Stop(None))?,
            }
        }
        let failed = self.refusal.as_ref().filter(|_| worked);
        failed.map_or(Ok(()), |why| say(Severity::Alarm, format!("NO further host can be cut off: {why}")))
    }

    /// While no planner is in control, its port is open to all. So the planner gets in from an address
    /// that somebody forged before, and is protected from then on.
    fn write_firewall(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.firewall_is_stale) {
            return Ok(());
        }
        // A router's other addresses are known only once they have been heard of, as in a forged scan.
        self.protect()?;
        let open = self.setup.planner_port.filter(|_| !self.situation.planner_in_control);
        let written =
            self.firewall.as_ref().map(|firewall| firewall.write(&self.intrusion_detector.blocked(), open));
        self.refusal = written.and_then(Result::err).map(|error| format!("{error:#}"));
        self.intrusion_detector.tell(Input::FirewallWorks(self.refusal.is_none()));
        Ok(())
    }
}

fn say(severity: Severity, text: String) -> Result<()> {
    send(&FromChild::Say(severity, text))
}

fn send(message: &FromChild) -> Result<()> {
    Ok(io::stdout().write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}
