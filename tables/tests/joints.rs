//! Joint logs and tables of states.

use std::path::{Path, PathBuf};

use armwarden_tables::{Error, JointLog, JointValues, LogKind, Sample, State, StateTable, Table};

const JOINTS: [&str; 2] = ["base", "Elbow"];

fn table(text: &'static str) -> Table {
    Table::from_reader("in.csv", text.as_bytes()).unwrap()
}

fn read(text: &'static str) -> Result<(LogKind, Vec<Sample>), Error> {
    let log = JointLog::new(table(text), &JOINTS)?;
    Ok((log.kind(), log.collect::<Result<_, _>>()?))
}

fn pair(base: f64, elbow: f64) -> JointValues {
    let mut values = JointValues::default();
    values[..2].copy_from_slice(&[base, elbow]);
    values
}

#[test]
fn the_columns_decide_the_kind_of_log() {
    let bare = Sample {
        line: 2,
        t: 0.5,
        command: None,
        position: None,
        speed: None,
        effort: None,
        acceleration: None,
    };
    let (first, second) = (Some(pair(1.0, 2.0)), Some(pair(3.0, 4.0)));
    for (text, kind, sample) in [
        ("t,q1,q2,v1,v2\n0.5,1,2,3,4", LogKind::Plan, Sample { command: first, speed: second, ..bare }),
        ("t,q1,q2,taucmd1,qlink1\n0.5,1,2,,x", LogKind::Plan, Sample { command: first, ..bare }),
        (
            "t,q1,q2,tau1,tau2\n0.5,1,2,3,4",
            LogKind::Measurement,
            Sample { position: first, effort: second, ..bare },
        ),
        (
            "t,q1,q2,qref1,qref2\n0.5,1,2,3,4",
            LogKind::Commanded,
            Sample { position: first, command: second, ..bare },
        ),
        ("t,qref1,qref2\n0.5,1,2", LogKind::Commanded, Sample { command: first, ..bare }),
    ] {
        assert_eq!(read(text), Ok((kind, vec![sample])), "{text}");
    }
}

#[test]
fn joints_are_found_by_number_or_name_in_any_order() {
    for text in [
        "q2,t,q1\n2,0,1",
        "timestamp,q0,q1\n0,1,2",
        "t,q_ref1,q_ref2\n0,1,2",
        "Time (s),Q_1 [rad],q[2] [m]\n0,1,2",
        "t,q:elbow,Q: base,q:finger [deg]\n0,2,1,open",
        "t,q1,q:Elbow\n[s],[rad],[rad]\n0,1,2",
    ] {
        assert_eq!(read(text).unwrap().1[0].command, Some(pair(1.0, 2.0)), "{text}");
    }
}

#[test]
fn what_ros_and_rtde_record_is_a_measurement() {
    let speed = Some(pair(3.0, 4.0));
    for (text, line, speed) in [
        (
            "__time,/io/position,/js/header/stamp,/js/Elbow/position,/js/Elbow/velocity,/js/Elbow/effort,\
             /js/base/position,/js/base/velocity,/js/base/effort\n7.4,9,,,,,,,\n7.6,,7.5,2,4,nan,1,3,nan",
            3,
            speed,
        ),
        ("7,500000000,world,Elbow,finger,base,2,9,1,4,9,3,nan,nan,nan", 1, speed),
        ("7,500000000,,base,Elbow,1,2,,", 1, None),
        ("Shift two\n7;500000000;;base;Elbow;1,0;2,0;;;", 2, None),
        ("timestamp actual_q_0 actual_q_1 actual_qd_0 actual_qd_1 target_moment_0\n7.5 1 2 3 4 5", 2, speed),
    ] {
        let sample = Sample {
            line,
            t: 7.5,
            command: None,
            position: Some(pair(1.0, 2.0)),
            speed,
            effort: None,
            acceleration: None,
        };
        assert_eq!(read(text), Ok((LogKind::Measurement, vec![sample])), "{text}");
    }
}

#[test]
fn times_may_be_dates() {
    for text in [
        "t,q1,q2\n2027-01-02T08:00:00.25,1,2",
        "t,q1,q2\n2027-01-02 08:00:00.250Z,1,2",
        "t;q1;q2\n2027-01-02T09:00:00,25+01:00;1;2",
    ] {
        assert_eq!(read(text).unwrap().1[0].t, 1_798_876_800.25, "{text}");
    }
}

#[test]
fn faulty_logs_are_refused_with_the_cause() {
    for (text, message) in [
        ("q1,q2\n1,2", "the header `q1, q2` has no column `t`"),
        ("t,time,q1,q2\n0,0,1,2", "(`time`): it duplicates column 1 (`t`)"),
        ("t,v1,v2\n0,1,2", "has no `q` columns"),
        (
            "t,q1,q2,tau1\n0,1,2,3",
            "`tau` columns for only 1 of the arm's 2 joints; add `tau2` or `tau:Elbow`",
        ),
        ("t,q1,q2,qref:a,qref:b\n0,1,2,3,4", "`qref` columns for only 0 of the arm's 2 joints"),
        ("t,q1,q2,q3\n0,1,2,3", "(`q3`): the arm has only 2 joints"),
        ("t,q0,q1,q2\n0,1,2,3", "(`q2`): the arm has only 2 joints"),
        ("t,q1,q2,q1_ref,q2_ref\n0,1,2,3,4", "(`q1_ref`): these columns look like commands"),
        ("t,q1,q2,q_d1,q_d2\n0,1,2,3,4", "(`q_d1`): these columns look like commands"),
        ("t,q1,q2,q_des1,q_des2\n0,1,2,3,4", "(`q_des1`): these columns look like commands"),
        (
            "t,q1,q2,tau1,tau2,cmd:base,cmd:Elbow\n0,1,2,3,4,5,6",
            "(`cmd:base`): these columns look like commands",
        ),
        ("t,q1,q2\n02/01/2027 08:00,1,2", "is neither seconds nor a date"),
        (
            "7,0,,base,Elbow,1,2,,\n7,5,,Elbow,base,2,1,,",
            "line 2, column 4 (`name`): other rows have `base` here",
        ),
        ("t,q1,q2,q:base\n0,1,2,3", "(`q:base`): it duplicates column 2 (`q1`)"),
        ("t [ms],q1,q2\n0,1,2", "(`t`): the values are in milliseconds; convert them to s"),
        ("t,q1 (°),q2\n0,1,2", "(`q1`): the values are in degrees; convert them to rad"),
        ("t,q1,q2\ns,rad,deg\n0,1,2", "(`q2`): the values are in degrees"),
        ("t,q1,q2,tau1 [N·m],tau2 [kNm]\n0,1,2,3,4", "(`tau2`): the values are in `kNm`"),
        ("t,q1,q2\n0,1,2\n0,1,2", "line 3, column 1 (`t`): the time 0.0 is not after the 0.0 before it"),
    ] {
        let error = read(text).expect_err(text).to_string();
        assert!(error.contains(message), "{text:?}: {error}");
    }
}

#[test]
fn a_log_ends_at_its_first_error() {
    let log = JointLog::new(table("t,q1,q2\n0,1,2\n1,x,2\n2,1,2"), &JOINTS).unwrap();
    let lines: Vec<_> = log.map(|sample| sample.map(|s| s.line).map_err(|error| error.line())).collect();
    assert_eq!(lines, [Ok(2), Err(Some(3))]);
}

#[test]
fn states_follow_the_order_of_the_model() {
    let table = table("q:Elbow,q:base,v1,v2,a:base [rad/s²],a:Elbow,tau:base\n2,1,3,4,5,6,");
    assert_eq!(table.joint_names(), ["Elbow", "base"]);
    let states: Vec<_> = StateTable::new(table, &JOINTS).unwrap().collect();
    assert_eq!(states, [Ok(State { q: pair(1.0, 2.0), v: pair(3.0, 4.0), a: pair(5.0, 6.0) })]);
}

#[test]
fn states_need_all_three_groups() {
    let error = StateTable::new(table("q1,q2,v1,v2\n1,2,3,4"), &JOINTS).err().unwrap();
    assert!(error.to_string().contains("has no `a` columns"), "{error}");
}

fn shared(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(folder)
}

#[test]
#[ignore = "needs the shared data"]
fn the_reference_states_are_read() {
    let paths = shared("golden").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "csv")).collect();
    assert_eq!(paths.len(), 15);
    for path in paths {
        let table = Table::open(&path).unwrap();
        let names = table.joint_names();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let states: Vec<_> = StateTable::new(table, &names).unwrap().map(Result::unwrap).collect();
        assert_eq!(states.len(), 200, "{path:?}");
        assert!(states.iter().all(|state| state.a.iter().filter(|&&a| a != 0.0).count() == names.len()));
    }
}

#[test]
#[ignore = "needs the shared data"]
fn logs_of_real_arms_are_read() {
    let joints = ["a", "b", "c", "d", "e", "f", "g"];
    for (name, count, kind) in [
        ("kr300_a.csv", 6, LogKind::Commanded),
        ("kr300_b.csv", 6, LogKind::Commanded),
        ("lwr4_1.csv", 7, LogKind::Measurement),
        ("lwr4_3.csv", 7, LogKind::Measurement),
        ("panda_excitation.csv", 7, LogKind::Measurement),
    ] {
        let path = shared("arm-logs").join(name);
        let log = JointLog::open(&path, &joints[..count]).unwrap();
        assert_eq!(log.kind(), kind);
        assert_eq!(
            log.map(Result::unwrap).count() + 1,
            std::fs::read_to_string(path).unwrap().lines().count()
        );
    }
}
