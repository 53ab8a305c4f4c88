//! A folder to work in, and the commands that run there.

pub mod hosts;
mod live_cell;
mod process;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub use live_cell::{LiveCell, Supervisor, assert_put_down};
pub use process::{Ended, Process, wait_for};

const PROGRAM: &str = env!("CARGO_BIN_EXE_armwarden");

#[track_caller]
pub fn shell(command: &str) {
    assert!(Command::new("sh").args(["-c", command]).status().unwrap().success(), "{command}");
}

/// A temporary folder, in which `cell` is the preset `heavy7` with interfaces that no host has.
pub struct Desk {
    dir: TempDir,
    program: PathBuf,
}

impl Desk {
    pub fn new() -> Self {
        Self { dir: TempDir::new().unwrap(), program: PROGRAM.into() }.furnished()
    }

    /// With its own copy of the program, so that no process ever waits for a disk.
    pub fn in_memory() -> Self {
        let dir = TempDir::new_in("/dev/shm").unwrap();
        let program = dir.path().join("armwarden");
        fs::copy(PROGRAM, &program).unwrap();
        // Its libraries are loaded once now, with no time limit running.
        Command::new(&program).arg("--version").env_remove("LD_LIBRARY_PATH").output().unwrap();
        Self { dir, program }.furnished()
    }

    /// With the shared data as `data`, and the inputs of the known faults as `faults`.
    pub fn with_shared_data() -> Self {
        let (desk, data) = (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data"));
        assert!(data.is_dir(), "{} is missing", data.display());
        std::os::unix::fs::symlink(&data, desk.path("data")).unwrap();
        std::os::unix::fs::symlink(data.with_file_name("faults"), desk.path("faults")).unwrap();
        desk
    }

    fn furnished(self) -> Self {
        self.with_preset("heavy7")
    }

    /// With another preset as `cell`.
    pub fn with_preset(self, name: &str) -> Self {
        _ = fs::remove_dir_all(self.path("cell"));
        self.run(&format!("init cell --preset {name}")).exits(0);
        self.edit("cell/cell.toml", "\"can0\"", "\"absent0\"");
        self.edit("cell/cell.toml", "\"can1\"", "\"absent1\"");
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Replace the first `old` in a file.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no `{old}`");
        self.write(name, &text.replacen(old, new, 1));
    }

    /// Run `armwarden` with these arguments, to its end.
    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).end()
    }

    pub fn start(&self, arguments: &str) -> Process {
        self.start_under("", arguments)
    }

    /// Start `armwarden` through a `launcher`, such as `nice -n 5`, that replaces itself with it.
    pub fn start_under(&self, launcher: &str, arguments: &str) -> Process {
        self.spawn(&mut self.command(launcher, arguments))
    }

    pub fn start_with_input(&self, arguments: &str, input: Stdio) -> Process {
        self.spawn_with_input(&mut self.command("", arguments), input)
    }

    pub fn command(&self, launcher: &str, arguments: &str) -> Command {
        let mut words = launcher.split_whitespace().map(Path::new).chain([&*self.program]);
        let mut command = Command::new(words.next().unwrap());
        // With Cargo's library path, each start would search the build folder.
        command.args(words).args(arguments.split_whitespace()).env_remove("LD_LIBRARY_PATH");
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        self.spawn_with_input(command, Stdio::null())
    }

    fn spawn_with_input(&self, command: &mut Command, input: Stdio) -> Process {
        // Even a test that forgets --state must not reach a real supervisor.
        command.env("ARMWARDEN_STATE", "default-state").current_dir(&self.dir).stdin(input);
        // Supervisors run side by side, so each gets a port of its own.
        command.env("ARMWARDEN_METRICS", "127.0.0.1:0");
        Process::spawn(command, self.dir.path())
    }
}

/// Assert that `report` has at least the keys and values of `expected`, at any depth.
#[track_caller]
pub fn assert_has(report: &Value, expected: Value) {
    fn has(report: &Value, expected: &Value) -> bool {
        let Some(fields) = expected.as_object() else { return report == expected };
        fields.iter().all(|(key, value)| report.get(key).is_some_and(|found| has(found, value)))
    }
    assert!(has(report, &expected), "expected {expected} in {report:#}");
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// A CSV of numbers, read without the program's own reader. An empty field is NaN.
#[derive(Clone)]
pub struct Sheet {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<f64>>,
}

impl Sheet {
    pub fn parse(text: &str) -> Self {
        let mut reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(text.as_bytes());
        let columns = reader.headers().unwrap().iter().map(String::from).collect();
        let row = |row: Vec<Option<f64>>| row.into_iter().map(|field| field.unwrap_or(f64::NAN)).collect();
        Self { columns, rows: reader.deserialize().map(|record| row(record.unwrap())).collect() }
    }

    #[track_caller]
    pub fn column(&self, name: &str) -> usize {
        self.columns.iter().position(|column| column == name).expect(name)
    }

    pub fn to_csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(&self.columns).unwrap();
        self.rows.iter().for_each(|row| writer.serialize(row).unwrap());
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    }
}
