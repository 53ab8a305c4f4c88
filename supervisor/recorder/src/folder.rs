//! A folder of recordings that stays within its budget, and keeps those of incidents longest.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::{Error, Recording};

const PREFIX: &str = "armwarden-";
const ORDINARY: &str = "Z.mcap";
const INCIDENT: &str = "Z-incident.mcap";

/// A file is closed at this share of the budget, or at [`LARGEST_FILE`] bytes.
const FILES_IN_BUDGET: u64 = 16;
const LARGEST_FILE: u64 = 64_000_000;
/// Left free on the disk, in bytes. The latch may be stored there too, and without it no drive is enabled.
const RESERVE: u64 = 16_000_000;

/// A folder that no other recorder is using. It touches only files that are named as it names them.
pub struct Folder {
    path: PathBuf,
    budget: u64,
    _lock: File,
}

/// A file of ours.
struct Kept {
    /// Files are ordered by this, since the clock may have been set back.
    number: u64,
    path: PathBuf,
    size: u64,
    incident: bool,
}

impl Folder {
    /// Use `path`, which is made if need be, for at most `budget` bytes of recordings.
    pub fn claim(path: PathBuf, budget: u64) -> Result<Self, Error> {
        let made = DirBuilder::new().recursive(true).mode(0o750).create(&path);
        let lock = made.and_then(|()| File::options().create(true).append(true).open(path.join(".lock")));
        let lock = lock.map_err(|error| Error::new(&path, format!("cannot record there: {error}")))?;
        lock.try_lock().map_err(|_| Error::new(&path, "another supervisor is recording there"))?;
        Ok(Self { path, budget, _lock: lock })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files in `path` that belong to the supervisor's latest run, oldest first.
    pub fn latest_run(path: &Path) -> Result<Vec<PathBuf>, Error> {
        let (mut run, mut started) = (Vec::new(), None);
        for file in readable_list(path)?.into_iter().rev() {
            let Some(recording) = Recording::open_unless_stub(&file.path)? else { continue };
            let header = recording.header();
            if *started.get_or_insert(header.started_ns) != header.started_ns {
                break;
            }
            run.insert(0, file.path);
            if header.earlier_cycles == 0 {
                break;
            }
        }
        let none = || Error::new(path, "it holds no recording that `armwarden run` made; name a file");
        if run.is_empty() { Err(none()) } else { Ok(run) }
    }

    /// The newest file in `path` that tells of an incident.
    pub fn latest_incident(path: &Path) -> Result<Option<PathBuf>, Error> {
        Ok(readable_list(path)?.into_iter().rfind(|file| file.incident).map(|file| file.path))
    }

    /// The size at which a file should be closed.
    pub(crate) fn file_limit(&self) -> u64 {
        (self.budget / FILES_IN_BUDGET).min(LARGEST_FILE)
    }

    /// Make room for a file that starts at this Unix time, and create it.
    pub(crate) fn create(&self, time: Duration) -> io::Result<File> {
        let files = list(&self.path)?;
        let number = files.last().map_or(1, |file| file.number.saturating_add(1));
        let disk = rustix::fs::statvfs(&self.path)?;
        self.make_room(files, disk.f_bavail.saturating_mul(disk.f_frsize))?;
        let time =
            humantime::format_rfc3339_seconds(UNIX_EPOCH + time).to_string().replace(['-', ':', 'Z'], "");
        File::create_new(self.path.join(format!("{PREFIX}{number:06}-{time}{ORDINARY}")))
    }

    /// Mark this many of the newest files as telling of an incident.
    pub(crate) fn mark_newest(&self, count: usize) -> io::Result<()> {
        for file in list(&self.path)?.iter().rev().take(count).filter(|file| !file.incident) {
            let name =
                file.path.file_name().unwrap_or_default().to_string_lossy().replace(ORDINARY, INCIDENT);
            fs::rename(&file.path, self.path.join(name))?;
        }
        Ok(())
    }

    /// Delete the oldest files. An incident's go only when such files fill three quarters of the budget.
    fn make_room(&self, files: Vec<Kept>, mut free: u64) -> io::Result<()> {
        // A file grows on until its successor's state has come.
        let needed = 2 * self.file_limit();
        let total = |files: &[Kept]| files.iter().map(|file| file.size).sum::<u64>();
        let (incidents, ordinary): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.incident);
        let mut used = total(&incidents);
        for file in &incidents {
            if used > self.budget / 4 * 3 {
                fs::remove_file(&file.path)?;
                (used, free) = (used - file.size, free + file.size);
            }
        }
        let crowded = || {
            let problem =
                format!("the disk has less than {} MB free", (needed + RESERVE).div_ceil(1_000_000));
            io::Error::new(io::ErrorKind::StorageFull, problem)
        };
        // Nothing is deleted in vain.
        if free + total(&ordinary) < needed + RESERVE {
            return Err(crowded());
        }
        used += total(&ordinary);
        for file in &ordinary {
            if used + needed > self.budget || free < needed + RESERVE {
                fs::remove_file(&file.path)?;
                (used, free) = (used - file.size, free + file.size);
            }
        }
        Ok(())
    }
}

fn readable_list(folder: &Path) -> Result<Vec<Kept>, Error> {
    list(folder).map_err(|error| Error::new(folder, format!("cannot be read: {error}")))
}

/// Our files in `folder`, oldest first.
fn list(folder: &Path) -> io::Result<Vec<Kept>> {
    let kept = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let incident = name.ends_with(INCIDENT);
        let (number, time) = name
            .strip_prefix(PREFIX)?
            .strip_suffix(if incident { INCIDENT } else { ORDINARY })?
            .split_once('-')?;
        let size =
            entry.metadata().ok().filter(|it| it.is_file() && time.len() == "20270101T000000".len())?.len();
        Some(Kept { number: number.parse().ok()?, path: entry.path(), size, incident })
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.filter_map(|entry| kept(entry.ok()?)).collect();
    files.sort_by_key(|file| file.number);
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the files that are left, if files of 100 bytes meet a budget of 800.
    fn left(incidents: &[bool], free: u64) -> (bool, Vec<u64>) {
        let place = tempfile::tempdir().unwrap();
        for (number, &incident) in incidents.iter().enumerate() {
            let ending = if incident { INCIDENT } else { ORDINARY };
            fs::write(place.path().join(format!("{PREFIX}{number}-20270101T000000{ending}")), [0; 100])
                .unwrap();
        }
        let kept_by_hand = place.path().join(format!("{PREFIX}0-20270101T000000Z-copy.mcap"));
        fs::write(&kept_by_hand, [0; 1000]).unwrap();
        let folder = Folder::claim(place.path().into(), 800).unwrap();
        let made_room = folder.make_room(list(place.path()).unwrap(), free).is_ok();
        assert!(kept_by_hand.exists());
        (made_room, list(place.path()).unwrap().iter().map(|file| file.number).collect())
    }

    #[test]
    fn ordinary_files_go_first_and_incidents_leave_them_a_quarter() {
        let (o, i) = (false, true);
        assert_eq!(left(&[i, o, o, i, o, o, o, o, o], 2 * RESERVE), (true, vec![0, 3, 4, 5, 6, 7, 8]));
        assert_eq!(left(&[i, i, i, i, i, i, i, i, o], 2 * RESERVE), (true, vec![2, 3, 4, 5, 6, 7, 8]));
    }

    #[test]
    fn a_disk_that_others_fill_costs_no_incident_and_keeps_its_reserve() {
        assert_eq!(left(&[true, false, false, false], RESERVE - 100), (true, vec![0, 3]));
        assert_eq!(left(&[true, false, false, false], RESERVE - 300), (false, vec![0, 1, 2, 3]));
    }
}
