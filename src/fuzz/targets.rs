//! Each reader, with good files to start from, and with what comes after it.

use std::io::Cursor;
use std::path::PathBuf;
use std::time::Duration;

use armwarden_canbridge::bus::socketcand::codec;
use armwarden_canbridge::log;
use armwarden_config::{Cell, Description, Drives, Origin, Source, init};
use armwarden_idbn::{Capture, Dataset, Detector, Frame, Link, write_capture};
use armwarden_monitors::cell::Collector;
use armwarden_monitors::{Kind, Model, Stream};
use armwarden_recorder::Recording;
use armwarden_runtime::planner::{Intent, Interpreter, Request};
use armwarden_scenarios::{Guarding, Job, Observer, Script, World};
use armwarden_supervisor::settings::PlannerInput;
use armwarden_supervisor::trajectory::Plan;
use armwarden_supervisor::{Input, Memory, Rules, Supervisor};
use armwarden_tables::{JointLog, Table};
use tempfile::TempDir;

use super::fuzz;

const CAN_LOGS: [&str; 5] = [
    "(1.000001) can0 701#00 R\n(1.1) can0 601#2300140101020080\n(1.2) can0 581#6000140100000000\n(1.3) can0 701#R\n(1.4) can1 123##0000102030405060708090A0B\n",
    " (2024-01-01 10:00:00.000100)  can0  201   [3]  0F 00 10\n  can0  080   [0]\n  can0  701   [0]  remote request\n",
    "date Mon Jan 1 10:00:00 2024\nbase hex  timestamps absolute\n 0.010 1  201  Rx   d 2 0F 00\n 0.020 1  1234x Tx   r\n 0.03 CANFD 1 Rx 123 1 0 2 2 01 02 0 0 0 0 0 0 0 0\n 0.04 1 ErrorFrame\n",
    ";$FILEVERSION=1.1\n;$STARTTIME=45000.5\n 1) 10.5 Rx 0201 2 0F 00\n 2) 11.5 Rx 0701 0 RTR\n",
    ";$FILEVERSION=2.1\n;$STARTTIME=45000.5\n;$COLUMNS=N,O,T,B,I,d,R,L,D\n 1 10.500 DT 1 0201 Rx - 2 0F 00\n 2 11.5 FD 1 0181 Tx - 1 01\n",
];

const DEVICE: &str = "[DeviceComissioning]\nNodeID=1\n[1000]\nDataType=7\nDefaultValue=0x20192\n[1400sub1]\nDataType=7\n\
    DefaultValue=$NODEID+0x200\n[1400sub2]\nDataType=5\nDefaultValue=1\n[1600sub0]\nDataType=5\nDefaultValue=2\n[1600sub1]\n\
    DataType=7\nDefaultValue=0x60400010\n[1600sub2]\nDataType=7\nParameterValue=0x607A0020\n[6502]\nDataType=7\n\
    DefaultValue=0x380\n[6085]\nDataType=7\nLowLimit=1\nHighLimit=100000\n";
const BUS: &str = "options:\n  dcf_path: .\nmaster:\n  node_id: 1\n  sync_period: 10000\ndefaults:\n  dcf: drive.eds\n  rpdo:\n    1:\n      \
    enabled: true\n      cob_id: auto\n      mapping:\n      - {index: 0x6040, sub_index: 0}\n      - {index: 0x607A, sub_index: 0}\n\
    nodes:\n  swing: { node_id: 2, scale_pos_to_dev: 1000.0, offset_pos_to_dev: 100 }\n";
const LIMITS: &str = "joint_limits:\n  swing:\n    has_position_limits: true\n    min_position: !degrees -90\n    max_position: 1.0\n    \
    max_velocity: 1.5\n    has_acceleration_limits: true\n    max_acceleration: 4.0\n    max_jerk: 50\n";
const URDF: &str = r#"<robot name="one">
<link name="base"><collision><geometry><box size="0.1 0.1 0.1"/></geometry></collision></link>
<link name="arm"><inertial><origin xyz="0.2 0 0" rpy="0 0 0"/><mass value="2"/>
<inertia ixx="0.1" ixy="0" ixz="0" iyy="0.1" iyz="0" izz="0.1"/></inertial>
<collision><origin xyz="0.3 0 0"/><geometry><cylinder radius="0.05" length="0.2"/></geometry></collision>
<collision><geometry><mesh filename="arm.stl" scale="1 1 1"/></geometry></collision></link>
<joint name="swing" type="revolute"><parent link="base"/><child link="arm"/><origin xyz="0 0 0.5"/><axis xyz="0 1 0"/>
<limit lower="-2" upper="2" velocity="2" effort="100"/><dynamics damping="0.1" friction="0.2"/></joint>
</robot>"#;
const MESH: &str = "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 0.1 0 0\nvertex 0 0.1 0\nendloop\nendfacet\nendsolid a\n";

/// Parts the files of one sample, so that any of them may be damaged.
const NEXT_FILE: &str = "\n\u{c}\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }
}

fn files<const N: usize>(bytes: &[u8]) -> Option<[String; N]> {
    Vec::from_iter(String::from_utf8_lossy(bytes).split(NEXT_FILE).map(String::from)).try_into().ok()
}

fn runs(cell: Cell) -> bool {
    let mut supervisor = Supervisor::new(&cell, Memory::Clear);
    (0..3).for_each(|cycle| supervisor.handle(Duration::from_millis(cycle), &Input::Tick, &mut drop));
    true
}

/// Twenty work cycles of two signals.
fn signals() -> String {
    let row = |n: u32| format!("{n},{},{},{}.{},0\n", n / 12, n % 12 / 6, n % 12, n % 7);
    format!("t,cycle,valve,flow,label\n{}", String::from_iter((0..240).map(row)))
}

fn frames() -> String {
    format!("t,id,data\n{}", String::from_iter((0..120).map(|n| format!("{n}.5,18{},{n:02X}00\n", n % 2))))
}

#[test]
fn can_logs() {
    fuzz(&CAN_LOGS, |bytes| {
        log::Reader::new(bytes).all(|entry| entry.is_ok_and(|it| !it.to_string().is_empty()))
    });
}

#[test]
fn lines_from_the_network() {
    let samples = [
        "< hi >< open can0 >< rawmode >< send 201 2 1 a >< frame 181 1.5 010A >< error 40 2.25 >< echo >",
        r#"{"type":"enable","period":0.01}
{"type":"setpoint","seq":1,"t":0.5,"q":[0,0,0,0,0,0,0],"v":[0,0,0,0,0,0,0.1],"tau":[1,2,3,4,5,6,7]}
{"type":"finish"}"#,
        r#"{"type":"targets","seq":1,"t":0.5,"period":0.02,"q":[[0,0,0,0,0,0,0],[0,0,0,0,0,0,0.1]]}
{"type":"trajectory","seq":2,"more":true,"points":[{"t":0,"q":[0,0,0,0,0,0,0],"v":[0,0,0,0,0,0,0]}]}
{"type":"trajectory","seq":2,"from":1,"points":[{"t":0.5,"q":[0.1,0,0,0,0,0,0],"v":[0,0,0,0,0,0,0.1]}]}
{"type":"override","scale":0.5}"#,
    ];
    let mut cell = Cell::preset("heavy7").unwrap();
    (cell.planner.input, cell.planner.trajectories) = (PlannerInput::Targets, true);
    let rules = Rules::new(&cell);
    fuzz(&samples, |mut bytes| {
        let mut interpreter = Interpreter::new(&cell);
        let check = |intent| {
            if let Intent::Trajectory(_, waypoints) = intent {
                _ = Plan::new(&rules, &waypoints, &cell.home(), Default::default());
            }
        };
        let is_message = |line| {
            let intents = Request::parse(line).and_then(|request| interpreter.interpret(request));
            intents.map(|intents| intents.into_iter().for_each(check)).is_ok()
        };
        let are_messages = bytes.split(|&byte| byte == b'\n').all(is_message);
        let mut decoded = std::iter::from_fn(|| codec::decode(&mut bytes));
        are_messages | decoded.all(|message| message.is_ok_and(|it| !it.to_string().is_empty()))
    });
}

#[test]
fn an_integrators_files() {
    let sample = |wiring| [URDF, MESH, LIMITS, DEVICE, wiring].join(NEXT_FILE);
    fuzz(&[DEVICE, BUS].map(sample), |bytes| {
        let (Some([urdf, mesh, limits, device, wiring]), folder) = (files(bytes), Folder::new()) else {
            return false;
        };
        folder.with("arm.stl", mesh);
        folder.with("drive.eds", device);
        let wiring = folder.with(if wiring.starts_with('[') { "drive.dcf" } else { "bus.yml" }, wiring);
        let (urdf, limits) = (folder.with("arm.urdf", urdf), Some(folder.with("limits.yaml", limits)));
        let drives = Drives { files: vec![wiring], ..Drives::default() };
        let origin = Origin::Urdf(Description { urdf, limits, drives, ..Description::default() });
        init(&folder.0.path().join("cell"), origin).is_ok_and(|made| {
            let cell = Cell::load(made.path.to_str().unwrap());
            assert_eq!(cell.is_err(), made.notes.iter().any(|note| note.starts_with("the cell is refused")));
            cell.is_ok_and(runs)
        })
    });
}

#[test]
fn xacro_and_its_yaml() {
    let xacro = r#"<robot xmlns:xacro="x"><xacro:arg name="n" default="3"/>
        <xacro:property name="v" value="${xacro.load_yaml('v.yaml')}"/>
        <xacro:macro name="m" params="n a:=^|2 *b"><xacro:if value="${n > 0}">
          <a>${-n**2 // 3 % 5, v.l[1:9:2] * 2, '%03d %.2f' % (n, v.d), [round(x / 7, 2) for x in range(1, 9, 2)]}</a>
          <xacro:m n="${n - 1}"><xacro:insert_block name="b"/></xacro:m></xacro:if></xacro:macro>
        <xacro:m n="$(arg n)"><b c="${'1 2'.split(' ', 1).pop(0)[-1]}"/></xacro:m></robot>"#;
    fuzz(&[[xacro, "l: &l [1, 2.5, a]\nd: !degrees 90\ne: {<<: {f: *l}}"].join(NEXT_FILE)], |bytes| {
        let (Some([xacro, yaml]), folder) = (files(bytes), Folder::new()) else { return false };
        folder.with("v.yaml", yaml);
        armwarden_xacro::expand(&folder.with("arm.xacro", xacro), &[], &|_| Err("is not found".into()))
            .is_ok()
    });
}

#[test]
fn cells_and_scripts() {
    let sample = |name| {
        let Source { toml, urdf, job, model, .. } = Cell::preset(name).unwrap().source;
        [toml, urdf, job.unwrap_or_default(), model.unwrap_or_default()].join(NEXT_FILE)
    };
    let script = "format = 1\nseconds = 0.1\npace = 0.8\nstart = [0, 0, 0, 0, 0, 0, 0.5]\nnetwork = { period = 0.01, lead = 0.02 }\n\
        [[inject]]\nat = 0.01\nevery = 0.02\ndo = 'burst'\nlength = [1, 2]\nsize = [0.1, 0.2]\n\
        [[inject]]\nat = 0\ndo = 'steer'\nspeeds = [1, 0, 0, 0, 0, 0, 0]\npace = 1\n";
    let heavy7 = Cell::preset("heavy7").unwrap();
    fuzz(
        &[sample("heavy7-job"), sample("heavy7-room"), sample("openarm"), script.into()],
        |bytes| match files(bytes) {
            Some([toml, urdf, job, model]) => {
                let [job, model] = [job, model].map(|text| Some(text).filter(|text| !text.is_empty()));
                Cell::from_source(Source { toml, urdf, job, model, ..Source::default() }).is_ok_and(runs)
            }
            None => Script::parse("script", &String::from_utf8_lossy(bytes)).is_ok_and(|script| {
                World::new(&heavy7, &script, Guarding::Full, 0)
                    .map(|mut world| (0..100).for_each(|_| world.step(&mut ())))
                    .is_ok()
            }),
        },
    );
}

#[test]
fn tables() {
    let connection = format!("0,tcp,http,SF,181,5450{},normal,21\n", ",0".repeat(35));
    let log = "Run 4\n\nt;qref1;q:swing (rad);v1;tau1\n0,0;0,1;0,1;0;2,5\n0,01;0,1;0,1;1e-3;\"2,5\"\n";
    fuzz(&[log.into(), connection.repeat(3), signals(), frames()], |bytes| {
        let log = Table::from_reader("log", Cursor::new(bytes.to_vec()))
            .and_then(|table| JointLog::new(table, &["swing"]));
        let folder = Folder::new();
        let file = folder.with("table.csv", bytes);
        let trains = |&kind: &Kind| {
            Stream::read(kind, &file, None)
                .and_then(|stream| {
                    Model::train(kind, "default", vec![stream.clone()], 0)?.evaluate(vec![stream], 0)
                })
                .is_ok()
        };
        log.is_ok_and(|mut log| log.all(|sample| sample.is_ok()))
            | Dataset::from_bytes("connections", bytes.into()).is_ok()
            | (Kind::ALL.into_iter().filter(trains).count() > 0)
    });
}

#[test]
fn captures() {
    struct Packets(Vec<(Duration, Link, Vec<u8>)>);
    impl Observer for Packets {
        fn packet(&mut self, frame: Frame) {
            self.0.push((frame.time, frame.link, frame.bytes.into()));
        }
    }
    let (mut script, mut packets, mut sample) =
        (Script::plain(Job::PickAndPlace, 0.1), Packets(Vec::new()), Vec::new());
    script.line = true;
    World::new(&Cell::preset("heavy7").unwrap(), &script, Guarding::Full, 0).unwrap().run(&mut packets);
    write_capture(&mut sample, packets.0).unwrap();
    let model = armwarden_idbn::Model::shipped();
    fuzz(&[sample], |bytes| {
        let (open, mut detector) =
            (|| Capture::new("capture", Cursor::new(bytes.to_vec())), Detector::new(model.clone()).unwrap());
        let scanned =
            open().and_then(|capture| capture.read(|frame| _ = detector.handle(frame, &mut |_| ())));
        detector.finish(&mut |_| ());
        scanned.is_ok() & open().and_then(|capture| Collector::of_registers(&[502]).read(capture)).is_ok()
    });
}

#[test]
fn recordings_and_models() {
    let (folder, mut recording) = (Folder::new(), Vec::new());
    let world =
        World::new(&Cell::preset("heavy7").unwrap(), &Script::plain(Job::Stand, 0.05), Guarding::Full, 0);
    world.unwrap().record(&mut recording).unwrap();
    let stream = |kind| {
        Stream::read(
            kind,
            &folder.with("table.csv", if kind == Kind::Bus { frames() } else { signals() }),
            None,
        )
        .unwrap()
    };
    let streams = Kind::ALL.map(|kind| (kind, stream(kind)));
    let model = |(kind, stream): &(Kind, Stream)| {
        Model::train(*kind, "default", vec![stream.clone()], 0).unwrap().to_file().to_bytes().unwrap()
    };
    let samples: Vec<_> = streams
        .iter()
        .map(model)
        .chain([recording, armwarden_idbn::Model::shipped().to_bytes().unwrap()])
        .collect();
    fuzz(&samples, |bytes| {
        let replayed = Recording::open(&folder.with("run.mcap", bytes)).and_then(|mut recording| {
            while recording.next_cycle()?.is_some() {}
            recording.cell()
        });
        let judges = |(kind, stream): &(Kind, Stream)| {
            Model::from_bytes(*kind, bytes).and_then(|model| model.evaluate(vec![stream.clone()], 0)).is_ok()
        };
        replayed.is_ok()
            || streams.iter().any(judges)
            || armwarden_idbn::Model::from_bytes("model", bytes).is_ok()
    });
}
