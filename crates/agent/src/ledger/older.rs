//! Counts the global references that are there before the ledger is. It takes a short pause.

use tenure_recording::OlderReferences;

use crate::Result;
use crate::context::Context;
use crate::jvm::Jni;
use crate::jvm::roots::{Filter, Kind, Tags, Visit};

/// The JVM goes through every frame first, at up to 2 µs each: about a second for this many threads.
const MAX_THREADS: usize = 4000;

pub fn count(context: &Context, jni: Jni) -> Result<()> {
    let (tags, jvmti) = (Tags::new()?, context.vm.jvmti);
    let outcome = jni.with_local_frame(|| {
        if jvmti.all_threads()?.len() > MAX_THREADS {
            return Some(Err(
                format!("with over {MAX_THREADS} threads, that takes a long pause").into()
            ));
        }
        let classes = jvmti.loaded_classes()?;
        // A class's tag is its place here, plus one. One that is loaded meanwhile has none.
        let mut counts = vec![0; classes.len() + 1];
        let tagged = (1..).zip(classes.iter()).try_for_each(|(tag, &class)| tags.set(class, tag));
        let visited = tagged.and_then(|()| {
            tags.visit_roots(Filter::Everything, |root| match root.kind {
                Kind::SYSTEM_CLASS => Visit::Abort,
                kind => {
                    counts[root.class_tag as usize] += u64::from(kind == Kind::JNI_GLOBAL);
                    Visit::Next
                }
            })
        });
        for (tag, count) in counts.into_iter().enumerate().filter(|&(_, count)| count > 0) {
            let signature = tag.checked_sub(1).and_then(|at| jvmti.class_signature(classes[at]));
            let class = context.class(signature.as_deref().unwrap_or(b"Ljava/lang/Object;"));
            context.journal().write(OlderReferences { class, count });
        }
        Some(visited)
    });
    outcome.ok_or("the JVM does not list its classes")?
}
