//! The state folder: its latch outlasts a disk that fails, and nobody else may write there.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::process::Command;

use rustix::process::{Resource, Rlimit, Signal, prlimit};
use serde_json::json;

use crate::harness::{LiveCell, Supervisor, assert_has};

fn stop_and_kill(cell: &LiveCell, supervisor: Supervisor) {
    assert_has(&cell.operate("stop --json").exits(0).json(), json!({ "mode": "latched" }));
    supervisor.process.end_with(Signal::KILL);
}

#[test]
#[ignore = "needs the right to make a user namespace"]
fn a_stop_on_a_full_disk_outlasts_a_restart_with_its_cause() {
    let cell = LiveCell::on_loopback();
    // The disk is mounted in a namespace of its own, and is reached through the process that keeps that alive.
    let script =
        "mkdir disk && mount -t tmpfs -o size=4m,mode=750 none disk && echo mounted >&2 && exec sleep 300";
    let mut disk =
        cell.desk.spawn(Command::new("unshare").args(["--map-root-user", "--mount", "sh", "-c", script]));
    disk.logged("mounted");
    symlink(format!("/proc/{}/cwd/disk", disk.pid()), cell.desk.path("state")).unwrap();

    let (supervisor, ballast) = (cell.supervise(), cell.desk.path("state/ballast"));
    assert_eq!(fs::write(&ballast, vec![0; 4 << 20]).unwrap_err().kind(), ErrorKind::StorageFull);
    stop_and_kill(&cell, supervisor);
    fs::remove_file(ballast).unwrap();

    let _restarted = cell.supervise();
    assert_has(&cell.operate("status --json").json(), json!({ "mode": "latched", "cause": "operator" }));
}

#[test]
fn a_stop_outlasts_a_restart_even_if_no_byte_can_be_written() {
    let cell = LiveCell::on_loopback();
    let supervisor = cell.supervise_under("env --ignore-signal=XFSZ");
    prlimit(Some(supervisor.process.pid()), Resource::Fsize, Rlimit { current: Some(0), maximum: Some(0) })
        .unwrap();
    stop_and_kill(&cell, supervisor);

    let _restarted = cell.supervise();
    assert_has(&cell.operate("status --json").json(), json!({ "mode": "latched" }));
    assert_has(&cell.operate("reset --json").exits(0).json(), json!({ "mode": "idle" }));
}

#[test]
fn a_folder_that_others_can_write_is_refused_and_one_that_our_group_can_is_not() {
    let cell = LiveCell::on_loopback();
    let allow = |mode| fs::set_permissions(cell.desk.path("state"), Permissions::from_mode(mode)).unwrap();
    fs::create_dir(cell.desk.path("state")).unwrap();
    for mode in [0o777, 0o1777, 0o702] {
        allow(mode);
        cell.operate("run cell").refuses(&["other users can write to state", "chmod go-w state"]);
    }
    allow(0o770);
    let _supervisor = cell.supervise();
    cell.operate("status").exits(0).prints(&["idle"]);
}

#[test]
#[ignore = "needs root"]
fn root_refuses_the_folder_of_another_user() {
    let cell = LiveCell::on_loopback();
    fs::create_dir(cell.desk.path("state")).unwrap();
    chown(cell.desk.path("state"), Some(65534), None).unwrap();
    cell.operate("run cell").refuses(&["state belongs to another user"]);
}
