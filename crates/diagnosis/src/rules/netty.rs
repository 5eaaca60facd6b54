//! Netty's pooled buffers, which only release() gives back.

use tenure_words::{bytes, counted, percent};

use super::{Evidence, Rule, Verdict};
use crate::Kind;

pub struct Netty;

impl Rule for Netty {
    fn name(&self) -> &'static str {
        "netty"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let heap = evidence.inspector.heap;
        let class = heap.class_of(chunk(evidence)?);
        let is_direct = evidence.suspect.kind == Kind::DirectBuffers;
        let is_like = |&it: &_| {
            evidence
                .field(it, "memory")
                .is_some_and(|memory| heap.array(memory).is_none() == is_direct)
        };
        let (mut chunks, mut size, mut free) = (0, 0, 0);
        for chunk in heap.instances(&[class]).into_iter().filter(is_like) {
            let number = |name| u64::try_from(evidence.number(chunk, name)?).ok();
            (chunks, size, free) =
                (chunks + 1, size + number("chunkSize")?, free + number("freeBytes")?);
        }
        let (used, chunks) = (size.checked_sub(free)?, counted(chunks, "chunk", "chunks"));
        let memory = if is_direct { "direct memory" } else { "the heap" };
        let headline =
            format!("Netty's pool has {chunks} of {memory}, {} in use", percent(used, size));
        let text = format!("{} are handed out, and {} are free.", bytes(used), bytes(free));
        Some(if used > free {
            let advice = "Look for a ByteBuf that is not released; -Dio.netty.leakDetection.level=paranoid shows where.";
            Verdict::new(text, advice).headed(headline)
        } else {
            let advice =
                "It keeps free chunks; -Dio.netty.allocator.numDirectArenas lowers their number.";
            Verdict::new(text, advice).headed(headline).by_design()
        })
    }
}

/// A chunk that the pile's bytes lie in.
pub(super) fn chunk(evidence: &Evidence) -> Option<tenure_heap::Object> {
    let is_direct = evidence.suspect.kind == Kind::DirectBuffers;
    let samples = evidence.pile.samples.iter().filter(|sample| sample.is_buffer == is_direct);
    let holders =
        samples.filter_map(|it| it.chain.holder(it.chain.objects.len() - 1)).collect::<Vec<_>>();
    let chunks: Vec<_> =
        holders.iter().filter(|&&it| evidence.is(it, "netty.buffer.PoolChunk")).collect();
    chunks.first().filter(|_| 2 * chunks.len() > holders.len()).map(|&&chunk| chunk)
}
