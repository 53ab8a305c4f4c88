//! Reading each kind of file that tells of the drives.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use armwarden_canbridge::canopen::{DeviceFile, Survey};
use armwarden_canbridge::log::Reader;

use super::{Described, Found};
use crate::error::CellError;
use crate::files::{MAX_DEVICE_BYTES, read_bytes};

impl Found {
    /// Its extension tells a device file and a `bus.yml` from a log.
    pub fn read(&mut self, path: &Path) -> Result<(), CellError> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("eds" | "dcf") => {
                let described = Described::read(path)?;
                if let Some(id @ 1..=127) = described.device.node {
                    self.node(id).device = Some(described.clone());
                }
                self.devices.push(described);
                Ok(())
            }
            Some("yml" | "yaml") => self.read_bus_yml(path),
            _ => self.read_log(path),
        }
    }

    fn read_log(&mut self, path: &Path) -> Result<(), CellError> {
        let file =
            File::open(path).map_err(|error| CellError::new(path, format!("cannot be read: {error}")))?;
        let (mut survey, mut buses) = (Survey::default(), None);
        for entry in Reader::new(BufReader::new(file)) {
            let entry = entry.map_err(|error| {
                CellError::new(path, format!("{error} (a device file ends in .eds or .dcf)"))
            })?;
            let (bus, has_others) = buses.get_or_insert((entry.interface.clone(), false));
            *has_others |= *bus != entry.interface;
            if *bus == entry.interface {
                survey.see(entry.time, &entry.frame);
            }
        }
        if let Some((bus, true)) = buses {
            self.notes.push(format!("The log has several buses, and only its first, {bus}, was read."));
        }
        let has_drives = survey.nodes().any(|(_, seen)| seen.is_drive());
        for (id, seen) in survey.nodes() {
            if seen.is_drive() || !has_drives && seen.was_commanded {
                let node = self.node(id);
                node.layout = Some(seen.layout())
                    .filter(|layout| layout.used().next().is_some())
                    .or(node.layout.take());
                node.writes.extend(&seen.written);
            } else if seen.was_commanded {
                self.note_no_drive(id);
            }
        }
        if !has_drives {
            self.notes
                .push("The log shows no CiA 402 drive being booted. Start it before the master.".into());
        }
        let period = survey.sync_period().map(|measured| {
            let rounded = |step: u64| {
                Duration::from_micros(step * (measured.as_secs_f64() * 1e6 / step as f64).round() as u64)
            };
            // A round cycle is taken only if the supervisor's clock can easily follow the master's from there.
            Some(rounded(100))
                .filter(|round| round.abs_diff(measured) <= measured / 1000)
                .unwrap_or(rounded(1))
        });
        self.cycle = self.cycle.or(period);
        Ok(())
    }
}

impl Described {
    pub fn read(path: &Path) -> Result<Self, CellError> {
        let bytes = read_bytes(path, MAX_DEVICE_BYTES)?;
        let device = DeviceFile::parse(&bytes).map_err(|error| CellError {
            position: Some((error.line, 1)),
            ..CellError::new(path, error.problem)
        })?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "-");
        Ok(Self { name, bytes, device })
    }
}
