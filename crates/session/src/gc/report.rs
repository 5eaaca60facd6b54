//! The one value that the text, the JSON and the page all show.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_logs::gc::{
    Clock, LiveShift, LiveSize, Pause, PauseShift, Summary, Timeline, UnknownLine,
};

use tenure_profile::View;

use super::GcInput;
use super::recording::{self, Coincidence};

const MAX_PAUSES_SHOWN: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct GcReport<'a> {
    pub collector: Option<&'a str>,
    pub clock: Clock,
    /// The Unix time of `at_s` 0.
    pub epoch_s: Option<f64>,
    pub summary: Summary,
    pub live: Option<LiveSize>,
    pub shifts: Vec<Shift<PauseShift>>,
    pub live_shifts: Vec<Shift<LiveShift>>,
    pub unknown_lines: UnknownLines<'a>,
    pauses: Vec<PauseRow<'a>>,
    #[serde(skip)]
    pub longest: Vec<&'a Pause>,
    #[serde(skip)]
    pub timeline: &'a Timeline,
}

#[derive(Serialize, JsonSchema)]
pub struct Shift<T> {
    #[serde(flatten)]
    pub change: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coincides_with: Option<Coincidence>,
}

#[derive(Serialize, JsonSchema)]
pub struct UnknownLines<'a> {
    pub count: u64,
    pub first: &'a [UnknownLine],
}

#[derive(Serialize, JsonSchema)]
struct PauseRow<'a> {
    at_s: f64,
    ms: f64,
    kind: &'a str,
    cause: Option<&'a str>,
}

impl<'a> GcReport<'a> {
    pub fn of(input: &'a GcInput, limit: Option<usize>) -> GcReport<'a> {
        let timeline = &input.timeline;
        let live = || {
            let live = timeline.live_size();
            (live.as_ref().map(|live| timeline.live_shifts(live)).unwrap_or_default(), live)
        };
        let longest = || longest(timeline, limit.unwrap_or(MAX_PAUSES_SHOWN));
        let ((mut summary, (live_shifts, live)), (shifts, longest)) = rayon::join(
            || rayon::join(|| timeline.summary(), live),
            || rayon::join(|| timeline.pause_shifts(), longest),
        );
        let recording = input.recording.as_ref();
        if let Some(recording) =
            recording.filter(|it| it.has(View::Alloc) || it.flight_data().is_none())
        {
            summary.allocation_bytes_per_s = recording::allocation_rate(recording);
        }
        let coincidence = |at_s, span_s: &_| {
            recording.map(|recording| recording::coincidence(recording, timeline, at_s, span_s))
        };
        let shifts = shifts.into_iter().map(|change| Shift {
            phase: change.phases.first().map(|phase| phase.name.clone()),
            coincides_with: coincidence(change.at_s, &change.span_s),
            change,
        });

        GcReport {
            collector: timeline.collector.as_deref(),
            clock: timeline.clock,
            epoch_s: timeline.epoch_s,
            summary,
            shifts: shifts.collect(),
            live_shifts: live_shifts
                .into_iter()
                .map(|change| Shift {
                    coincides_with: coincidence(change.at_s, &change.span_s),
                    change,
                    phase: None,
                })
                .collect(),
            live,
            unknown_lines: UnknownLines { count: input.unknown_count, first: &input.unknown },
            pauses: Vec::new(),
            longest,
            timeline,
        }
    }

    /// Adds the list of pauses, and makes times null where they are only numbers of pauses.
    pub fn prepare_json(&mut self, limit: Option<usize>) {
        let time = |at_s| if self.clock == Clock::None { f64::NAN } else { at_s };
        let mut listed = match limit {
            Some(_) => self.longest.clone(),
            None => self.timeline.pauses.iter().collect(),
        };
        listed.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        self.pauses.extend(listed.into_iter().map(|pause| PauseRow {
            at_s: time(pause.at_s),
            ms: pause.ms,
            kind: &pause.kind,
            cause: pause.cause.as_deref(),
        }));
        let pause_times = self.shifts.iter_mut().map(|shift| &mut shift.change.at_s);
        let live_times = self.live_shifts.iter_mut().map(|shift| &mut shift.change.at_s);
        pause_times.chain(live_times).for_each(|at_s| *at_s = time(*at_s));
    }
}

fn longest(timeline: &Timeline, count: usize) -> Vec<&Pause> {
    let longer = |a: &&Pause, b: &&Pause| b.ms.total_cmp(&a.ms).then(a.at_s.total_cmp(&b.at_s));
    let mut pauses: Vec<_> = timeline.pauses.iter().collect();
    if count < pauses.len() {
        pauses.select_nth_unstable_by(count, longer);
        pauses.truncate(count);
    }
    pauses.sort_by(longer);
    pauses
}
