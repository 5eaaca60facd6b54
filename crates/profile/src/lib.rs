//! Stacks with weights: reads a recording, finds its allocation sites, and exports it.

mod carried;
mod export;
mod frame;
mod jfr;
mod ledger;
mod load;
mod native;
pub mod packages;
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
pub use jfr::{
    Collection, CollectionKind, FlightData, Gauge, OldObject, OldObjectPath, OldObjectStep,
    PausePhase, ProcessMemory, repository_files,
};
pub use ledger::{ClassCount, Holder, Holding, Ledger, Movement, OlderReferences};
pub use native::{Leak, NativeMemory};
pub use pins::PinSite;
pub use profile::{Detail, Profile};
pub use recording::{HugeArray, Recording, Share};
pub use sites::{Site, SiteChange, compare, native_origin, origin};
pub use symbolizer::Symbolizer;
pub use tenure_recording::Pause;
pub use view::View;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: ReadFailure,
}

#[derive(Debug, thiserror::Error)]
enum ReadFailure {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Own(#[from] tenure_recording::ReadError),
    #[error(transparent)]
    Jfr(#[from] tenure_jfr::Error),
    #[error("it has the chunks of several JVMs; give one JVM's recording, or its own repository")]
    SeveralJvms,
}
