//! Child processes that never outlive their test, and waiting that never lasts for ever.

use std::fs;
use std::path::Path;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

/// Far more than anything takes, so that only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Poll, less and less often, until `probe` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "waited {TIMEOUT:?} for {what}");
        thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

/// A running process. Dropping it kills it, and shows its log if the test has failed.
pub struct Process {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub(super) fn spawn(command: &mut Command, dir: &Path) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(dir).unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let command = format!("{command:?}");
        Self { child: child.expect(&command), command, stdout, stderr }
    }

    /// Wait for a line on stderr that holds `marker`, and give the rest of it.
    #[track_caller]
    pub fn logged(&mut self, marker: &str) -> String {
        let line = wait_for(marker, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let log = text(&self.stderr);
            let line = log.split_once(marker).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            (line.is_some() || has_ended).then_some(line)
        });
        line.unwrap_or_else(|| panic!("it ended without saying `{marker}`"))
    }

    /// Where to connect to the socketcand server that it has opened.
    #[track_caller]
    pub fn server(&mut self) -> String {
        format!("socketcand://{}/can0", self.logged("socketcand-listen://"))
    }

    /// The id of its thread of this name.
    #[track_caller]
    pub fn thread(&self, name: &str) -> i32 {
        let mut threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let named =
            threads.find(|it| fs::read_to_string(it.path().join("comm")).is_ok_and(|it| it.trim() == name));
        named.expect(name).file_name().to_str().unwrap().parse().unwrap()
    }

    /// The process that it has started with this `command`.
    #[track_caller]
    pub fn child(&self, command: &str) -> Pid {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let children: String =
            threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
        let is_it = |id: &&str| {
            fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|it| it.contains(command))
        };
        Pid::from_raw(children.split_whitespace().find(is_it).expect(command).parse().unwrap()).unwrap()
    }

    /// The most memory that it has held so far, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        1024 * kibibytes.parse::<u64>().unwrap()
    }

    /// Interrupt it, and keep the bytes that it wrote to stdout.
    pub fn keep_output(mut self, path: &Path) {
        self.signal(Signal::INT);
        self.child.wait().unwrap();
        fs::copy(&self.stdout, path).unwrap();
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    #[track_caller]
    pub fn end_with(self, signal: Signal) -> Ended {
        self.signal(signal);
        self.end()
    }

    #[track_caller]
    pub fn end(mut self) -> Ended {
        let code = wait_for(&self.command, || self.child.try_wait().unwrap()).code();
        Ended { command: self.command.clone(), code, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if thread::panicking() {
            eprintln!("{}\n{}", self.command, text(&self.stderr));
        }
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into()
}

/// What a process left.
pub struct Ended {
    command: String,
    /// None if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        self.require(self.code == Some(code), &format!("exit code {code}"));
        self
    }

    /// Assert that stdout has these phrases, in this order.
    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        self.require(has_in_order(&self.stdout, phrases), &format!("{phrases:?} on stdout"));
        self
    }

    /// The same for stderr.
    #[track_caller]
    pub fn logs(self, phrases: &[&str]) -> Self {
        self.require(has_in_order(&self.stderr, phrases), &format!("{phrases:?} on stderr"));
        self
    }

    /// Assert that it refused its input, with these phrases and no report.
    #[track_caller]
    pub fn refuses(self, phrases: &[&str]) {
        self.require(self.stdout.is_empty(), "nothing on stdout");
        self.exits(2).logs(phrases);
    }

    /// The one JSON object on stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        let report = serde_json::from_str(&self.stdout).unwrap_or(Value::Null);
        self.require(report.is_object(), "one JSON object");
        report
    }

    #[track_caller]
    fn require(&self, holds: bool, what: &str) {
        let Self { command, code, stdout, stderr } = self;
        assert!(holds, "expected {what} from {command}\nexit code: {code:?}\n{stdout}\n{stderr}");
    }
}

fn has_in_order(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().try_fold(text, |text, phrase| Some(text.split_once(phrase)?.1)).is_some()
}
