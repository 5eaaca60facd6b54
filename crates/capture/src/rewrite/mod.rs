//! From HPROF to HPROF: a copy that may be redacted or compressed.

mod patches;
mod prologue;
mod survey;

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use tenure_hprof::facts::Facts;
use tenure_hprof::read::{Input, LossKind, Outline, Spool};
use tenure_hprof::write::Writer;

use self::patches::{Patch, Patches};
use self::survey::Survey;
use crate::output::SEGMENT_TAG;
use crate::{Error, Job, Outcome, Output, Result, redact};

const PIECE: u64 = 1 << 20;
const END_RECORD: [u8; 9] = [0x2c, 0, 0, 0, 0, 0, 0, 0, 0];

/// An HPROF file that has been checked from end to end.
pub struct HprofFile {
    input: Input,
    outline: Outline,
    /// One for each dump in the file.
    surveys: Vec<Survey>,
}

impl HprofFile {
    /// `-` is standard input. What cannot be read at random is copied to `scratch` first.
    pub fn open(path: &Path, scratch: &Path, job: &Job) -> Result<HprofFile> {
        let input = Input::open(path, &Spool::from(scratch), job.progress)?;
        let outline = Outline::read(&input)?;
        let survey = |dump| Survey::of(&input, outline.id_size, dump, job);
        let surveys: Vec<_> = outline.dumps.iter().map(survey).collect::<Result<_>>()?;
        if surveys.is_empty() {
            return Err(Error::Unreadable(format!("{} ends before its heap", path.display())));
        }
        Ok(HprofFile { input, outline, surveys })
    }

    pub fn dump(&self, job: &Job, out: &mut Output) -> Result<Outcome> {
        let mut outcome = self.outcome();
        let is_damaged = self.surveys.iter().any(|survey| !survey.damage.is_empty());
        out.fill(job.gzip, |out| match job.redact || is_damaged {
            true => self.rebuild(&mut outcome, job, out),
            false => self.copy(0..self.input.end(), &[], job, out),
        })?;
        Ok(outcome)
    }

    /// What a plain copy would hold.
    pub(crate) fn outcome(&self) -> Outcome {
        let mut facts = self.outline.facts.clone().unwrap_or_default();
        let damage = self.surveys.iter().flat_map(|survey| &survey.damage);
        facts.references_whole = facts.loss_kind() != LossKind::References
            && !self.surveys.iter().any(Survey::has_lost_references);
        facts.partial.extend(damage.map(|damage| format!("the original is damaged {damage}")));
        let objects = self.surveys.iter().map(|survey| survey.objects).sum();
        Outcome { objects, facts, ..Outcome::default() }
    }

    /// Writes only records that were understood, so that nothing slips past the redaction.
    fn rebuild(&self, outcome: &mut Outcome, job: &Job, out: &mut dyn Write) -> Result<()> {
        if job.redact {
            redact::facts(&mut outcome.facts);
        }
        (prologue::encode(&self.outline, &self.surveys, &outcome.facts))
            .and_then(|prologue| out.write_all(&prologue))
            .map_err(Error::writing)?;
        for survey in &self.surveys {
            let patches = job.redact.then(|| Patches::new(&self.input, &self.outline, survey));
            let mut patches = patches.transpose()?;
            for run in &survey.runs {
                let of_run = patches.as_mut().map(|patches| patches.of_run(run.clone()));
                write_segment_header(run, out)?;
                self.copy(run.clone(), &of_run.transpose()?.unwrap_or_default(), job, out)?;
            }
            if let Some(count @ 1..) = patches.map(|patches| patches.unknown_instances) {
                let lost = format!("{count} instances lack a class, and lost their references too");
                outcome.facts.partial.push(lost);
                outcome.facts.references_whole = false;
                // A later record of facts overrides the prologue's.
                Writer::appending(&mut *out, self.outline.id_size)
                    .string(Facts::RECORD_ID, &outcome.facts.to_record())
                    .map_err(Error::writing)?;
            }
            // Without its end, every reader sees that a dump is not whole.
            if !survey.has_lost_references() {
                out.write_all(&END_RECORD).map_err(Error::writing)?;
            }
        }
        Ok(())
    }

    /// Copies a range of the input, with the sorted `patches` applied.
    fn copy(
        &self,
        range: Range<u64>,
        mut patches: &[Patch],
        job: &Job,
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut buffer = vec![0; PIECE.min(range.end - range.start) as usize];
        for start in range.clone().step_by(PIECE as usize) {
            job.check_cancel()?;
            (job.progress)("Writing the dump", start, self.input.end());
            let end = range.end.min(start + PIECE);
            let piece = &mut buffer[..(end - start) as usize];
            self.input.read_exact_at(start, piece)?;
            for patch in patches.iter().take_while(|patch| patch.range.start < end) {
                patch.apply(start, piece);
            }
            patches = &patches[patches.partition_point(|patch| patch.range.end <= end)..];
            out.write_all(piece).map_err(Error::writing)?;
        }
        Ok(())
    }
}

fn write_segment_header(run: &Range<u64>, out: &mut dyn Write) -> Result<()> {
    let length = u32::try_from(run.end - run.start)
        .map_err(|_| Error::Unreadable(format!("the record at {} passes 4 GiB", run.start)))?;
    let header = [&[SEGMENT_TAG, 0, 0, 0, 0], &length.to_be_bytes()[..]].concat();
    out.write_all(&header).map_err(Error::writing)
}
