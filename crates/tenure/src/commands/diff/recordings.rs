//! What grew between two recordings, as text.

use std::fmt::Write;

use tenure_profile::SiteChange;
use tenure_session::recording::RecordingDiff;

use crate::text::{STRONG, bytes, count, printable, signed, stack_text};

pub fn text(diff: &RecordingDiff) -> String {
    let (old, new) = (&diff.old, &diff.new);
    let heap = format!(
        "{STRONG}{} {}{STRONG:#}: from {} in {:.1} s to {} in {:.1} s\n\n{}",
        signed(diff.bytes_delta, bytes),
        if diff.live { "survived" } else { "allocated" },
        bytes(old.bytes),
        old.seconds,
        bytes(new.bytes),
        new.seconds,
        grown(&diff.sites),
    );
    let native = format!(
        "{STRONG}{} of native memory not freed{STRONG:#}: from {} to {}\n\n{}",
        signed(diff.native_bytes_delta, bytes),
        bytes(old.native_unfreed_bytes),
        bytes(new.native_unfreed_bytes),
        grown(&diff.native_sites),
    );
    let references = format!(
        "{STRONG}JNI global references not deleted{STRONG:#}: from {} to {}\n",
        count(old.jni_global_refs),
        count(new.jni_global_refs),
    );
    let parts = [heap, native, references].into_iter().zip(diff.recorded);
    parts.filter_map(|(text, recorded)| recorded.then_some(text)).collect::<Vec<_>>().join("\n")
}

fn grown(sites: &[SiteChange]) -> String {
    let mut text = String::new();
    for (number, site) in (1..).zip(sites.iter().filter(|site| site.bytes_delta > 0)) {
        let _ = write!(
            text,
            "{number:>3}. {STRONG}{}  {}{STRONG:#}, from {} to {} ({} and {} samples)\n{}",
            printable(&site.class),
            signed(site.bytes_delta, bytes),
            bytes(site.old_bytes),
            bytes(site.new_bytes),
            count(site.old_samples),
            count(site.new_samples),
            stack_text(&site.stack, site.origin()),
        );
    }
    if text.is_empty() { "No site grew.\n".to_owned() } else { text }
}
