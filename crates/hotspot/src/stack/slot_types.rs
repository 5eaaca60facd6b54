//! Which local variables of an interpreted frame hold references.
//!
//! HotSpot stores no map for such frames. A slot counts if every path to the instruction last wrote
//! a reference to it: any other may hold an address from before the last collection.

use rustc_hash::FxHashMap;

use super::Method;
use super::bytecode;

/// The most slots that are kept over all instructions.
const BUDGET: usize = 32 << 20;

/// For each slot, whether it is a reference before the instruction at `bci`.
pub(super) fn at(method: &Method, code: &[u8], bci: usize) -> Option<Vec<bool>> {
    let mut on_entry = parameters(&method.signature, method.is_static);
    if method.is_native {
        return Some(on_entry);
    }
    on_entry.resize(method.locals.into(), false);
    if code.len() * on_entry.len() > BUDGET {
        return None;
    }
    let mut flow = Flow::default();
    flow.merge(0, &on_entry);
    while let Some(at) = flow.changed.pop() {
        let mut slots = flow.before[&at].clone();
        for handler in method.handlers.iter().filter(|handler| handler.covers.contains(&at)) {
            flow.merge(handler.start, &slots);
        }
        let instruction = bytecode::decode(code, at)?;
        if let Some((written, is_reference)) = instruction.store {
            slots.get_mut(written)?.fill(is_reference);
        }
        instruction.successors.into_iter().for_each(|next| flow.merge(next, &slots));
    }
    flow.before.remove(&bci)
}

#[derive(Default)]
struct Flow {
    before: FxHashMap<usize, Vec<bool>>,
    changed: Vec<usize>,
}

impl Flow {
    fn merge(&mut self, at: usize, slots: &[bool]) {
        let known = self.before.get(&at);
        let merged = known.map_or_else(
            || slots.to_vec(),
            |known| known.iter().zip(slots).map(|(was, is)| was & is).collect(),
        );
        if known != Some(&merged) {
            self.before.insert(at, merged);
            self.changed.push(at);
        }
    }
}

fn parameters(signature: &[u8], is_static: bool) -> Vec<bool> {
    let mut slots = if is_static { Vec::new() } else { vec![true] };
    let mut letters = signature.iter().skip(1);
    let mut is_array = false;
    while let Some(&letter) = letters.next().filter(|&&letter| letter != b')') {
        match letter {
            b'[' => {}
            b'L' => {
                letters.find(|&&letter| letter == b';');
                slots.push(true);
            }
            b'J' | b'D' if !is_array => slots.extend([false; 2]),
            _ => slots.push(is_array),
        }
        is_array = letter == b'[';
    }
    slots
}

#[cfg(test)]
mod tests {
    #[test]
    fn parameters_take_the_slots_of_their_types() {
        let slots = super::parameters(b"(J[[DLa)J;I[La;)La;", false);
        assert_eq!(slots, [true, false, false, true, true, false, true]);
    }
}
