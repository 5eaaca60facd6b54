//! A running JVM, and the methods of dumping it.

use std::sync::OnceLock;
use std::time::Duration;

use tenure_hotspot::Error::{Missing, Unsupported};
use tenure_hotspot::Target as _;
use tenure_hotspot::{Heap, Vm};
use tenure_process::{ForkPolicy, Headroom, Jvm, Live, Pid};
use tenure_vmstructs::Tables;

use super::attach::{self, AgentCost, Purpose};
use super::estimate::{self, Contents};
use super::memory::JvmMemory;
use super::{Stacks, copy, dumper, freeze, snapshot};
use crate::{Error, Job, Outcome, Output, Result};

const UNSEEN_LIMIT: &str = "its container has no memory limit, and that of a pod around it cannot \
                            be seen from here; --method snapshot accepts that";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The JVM's own dumper, asked over the attach protocol.
    Jvm,
    /// Stop the process from outside, and read its memory.
    Freeze,
    /// Have the agent fork the JVM at a safepoint, and read the copy.
    Snapshot,
    /// Stop the process only to copy its memory, and read the copy.
    Copy,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Method::Jvm => "jvm",
            Method::Freeze => "freeze",
            Method::Snapshot => "snapshot",
            Method::Copy => "copy",
        }
    }
}

/// What can be read of a JVM while it runs.
pub struct Glance {
    pub version: String,
    pub collector: String,
    pub heap_used: Option<u64>,
}

impl Glance {
    /// `None` without the right to read its memory.
    pub fn at(pid: Pid) -> Option<Glance> {
        let live = Live::open(pid).ok()?;
        let memory = JvmMemory::find(&live).ok()?;
        let vm = Vm::open(&memory).ok()?;
        let (version, collector) = (vm.version().to_owned(), vm.collector().to_owned());
        Some(Glance { version, collector, heap_used: Some(vm.used_bytes()).filter(|&it| it > 0) })
    }
}

pub struct Running {
    jvm: Jvm,
    heap_used: u64,
    /// The JDK's feature release, if we may read its memory.
    release: Option<u32>,
    private_bytes: u64,
    fork_policy: OnceLock<ForkPolicy>,
    missing_layout: OnceLock<Option<String>>,
    copy_size: OnceLock<Result<u64, String>>,
    contents: OnceLock<Contents>,
}

impl Running {
    /// Looks only: nothing is sent to the process.
    pub fn find(pid: u32) -> Result<Running> {
        let jvm = Jvm::find(Pid(pid))?;
        let whole_process = jvm.memory_bytes()?;
        let glance = Glance::at(jvm.pid());
        let heap_used = glance.as_ref().and_then(|glance| glance.heap_used);
        let release = glance.and_then(|it| it.version.split(['.', '+', '-']).next()?.parse().ok());
        Ok(Running {
            private_bytes: jvm.private_bytes()?,
            jvm,
            release,
            fork_policy: OnceLock::new(),
            missing_layout: OnceLock::new(),
            copy_size: OnceLock::new(),
            contents: OnceLock::new(),
            heap_used: heap_used.unwrap_or(whole_process),
        })
    }

    /// The heap in use, garbage included; or else all the memory of the process.
    pub fn heap_used(&self) -> u64 {
        self.heap_used
    }

    /// About how long a dump would stop the JVM.
    pub fn pause(&self, method: Method, job: &Job) -> Duration {
        match method {
            Method::Snapshot => {
                estimate::snapshot(self.private_bytes, self.jvm.huge_pages().bytes())
            }
            Method::Jvm => estimate::jvm(self.contents()),
            Method::Freeze => estimate::freeze(self.contents(), job.gzip),
            // A copy that cannot be made stops nothing.
            Method::Copy => self
                .copy_size()
                .and_then(|size| Ok(estimate::copy(size, copy::room_for(size, job)?)))
                .unwrap_or_default(),
        }
    }

    fn copy_size(&self) -> Result<u64> {
        self.copy_size.get_or_init(|| copy::size(&self.jvm)).clone().map_err(Error::NoCopy)
    }

    fn contents(&self) -> Contents {
        /// Of a heap that we may not read, the worst is assumed.
        const SMALL_OBJECT_BYTES: u64 = 40;
        let objects = || {
            let live = Live::open(self.jvm.pid()).ok()?;
            let memory = JvmMemory::find(&live).ok()?;
            Some(Heap::read(&Vm::open(&memory).ok()?).ok()?.estimated_objects())
        };
        let bytes = self.heap_used;
        *self.contents.get_or_init(|| Contents {
            bytes,
            objects: objects().unwrap_or(bytes / SMALL_OBJECT_BYTES),
        })
    }

    /// Fails where a method is known not to be safe. Looks only.
    pub fn check(&self, method: Method) -> Result<()> {
        match method {
            Method::Freeze => {
                self.check_layout(|why| Error::Unreadable(why + "; use --method jvm"))
            }
            Method::Copy => {
                self.check_layout(Error::NoCopy).and_then(|()| self.copy_size().map(drop))
            }
            Method::Jvm => attach::check(&self.jvm, Purpose::Command),
            Method::Snapshot => {
                self.check_layout(Error::NoSnapshot)?;
                snapshot::check(&self.jvm)?;
                attach::check(&self.jvm, Purpose::Snapshot)?;
                self.refuse_fork_under(ForkPolicy::Forbidden, "its seccomp filter forbids a fork")
            }
        }
    }

    /// Fails where a method may be harmful, and we cannot see whether it is. Looks only.
    pub fn check_unknown_risks(&self, method: Method) -> Result<()> {
        match method {
            Method::Freeze | Method::Copy => Ok(()),
            Method::Jvm => attach::check_unknown_risks(&self.jvm, Purpose::Command),
            Method::Snapshot => {
                attach::check_unknown_risks(&self.jvm, Purpose::Snapshot)?;
                if Headroom::of(self.jvm.pid()).is_some_and(|it| it.may_have_unseen_limit()) {
                    return Err(Error::NoSnapshot(UNSEEN_LIMIT.to_owned()));
                }
                let reason = "it has a seccomp filter of its own, which may kill it for a fork, \
                              and which only root on the host can read";
                self.refuse_fork_under(ForkPolicy::Unknown, reason)
            }
        }
    }

    /// Fails for a JVM whose memory we could not read, before it is stopped or given the agent.
    fn check_layout(&self, refusal: fn(String) -> Error) -> Result<()> {
        let find = || {
            let live = Live::open(self.jvm.pid()).ok()?;
            let memory = JvmMemory::find(&live).ok()?;
            let missing = match Vm::open(&memory) {
                Ok(vm) => vm.missing_layout()?,
                Err(error @ (Missing(_) | Unsupported(_))) => error,
                Err(_) => return None,
            };
            Some(format!("{missing}, so this version of tenure cannot read its memory"))
        };
        self.missing_layout.get_or_init(find).clone().map_or(Ok(()), |why| Err(refusal(why)))
    }

    fn refuse_fork_under(&self, policy: ForkPolicy, reason: &str) -> Result<()> {
        let read = || self.jvm.fork_policy().unwrap_or(ForkPolicy::Unknown);
        match *self.fork_policy.get_or_init(read) == policy {
            true => Err(Error::NoSnapshot(reason.to_owned())),
            false => Ok(()),
        }
    }

    /// Fails where a recording is known not to be safe. Looks only.
    pub fn check_recording(&self) -> Result<()> {
        let refusal = || {
            let live = Live::open(self.jvm.pid()).ok()?;
            let memory = JvmMemory::find(&live).ok()?;
            Tables::read(&memory, |name| memory.symbol(name)).ok()?.refuse_value_objects().err()
        };
        if let Some(why) = refusal() {
            return Err(Error::Unreadable(format!(
                "{why}, which this version of tenure cannot record"
            )));
        }
        attach::check(&self.jvm, Purpose::Recording)
    }

    /// Starts the attach listener, through which an agent is loaded, and asks what one would cost.
    pub fn prepare_for_agent(&self) -> Result<AgentCost> {
        attach::connect(&self.jvm, &|| true)?;
        attach::agent_cost(&self.jvm)
    }

    /// Whether we have the right to read its memory, which `Method::Freeze` needs.
    pub fn is_readable(&self) -> bool {
        Glance::at(self.jvm.pid()).is_some() && self.check(Method::Freeze).is_ok()
    }

    /// After an error for which `another_may_work`, nothing has been written to `out`.
    pub fn dump(&self, method: Method, job: &Job, out: &mut Output) -> Result<Outcome> {
        self.check(method)?;
        self.keep_within_room(method, job, out)?;
        let can_publish = || !self.jvm.is_stopped() && attach::has_room_for_request(&self.jvm);
        if let Some(agent) = job.agent.filter(|_| can_publish()) {
            agent.publish();
        }
        self.connect_for(method, job)?;
        match method {
            Method::Snapshot => snapshot::dump(&self.jvm, self.pause(method, job), job, out),
            Method::Jvm => dumper::dump(
                &self.jvm,
                self.heap_used,
                self.release,
                self.pause(method, job),
                job,
                out,
            ),
            Method::Freeze => freeze::dump(&self.jvm, job, out),
            Method::Copy => copy::dump(&self.jvm, self.copy_size()?, job, out),
        }
    }

    /// Starts the attach listener if the method needs it.
    fn connect_for(&self, method: Method, job: &Job) -> Result<()> {
        let has_agent = || job.agent.is_some_and(|agent| agent.is_loaded());
        if matches!(method, Method::Freeze | Method::Copy)
            || method == Method::Snapshot && has_agent()
        {
            return Ok(());
        }
        let connected = attach::connect(&self.jvm, &|| job.check_cancel().is_ok());
        job.check_cancel().and(connected)
    }

    /// A file on tmpfs is charged to us, and we may share the JVM's limit.
    fn keep_within_room(&self, method: Method, job: &Job, out: &mut Output) -> Result<()> {
        let copy = match method {
            Method::Copy => copy::memory_for(self.copy_size()?, job),
            _ => 0,
        };
        let spare = out.bound_in_memory(|| {
            let room = Headroom::of(Pid::own())?.now();
            Some(room.bytes.saturating_sub(snapshot::reserve(self.private_bytes) + copy))
        });
        // The JVM is not stopped for long for a dump that is likely to be given up.
        let is_costly = matches!(method, Method::Jvm | Method::Freeze) && job.gzip.is_none();
        match spare.filter(|&spare| is_costly && spare < self.heap_used) {
            Some(spare) => Err(Error::InMemory(spare)),
            None if is_costly && out.spare_disk() < self.heap_used => Err(Error::DiskFull),
            None => Ok(()),
        }
    }

    /// Freezes the JVM for as long as it takes to read its threads, and gives up after `max_pause`.
    pub fn stacks(&self, max_pause: Duration) -> Result<Stacks> {
        self.check_layout(Error::Unreadable)?;
        freeze::stacks(&self.jvm, max_pause)
    }

    /// Reads the threads from a snapshot.
    pub fn stacks_of_copy(&self, job: &Job) -> Result<Stacks> {
        self.check(Method::Snapshot)?;
        self.connect_for(Method::Snapshot, job)?;
        snapshot::stacks(&self.jvm, self.pause(Method::Snapshot, job), job)
    }
}

impl Error {
    /// Whether only this method failed, and left nothing in the output.
    pub fn another_may_work(&self) -> bool {
        use tenure_process::Error::NoFolder;
        self.rules_out_attach()
            || matches!(
                self,
                Error::NoSnapshot(_) | Error::NoCopy(_) | Error::Process(NoFolder { .. })
            )
    }

    /// Whether the JVM gave no answer or must not be asked, so that only its memory can be read.
    pub fn rules_out_attach(&self) -> bool {
        use tenure_process::Error::{NoAnswer, NoListener};
        matches!(
            self,
            Error::UnsafeToAttach { .. } | Error::Process(NoAnswer { .. } | NoListener(_))
        )
    }
}
