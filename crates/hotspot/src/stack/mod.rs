//! Java frames and the objects that they hold.
//!
//! A stack is first cut into physical frames. Each of those then
//! gives its Java frames: one if it is interpreted, and one per inlined call if it is compiled.

mod bytecode;
mod call_site;
mod chunk;
mod compiled;
mod frames;
mod method;
mod oop_map;
mod slot_types;

use std::rc::Rc;
use std::sync::Arc;

use call_site::{CallSite, CodeLayout};
pub(crate) use frames::ThreadStack;
use method::MethodLayout;
pub use method::{Line, Method};
use rustc_hash::FxHashMap;
use tenure_vmstructs::{Address, CodeCache, Frame, FrameKind, Result};

use crate::collector::z::Colour;
use crate::roots::HandleBlocks;
use crate::{Cursor, Heap};

#[derive(Clone)]
pub struct JavaFrame {
    pub method: Arc<Method>,
    pub line: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LocalKind {
    /// A variable or an operand.
    Java,
    /// A JNI local reference, or an argument of a native method.
    Jni,
    /// The frame is synchronized on it.
    Monitor,
    /// The VM holds it for the thread, as it does an exception in flight.
    Internal,
}

/// An object that a thread holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Local {
    /// A position among the thread's frames; past the last, none.
    pub frame: usize,
    pub object: Address,
    pub kind: LocalKind,
    /// The JVM's own maps say that the slot is a reference. Otherwise it only looks like one.
    pub(crate) is_certain: bool,
}

/// The innermost frame first.
#[derive(Default)]
pub(crate) struct Stack {
    pub frames: Vec<JavaFrame>,
    pub locals: Vec<Local>,
    /// A part was scanned for anything that looks like a reference.
    pub is_guessed: bool,
}

/// A frame as the processor sees it.
#[derive(Clone, Copy)]
struct Physical {
    frame: Frame,
    kind: FrameKind,
    colour: Colour,
    /// It is in a chunk where the collector has compressed every reference.
    is_compressed: bool,
    /// It stands at a call or a safepoint, for which the JVM keeps maps.
    is_mapped: bool,
    /// It called `Continuation.enterSpecial`, whose own frame is not listed.
    entered_continuation: bool,
}

/// The parameters of `Continuation.enterSpecial`. Once they are passed, the collector no longer
/// updates them among the caller's operands.
const ENTER_PARAMETERS: u16 = 3;

/// What a frame learns from the one that it called.
#[derive(Default)]
struct Callee {
    /// Operand slots of the caller that now belong to the callee.
    parameters: u16,
    /// Where a stub saved the caller's registers.
    saved: Vec<(oop_map::Place, Address)>,
}

pub(crate) struct StackLayout {
    code_cache: CodeCache,
    code: CodeLayout,
    method: MethodLayout,
    frames: frames::FrameLayout,
    pub handles: HandleBlocks,
}

impl StackLayout {
    pub fn read(heap: &Heap) -> Result<StackLayout> {
        let vm = heap.vm;
        Ok(StackLayout {
            code_cache: CodeCache::read(&vm.reader(), &vm.tables, vm.target.processor())?,
            code: CodeLayout::read(vm)?,
            method: MethodLayout::read(&vm.tables)?,
            frames: frames::FrameLayout::read(&vm.tables, vm.target.processor())?,
            handles: HandleBlocks::read(&vm.tables)?,
        })
    }
}

/// Reads stacks for one thread, and remembers what they have in common.
pub(crate) struct Unwinder<'h> {
    pub cursor: Cursor<'h>,
    layout: &'h StackLayout,
    methods: FxHashMap<Address, Option<Arc<Method>>>,
    call_sites: FxHashMap<Address, Rc<CallSite>>,
    slot_types: FxHashMap<(Address, u32), Option<Rc<[bool]>>>,
}

impl<'h> Unwinder<'h> {
    pub fn new(heap: &'h Heap<'h>, layout: &'h StackLayout) -> Unwinder<'h> {
        let (methods, call_sites, slot_types) = Default::default();
        Unwinder { cursor: heap.cursor(), layout, methods, call_sites, slot_types }
    }

    fn describe(&mut self, frames: &[Physical], stack: &mut Stack) {
        let mut callee = Callee::default();
        for physical in frames {
            if physical.entered_continuation {
                callee = Callee { parameters: ENTER_PARAMETERS, saved: Vec::new() };
            }
            callee = match physical.kind {
                FrameKind::Interpreted => self.interpreted(physical, &callee, stack),
                FrameKind::Compiled(code) => self.compiled(physical, code, &callee, stack),
                FrameKind::Stub(blob) => self.stub(physical, blob, stack),
                FrameKind::Entry => self.entry(physical, stack),
            }
            .unwrap_or_default();
        }
    }

    fn method(&mut self, address: Address) -> Option<Arc<Method>> {
        let read = || self.layout.method.method(self.cursor.heap, &self.cursor.reader, address);
        self.methods.entry(address).or_insert_with(|| read().ok().map(Arc::new)).clone()
    }

    /// The object that a slot of a frame names.
    fn resolve(&self, physical: &Physical, value: u64, is_narrow: bool) -> Address {
        let (references, reader) = (&self.cursor.heap.references, &self.cursor.reader);
        if is_narrow || physical.is_compressed {
            references.narrow(reader, value as u32)
        } else {
            references.on_stack(reader, value, physical.colour)
        }
    }

    /// Notes an object as held by the frame that is added next.
    pub fn hold(&mut self, stack: &mut Stack, object: Address, kind: LocalKind, is_certain: bool) {
        // Compiled code may keep a decoded null, which is the heap's base.
        let is_in_heap = self.cursor.heap.spaces.holding(object).is_some();
        if is_in_heap && (is_certain || self.cursor.is_plausible(object)) {
            stack.locals.push(Local { frame: stack.frames.len(), object, kind, is_certain });
        }
    }

    /// Holds whatever a word could mean: a reference, or two compressed ones.
    fn guess(&mut self, stack: &mut Stack, word: u64, colour: Colour) {
        let (references, reader) = (&self.cursor.heap.references, &self.cursor.reader);
        let narrow = |half: u64| references.narrow(reader, half as u32);
        stack.is_guessed = true;
        for object in [references.on_stack(reader, word, colour), narrow(word), narrow(word >> 32)]
        {
            self.hold(stack, object, LocalKind::Java, false);
        }
    }

    /// Holds the JNI local references in a chain of blocks.
    fn hold_handles(&mut self, stack: &mut Stack, first: Address, colour: Colour) {
        for (_, reference) in self.layout.handles.slots(&self.cursor.reader, first) {
            let object =
                self.cursor.heap.references.on_stack(&self.cursor.reader, reference, colour);
            self.hold(stack, object, LocalKind::Jni, false);
        }
    }
}
