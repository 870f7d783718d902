//! The plain values that a live run keeps in memory.

use spar_api::{Alarm, Allowance, Bottleneck, DeviceLoad, Generation};
use spar_config::Config;

/// The config that workers are given, and the values that change together with it.
pub(crate) struct ActiveConfig {
    pub config: Config,
    pub revision: u32,
    /// The replay-ratio budget under this config.
    pub allowance: Allowance,
}

/// What `spar control` has asked for. It is not stored, so starting a run always trains it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ControlState {
    pub paused: bool,
    pub stopping: bool,
    /// The optimizer is to publish as soon as it can, unless it has a later generation than this.
    pub checkpoint_after: Option<Generation>,
}

/// The monitor's latest results, which the status shows.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    pub alarms: Vec<Alarm>,
    pub bottleneck: Option<Bottleneck>,
    pub devices: Vec<DeviceLoad>,
    pub batch_fill: Option<f64>,
}
