//! An exhaustive check of the [`Exchange`]: loom runs the two sides in every order of their steps.
//!
//! A side that is stopped or killed at some point is one whose later steps come after the other's, so those orders
//! cover a stop and a kill between any two frames, and within a commit or a seizure.

use loom::sync::Arc;
use loom::sync::atomic::{AtomicU64, Ordering};

use super::exchange::{Exchange, Gate, Seized, Side, Slot, Version, Word};

/// A cycle is a target and a SYNC.
const FRAMES: usize = 2;
const OPEN: u64 = 1;
const PASSED: u64 = 2;

impl Word for AtomicU64 {
    fn get(&self) -> u64 {
        self.load(Ordering::Acquire)
    }

    fn set(&self, value: u64) {
        self.store(value, Ordering::Release);
    }

    fn replace(&self, old: u64, new: u64) -> bool {
        self.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

/// A fence. Those at the far end of a ring work as the near ones do, and are left out.
struct ModelFence(Option<AtomicU64>);

impl ModelFence {
    /// What Linux does for one frame. No signal can stop it half way.
    fn pass(&self) -> bool {
        self.0.as_ref().is_some_and(|state| state.replace(OPEN, OPEN | PASSED))
    }
}

impl Gate for ModelFence {
    fn open(&self) {
        self.0.iter().for_each(|state| _ = state.swap(OPEN, Ordering::AcqRel));
    }

    fn close(&self) {
        self.0.iter().for_each(|state| _ = state.fetch_and(PASSED, Ordering::AcqRel));
    }

    fn was_passed(&self) -> bool {
        self.0.as_ref().is_some_and(|state| state.get() & PASSED != 0)
    }
}

/// A cycle, named by the sides that worked it and all before it out, one decimal digit for each.
type Cycle = u32;

struct Cell {
    exchange: Exchange<AtomicU64, ModelFence, 1, FRAMES>,
    /// Each frame on the wire: its cycle, and its number in that.
    wire: std::sync::Mutex<Vec<(Cycle, usize)>>,
}

struct Process<'a> {
    cell: &'a Cell,
    side: Side,
    version: Version,
    cycle: Cycle,
    was_fenced: bool,
}

impl Process<'_> {
    /// Commits and sends the frames of `cycle` from number `first` on.
    fn send(&mut self, cycle: Cycle, first: usize) -> bool {
        let content = [cycle.to_ne_bytes(), (first as u32).to_ne_bytes()].concat();
        let Some((version, [fences, _])) =
            self.cell.exchange.commit(self.side, self.version, &content, FRAMES - first)
        else {
            return false;
        };
        (self.version, self.cycle) = (version, cycle);
        self.was_fenced = !fences.iter().zip(first..).all(|(fence, frame)| {
            // Loom switches threads only at its own types, so the frame is on the wire as it passes.
            fence.pass().then(|| self.cell.wire.lock().unwrap().push((cycle, frame))).is_some()
        });
        !self.was_fenced
    }

    fn take_over(&mut self) -> bool {
        let mut content = [0; 8];
        let Some(Seized { version, sent, .. }) = self.cell.exchange.seize(&mut content) else { return false };
        let [cycle, first] = [0, 4].map(|at| u32::from_ne_bytes(content[at..at + 4].try_into().unwrap()));
        (self.version, self.cycle, self.was_fenced) = (version, cycle, false);
        let first = first as usize + sent;
        first == FRAMES || self.send(cycle, first)
    }

    /// What either side does when a cycle is due. False if the other side has got in its way.
    fn turn(&mut self) -> bool {
        let is_overtaken = self.was_fenced || self.cell.exchange.latest() != self.version;
        (!is_overtaken || self.take_over()) && self.send(10 * self.cycle + 1 + self.side as u32, 0)
    }
}

impl Cell {
    fn new() -> Self {
        let word = || AtomicU64::new(0);
        let fences = || [true, false].map(|is_near| std::array::from_fn(|_| ModelFence(is_near.then(word))));
        let slot = |_| Slot { bytes: word(), frames: word(), words: [word()], fences: fences() };
        Self {
            exchange: Exchange { latest: word(), slots: std::array::from_fn(slot) },
            wire: Default::default(),
        }
    }

    fn process(&self, side: Side) -> Process<'_> {
        Process { cell: self, side, version: Version::default(), cycle: 0, was_fenced: false }
    }

    /// Each frame on the wire is the next of its cycle, and each cycle follows from the one before. So none is stale,
    /// repeated or left out. Gives the number of whole cycles.
    fn check_wire(&self) -> usize {
        let wire = self.wire.lock().unwrap();
        let mut last = (0, FRAMES - 1);
        for &(cycle, frame) in wire.iter() {
            let follows = if frame == 0 { (cycle / 10, FRAMES - 1) } else { (cycle, frame - 1) };
            assert_eq!(follows, last, "{wire:?}");
            last = (cycle, frame);
        }
        wire.len() / FRAMES
    }
}

/// Runs so many turns of the control thread and of the standby, after one of the control thread's alone.
fn explore(control_turns: usize, standby_turns: usize, preemptions: Option<usize>) {
    let orders = std::sync::Arc::new(std::sync::atomic::AtomicU64::new(0));
    let counted = orders.clone();
    let mut model = loom::model::Builder::new();
    model.preemption_bound = preemptions;
    model.check(move || {
        counted.fetch_add(1, Ordering::Relaxed);
        let cell = Arc::new(Cell::new());
        let mut control = cell.process(Side::Control);
        assert!(control.turn());
        let shared = cell.clone();
        let standby = loom::thread::spawn(move || {
            let mut standby = shared.process(Side::Standby);
            (0..standby_turns).for_each(|_| _ = standby.turn());
        });
        (0..control_turns).for_each(|_| _ = control.turn());
        standby.join().unwrap();
        // Whichever is left alone gets a whole new cycle out in its very next turn.
        let before = cell.check_wire();
        assert!(control.turn() && cell.check_wire() > before);
    });
    println!("{orders:?} orders");
}

#[test]
fn in_every_order_of_one_turn_each_no_frame_is_stale_repeated_or_lost() {
    explore(1, 1, None);
}

/// By then each side has used its slots again.
#[test]
fn nor_is_one_in_three_turns_each_with_up_to_three_stops() {
    explore(3, 3, Some(3));
}
