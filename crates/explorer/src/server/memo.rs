//! Remembers recent answers, so that Back costs nothing and no two threads work on one question.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::lock;

const MAX_ANSWERS: usize = 256;
const MAX_KEPT_SIZE: usize = 1 << 20;

type Slot = Arc<Mutex<Option<String>>>;

/// The most recently used come first.
#[derive(Default)]
pub struct Memo(Mutex<VecDeque<(String, Slot)>>);

impl Memo {
    pub fn answer(
        &self,
        question: String,
        compute: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let slot = self.slot(question);
        let mut kept = lock(&slot);
        let answer = kept.clone().map_or_else(compute, Ok)?;
        *kept = (answer.len() <= MAX_KEPT_SIZE).then(|| answer.clone());
        Ok(answer)
    }

    fn slot(&self, question: String) -> Slot {
        let mut slots = lock(&self.0);
        let known = slots.iter().position(|(asked, _)| *asked == question);
        let slot = known.and_then(|place| slots.remove(place)).unwrap_or_default().1;
        slots.push_front((question, slot.clone()));
        slots.truncate(MAX_ANSWERS);
        slot
    }
}
