//! Steps from a C frame to its caller.
//!
//! framehop 0.16 cannot read the rules of a function that signs its return address, as those of
//! today's distributions do, and then takes a wrong stack pointer. So this asks gimli itself.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gimli::{
    AArch64, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule,
    UnwindContext, UnwindSection, Vendor,
};
use tenure_vmstructs::{Address, Frame};

use super::PROCESSOR;
use crate::processor::UnwindTables;

const CACHED_RULES: usize = 509;

/// Where a frame keeps its caller's registers. The offsets count from the caller's stack pointer.
#[derive(Clone, Copy)]
struct Rule {
    /// That stack pointer is `size` above our frame pointer, and not above our stack pointer.
    counts_from_fp: bool,
    size: i64,
    fp: Option<i64>,
    return_address: i64,
}

pub struct UnwindCache {
    /// Each has its unwinder's id and its pc.
    rules: Vec<Option<(u64, Address, Rule)>>,
    context: UnwindContext<usize>,
}

impl UnwindCache {
    pub fn new() -> UnwindCache {
        UnwindCache { rules: vec![None; CACHED_RULES], context: UnwindContext::new() }
    }
}

pub struct Unwinder {
    /// A later unwinder may know another library at the same address.
    id: u64,
    files: Vec<(Range<u64>, u64, UnwindTables)>,
}

impl Default for Unwinder {
    fn default() -> Unwinder {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Unwinder { id: NEXT_ID.fetch_add(1, Relaxed), files: Vec::new() }
    }
}

impl Unwinder {
    pub fn add(&mut self, code: Range<u64>, bias: u64, tables: UnwindTables) {
        self.files.push((code, bias, tables));
    }

    /// The frame's pc is a return address, so its own is on the stack and not in the link register.
    pub fn caller(
        &self,
        frame: Frame,
        cache: &mut UnwindCache,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<Frame> {
        let slot = &mut cache.rules[(frame.pc.0 / 4) as usize % CACHED_RULES];
        if !slot.is_some_and(|(id, pc, _)| (id, pc) == (self.id, frame.pc)) {
            let rule = self.rule(frame.pc.0.checked_sub(1)?, &mut cache.context)?;
            *slot = Some((self.id, frame.pc, rule));
        }
        let (_, _, rule) = (*slot)?;
        let base = if rule.counts_from_fp { frame.fp } else { frame.sp };
        let sp = base.0.checked_add_signed(rule.size).filter(|&sp| sp > frame.sp.0)?;
        let saved = |offset| read(sp.checked_add_signed(offset)?).map(Address);
        Some(Frame {
            pc: PROCESSOR.return_address(saved(rule.return_address)?),
            sp: Address(sp),
            fp: rule.fp.map_or(Some(frame.fp), saved)?,
        })
    }

    fn rule(&self, pc: u64, context: &mut UnwindContext<usize>) -> Option<Rule> {
        let (_, bias, tables) = self.files.iter().find(|(code, ..)| code.contains(&pc))?;
        let bases =
            BaseAddresses::default().set_eh_frame_hdr(tables.index.0).set_eh_frame(tables.rules.0);
        let index = EhFrameHdr::new(tables.index.1, LittleEndian).parse(&bases, 8).ok()?;
        let mut rules = EhFrame::new(tables.rules.1, LittleEndian);
        rules.set_vendor(Vendor::AArch64);
        let (table, address) = (index.table()?, pc.wrapping_sub(*bias));
        let row = table
            .unwind_info_for_address(&rules, &bases, context, address, EhFrame::cie_from_offset)
            .ok()?;
        let saved = |register| match row.register(register)? {
            RegisterRule::Offset(offset) => Some(offset),
            _ => None,
        };
        let &CfaRule::RegisterAndOffset { register: base @ (AArch64::SP | AArch64::X29), offset } =
            row.cfa()
        else {
            return None;
        };
        Some(Rule {
            counts_from_fp: base == AArch64::X29,
            size: offset,
            fp: saved(AArch64::X29),
            return_address: saved(AArch64::X30)?,
        })
    }
}
