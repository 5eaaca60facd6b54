//! What one instruction does to local variables and to the flow of control.
//!
//! Opcodes above 202 are those that HotSpot rewrites others into. Where it fuses several
//! instructions it changes only the first byte, so they still decode one by one.

pub(super) struct Instruction {
    /// The slots that it writes, and whether with a reference.
    pub store: Option<(std::ops::Range<usize>, bool)>,
    /// Where control may go, exceptions apart.
    pub successors: Vec<usize>,
}

const WIDE: u8 = 196;
const IINC: u8 = 132;

/// `None` at an opcode that hides the instruction, as a breakpoint does, and at subroutines.
pub(super) fn decode(code: &[u8], at: usize) -> Option<Instruction> {
    let bytes = |offset: usize| code.get(at + offset..);
    let short = |offset| bytes(offset)?.first_chunk().map(|pair| u16::from_be_bytes(*pair));
    let int = |offset| bytes(offset)?.first_chunk().map(|four| i32::from_be_bytes(*four));
    let jump = |distance: i32| at.checked_add_signed(distance as isize);
    let branch = || jump((short(1)? as i16).into());
    // A switch's table starts at a multiple of four.
    let table = 4 - at % 4;
    let switch = |first: usize, stride: usize, count: i32| {
        let cases = (0..usize::try_from(count).ok()?).map(|case| table + first + stride * case);
        cases.chain([table]).map(|offset| jump(int(offset)?)).collect::<Option<Vec<_>>>()
    };
    let opcode = *code.get(at)?;
    let successors = match opcode {
        153..=166 | 198 | 199 => vec![at + 3, branch()?],
        167 => vec![branch()?],
        200 => vec![jump(int(1)?)?],
        170 => switch(12, 4, int(table + 8)?.checked_sub(int(table + 4)?)?.checked_add(1)?)?,
        171 | 228 | 229 => switch(12, 8, int(table + 4)?)?,
        172..=177 | 191 | 232 => Vec::new(),
        WIDE => vec![at + if *code.get(at + 1)? == IINC { 6 } else { 4 }],
        _ => vec![at + length(opcode)?],
    };
    // Stores come in the order int, long, float, double, reference.
    let store = |kind: u8, slot: usize| (slot..slot + 1 + usize::from(kind % 2), kind == 4);
    let store = match (opcode, code.get(at + 1)) {
        (54..=58, Some(&slot)) => Some(store(opcode - 54, slot.into())),
        (59..=78, _) => Some(store((opcode - 59) / 4, usize::from(opcode - 59) % 4)),
        (WIDE, Some(widened @ 54..=58)) => Some(store(widened - 54, short(2)?.into())),
        _ => None,
    };
    Some(Instruction { store, successors })
}

fn length(opcode: u8) -> Option<usize> {
    match opcode {
        168 | 169 | 201 | 202 | 238.. => None,
        16 | 18 | 21..=25 | 54..=58 | 188 | 224..=226 | 230 | 237 => Some(2),
        17 | 19 | 20 | IINC | 178..=184 | 187 | 189 | 192 | 193 => Some(3),
        203..=219 | 227 | 231 | 233..=235 => Some(3),
        197 => Some(4),
        185 | 186 => Some(5),
        _ => Some(1),
    }
}
