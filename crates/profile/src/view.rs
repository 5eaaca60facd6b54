//! The quantities of a recording that a flame graph can show.

use std::str::FromStr;

use crate::Recording;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Alloc,
    NativeLeaks,
    Native,
    References,
    Copies,
    Pins,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    Bytes,
    Count,
    Nanoseconds,
}

impl View {
    pub const ALL: [View; 6] =
        [View::Alloc, View::NativeLeaks, View::Native, View::References, View::Copies, View::Pins];

    pub fn name(self) -> &'static str {
        match self {
            View::Alloc => "alloc",
            View::NativeLeaks => "leaks",
            View::Native => "nativemem",
            View::References => "refs",
            View::Copies => "copies",
            View::Pins => "pins",
        }
    }

    /// The name of the event that records it.
    pub fn event(self) -> &'static str {
        match self {
            View::Alloc => "alloc",
            View::NativeLeaks | View::Native => "nativemem",
            View::References | View::Copies | View::Pins => "jni",
        }
    }

    pub(crate) fn title(self, live: bool) -> &'static str {
        match self {
            View::Alloc if live => "Surviving allocations",
            View::Alloc => "Allocations",
            View::NativeLeaks => "Native memory not freed",
            View::Native => "Native allocations",
            View::References => "JNI references not deleted",
            View::Copies => "JNI copies not released",
            View::Pins => "Time in JNI critical sections",
        }
    }

    pub(crate) fn unit(self) -> Unit {
        match self {
            View::References => Unit::Count,
            View::Pins => Unit::Nanoseconds,
            _ => Unit::Bytes,
        }
    }

    /// Whether its amounts are estimates.
    pub(crate) fn is_sampled(self) -> bool {
        self.event() != "jni"
    }
}

impl FromStr for View {
    type Err = String;

    fn from_str(name: &str) -> Result<View, String> {
        let found = View::ALL.into_iter().find(|view| view.name() == name);
        found.ok_or_else(|| format!("expected one of {}", View::ALL.map(View::name).join(", ")))
    }
}

impl Recording {
    /// Whether the event behind a view was recorded.
    pub fn has(&self, view: View) -> bool {
        match view {
            View::Alloc => self.events.alloc,
            View::NativeLeaks | View::Native => self.events.nativemem,
            View::References | View::Copies | View::Pins => self.events.jni,
        }
    }
}
