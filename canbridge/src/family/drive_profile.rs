//! How one maker's CiA 402 drive departs from the usual.

use serde::{Deserialize, Serialize};

use crate::canopen::Object;

/// What the supervisor has to allow for in one drive. The default is a drive that keeps to CiA 402.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DriveProfile {
    /// The counts of speed a second that one count of the quick stop deceleration (6085) stands for.
    pub acceleration_unit: f64,
    /// How it is known that the drive stops when its master is lost.
    pub own_stop: OwnStop,
    /// It cannot be set to switch off after a quick stop: 605A takes only 6.
    pub holds_after_quick_stop: bool,
    /// When its master is lost, it switches off after its ramp, whatever 605A says.
    pub disables_without_master: bool,
    /// What it has to hold already.
    pub expected: Vec<Expected>,
    /// What shows, once it says that it is enabled, that it will follow its targets too.
    pub ready: Option<Expected>,
    /// The vendor ids (1018:1) of drives that need another profile than this.
    pub other_vendors: Vec<u32>,
}

impl Default for DriveProfile {
    fn default() -> Self {
        Self {
            acceleration_unit: 1.0,
            own_stop: OwnStop::Configured,
            holds_after_quick_stop: false,
            disables_without_master: false,
            expected: Vec::new(),
            ready: None,
            other_vendors: Vec::new(),
        }
    }
}

/// What is known of the stop that a drive makes by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OwnStop {
    /// The master sets it, with 6007, 605A and 6085. A drive that lacks one of them is refused.
    #[default]
    Configured,
    /// The drive is known to lack some of those, and nobody has tried it.
    Unknown,
    /// The integrator has measured it.
    Measured,
}

/// A value that is read, and never written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    /// Where.
    pub object: Object,
    /// What.
    pub value: u32,
    /// The bits that count.
    pub mask: u32,
}

impl Expected {
    /// Whether these `bits` are the value.
    pub fn is_met_by(&self, bits: u32) -> bool {
        (bits ^ self.value) & self.mask == 0
    }
}
