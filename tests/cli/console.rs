//! The console in a real terminal, and the operator's socket under clients that misbehave.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::harness::{Desk, Ended, LiveCell, assert_has, wait_for};

const WATCH: &str = "{\"request\":\"watch\"}\n";

/// A tmux server of the test's own, whose one pane is 80x24.
struct Tmux<'a>(&'a Desk);

impl<'a> Tmux<'a> {
    /// Run `armwarden`, and afterwards say how it ended and whether the terminal is as it was.
    fn run(desk: &'a Desk, arguments: &str) -> Self {
        let program = env!("CARGO_BIN_EXE_armwarden");
        let script = format!(
            "before=$(stty -g)
             sh -c 'echo $$ > pid; exec \"{program}\" {arguments}'
             echo \"exit code $?\"
             [ \"$(stty -g)\" = \"$before\" ] && echo 'terminal restored'
             read line"
        );
        desk.write("pane.sh", &script);
        let tmux = Self(desk);
        tmux.command("new-session -d -x 80 -y 24 sh pane.sh").exits(0);
        tmux
    }

    fn command(&self, arguments: &str) -> Ended {
        let mut tmux = Command::new("tmux");
        self.0.spawn(tmux.args(["-u", "-f", "/dev/null", "-S", "tmux.sock"]).args(arguments.split(' '))).end()
    }

    fn press(&self, key: &str) -> &Self {
        self.command(&format!("send-keys {key}")).exits(0);
        self
    }

    #[track_caller]
    fn shows(&self, phrase: &str) -> &Self {
        wait_for(phrase, || self.command("capture-pane -p").stdout.contains(phrase).then_some(()));
        self
    }

    fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_raw(self.0.read("pid").trim().parse().unwrap()).unwrap(), signal).unwrap();
        self
    }

    #[track_caller]
    fn is_restored(&self) {
        self.shows("exit code 0").shows("terminal restored");
        self.command("display-message -p alternate=#{alternate_on},cursor=#{cursor_flag}")
            .prints(&["alternate=0,cursor=1"]);
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.command("capture-pane -p").stdout);
        }
        self.command("kill-server");
    }
}

#[test]
#[ignore = "needs tmux"]
fn an_operator_sees_an_attack_stops_resets_and_sees_the_job_run_again() {
    let cell = LiveCell::on_loopback();
    let console = Tmux::run(&cell.desk, "console --state state");
    console.shows("NO DATA").press("s").shows("STOP NOT CONFIRMED");
    let supervisor = cell.supervise();
    console.shows("IDLE");

    let burst = "{ at = 0.5, at-speed = true, do = 'burst', length = [3, 3], size = [0.5, 1.0] }";
    cell.desk.write("burst.toml", &format!("format = 1\nseconds = 600\npace = 0.8\ninject = [{burst}]"));
    let planner = cell.plan(&supervisor, "--scenario burst.toml");
    console.shows("bad setpoint 3/5").shows("ALARM");
    console.press("?").press("s").shows("STOPPED AND LATCHED").shows("The operator asked for a stop");
    planner.end().exits(1);
    console.press("a").shows("no alarms").press("r").shows("Reset the latch?").press("y").shows("IDLE");

    let planner = cell.set_in_motion(&supervisor);
    console.shows("RUNNING");
    let log = supervisor.process.end_with(Signal::TERM).exits(0);
    log.logs(&["the operator asked for a stop", "acknowledged the alarms", "reset the latch"]);
    console.shows("NO DATA").shows("STALE");
    drop(planner);
    let _restarted = cell.supervise();
    console.shows("IDLE").press("q").is_restored();
    drop(console);
    cell.end_safe();
}

#[test]
#[ignore = "needs tmux"]
fn the_demo_takes_attacks_and_gives_the_terminal_back_on_a_signal() {
    let desk = Desk::new();
    let demo = Tmux::run(&desk, "demo healthy");
    demo.shows("RUNNING").press("j").shows("STOPPED AND LATCHED").shows("5 bad setpoints in a row");
    demo.signal(Signal::TERM).is_restored();
}

#[test]
fn without_a_terminal_the_console_points_to_status() {
    Desk::new().run("console").refuses(&["needs a terminal", "armwarden status"]);
}

fn client(cell: &LiveCell, says: &str) -> UnixStream {
    let mut stream = UnixStream::connect(cell.desk.path("state/operator.sock")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    // The supervisor is free to hang up on a client like this at any time.
    _ = stream.write_all(says.as_bytes());
    stream
}

#[test]
fn frozen_crashing_and_flooding_clients_keep_no_stop_out_and_cut_off_no_console() {
    const FLOOD: usize = 6000;
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise();
    let _planner = cell.set_in_motion(&supervisor);
    let mut honest = BufReader::new(client(&cell, WATCH)).lines().map(Result::unwrap);
    assert!(honest.next().unwrap().starts_with("{\"cell\""));
    let memory = supervisor.process.peak_memory();

    let flooded = AtomicUsize::new(0);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| honest.any(|line| line.contains("the operator asked for a stop")));
        let _frozen: Vec<_> =
            (0..200).map(|n| client(&cell, if n < 30 { WATCH } else { "{\"req" })).collect();
        scope.spawn(|| {
            let endless = "x".repeat(5000);
            let lines =
                [WATCH, "{\"request\":\"status\"}\n", "{\"request\":\"acknowledge\"}\n", "?\n", &endless];
            for line in lines.iter().cycle().take(FLOOD) {
                client(&cell, line);
                flooded.fetch_add(1, Ordering::Relaxed);
            }
        });
        wait_for("the flood", || (flooded.load(Ordering::Relaxed) > FLOOD / 4).then_some(()));
        let stopped = cell.operate("stop --json").exits(0).json();
        assert_has(&stopped, json!({ "mode": "latched", "cause": "operator" }));
        assert!(watcher.join().unwrap(), "the honest console was cut off");
    });
    assert!(supervisor.process.peak_memory() < memory + (16 << 20));
    cell.end_safe();
}

#[test]
fn a_late_console_is_told_the_past_and_alarms_wait_until_they_are_acknowledged() {
    let cell = LiveCell::on_loopback();
    let _supervisor = cell.supervise();
    let socket = std::fs::metadata(cell.desk.path("state/operator.sock")).unwrap();
    assert_eq!(socket.permissions().mode() & 0o777, 0o660);

    cell.operate("stop").exits(0).prints(&["wait for `armwarden acknowledge`", "controlled shutdown"]);
    let feed: Vec<_> = BufReader::new(client(&cell, WATCH)).lines().take(4).map(Result::unwrap).collect();
    assert!(
        feed[1].contains("the operator asked for a stop") && feed[3].starts_with("{\"past\""),
        "{feed:?}"
    );

    let acknowledged = cell.operate("acknowledge --json").exits(0).json();
    assert_has(&acknowledged, json!({ "mode": "latched", "unacknowledged": { "count": 0 } }));
}
