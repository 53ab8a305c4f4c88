//! The certificates that `init` and `certify` write, and what `run` and `check` make of them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Desk, assert_has};

/// A cell that is to serve TLS on loopback.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.edit("cell/cell.toml", "absent0", "tls://127.0.0.1:0");
    desk
}

/// Assert that `check` finds this problem, and that `run` does not start because of it.
#[track_caller]
fn assert_unfit(desk: &Desk, phrases: &[&str]) {
    desk.run("check cell").exits(1).prints(&[&["PROBLEM"], phrases].concat());
    desk.run("run cell").refuses(phrases);
}

/// Put in the server's place a certificate that is valid between the starts of these days from now.
fn date_the_server(desk: &Desk, days: [i64; 2]) {
    let (key, mut params) = (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
    [params.not_before, params.not_after] =
        days.map(|days| time::OffsetDateTime::now_utc() + time::Duration::days(days));
    desk.write("cell/tls/server.pem", &params.self_signed(&key).unwrap().pem());
    desk.write("cell/tls/server.key", &key.serialize_pem());
}

#[test]
fn keys_are_private_whatever_the_umask_and_one_that_is_not_is_refused() {
    let desk = desk();
    desk.write("lax.sh", "umask 0; exec \"$@\"");
    desk.start_under("sh lax.sh", "init lax --preset heavy7").end().exits(0);
    for key in ["ca.key", "server.key", "planner.key"] {
        let mode = fs::metadata(desk.path(&format!("lax/tls/{key}"))).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);

        let key = format!("cell/tls/{key}");
        fs::set_permissions(desk.path(&key), Permissions::from_mode(0o640)).unwrap();
        assert_unfit(&desk, &["open to other users", &format!("chmod 600 {key}")]);
        fs::set_permissions(desk.path(&key), Permissions::from_mode(0o400)).unwrap();
    }
    desk.run("check cell").exits(0).prints(&["tls://127.0.0.1:0", "for localhost, 127.0.0.1, ::1, until 20"]);
}

#[test]
fn nothing_is_overwritten_unasked() {
    let desk = desk();
    let keys = || ["ca", "server", "planner"].map(|name| desk.read(&format!("cell/tls/{name}.key")));
    let before = keys();
    fs::remove_file(desk.path("cell/cell.toml")).unwrap();
    desk.run("init cell --preset heavy7").exits(0);
    desk.run("certify cell").refuses(&["has its certificates", "--server"]);
    desk.run("certify cell --server gateway.example").refuses(&["server.pem exists", "--replace"]);
    desk.run("certify cell --planner planner").refuses(&["planner.pem exists", "--replace"]);
    for name in ["ca", "Server", "../up"] {
        desk.run(&format!("certify cell --planner {name} --replace")).refuses(&["cannot name a planner"]);
    }
    desk.run("certify cell --server tls://gateway:1 --replace").refuses(&["no scheme or port"]);
    assert_eq!(keys(), before);
}

#[test]
fn a_gateway_is_told_to_certify_its_real_name_and_can() {
    let desk = Desk::new();
    desk.edit("cell/cell.toml", "absent0", "tls://0.0.0.0:7402");
    desk.run("check cell").exits(0).prints(&["lists no host", "certify cell --server HOST --replace"]);
    desk.run("certify cell --server Gateway.example,192.0.2.7 --replace").exits(0).prints(&["server.pem"]);
    let report =
        desk.run("check cell/cell.toml").exits(0).prints(&["for gateway.example, 192.0.2.7, localhost"]);
    assert!(!report.stdout.contains("lists no host"));
}

#[test]
fn missing_and_muddled_files_are_explained_and_the_remedies_work() {
    let desk = desk();
    // The authority's key need not stay on the gateway, and an editor may have saved the rest.
    fs::rename(desk.path("cell/tls/ca.key"), desk.path("ca.key")).unwrap();
    desk.write("cell/tls/ca.pem", &format!("\u{feff}{}", desk.read("cell/tls/ca.pem").replace('\n', "\r\n")));
    assert_has(&desk.run("check cell --json").exits(0).json(), json!({ "problems": [] }));
    desk.run("certify cell --planner two").refuses(&["ca.key is missing", "restore it"]);
    fs::rename(desk.path("ca.key"), desk.path("cell/tls/ca.key")).unwrap();

    desk.write("cell/tls/server.key", &desk.read("cell/tls/planner.key"));
    assert_unfit(&desk, &["server.pem does not go with server.key"]);
    desk.write("cell/tls/server.pem", "text");
    assert_unfit(&desk, &["server.pem holds no certificate"]);
    fs::remove_file(desk.path("cell/tls/server.pem")).unwrap();
    assert_unfit(&desk, &["server.pem is missing", "certify cell --server HOST --replace"]);
    desk.run("certify cell --server localhost --replace").exits(0);
    desk.run("check cell").exits(0);

    fs::remove_dir_all(desk.path("cell/tls")).unwrap();
    assert_unfit(&desk, &["ca.pem is missing", "run `armwarden certify cell`"]);
    desk.run("certify cell").exits(0).prints(&["ca.pem", "planner.pem", "server.pem"]);
    desk.run("check cell").exits(0);
    desk.run("run heavy7 --planner tls://127.0.0.1:0 --drives absent1")
        .refuses(&["a preset has no certificates"]);
}

#[test]
fn an_expiry_is_announced_and_then_refused() {
    let desk = desk();
    date_the_server(&desk, [-9, 9]);
    desk.run("check cell").exits(0).prints(&["note", "server.pem expires on 20", "--replace"]);
    date_the_server(&desk, [-9, -1]);
    assert_unfit(&desk, &["server.pem expired on 20", "--replace"]);
    date_the_server(&desk, [2, 99]);
    assert_unfit(&desk, &["server.pem is valid only from", "set its clock"]);
}

#[test]
fn without_tls_nothing_is_served_beyond_loopback() {
    let desk = Desk::new();
    desk.run("run cell --planner tcp://0.0.0.0:0").refuses(&["loopback only", "write tls://0.0.0.0:0"]);
    desk.run("run cell --planner socketcand-listen://0.0.0.0:0").refuses(&["will not listen", "no TLS"]);
    desk.edit("cell/cell.toml", "absent0", "tcp://0.0.0.0:0");
    desk.run("check cell").refuses(&["[planner]", "loopback only"]);
}
