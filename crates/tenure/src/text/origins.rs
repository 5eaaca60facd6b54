//! Allocation sites and the creators of JNI roots, in words.

use tenure_analysis::{Allocated, AllocationSite, Creator, MatchedBy};
use tenure_profile::{FrameKind, Origin};

use super::{Screen, bytes, count, counted, percent};

/// Of a stack, the frames shown on either side of the one that tells most.
const CALLEES: usize = 2;
const CALLERS: usize = 2;

/// `retained` is what the estimate is about.
pub fn sites(screen: &mut Screen, allocated: &Allocated, retained: u64, indent: usize) {
    if allocated.matched_by == MatchedBy::Class {
        return sites_by_class(screen, allocated, indent);
    }
    for site in &allocated.sites {
        screen.line(&format!(
            "{:indent$}~{} ({}), {}, mostly {}",
            "",
            bytes(site.bytes),
            percent(site.bytes, retained),
            counted(site.samples, "sample", "samples"),
            site.class
        ));
        stack(screen, &site.origin, indent + 2);
    }
    let shown = allocated.sites.iter().map(|site| site.samples).sum();
    if allocated.samples > shown {
        let rest = counted(allocated.samples - shown, "sample", "samples");
        screen.faint(&format!("{:indent$}… and {rest} from other sites", ""));
    }
    screen.faint(&format!("{:indent$}{}", "", older(allocated)));
}

fn sites_by_class(screen: &mut Screen, allocated: &Allocated, indent: usize) {
    for site in &allocated.sites {
        let (size, samples) = (bytes(site.bytes), counted(site.samples, "sample", "samples"));
        screen.line(&format!(
            "{:indent$}~{size} of {} during the recording, {samples}",
            "", site.class
        ));
        stack(screen, &site.origin, indent + 2);
    }
    if allocated.sites.is_empty() {
        screen.line(&format!("{:indent$}The recording has no sample of its classes.", ""));
    }
}

/// What follows "allocated by".
pub fn basis(allocated: &Allocated) -> String {
    if allocated.matched_by == MatchedBy::Class {
        return "(matched by class: these sites made such objects, which need not be these ones)"
            .to_owned();
    }
    format!(
        "({} from {}, one per {})",
        if allocated.approximate { "a rough estimate" } else { "an estimate" },
        counted(allocated.samples, "sample", "samples"),
        bytes(allocated.interval)
    )
}

/// With a heading of its own.
pub fn section(screen: &mut Screen, allocated: Option<&Allocated>, retained: u64) {
    if let Some(allocated) = allocated {
        screen.heading(&format!("Allocated by {}", basis(allocated)));
        sites(screen, allocated, retained, 2);
    }
}

fn older(allocated: &Allocated) -> String {
    let (share, margin) = (100.0 * allocated.older_share, 100.0 * allocated.margin);
    let rest = (100.0 * allocated.unattributed_share).round();
    match allocated.margin < 1.0 {
        _ if rest > 0.0 => format!(
            "at most {share:.0}% is older than the agent, and no sample stands for another {rest}%"
        ),
        true => format!("{share:.0}% (±{margin:.0}) is older than the agent"),
        false => "too small to tell how much is older than the agent".to_owned(),
    }
}

/// For a cell of a table.
pub fn brief(site: &AllocationSite, retained: u64) -> String {
    format!("{}, ~{}", place(&site.origin), percent(site.bytes, retained))
}

/// `None` is a dump without a ledger.
pub fn creators(screen: &mut Screen, creators: Option<&[Creator]>, indent: usize) {
    if creators.is_some_and(<[_]>::is_empty) {
        screen.faint(&format!("{:indent$}creator not recorded (the JVM's own, older than the recording, or not copied yet)", ""));
    }
    for Creator { references, origin, .. } in creators.unwrap_or_default() {
        let many = if *references > 1 {
            format!(", {} references", count(*references))
        } else {
            "".into()
        };
        screen.line(&format!("{:indent$}created at {}{many}", "", place(origin)));
        let callers = origin.stack.iter().skip_while(|&frame| Some(frame) != origin.frame.as_ref());
        for frame in callers.skip(1).take(CALLERS + 1) {
            screen.faint(&format!("{:indent$}  called from {frame}", ""));
        }
    }
}

fn place(origin: &Origin) -> String {
    origin.frame.as_ref().map_or_else(|| "[unknown]".to_owned(), ToString::to_string)
}

fn stack(screen: &mut Screen, origin: &Origin, indent: usize) {
    let frames: Vec<_> = origin.stack.iter().filter(|frame| frame.kind != FrameKind::Jvm).collect();
    let Some(at) = frames.iter().position(|&frame| Some(frame) == origin.frame.as_ref()) else {
        return screen.line(&format!("{:indent$}at {}", "", place(origin)));
    };
    for (number, frame) in frames.iter().enumerate().take(at + CALLERS + 1) {
        let line = format!("{:indent$}at {frame}", "");
        match number {
            _ if number == at => screen.line(&line),
            _ if number == 0 || number + CALLEES > at => screen.faint(&line),
            1 => screen.faint(&format!("{:indent$}…", "")),
            _ => {}
        }
    }
}
