//! Budgets on one heap.

use anyhow::Result;
use tenure_analysis::budgets::{Check, CheckQuestion};
use tenure_analysis::{TargetError, Window};

use super::Dump;
use crate::{Answer, UsageError};

impl Dump {
    /// A name that the heap lacks is a mistake in the request: a budget on it would always pass.
    pub fn check(&self, question: &CheckQuestion) -> Result<Answer<Check>> {
        self.ask(question, Window::ALL).map_err(|error| match error.is::<TargetError>() {
            true => UsageError(error.to_string()).into(),
            false => error,
        })
    }
}
