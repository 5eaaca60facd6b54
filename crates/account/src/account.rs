//! The account: every resident byte under one part, or unexplained.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_hotspot::Vm;
use tenure_process::{Core, Headroom, Image, Live, Mapping, Pid, mappings};

use crate::PartName::{DirectBuffers, JavaHeapAliases, Libraries, MallocInUse, MappedBuffers};
use crate::claims::Claims;
use crate::hotspot::{HotSpot, counters_at, direct_buffer_bytes};
use crate::owners::{self, Space};
use crate::resident::{Elsewhere, Resident};
use crate::watch::Occupancy;
use crate::{Cgroup, MappedFile, Nmt, Part, PartName, Result};

const CGROUP_UNSEEN: &str =
    "the JVM's cgroup is mounted neither here nor in its container, so its limit is unknown";
const CORE_LACKS_FILES: &str = "a core does not record which pages of files were resident, so only \
                                writable mappings count; memory that was swapped out counts too";
const CORE_LACKS_HOLES: &str = "this core has no holes (gcore, compression and most copies fill \
                                them), so pages of zeros count as untouched and sizes may be low";
const NO_DIRECT: &str = "the size of direct buffers could not be read, so they count as malloc's";
const NO_NMT: &str = "NMT is on, but reading it needs the symbol table of this JVM's libjvm.so; \
                      `jcmd PID VM.native_memory` prints it";

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Account {
    pub jvm_version: String,
    pub collector: String,
    /// The parts and `unexplained` add up to this.
    pub rss: u64,
    pub parts: Vec<Part>,
    pub unexplained: u64,
    /// The figures come from a core.
    pub estimated: bool,
    /// Swap and explicit huge pages are not in `rss`.
    pub swap: u64,
    pub hugetlb: u64,
    pub heap: HeapUse,
    pub stacks: u64,
    pub malloc: Option<Malloc>,
    pub nmt: Option<Nmt>,
    pub cgroup: Option<Cgroup>,
    /// The source is a cut core.
    #[serde(skip)]
    pub partial: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct HeapUse {
    /// Garbage included.
    pub used: Option<u64>,
    pub max: Option<u64>,
}

/// glibc's own view, whether the bytes are resident or not.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Malloc {
    pub arenas: u64,
    /// Direct buffers included.
    pub allocated: u64,
    pub free: u64,
    #[serde(skip)]
    pub(crate) unsettled_arenas: u64,
}

impl Account {
    pub(crate) fn of_process(pid: Pid) -> Result<Account> {
        let live = Live::open(pid)?;
        let mut account = Account::draw_up(&live, || {
            let (resident, elsewhere) = Resident::of_process(pid)?;
            Ok((resident, elsewhere, mappings(pid)?))
        })?;
        account.cgroup = Cgroup::of(pid);
        account.warnings.extend(Headroom::of(pid).is_none().then(|| CGROUP_UNSEEN.to_owned()));
        Ok(account)
    }

    /// The JVM's files are sought under `sysroot`. A compressed core is inflated in `scratch`.
    pub fn of_core(path: &Path, sysroot: Option<&Path>, scratch: &Path) -> Result<Account> {
        let core = Core::open(path, sysroot, scratch)?;
        let mut lacks_holes = false;
        let drawn = Account::draw_up(&core, || {
            let resident;
            (resident, lacks_holes) = Resident::of_core(&core, path);
            Ok((resident, Elsewhere::default(), core.mappings().to_vec()))
        });
        let cut = core.cut().map(|(has, of)| format!("the core is cut at byte {has} of {of}"));
        let mut account = drawn.map_err(|error| match (core.lacking().pop(), &cut) {
            (Some(lacking), _) => lacking.into(),
            (None, Some(cut)) => {
                let problem = format!("{cut}, and the JVM's tables are lost; copy it again");
                tenure_process::Error::BadCore { path: path.to_owned(), problem }.into()
            }
            (None, None) => error,
        })?;
        (account.estimated, account.partial) = (true, cut.is_some());
        account.warnings.extend(cut);
        account.warnings.push(CORE_LACKS_FILES.to_owned());
        account.warnings.extend(lacks_holes.then(|| CORE_LACKS_HOLES.to_owned()));
        Ok(account)
    }

    /// The resident bytes of one part.
    pub fn resident(&self, name: PartName) -> u64 {
        self.parts.iter().find(|part| part.name == name).map_or(0, |part| part.resident)
    }

    fn draw_up(
        image: &dyn Image,
        survey: impl FnOnce() -> Result<(Resident, Elsewhere, Vec<Mapping>)>,
    ) -> Result<Account> {
        // These reads bring in a few pages of the JDK's files, so they come before the count.
        let hotspot = HotSpot::find(image)?;
        let vm = Vm::open(&hotspot.memory)?;
        let direct = direct_buffer_bytes(&vm);
        let counters = hotspot.counter_memory().and_then(|range| counters_at(image, range));
        let nmt = hotspot.tracks_native_memory().then(|| Nmt::read(image, &hotspot.memory));

        let (resident, Elsewhere { swap, hugetlb }, mappings) = survey()?;
        let space = Space { image, mappings: &mappings, resident: &resident };
        let mut owners = owners::find(&space, &hotspot)?;
        let rss = resident.total();
        let parts = parts(&space, &owners.claims);
        let mut account = Account {
            jvm_version: vm.version().to_owned(),
            collector: vm.collector().to_owned(),
            rss,
            unexplained: rss - parts.iter().map(|part| part.resident).sum::<u64>(),
            parts,
            estimated: false,
            swap,
            hugetlb,
            heap: HeapUse {
                used: counters.and_then(|it| Occupancy::of(&it)).map(|heap| heap.used),
                max: hotspot.max_heap(),
            },
            stacks: owners.stacks,
            malloc: owners.malloc,
            nmt: None,
            cgroup: None,
            partial: false,
            warnings: std::mem::take(&mut owners.warnings),
        };
        match direct {
            Some(bytes) => account.set_apart_direct_buffers(bytes),
            None => account.warnings.push(NO_DIRECT.to_owned()),
        }
        account.warnings.extend(matches!(nmt, Some(None)).then(|| NO_NMT.to_owned()));
        account.nmt = nmt.flatten().map(|nmt| nmt.beside(owners.malloc.map(|it| it.allocated)));
        Ok(account)
    }

    /// They come from malloc, and are resident because the JDK fills each with zeros.
    fn set_apart_direct_buffers(&mut self, bytes: u64) {
        let from_malloc = self.parts.iter_mut().find(|part| part.name == MallocInUse);
        let source = match from_malloc.filter(|_| self.malloc.is_some()) {
            Some(part) => &mut part.resident,
            None => &mut self.unexplained,
        };
        let moved = bytes.min(*source);
        *source -= moved;
        for part in self.parts.iter_mut().filter(|part| part.name == DirectBuffers) {
            part.resident = moved;
        }
    }
}

fn parts(space: &Space, claims: &Claims) -> Vec<Part> {
    let mut totals = BTreeMap::from(PartName::ALL.map(|name| (name, 0)));
    for (range, owner) in claims.all() {
        *totals.entry(owner).or_default() += space.resident.bytes_in(range);
    }
    totals.retain(|&name, &mut resident| name != JavaHeapAliases || resident > 0);
    let part = |(name, resident)| {
        let has_files = matches!(name, Libraries | MappedBuffers);
        Part {
            name,
            resident,
            files: if has_files { files(space, claims, name) } else { Vec::new() },
        }
    };
    totals.into_iter().map(part).collect()
}

fn files(space: &Space, claims: &Claims, owner: PartName) -> Vec<MappedFile> {
    let mut by_path = BTreeMap::<_, u64>::new();
    for mapping in space.mappings.iter().filter(|it| claims.owner(it.start) == Some(owner)) {
        if let Some(path) = &mapping.path {
            *by_path.entry(path).or_default() +=
                space.resident.bytes_in(mapping.start..mapping.end);
        }
    }
    let mut files: Vec<_> = (by_path.into_iter().filter(|&(_, resident)| resident > 0))
        .map(|(path, resident)| MappedFile { path: path.display().to_string(), resident })
        .collect();
    files.sort_by_key(|file| Reverse(file.resident));
    files
}
