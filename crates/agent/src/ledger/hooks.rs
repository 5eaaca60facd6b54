//! What native code calls in place of the JVM's JNI functions.
#![allow(unsafe_code, reason = "calls the functions that the hooks stand for")]

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tenure_recording::Pin;
use tenure_vmstructs::Address;

use super::JniLedger;
use super::pins::Open;
use crate::jvm::{Jni, Jvmti, Object};
use crate::processor::with_return_address;
use crate::session::Session;
use crate::task::keeping_errno;
use crate::{Result, guarded, is_inside};

/// The place of a function in the JNI table.
macro_rules! slot {
    ($function:ident) => {
        std::mem::offset_of!(jni_sys::JNINativeInterface__1_4, $function) / size_of::<usize>()
    };
}

const NEW_GLOBAL: usize = slot!(NewGlobalRef);
const DELETE_GLOBAL: usize = slot!(DeleteGlobalRef);
const GET_CHARS: usize = slot!(GetStringChars);
const RELEASE_CHARS: usize = slot!(ReleaseStringChars);
const GET_UTF: usize = slot!(GetStringUTFChars);
const RELEASE_UTF: usize = slot!(ReleaseStringUTFChars);
/// Each is the first of eight, in the order of [`ARRAYS`].
const GET_ELEMENTS: usize = slot!(GetBooleanArrayElements);
const RELEASE_ELEMENTS: usize = slot!(ReleaseBooleanArrayElements);
const ENTER_ARRAY: usize = slot!(GetPrimitiveArrayCritical);
const LEAVE_ARRAY: usize = slot!(ReleasePrimitiveArrayCritical);
const ENTER_STRING: usize = slot!(GetStringCritical);
const LEAVE_STRING: usize = slot!(ReleaseStringCritical);
const NEW_WEAK: usize = slot!(NewWeakGlobalRef);
const DELETE_WEAK: usize = slot!(DeleteWeakGlobalRef);

/// Signatures, and the bytes of an element.
const ARRAYS: [(&[u8], u64); 8] = [
    (b"[Z", 1),
    (b"[B", 1),
    (b"[C", 2),
    (b"[S", 2),
    (b"[I", 4),
    (b"[J", 8),
    (b"[F", 4),
    (b"[D", 8),
];
const STRING: &[u8] = b"Ljava/lang/String;";
/// The modes of a release: write back and keep the copy; free it without writing back.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

/// The JVM copies the table slot by slot, and no entry may be made before its release would be seen.
static ARMED: AtomicBool = AtomicBool::new(false);
static REAL: [AtomicUsize; DELETE_WEAK + 1] = [const { AtomicUsize::new(0) }; _];
/// Another agent may have put its own hook over ours, which then stays in the chain for good.
static IN_CHAIN: [AtomicBool; DELETE_WEAK + 1] = [const { AtomicBool::new(false) }; _];

/// Calls what was in a slot before our hook.
macro_rules! real {
    ($slot:expr, $jni:expr $(, $argument:expr => $type:ty)*; $result:ty) => {{
        type Function = extern "C" fn(Jni $(, $type)*) -> $result;
        // SAFETY: the slot has this signature, and was saved before its hook went in.
        let function = unsafe { std::mem::transmute::<usize, Function>(crate::real_function(&REAL[$slot])) };
        function($jni $(, $argument)*)
    }};
}

pub fn switch(jvmti: Jvmti, on: bool) -> Result<()> {
    macro_rules! arrays {
        ($($index:literal)*) => {[$(
            (GET_ELEMENTS + $index, get_elements::<$index> as *const ()),
            (RELEASE_ELEMENTS + $index, release_elements::<$index> as _),
        )*]};
    }
    let others = [
        (NEW_GLOBAL, new_reference::<NEW_GLOBAL> as *const ()),
        (NEW_WEAK, new_reference::<NEW_WEAK> as _),
        (DELETE_GLOBAL, delete_reference::<DELETE_GLOBAL> as _),
        (DELETE_WEAK, delete_reference::<DELETE_WEAK> as _),
        (GET_CHARS, get_string::<GET_CHARS> as _),
        (GET_UTF, get_string::<GET_UTF> as _),
        (RELEASE_CHARS, release_string::<RELEASE_CHARS> as _),
        (RELEASE_UTF, release_string::<RELEASE_UTF> as _),
        (ENTER_ARRAY, enter_array as _),
        (ENTER_STRING, enter_string as _),
        (LEAVE_ARRAY, leave::<LEAVE_ARRAY> as _),
        (LEAVE_STRING, leave::<LEAVE_STRING> as _),
    ];
    let hooks = others.into_iter().chain(arrays!(0 1 2 3 4 5 6 7));
    ARMED.store(false, SeqCst);
    // SAFETY: each hook has its slot's signature.
    unsafe {
        jvmti.edit_jni_table(|table| {
            for (slot, hook) in hooks.map(|(slot, hook)| (slot, hook as usize)) {
                let (current, real) = (table[slot], REAL[slot].load(SeqCst));
                if on {
                    // Such an agent can also bring back a table from any earlier time.
                    let is_buried = IN_CHAIN[slot].swap(true, SeqCst) && current != real;
                    if current != hook && !is_buried {
                        REAL[slot].store(current, SeqCst);
                        table[slot] = hook;
                    }
                } else if current == hook {
                    table[slot] = real;
                    IN_CHAIN[slot].store(false, SeqCst);
                }
            }
        })
    }?;
    ARMED.store(on, SeqCst);
    Ok(())
}

fn with_ledger<T>(work: impl FnOnce(&Session, &JniLedger) -> Option<T>) -> Option<T> {
    keeping_errno(|| super::ACTIVE.ask(|(session, ledger)| work(session, ledger)))
}

/// As [`with_ledger`], for a new entry. Our own calls make none.
fn entering<T>(work: impl FnOnce(&Session, &JniLedger) -> T) -> Option<T> {
    let wanted = ARMED.load(Relaxed) && !keeping_errno(is_inside);
    wanted.then(|| with_ledger(|session, ledger| Some(work(session, ledger)))).flatten()
}

extern "C" fn new_reference<const SLOT: usize>(jni: Jni, object: Object) -> Object {
    let reference = real!(SLOT, jni, object => Object; Object);
    if reference.handle() != 0 {
        entering(|session, ledger| {
            ledger.reference_made(session, jni, reference, SLOT == NEW_WEAK)
        });
    }
    reference
}

extern "C" fn delete_reference<const SLOT: usize>(jni: Jni, reference: Object) {
    if reference.handle() != 0 {
        let is_ours = keeping_errno(is_inside);
        with_ledger(|_, ledger| {
            ledger.reference_deleted(reference.handle(), SLOT == DELETE_WEAK, is_ours);
            Some(())
        });
    }
    real!(SLOT, jni, reference => Object; ());
}

extern "C" fn get_elements<const TYPE: usize>(jni: Jni, array: Object, is_copy: *mut u8) -> u64 {
    let copy = real!(GET_ELEMENTS + TYPE, jni, array => Object, is_copy => *mut u8; u64);
    if copy != 0 {
        entering(|session, ledger| {
            let (signature, element_bytes) = ARRAYS[TYPE];
            // All empty arrays share one address, which needs no release.
            let bytes = jni.array_length(array) * element_bytes;
            (bytes > 0).then(|| ledger.copy_made(session, jni, copy, signature, bytes));
        });
    }
    copy
}

extern "C" fn release_elements<const TYPE: usize>(jni: Jni, array: Object, copy: u64, mode: i32) {
    if mode != COMMIT {
        with_ledger(|_, ledger| Some(ledger.copies.remove(copy)));
    }
    real!(RELEASE_ELEMENTS + TYPE, jni, array => Object, copy => u64, mode => i32; ());
}

extern "C" fn get_string<const SLOT: usize>(jni: Jni, string: Object, is_copy: *mut u8) -> u64 {
    let copy = real!(SLOT, jni, string => Object, is_copy => *mut u8; u64);
    if copy != 0 {
        entering(|session, ledger| {
            let bytes = match SLOT {
                // SAFETY: the JVM ends the copy with a NUL.
                GET_UTF => 1 + unsafe { libc::strlen(copy as *const _) } as u64,
                _ => utf16_bytes(jni, string),
            };
            ledger.copy_made(session, jni, copy, STRING, bytes);
        });
    }
    copy
}

fn utf16_bytes(jni: Jni, string: Object) -> u64 {
    2 * (1 + jni.string_length(string))
}

extern "C" fn release_string<const SLOT: usize>(jni: Jni, string: Object, copy: u64) {
    with_ledger(|_, ledger| Some(ledger.copies.remove(copy)));
    real!(SLOT, jni, string => Object, copy => u64; ());
}

with_return_address!(enter_array => enter::<ENTER_ARRAY>);
with_return_address!(enter_string => enter::<ENTER_STRING>);

extern "C" fn enter<const SLOT: usize>(
    jni: Jni,
    object: Object,
    is_copy: Option<&mut u8>,
    caller: u64,
) -> u64 {
    let prepared = entering(|session, ledger| {
        // `-Xcheck:jni` hands out copies, whose addresses tell nothing.
        let array = (SLOT == ENTER_ARRAY && !session.vm.checks_jni).then_some(object);
        (session.started, ledger.pins.prepare(session, jni, Address(caller), array))
    });
    let mut copied = 0;
    let is_copy = is_copy.unwrap_or(&mut copied);
    let data = real!(SLOT, jni, object => Object, is_copy => *mut u8; u64);
    let Some((started, prepared)) = prepared else { return data };
    let mut unused = Some(prepared);
    with_ledger(|session, ledger| {
        // From 17 on, the copy of a Latin-1 string holds nothing back.
        let is_copy = SLOT == ENTER_STRING && *is_copy != 0;
        if data != 0 && is_copy && session.vm.java >= 17 && !session.vm.checks_jni {
            ledger.copy_made(session, jni, data, STRING, utf16_bytes(jni, object));
        } else if data != 0 && session.started == started {
            // A stack's id means nothing in the next recording.
            unused = ledger.pins.begin(session, unused.take()?, data);
            ledger.untracked.fetch_add(unused.is_some().into(), Relaxed);
        }
        Some(())
    });
    unused.into_iter().for_each(|open| discard(jni, open));
    data
}

/// A string's release has no mode, and ignores the word in its place.
extern "C" fn leave<const SLOT: usize>(jni: Jni, object: Object, data: u64, mode: i32) {
    let ended = with_ledger(|session, ledger| {
        if SLOT == LEAVE_STRING && ledger.copies.remove(data) {
            return None;
        }
        let (open, pin) = ledger.pins.end(session, jni, data)?;
        let pin = pin.map(|pin| Pin { moved: has_moved(jni, &open, data), ..pin });
        Some((session.started, open, pin))
    });
    real!(SLOT, jni, object => Object, data => u64, mode => i32; ());
    let Some((started, open, pin)) = ended else { return };
    if let Some(pin) = pin {
        with_ledger(|session, ledger| {
            (session.started == started).then(|| ledger.pins.finish(session, jni, &open, pin))
        });
    }
    discard(jni, open);
}

/// A nested section tells where the array is now.
fn has_moved(jni: Jni, open: &Open, data: u64) -> Option<bool> {
    let array = jni.strengthen(open.array.as_ref()?)?;
    let now = real!(ENTER_ARRAY, jni, array => Object, 0 => usize; u64);
    real!(LEAVE_ARRAY, jni, array => Object, now => u64, ABORT => i32; ());
    jni.delete_local(array);
    Some(now != data)
}

fn discard(jni: Jni, open: Open) {
    if open.array.is_some() {
        keeping_errno(|| guarded(|| open.discard(jni)));
    }
}
