//! What a watch tells as it goes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenure_account::Reason;

use crate::journal::{CgroupFigures, DumpReason, Figures, GrownPart, Part};

#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum WatchEvent {
    Sample(WatchSample),
    Dump(WatchDump),
    /// The JVM came near its limit, and this evidence has been taken.
    Incident(Incident),
}

#[derive(Serialize, JsonSchema)]
pub struct WatchSample {
    pub time: String,
    pub pid: u32,
    #[serde(flatten)]
    pub figures: Figures,
    /// Resident bytes, from the latest account. One is taken when the RSS has moved.
    pub parts: BTreeMap<Part, u64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WatchDump {
    pub time: String,
    pub reason: DumpReason,
    pub path: String,
    pub bytes: u64,
    pub method: String,
    pub method_reason: String,
    /// This dump put the agent into the JVM.
    pub agent_loaded: bool,
    /// How long the JVM stood still.
    pub pause_ms: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Incident {
    pub time: String,
    pub pid: u32,
    #[serde(flatten)]
    pub cgroup: CgroupFigures,
    pub grew: Vec<GrownPart>,
    /// The series, which has the account and any threads' stacks; then any dump and recording.
    pub files: Vec<String>,
}

pub enum Alarm<'a> {
    Threshold(Reason),
    NearLimit { cgroup: CgroupFigures, grew: &'a [GrownPart] },
}
