//! An interpreter of classic BPF, for the instructions that seccomp accepts.

use libc::{
    BPF_A, BPF_ABS, BPF_ADD, BPF_ALU, BPF_AND, BPF_DIV, BPF_IMM, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT,
    BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX, BPF_LEN, BPF_LSH, BPF_MEM, BPF_MISC, BPF_MUL, BPF_NEG,
    BPF_OR, BPF_RET, BPF_RSH, BPF_ST, BPF_STX, BPF_SUB, BPF_TXA, BPF_X, BPF_XOR, sock_filter,
};

// The parts of an instruction's code.
const CLASS: u32 = 0x07;
const MODE: u32 = 0xe0;
const OPERATION: u32 = 0xf0;

/// What the program returns for `data`; `None` if it is not valid. Jumps only go forward.
pub fn run(program: &[sock_filter], data: &[u32]) -> Option<u32> {
    let (mut accumulator, mut index, mut scratch) = (0u32, 0u32, [0u32; 16]);
    let mut next = 0;
    loop {
        let &sock_filter { code, jt, jf, k: constant } = program.get(next)?;
        next += 1;
        let code = u32::from(code);
        let operand = if code & BPF_X == 0 { constant } else { index };
        let load = || match code & MODE {
            BPF_ABS => data.get(constant as usize / 4).copied(),
            BPF_IMM => Some(constant),
            BPF_MEM => scratch.get(constant as usize).copied(),
            BPF_LEN => Some(size_of_val(data) as u32),
            _ => None,
        };
        match code & CLASS {
            BPF_LD => accumulator = load()?,
            BPF_LDX => index = load()?,
            BPF_ST => *scratch.get_mut(constant as usize)? = accumulator,
            BPF_STX => *scratch.get_mut(constant as usize)? = index,
            BPF_ALU => accumulator = calculate(code & OPERATION, accumulator, operand)?,
            BPF_JMP if code & OPERATION == BPF_JA => next += constant as usize,
            BPF_JMP if compare(code & OPERATION, accumulator, operand)? => next += usize::from(jt),
            BPF_JMP => next += usize::from(jf),
            BPF_RET => return Some(if code & BPF_A == 0 { constant } else { accumulator }),
            BPF_MISC if code & BPF_TXA == 0 => index = accumulator,
            _ => accumulator = index,
        }
    }
}

fn calculate(operation: u32, left: u32, right: u32) -> Option<u32> {
    Some(match operation {
        BPF_ADD => left.wrapping_add(right),
        BPF_SUB => left.wrapping_sub(right),
        BPF_MUL => left.wrapping_mul(right),
        BPF_DIV => left.checked_div(right)?,
        BPF_AND => left & right,
        BPF_OR => left | right,
        BPF_XOR => left ^ right,
        BPF_LSH => left.wrapping_shl(right),
        BPF_RSH => left.wrapping_shr(right),
        BPF_NEG => left.wrapping_neg(),
        _ => return None,
    })
}

fn compare(operation: u32, left: u32, right: u32) -> Option<bool> {
    Some(match operation {
        BPF_JEQ => left == right,
        BPF_JGT => left > right,
        BPF_JGE => left >= right,
        BPF_JSET => left & right != 0,
        _ => return None,
    })
}
