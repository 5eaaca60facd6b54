//! The records. Tags and the order of fields are the format: only ever add to them.

use std::time::Duration;

use crate::field::Field;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                self.0.put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                u64::take(input).map(Self)
            }
        }
    )*};
}

ids! {
    ModuleId, FrameId, StackId, ClassId, ThreadId,
    /// Rises with time.
    SampleId,
    /// A sampled block of native memory.
    BlockId,
    /// An object whose address is followed.
    WatchId
}

/// What native code holds until it gives it back. A later release may add kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HoldKind(u32);

impl HoldKind {
    pub const GLOBAL_REF: HoldKind = HoldKind(0);
    pub const WEAK_GLOBAL_REF: HoldKind = HoldKind(1);
    /// From `Get…ArrayElements`, `GetStringChars` or `GetStringUTFChars`.
    pub const COPY: HoldKind = HoldKind(2);
}

impl Field for HoldKind {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u32::take(input).map(Self)
    }
}

macro_rules! structure {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::take(input)?,)* })
            }
        }
    };
}

macro_rules! records {
    ($($(#[$doc:meta])* $tag:literal $name:ident $fields:tt)*) => {
        $(structure! { $(#[$doc])* $name $fields })*

        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Record {
            $($name($name),)*
            /// Written by a later release.
            Unknown { tag: u8, body: Vec<u8> },
        }

        $(impl From<$name> for Record {
            fn from(record: $name) -> Record {
                Record::$name(record)
            }
        })*

        impl Record {
            fn put_body(&self, out: &mut Vec<u8>) -> u8 {
                match self {
                    $(Record::$name(record) => {
                        record.put(out);
                        $tag
                    })*
                    Record::Unknown { tag, body } => {
                        out.extend(body);
                        *tag
                    }
                }
            }

            /// Bytes past the known fields belong to a later release.
            pub(crate) fn parse(tag: u8, mut body: &[u8]) -> Option<Record> {
                match tag {
                    // What a file system leaves after a crash.
                    0 => None,
                    $($tag => $name::take(&mut body).map(Record::$name),)*
                    _ => Some(Record::Unknown { tag, body: body.to_vec() }),
                }
            }
        }
    };
}

records! {
    /// The first record. All other times count from `started`.
    1 Start {
        /// Since the Unix epoch.
        started: Duration,
        /// Where this file begins: later than zero after a rotation.
        from: Duration,
        pid: u32,
        /// The feature release: 8, 11 and so on.
        java: u32,
        vm: String,
        collector: String,
        interval: u64,
        live: bool,
    }
    /// The last record. A file without one was cut.
    2 End { at: Duration, }
    /// Why the agent would not start, or had to stop.
    3 Failure { message: String, }
    /// Samples lost since the previous record of this kind.
    4 Dropped { samples: u64, }
    /// An ELF file in the JVM.
    5 Module {
        id: ModuleId,
        path: String,
        /// In hex; empty when the file has none.
        build_id: String,
        /// What the loader added to the file's addresses.
        bias: u64,
    }
    6 JavaFrame {
        id: FrameId,
        /// In the JVM's form: `java/util/Map$Entry`.
        class: String,
        method: String,
        file: Option<String>,
        line: Option<u32>,
    }
    7 NativeFrame {
        id: FrameId,
        module: ModuleId,
        /// Inside the call instruction, as the ELF file counts addresses.
        address: u64,
    }
    /// Stands for frames that are missing.
    8 GapFrame { id: FrameId, reason: String, }
    /// What a native frame means, outermost function first. The command line adds these.
    9 Symbols { frame: FrameId, functions: Vec<Function>, }
    /// Outermost frame first.
    10 Stack { id: StackId, frames: Vec<FrameId>, }
    11 Class {
        id: ClassId,
        /// A JVM type signature: `[B`, `Ljava/lang/String;`.
        signature: String,
    }
    12 Thread {
        id: ThreadId,
        name: String,
        /// The kernel's id; none for a virtual thread.
        tid: Option<u32>,
    }
    13 Allocation {
        id: SampleId,
        at: Duration,
        thread: ThreadId,
        class: ClassId,
        stack: StackId,
        size: u64,
        /// The allocated bytes that this sample stands for.
        weight: u64,
        in_tlab: Option<bool>,
    }
    /// The collector took a sampled object.
    14 Freed { sample: SampleId, }
    /// Every sample up to this one has faced a collection: those not freed have survived.
    15 Swept { through: SampleId, }
    /// The collector stopped the application.
    16 Pause {
        at: Duration,
        length: Duration,
        cause: Option<String>,
        /// Bytes of heap.
        used_after: Option<u64>,
    }
    /// What is recorded. Without this record, `alloc` alone.
    17 Events { alloc: bool, nativemem: bool, jni: bool, }
    /// A limit of this recording that its reader should know.
    18 Note { message: String, }
    19 NativeAllocation {
        id: BlockId,
        at: Duration,
        thread: ThreadId,
        stack: StackId,
        /// `malloc`, `mmap` and so on.
        function: String,
        size: u64,
        /// The allocated bytes that this sample stands for.
        weight: u64,
    }
    20 NativeFreed {
        block: BlockId,
        /// The bytes that stay mapped, where only a part was unmapped.
        left: u64,
    }
    /// Changes to the JNI ledger since the previous record for this kind, stack and class.
    21 Held {
        kind: HoldKind,
        stack: StackId,
        class: ClassId,
        made: u64,
        released: u64,
        /// Of copies.
        bytes_made: u64,
        bytes_released: u64,
    }
    /// The global references to a class's instances that were there when the recording began.
    22 OlderReferences { class: ClassId, count: u64, }
    /// Totals since the recording began.
    23 LedgerTotals {
        /// Deletions of global references that the ledger did not have.
        older_deleted: u64,
        /// References and copies that it had no room for.
        untracked: u64,
    }
    /// A critical section of a millisecond or more. A later one with the same `at` and `holder` replaces it.
    24 Pin {
        at: Duration,
        /// The address of the thread's `JNIEnv`.
        holder: u64,
        thread: ThreadId,
        stack: StackId,
        length: Duration,
        /// How long the release took, which may run a collection. None while it is held.
        release: Option<Duration>,
        /// Those that began while it was held.
        collections: u64,
        /// Whether the array was elsewhere at the release; none where that cannot be told.
        moved: Option<bool>,
    }
    /// Shorter critical sections since the previous record for this stack.
    25 BriefPins { stack: StackId, count: u64, total: Duration, longest: Duration, }
    /// An object under a global reference. A later record with the same `id` replaces it.
    26 Moves { id: WatchId, stack: StackId, class: ClassId, collections: u64, moves: u64, }
    /// How the samples of the Java heap are chosen.
    27 Sampler {
        /// Whether an object's chance depends on its size alone. If not, a Note says why.
        is_unbiased: bool,
    }
}

structure! {
    /// A native function, and the place in it.
    Function { name: String, file: Option<String>, line: Option<u32>, }
}

impl Record {
    /// Appends the tag, the length and the body.
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend([0, 0]);
        out[start] = self.put_body(out);
        match out.len() - start - 2 {
            length @ ..0x80 => out[start + 1] = length as u8,
            length => {
                let mut prefix = Vec::new();
                (length as u64).put(&mut prefix);
                out.splice(start + 1..start + 2, prefix);
            }
        }
    }
}
