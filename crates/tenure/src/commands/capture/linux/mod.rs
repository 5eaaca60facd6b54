//! Running JVMs and cores.

mod agent;
mod ps;
mod resolve;
mod signals;
mod stacks;
mod take;

use std::path::Path;

use tenure_capture::CoreDump;

pub use self::ps::ps;
pub use self::resolve::{resolve, resolve_with_states};
pub use self::stacks::stacks_only;
pub use self::take::{dump_core, dump_pid};

pub fn is_core(path: &Path) -> bool {
    CoreDump::is_core(path)
}
