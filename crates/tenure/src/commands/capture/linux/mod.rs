//! Running JVMs and cores.

mod agent;
mod consent;
mod ps;
mod resolve;
mod signals;
mod stacks;
mod take;

pub use self::agent::connect_for_recording;
pub use self::ps::ps;
pub use self::resolve::{resolve, resolve_with_states};
pub use self::stacks::stacks_only;
pub use self::take::{dump_core, dump_pid};
