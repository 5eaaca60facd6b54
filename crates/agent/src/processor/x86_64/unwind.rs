//! Steps from a C frame to its caller.

use std::ops::Range;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use tenure_vmstructs::{Address, Frame};

use crate::processor::UnwindTables;

pub type UnwindCache = CacheX86_64;

#[derive(Default)]
pub struct Unwinder(UnwinderX86_64<&'static [u8]>);

impl Unwinder {
    pub fn add(&mut self, code: Range<u64>, bias: u64, tables: UnwindTables) {
        let range = |(start, bytes): (u64, &[u8])| start..start + bytes.len() as u64;
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: Some(range(tables.index)),
            eh_frame_hdr: Some(tables.index.1),
            eh_frame_svma: Some(range(tables.rules)),
            eh_frame: Some(tables.rules.1),
            ..Default::default()
        };
        self.0.add_module(Module::new(String::new(), code, bias, sections));
    }

    /// The frame's pc is a return address.
    pub fn caller(
        &self,
        frame: Frame,
        cache: &mut UnwindCache,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<Frame> {
        let mut registers = UnwindRegsX86_64::new(frame.pc.0, frame.sp.0, frame.fp.0);
        let (address, mut read) =
            (FrameAddress::from_return_address(frame.pc.0)?, |at| read(at).ok_or(()));
        let pc = self.0.unwind_frame(address, &mut registers, cache, &mut read).ok()??;
        Some(Frame { pc: Address(pc), sp: Address(registers.sp()), fp: Address(registers.bp()) })
    }
}
