//! Looks up addresses as addr2line takes them, and says once why any have no line.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_symbols::{Address, Frame, Module, Unresolved};
use tenure_words::counted;

use super::SourceFrame;
use super::libraries::advice;
use crate::{Caveats, Session, User};

/// This many addresses at once touch enough units for decoding them all, in parallel, to pay.
const MANY: usize = 200;

pub struct Lookup<'a> {
    /// As it was asked for.
    pub address: Address,
    /// The innermost first.
    pub frames: Vec<Frame<&'a str>>,
    unresolved: Option<Unresolved>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Addresses {
    pub addresses: Vec<ResolvedAddress>,
}

#[derive(Serialize, JsonSchema)]
pub struct ResolvedAddress {
    address: String,
    frames: Vec<SourceFrame>,
    unresolved: Option<String>,
}

/// Warns of each thing when it first happens, and at the end says how often it did.
pub struct Resolver<'a> {
    module: &'a Module,
    /// The addresses of the section that questions count from.
    section: Range<u64>,
    user: &'a dyn User,
    caveats: Caveats,
    counts: Vec<(String, u64)>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        session: &Session,
        module: &'a Module,
        section: Option<&str>,
    ) -> Result<Resolver<'a>> {
        let section = section.map_or(Ok(0..u64::MAX), |name| {
            module.section_addresses(name).with_context(|| {
                format!(
                    "{} has no section {name}; `readelf -S` lists them",
                    module.path().display()
                )
            })
        })?;
        Ok(Resolver {
            module,
            section,
            user: session.user,
            caveats: Caveats::default(),
            counts: Vec::new(),
        })
    }

    /// Each question is a hex address or `SYMBOL+OFFSET`.
    pub fn look_up(&mut self, questions: &[String]) -> Vec<Lookup<'a>> {
        let (module, answers) = (self.module, look_up(self.module, &self.section, questions));
        module.warnings().into_iter().for_each(|warning| self.warn(warning));
        for (question, answer) in questions.iter().zip(&answers) {
            let Some(reason) = &answer.unresolved else { continue };
            self.caveats.partial = true;
            let reason = match parse(module, question) {
                Some(_) => advice(reason, module),
                None => "neither a hex address nor a known symbol".to_owned(),
            };
            match self.counts.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, count)) => *count += 1,
                None => {
                    self.warn(format!("{:.80}: {reason}", question.trim()));
                    self.counts.push((reason, 0));
                }
            }
        }
        answers
    }

    fn warn(&mut self, warning: String) {
        if !self.caveats.warnings.contains(&warning) {
            self.user.warn(&warning);
            self.caveats.warnings.push(warning);
        }
    }

    pub fn finish(mut self) -> Caveats {
        for (reason, count) in std::mem::take(&mut self.counts) {
            if count > 0 {
                self.warn(format!(
                    "{}: {reason}",
                    counted(count, "more address", "more addresses")
                ));
            }
        }
        self.caveats
    }
}

fn look_up<'a>(module: &'a Module, section: &Range<u64>, questions: &[String]) -> Vec<Lookup<'a>> {
    let answer = |&(address, _): &(Address, usize)| {
        let inside = section.start.checked_add(address.0).filter(|it| section.contains(it));
        let place = Address(inside.unwrap_or(u64::MAX));
        let frames = module.borrowed_frames(place).unwrap_or_default();
        let lacks_line = frames.first().is_none_or(|frame| frame.line.is_none());
        Lookup { address, frames, unresolved: lacks_line.then(|| module.why_no_line(place)) }
    };
    // Nonsense is address 0, as in addr2line; perf relies on it to find the end of an answer.
    let addresses = questions.iter().map(|question| parse(module, question).unwrap_or(Address(0)));
    let mut numbered: Vec<_> = addresses.zip(0..).collect();
    if questions.len() < MANY {
        return numbered.iter().map(answer).collect();
    }
    module.preload();
    // In order of address, one lookup leaves in the processor's cache what the next one needs.
    numbered.par_sort_unstable();
    let slots: Vec<OnceLock<Lookup>> = numbered.iter().map(|_| OnceLock::new()).collect();
    numbered.par_iter().for_each(|asked| _ = slots[asked.1].set(answer(asked)));
    slots.into_iter().filter_map(OnceLock::into_inner).collect()
}

fn parse(module: &Module, question: &str) -> Option<Address> {
    let digits =
        |text: &'_ str| text.strip_prefix("0x").or(text.strip_prefix("0X")).map(str::to_owned);
    let word = question.trim_start_matches('\u{feff}').split_whitespace().next()?;
    let word = word.trim_end_matches([',', ':', ';']);
    if let Ok(address) = u64::from_str_radix(digits(word).as_deref().unwrap_or(word), 16) {
        return Some(Address(address));
    }
    let (name, offset) = word.split_once('+').unwrap_or((word, "0"));
    let offset = digits(offset).map_or_else(|| offset.parse(), |hex| u64::from_str_radix(&hex, 16));
    module.symbol(name)?.address.0.checked_add(offset.ok()?).map(Address)
}

impl From<Lookup<'_>> for ResolvedAddress {
    fn from(answer: Lookup) -> Self {
        ResolvedAddress {
            address: format!("{:#x}", answer.address.0),
            frames: answer.frames.into_iter().map(|frame| Frame::from(frame).into()).collect(),
            unresolved: answer.unresolved.map(|reason| reason.to_string()),
        }
    }
}
