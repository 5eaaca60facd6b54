//! Whether there is room for our classes. Without it, defining one is an `OutOfMemoryError`.

use tenure_vmstructs::{Flags, Memory};

use crate::jvm::{Counters, Probed, Vm};

const MARGIN: u64 = 1 << 20;

/// As of the last collection, which in a Metaspace near its limit is never long ago.
pub fn is_nearly_full(vm: &Vm) -> bool {
    let Ok(flags) = Flags::read(&Probed::default(), &vm.tables) else { return false };
    let is_near = |(space, limit): (&str, &str)| {
        let committed = Counters::read(vm, &format!("sun.gc.{space}.capacity"))?;
        Some(
            committed > 0
                && committed + MARGIN > Probed::default().u64(flags.address(limit)?).ok()?,
        )
    };
    [("metaspace", "MaxMetaspaceSize"), ("compressedclassspace", "CompressedClassSpaceSize")]
        .into_iter()
        .any(|space| is_near(space) == Some(true))
}
