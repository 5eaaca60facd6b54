//! Step functions over code: a sorted array that says where the answer changes.

use std::collections::BinaryHeap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

/// The distance from the start of a module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct CodeOffset(pub u32);

pub type Span = Range<CodeOffset>;

/// No value: a gap in a step function, or an absent reference in a table.
pub const NONE: u32 = u32::MAX;

/// `value` holds from `start` to the next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub start: CodeOffset,
    pub value: u32,
}

/// A value over a span. Where claims overlap, the highest rank wins.
#[derive(Clone)]
pub struct Claim {
    pub span: Span,
    pub rank: u32,
    pub value: u32,
}

pub fn value_at(steps: &[Step], offset: CodeOffset) -> u32 {
    let after = steps.partition_point(|step| step.start <= offset);
    after.checked_sub(1).map_or(NONE, |found| steps[found].value)
}

/// The steps that apply within a span, the first moved to the span's start.
pub fn within(steps: &[Step], span: Span) -> impl Iterator<Item = Step> + '_ {
    let after = steps.partition_point(|step| step.start <= span.start);
    let first = Step { start: span.start, value: value_at(steps, span.start) };
    let rest = steps[after..].iter().copied().take_while(move |step| step.start < span.end);
    std::iter::once(first).chain(rest)
}

/// Every span that has a value.
pub fn spans(steps: &[Step]) -> impl Iterator<Item = (Span, u32)> + '_ {
    let pairs = steps.windows(2).filter(|pair| pair[0].value != NONE);
    pairs.map(|pair| (pair[0].start..pair[1].start, pair[0].value))
}

/// Appends a step that starts no earlier than the last, leaving out what changes nothing.
pub fn push(steps: &mut Vec<Step>, step: Step) {
    steps.pop_if(|last| last.start == step.start);
    if steps.last().map_or(NONE, |last| last.value) != step.value {
        steps.push(step);
    }
}

pub fn flatten(mut claims: Vec<Claim>) -> Vec<Step> {
    claims.sort_by_key(|claim| claim.span.start);
    let mut waiting = claims.into_iter().peekable();
    let mut open: BinaryHeap<(u32, u32, CodeOffset)> = BinaryHeap::new();
    let mut steps = Vec::new();
    loop {
        let next_start = waiting.peek().map(|claim| claim.span.start);
        let next_end = open.peek().map(|&(_, _, end)| end);
        let Some(start) = next_start.into_iter().chain(next_end).min() else { return steps };
        while let Some(claim) = waiting.next_if(|claim| claim.span.start == start) {
            open.push((claim.rank, claim.value, claim.span.end));
        }
        while open.peek().is_some_and(|&(_, _, end)| end <= start) {
            open.pop();
        }
        push(&mut steps, Step { start, value: open.peek().map_or(NONE, |&(_, value, _)| value) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flattening_agrees_with_a_scan_of_the_claims() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let claim = |rank| {
                let start = random.u32(..60);
                let span = CodeOffset(start)..CodeOffset(start + random.u32(..20));
                Claim { span, rank, value: random.u32(..4) }
            };
            let claims: Vec<_> = (0..10).map(claim).collect();
            let steps = flatten(claims.clone());
            for offset in (0..90).map(CodeOffset) {
                let winner = claims.iter().rfind(|claim| claim.span.contains(&offset));
                assert_eq!(value_at(&steps, offset), winner.map_or(NONE, |claim| claim.value));
            }
        }
    }
}
