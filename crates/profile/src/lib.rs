//! Stacks with weights: reads a recording, finds its allocation sites, and exports it.

mod carried;
mod export;
mod frame;
mod ledger;
mod load;
mod native;
mod pins;
mod profile;
mod recording;
mod sites;
mod symbolizer;
mod view;

use std::path::PathBuf;

pub use carried::{CarriedStacks, Origin};
pub use export::Format;
pub use frame::{Frame, FrameKind};
pub use ledger::{ClassCount, Holder, Holding, Ledger, Movement, OlderReferences};
pub use native::{Leak, NativeMemory};
pub use pins::PinSite;
pub use profile::{Detail, Profile};
pub use recording::{HugeArray, Recording, Share};
pub use sites::{Site, SiteChange, compare, origin};
pub use symbolizer::Symbolizer;
pub use tenure_recording::Pause;
pub use view::View;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: tenure_recording::ReadError,
}
