//! What the kernel does differently on each processor. A core's own processor decides, on any host.

mod aarch64;
mod x86_64;

use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    Aarch64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
    /// Where a call leaves its return address, if that is a register.
    pub link: Option<u64>,
    /// In DWARF's order.
    pub general: Vec<u64>,
}

pub(crate) trait Kernel: Sync {
    /// The words of `user_regs_struct`, which ptrace and cores both give.
    fn register_words(&self) -> usize;

    /// There must be that many words.
    fn registers(&self, words: &[u64]) -> Registers;

    /// Changes the registers of a thread that has just entered a function, as its return would.
    #[cfg(target_os = "linux")]
    fn return_at_once(&self, words: &mut [u64], top_of_stack: u64);

    /// How seccomp names the processor.
    #[cfg(target_os = "linux")]
    fn audit_arch(&self) -> u32;

    /// The signal being handled, if a signal frame starts with these words of a stack, at `address`.
    fn handled_signal(&self, address: u64, words: &[u64]) -> Option<i32>;
}

impl Machine {
    /// `None` on a processor whose JVMs we cannot read.
    pub const HOST: Option<Machine> = if cfg!(target_arch = "x86_64") {
        Some(Machine::X86_64)
    } else if cfg!(target_arch = "aarch64") {
        Some(Machine::Aarch64)
    } else {
        None
    };

    pub(crate) fn of_elf(machine: elf::Machine) -> Option<Machine> {
        match machine {
            elf::EM_X86_64 => Some(Machine::X86_64),
            elf::EM_AARCH64 => Some(Machine::Aarch64),
            _ => None,
        }
    }

    pub(crate) fn kernel(self) -> &'static dyn Kernel {
        match self {
            Machine::X86_64 => &x86_64::X86_64,
            Machine::Aarch64 => &aarch64::Aarch64,
        }
    }
}

/// That of the processes on this host.
#[cfg(target_os = "linux")]
pub(crate) fn host() -> std::io::Result<&'static dyn Kernel> {
    Ok(Machine::HOST.ok_or(std::io::ErrorKind::Unsupported)?.kernel())
}
