//! libjvm's exported symbols and its data, read from memory.
//!
//! The file is not needed, so a JDK that was upgraded under the process does no harm.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::pod::{self, Pod};
use object::read::elf::{FileHeader, ProgramHeader};
use rustc_hash::FxHashMap;
use tenure_process::Image;

/// No table of a real libjvm comes near this.
const MAX_TABLE: u64 = 16 << 20;

pub struct Libjvm {
    pub symbols: FxHashMap<String, u64>,
    /// The writable segments.
    pub data: Vec<Range<u64>>,
}

impl Libjvm {
    /// `None` unless a shared library is loaded at `base`, with its symbols readable.
    pub fn read(image: &dyn Image, base: u64) -> Option<Libjvm> {
        let loaded = Loaded { image, base };
        let header: FileHeader64<LE> = *loaded.table(0, 1)?.first()?;
        header.is_supported().then_some(())?;
        let segments: Vec<ProgramHeader64<LE>> =
            loaded.table(header.e_phoff(LE), header.e_phnum.get(LE).into())?;
        let is_data = |it: &&ProgramHeader64<LE>| {
            it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE).contains(elf::PF_W)
        };
        let range = |it: &ProgramHeader64<LE>| {
            let start = base.wrapping_add(it.p_vaddr(LE));
            start..start.saturating_add(it.p_memsz(LE))
        };
        let dynamic = segments.iter().find(|it| it.p_type(LE) == elf::PT_DYNAMIC)?;
        let entries = dynamic.p_memsz(LE) / size_of::<Dyn64<LE>>() as u64;
        Some(Libjvm {
            symbols: loaded.symbols(&loaded.table(dynamic.p_vaddr(LE), entries)?)?,
            data: segments.iter().filter(is_data).map(range).collect(),
        })
    }
}

struct Loaded<'a> {
    image: &'a dyn Image,
    base: u64,
}

impl Loaded<'_> {
    fn table<T: Pod>(&self, offset: u64, count: u64) -> Option<Vec<T>> {
        let length = count.checked_mul(size_of::<T>() as u64).filter(|&it| it <= MAX_TABLE)?;
        // Words, so that any table is aligned.
        let mut words = vec![0u64; length.div_ceil(8) as usize];
        let bytes = &mut pod::bytes_of_slice_mut(&mut words)[..length as usize];
        self.image.read(self.base.checked_add(offset)?, bytes).ok()?;
        pod::slice_from_all_bytes(bytes).ok().map(<[T]>::to_vec)
    }

    fn symbols(&self, dynamic: &[Dyn64<LE>]) -> Option<FxHashMap<String, u64>> {
        let value = |tag| Some(dynamic.iter().find(|it| it.d_tag.get(LE) == tag)?.d_val.get(LE));
        // glibc relocates these entries in place, and musl does not.
        let offset = |tag| value(tag).map(|it: u64| it.checked_sub(self.base).unwrap_or(it));
        let count = match offset(elf::DT_GNU_HASH) {
            Some(hashes) => self.count_hashed(hashes)?,
            None => self.table::<u32>(offset(elf::DT_HASH)?, 2)?[1].into(),
        };
        let names: Vec<u8> = self.table(offset(elf::DT_STRTAB)?, value(elf::DT_STRSZ)?)?;
        let symbols: Vec<Sym64<LE>> = self.table(offset(elf::DT_SYMTAB)?, count)?;
        let defined = |symbol: &Sym64<LE>| {
            let name = names.get(symbol.st_name.get(LE) as usize..)?;
            let name = std::ffi::CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?;
            let offset = Some(symbol.st_value.get(LE)).filter(|&offset| offset != 0)?;
            Some((name.to_owned(), self.base.wrapping_add(offset)))
        };
        Some(symbols.iter().filter_map(defined).collect())
    }

    /// A GNU hash table holds no count: the symbols end with the chain of its highest bucket.
    fn count_hashed(&self, table: u64) -> Option<u64> {
        let [buckets, first_hashed, bloom_words] = self.table::<u32>(table, 3)?[..] else {
            return None;
        };
        let buckets_at = table + 16 + 8 * u64::from(bloom_words);
        let chains_at = buckets_at + 4 * u64::from(buckets);
        let last_chain = self.table::<u32>(buckets_at, buckets.into())?.into_iter().max()?;
        for symbol in (last_chain..=u32::MAX).take(1 << 16) {
            let link = chains_at + 4 * u64::from(symbol.checked_sub(first_hashed)?);
            if self.table::<u32>(link, 1)?[0] & 1 == 1 {
                return Some(u64::from(symbol) + 1);
            }
        }
        None
    }
}
