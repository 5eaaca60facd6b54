//! A first pass over a dump: what is whole in it, and what it names.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use tenure_hprof::read::{Damage, Dump, Input, LossKind, Record, Records};
use tenure_hprof::{Class, Id, IdSize};

use crate::{Job, Result};

/// The size that segments are cut to, where their records allow: with its header, a block of gzip.
const RUN_BYTES: u64 = (1 << 20) - 9;

#[derive(Default)]
pub struct Survey {
    /// Instances and arrays.
    pub objects: u64,
    pub classes: Vec<Class>,
    /// The strings that name Android's heaps.
    pub heap_names: Vec<Id>,
    /// Runs of whole records, each small enough for a segment.
    pub runs: Vec<Range<u64>>,
    pub damage: Vec<Damage>,
}

impl Survey {
    pub fn of(input: &Input, id_size: IdSize, dump: &Dump, job: &Job) -> Result<Survey> {
        let done = AtomicU64::new(0);
        let of_segment = |segment: &Range<u64>| {
            job.check_cancel()?;
            let done = done.fetch_add(segment.end - segment.start, Ordering::Relaxed);
            (job.progress)("Checking the dump", done, input.end());
            Survey::of_segment(input, id_size, segment.clone())
        };
        let parts: Vec<_> = dump.segments.par_iter().map(of_segment).collect::<Result<_>>()?;
        let mut whole = Survey { damage: dump.damage.clone(), ..Survey::default() };
        for part in parts {
            whole.objects += part.objects;
            whole.classes.extend(part.classes);
            whole.heap_names.extend(part.heap_names);
            whole.runs.extend(part.runs);
            whole.damage.extend(part.damage);
        }
        Ok(whole)
    }

    pub fn has_lost_references(&self) -> bool {
        self.damage.iter().any(|damage| damage.kind == LossKind::References)
    }

    fn of_segment(input: &Input, id_size: IdSize, segment: Range<u64>) -> Result<Survey> {
        let mut survey = Survey::default();
        let mut records = Records::new(input, id_size);
        let mut run = segment.start..segment.start;
        records.enter(segment);
        while let Some(record) = records.next_record()? {
            match record {
                Record::Class(class) => survey.classes.push(*class),
                Record::Root(_) => {}
                Record::Other => {
                    survey.heap_names.extend(heap_name(input, id_size, run.end..records.offset())?);
                }
                _ => survey.objects += 1,
            }
            if records.offset() - run.start > RUN_BYTES && !run.is_empty() {
                survey.runs.push(run.clone());
                run.start = run.end;
            }
            run.end = records.offset();
        }
        survey.runs.extend((!run.is_empty()).then_some(run));
        survey.damage.extend(records.take_damage());
        Ok(survey)
    }
}

/// Android's switch of heaps is a tag, a number and the id of a name.
fn heap_name(input: &Input, id_size: IdSize, record: Range<u64>) -> Result<Option<Id>> {
    if record.end - record.start != 5 + id_size as u64 {
        return Ok(None);
    }
    let mut id = [0; 8];
    input.read_exact_at(record.start + 5, &mut id[8 - id_size.bytes()..])?;
    Ok(Some(Id(u64::from_be_bytes(id))))
}
