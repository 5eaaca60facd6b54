//! Recognises the lines of several JVMs that ran at the same time, where no prefix tells them apart.
//! They must not be taken for one JVM, or for one that restarted.

use super::pieces::Piece;

/// A JVM that is stopped and its successor may overlap by this much on unequal clocks.
const MAX_OVERLAP_S: f64 = 5.0;
/// With this many, restarts would hardly begin at ever later uptimes by chance.
const MIN_RISING_RUNS: usize = 8;

/// `runs` are in order, each with its pauses sorted and its own times.
pub fn is_mixture(runs: &[Piece]) -> bool {
    runs.iter().any(repeats_numbers) || overlap_by_date(runs) || take_turns(runs)
}

/// One JVM numbers the collections of these kinds in rising order. After a restart whose first lines
/// are missing, the numbers fall too, but only once and to the lowest.
fn repeats_numbers(run: &Piece) -> bool {
    let numbered = run.pauses.iter().filter(|pause| matches!(&*pause.kind, "Young" | "Init Mark"));
    let ids = numbered.filter_map(|pause| pause.id);
    ids.clone().zip(ids.skip(1)).filter(|&(last, next)| next <= last && next > 0).nth(1).is_some()
}

fn overlap_by_date(runs: &[Piece]) -> bool {
    let dated = runs.iter().filter_map(|run| {
        let (epoch_s, span) = (run.epoch_s?, run.span());
        Some(epoch_s + span.start..epoch_s + span.end)
    });
    dated.clone().zip(dated.skip(1)).any(|(a, b)| {
        let overlap = a.end.min(b.end) - a.start.max(b.start);
        overlap > MAX_OVERLAP_S && overlap > (a.end - a.start).min(b.end - b.start) / 2.0
    })
}

/// Where JVMs of different ages take turns, time goes back at each turn, and each apparent restart
/// begins a little later than the one before it.
fn take_turns(runs: &[Piece]) -> bool {
    let starts = runs.iter().filter_map(|run| Some(run.pauses.first()?.at_s));
    let rising = starts.clone().zip(starts.skip(1)).filter(|(last, next)| last < next).count();
    let unannounced = runs.iter().filter(|run| !run.starts_jvm).count();
    rising.min(unannounced) >= MIN_RISING_RUNS.max(runs.len() * 3 / 4)
}
