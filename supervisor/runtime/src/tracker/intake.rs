//! Checks a tracker's reports, and passes on those that are news.

use std::convert::Infallible;
use std::time::{Duration, Instant, SystemTime};

use armwarden_config::TrackerSettings;
use armwarden_supervisor::tracker::{ReportError, ReportFilter, Seen};
use tokio::time::timeout_at;

use super::channel::ReportSender;
use super::protocol::{Reply, Report};
use crate::port::Peer;
use crate::port::lines::End;
use crate::port::refusal::{Code, Refusal};

/// A tracker keeps the port for this long after its reports have timed out. Its successor gets in then.
const GRACE: Duration = Duration::from_secs(1);

/// It outlasts each connection, so that a frozen tracker gains nothing by connecting again.
pub struct Intake {
    settings: TrackerSettings,
    filter: ReportFilter,
    /// Our time at the last report, in s since 1970.
    clock: f64,
    reports: ReportSender,
}

impl Intake {
    pub fn new(settings: TrackerSettings, reports: ReportSender) -> Self {
        Self { settings, filter: ReportFilter::default(), clock: 0.0, reports }
    }

    /// Answer each line of a tracker, until its connection must end.
    pub async fn listen(&mut self, Peer { reader, outbox, .. }: &mut Peer) -> Result<Infallible, End> {
        let longest_silence = self.settings.timeout + GRACE;
        let silent = |_| Code::Silent.because(format!("no report was accepted for {longest_silence:?}"));
        let (mut heard, mut logged_reason) = (Instant::now(), None);
        loop {
            let line =
                timeout_at((heard + longest_silence).into(), reader.next()).await.map_err(silent)??;
            let came = Instant::now();
            let clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
            match line.and_then(|line| self.take(line, came, clock)) {
                Ok(Report { reason, .. }) => {
                    if let Some(reason) = reason.as_ref().filter(|_| reason != logged_reason) {
                        outbox.warn(format!("the tracker is blind: {reason:?}"));
                    }
                    (heard, logged_reason) = (came, reason);
                    outbox.say(Reply::Accepted);
                }
                Err(refusal) => outbox.refuse(refusal),
            }
        }
    }

    /// Pass on a `line` that `came` when our `clock` showed this many s since 1970.
    fn take(&mut self, line: &[u8], came: Instant, clock: f64) -> Result<Report, Refusal> {
        let report = Report::parse(line)?.ok_or_else(|| Code::Hello.because("it has said hello already"))?;
        // If the clocks are set back, the stamps begin anew.
        if clock < std::mem::replace(&mut self.clock, clock) {
            self.filter = ReportFilter::default();
        }
        // A wrong clock must not keep a tracker from stopping the arm.
        let age =
            if report.seen == Seen::Blind { Duration::ZERO } else { self.checked_age(clock - report.t)? };
        let people = self.filter.take(report.t, &report.seen).map_err(|error| {
            let code = match error {
                ReportError::NotLater | ReportError::Frozen => Code::Frozen,
                ReportError::TooMany => Code::Length,
                ReportError::Invalid => Code::MALFORMED,
            };
            code.because(error)
        })?;
        self.reports.send(people, came, age);
        Ok(report)
    }

    /// The age of a report whose stamp is these `seconds` behind our clock, if it can be of use.
    fn checked_age(&self, seconds: f64) -> Result<Duration, Refusal> {
        let [timeout, clock_error] =
            [self.settings.timeout, self.settings.clock_error].map(|it| it.as_secs_f64());
        let problem = if -seconds > clock_error {
            format!("{:.3} s in the future, and `clock-error-ms` allows {clock_error} s", -seconds)
        } else if seconds + clock_error > timeout {
            format!(
                "{seconds:.3} s old, and `timeout-ms` less `clock-error-ms` is {:.3} s",
                timeout - clock_error
            )
        } else {
            return Ok(Duration::from_secs_f64(seconds.max(0.0)));
        };
        Err(Code::Clock
            .because(format!("synchronise the clocks, and give `t` in Unix seconds: it is {problem}")))
    }
}

#[cfg(test)]
mod tests {
    use armwarden_config::Cell;
    use armwarden_supervisor::Input;

    use super::super::channel;
    use super::*;

    /// The age with which a report with each stamp, on each reading of our clock, reaches the core; all in ms.
    fn ages<const N: usize>(reports: [(i32, i32); N]) -> [Option<u128>; N] {
        let (sender, mut receiver) = channel::new();
        let settings = Cell::preset("heavy7-people").unwrap().safeguards.tracker.clone().unwrap();
        let (mut intake, now) = (Intake::new(settings, sender), Instant::now());
        reports.map(|(t, clock)| {
            let line = format!(r#"{{"type": "report", "t": {}, "points": []}}"#, f64::from(t) / 1e3);
            intake.take(line.as_bytes(), now, f64::from(clock) / 1e3).ok()?;
            let Some(Input::Tracker { age, .. }) = receiver.receive(now) else { panic!("it is lost") };
            Some((age.as_micros() + 500) / 1000)
        })
    }

    #[test]
    fn a_stamp_must_be_within_the_clock_error_and_the_timeout() {
        let reports = [(1000, 1229), (2000, 2231), (3019, 3000), (4021, 4000), (4010, 4015)];
        assert_eq!(ages(reports), [Some(229), None, Some(0), None, Some(5)]);
    }

    #[test]
    fn stamps_go_back_only_with_our_own_clock() {
        assert_eq!(ages([(9000, 9010), (8990, 9020), (1000, 1010)]), [Some(10), None, Some(10)]);
    }
}
