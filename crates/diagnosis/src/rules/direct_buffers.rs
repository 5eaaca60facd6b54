//! Direct buffers, whose memory lies outside the heap.

use tenure_words::bytes;

use super::{Evidence, Rule, Verdict};
use crate::Kind;

pub struct DirectBuffers;

impl Rule for DirectBuffers {
    fn name(&self) -> &'static str {
        "direct_buffers"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let is_direct = evidence.suspect.kind == Kind::DirectBuffers;
        (is_direct && super::netty::chunk(evidence).is_none()).then_some(())?;
        let text = format!(
            "Its buffers own {} outside the heap, which is freed only after they are collected.",
            bytes(evidence.suspect.outside_heap)
        );
        Some(
            match evidence.sampled("sun.nio.ch.Util$BufferCache").is_empty()
                && evidence.around("sun.nio.ch.Util$BufferCache").is_none()
            {
                true => Verdict::new(
                    text,
                    "Let go of each buffer when its work is done, or reuse a few.",
                ),
                false => Verdict::new(
                    text,
                    "The JDK keeps these for each thread's I/O; -Djdk.nio.maxCachedBufferSize bounds them.",
                ),
            },
        )
    }
}
