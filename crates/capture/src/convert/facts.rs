//! Gathers what HPROF has no record for.

use tenure_hotspot::{Cursor, Heap, LockOwners, Shape, Thread, Vm, Wait};
use tenure_hprof::Type;
use tenure_hprof::facts::{Crash, Facts, Layout, Lock, ThreadState};

use super::{Options, id, names};

/// Past this many, a state is kept only for a thread that needs another to go on.
const MAX_STATES: usize = 20_000;

struct Noted {
    state: ThreadState,
    os_thread: Option<u32>,
    wait: Option<Wait>,
}

pub struct ThreadStates<'h> {
    cursor: Cursor<'h>,
    noted: Vec<Noted>,
    owners: LockOwners,
    is_guessed: bool,
}

impl<'h> ThreadStates<'h> {
    pub fn new(heap: &'h Heap<'h>) -> ThreadStates<'h> {
        ThreadStates {
            cursor: heap.cursor(),
            noted: Vec::new(),
            owners: LockOwners::default(),
            is_guessed: false,
        }
    }

    pub fn add(&mut self, thread: &Thread) {
        self.owners.note(thread);
        self.is_guessed |= thread.is_guessed;
        let is_blocked = thread.waits_for.is_some_and(|wait| wait.needs_owner());
        if self.noted.len() >= MAX_STATES && thread.os_thread.is_none() && !is_blocked {
            return;
        }
        let waiting_for = thread.waits_for.and_then(|wait| {
            let class = names::source_form(self.cursor.object(wait.object)?.class);
            Some(Lock { id: id(wait.object), class, owner: None })
        });
        let (name, state) = (thread.name.clone(), thread.state.to_owned());
        let state = ThreadState { id: id(thread.object), name, state, waiting_for };
        self.noted.push(Noted { state, os_thread: thread.os_thread, wait: thread.waits_for });
    }

    fn name_of(&self, os_thread: u32) -> String {
        let noted = self.noted.iter().find(|noted| noted.os_thread == Some(os_thread));
        noted.map_or_else(|| format!("native thread {os_thread}"), |noted| noted.state.name.clone())
    }

    fn with_owners(self) -> Vec<ThreadState> {
        let finish = |Noted { mut state, wait, .. }| {
            if let Some((lock, wait)) = state.waiting_for.as_mut().zip(wait) {
                lock.owner = self.owners.of(&wait).map(id);
            }
            state
        };
        self.noted.into_iter().map(finish).collect()
    }
}

pub fn gather(
    vm: &Vm,
    heap: &Heap,
    options: &Options,
    threads: ThreadStates,
    partial: &[String],
) -> Facts {
    let layout = heap.layout();
    let classes = || heap.classes().iter();
    let bytes = classes().find(|class| class.shape == Shape::PrimitiveArray(Type::Byte as u8));
    let instances = classes().filter(|class| !class.is_array());
    let mut facts = Facts {
        jvm_version: Some(vm.version().to_owned()),
        collector: Some(vm.collector().to_owned()),
        // A `-D` or an agent's options may have a password, which no dump need add to its own.
        jvm_flags: vm
            .arguments()
            .ok()
            .map(|all| all.into_iter().filter(|it| it.starts_with("-X")).collect()),
        method: Some(options.method.clone()),
        layout: bytes.map(|bytes| Layout {
            header: layout.header,
            reference: layout.reference,
            alignment: layout.alignment,
            array_base: bytes.base_size,
        }),
        instance_sizes: instances.map(|class| (id(class.mirror), class.base_size)).collect(),
        partial: [&options.partial, partial].concat(),
        class_object_fields: true,
        roots_guessed: threads.is_guessed,
        crash: (options.crash.clone())
            .map(|(signal, thread)| Crash { signal, thread: Some(threads.name_of(thread)) }),
        threads: threads.with_owners(),
        ..Facts::default()
    };
    if options.redact {
        crate::redact::facts(&mut facts);
    }
    facts
}
