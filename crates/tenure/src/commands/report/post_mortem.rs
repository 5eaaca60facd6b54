//! The post-mortem of a watch's folder, as text.

use tenure_session::Caveats;
use tenure_session::post_mortem::{Cause, PostMortem};

use super::suspect;
use crate::commands::diff::steady_holders;
use crate::text::{Screen, Table, counted};

pub fn text(report: &PostMortem, caveats: &Caveats) -> String {
    let mut screen = Screen::new(caveats);
    screen.heading(&report.ended.text);
    screen.faint(&report.title());
    if report.grew.is_empty() {
        screen.heading("No part of its memory grew notably while it was watched.");
    } else {
        screen.heading("What grew");
        screen.add(table(PostMortem::GREW_HEADINGS, report.grew_rows()));
    }
    screen.faint(&format!("  {}", report.counts()));
    for (number, cause) in (1..).zip(&report.suspects) {
        match cause {
            Cause::InHeap(found) => {
                suspect::describe_as(&mut screen, &format!("{number}. {}", cause.headline()), found)
            }
            Cause::Other(_) => {
                screen.heading(&format!("{number}. {}", cause.headline()));
                cause.details().iter().for_each(|line| screen.line(&format!("   {line}")));
            }
        }
    }
    if !report.steady.is_empty() {
        screen.heading("Over all its dumps");
        steady_holders(&mut screen, &report.steady);
    } else if !report.holders.is_empty() {
        screen.heading("Holders that grew");
        screen.add(table(PostMortem::HOLDER_HEADINGS, report.holder_rows()));
    }
    screen.heading("Evidence");
    screen.add(table(PostMortem::EVIDENCE_HEADINGS, report.evidence_rows()));
    report.missed.iter().for_each(|text| screen.line(&format!("  {text}")));
    if let Some(latest) = report.other_series.last() {
        let others = counted(report.other_series.len() as u64, "other JVM", "other JVMs");
        screen.faint(&format!(
            "The folder also has the series of {others}, such as {latest}; name one for its report."
        ));
    }
    if !report.next.is_empty() {
        screen.next(&report.next);
    }
    screen.finish()
}

fn table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> Table<N> {
    let mut table = Table::new(headings).indented(2);
    rows.into_iter().for_each(|row| table.row(row));
    table
}
