// The JSON of crates/analysis, as far as the pages read it.

type Id = string;
/** An integer past 2^53 comes as its digits. */
type Scalar = string | number | boolean | { digits: string };
type Child = Node | string | false | null | undefined | Child[];
type Query = Record<string, string | undefined>;

interface Route { file: number; view: string; query: Query }
interface ServedFile { name: string; kind: "heap" | "recording" | "log"; partial: boolean; warnings: string[]; recorded?: string[] }
interface Embedded { file: ServedFile; has_values: boolean; shortened: boolean; answers: Partial<Answers> }
interface Stage { phase: string; done: number; total: number }
interface Page<Row> { total: number; offset: number; rows: Row[] }
interface Column<Row> { title?: Child; style?: string; cell: (row: Row) => Child }

interface Brief { id: Id; class: string; shallow: number; retained: number; value?: Scalar; size?: number; length?: number }
interface ClassAmount { name: string; count: number; shallow: number }
interface StackFrame { function: string; file: string | null; line: number | null; native?: boolean; kind?: string }
interface Step { id: Id; class: string; via: string; static?: boolean; repeat?: number }
interface Origin { frame: StackFrame | null; stack: StackFrame[] }
interface Allocated {
  samples: number; interval: number; older_share: number; unattributed_share: number; margin: number; approximate: boolean;
  sites: (Origin & { bytes: number; samples: number; class: string })[];
}
interface Path { root: { kind: string; inferred?: string; thread?: string; frame?: StackFrame; created_by?: (Origin & { references: number })[] }; steps: Step[] }
interface Entry { key?: Brief | null; value: Brief | null }

interface Summary {
  objects: number; classes: number; threads: number; dumped_at_unix_ms: number; like_mat: boolean;
  reachable_objects: number; reachable_total: number;
  unreachable_objects: number; unreachable_bytes: number;
  soft_bytes: number; weak_bytes: number; finalizer_bytes: number; phantom_bytes: number;
  direct_buffers: number; direct_buffer_bytes: number;
  jvm_version: string | null; collector: string | null;
}
interface Suspect {
  id: Id; class: string; kind: string; retained: number; path: Path;
  collection: Brief | null; samples: Entry[]; contents: ClassAmount[]; allocated?: Allocated;
}
interface Thread {
  id: Id; name: string; retained: number; thread_locals: number; state: string | null; out_of_memory: boolean;
  waiting_for: { id: Id; class: string; owner: Id | null } | null;
  frames: (StackFrame & { retained: number; locals: Brief[] })[]; locals: Brief[];
}
interface Unrooted { largest: Brief; count: number; bytes: number; contents: ClassAmount[] }
interface Overview {
  unrooted: Unrooted | null;
  summary: Summary; crash: { signal: string; thread: string | null } | null; out_of_memory: Thread | null;
  suspects: Suspect[]; more_suspects: number; sentences: [string, string[]][]; largest_objects: Brief[]; largest_classes: ClassAmount[];
}
interface ClassRow extends ClassAmount { loader: Id; classes: number; retained: number | null }
interface Instances {
  shallow: number; superclasses: string[]; instances: Page<Brief>;
  copies: Page<{ id: Id; loader: Id; loader_class: string }>;
}
interface Tile { depth: number; id: Id | null; class: string; via: string | null; bytes: number; objects: number }
interface Picture { retained: number; ancestors: Brief[]; tiles: Tile[] }
interface Dominated extends Brief { retained_objects: number; via: string | null; allocated?: Allocated }
interface Shown extends Brief {
  loader: Id; retained_objects: number; reachable: boolean; roots: string[]; referrer_count: number;
  fields: { name: string; value: Scalar | null; object?: Brief }[];
  elements_by_class?: ClassAmount[]; dominator: Brief | null; path: Path | null; allocated?: Allocated;
}
interface Member extends Entry { index: number; primitive?: Scalar }
interface Referrer extends Brief { via: string; strength: string; reachable: boolean }
interface Why {
  objects: number; examined: number; paths: (Path & { count: number; retained: number })[];
  more_paths: number; more_instances?: { count: number; bytes: number };
}
interface WasteCategory { count: number; bytes: number; holders: { field: string; count: number; bytes: number }[] }
type WasteKind = "duplicate_strings" | "duplicate_arrays" | "empty_collections" | "sparse_collections" | "boxed_numbers" | "direct_buffers";
type Waste = Record<WasteKind, WasteCategory | null> & { repeated_strings: { value: string; count: number; bytes: number }[] };
interface ClassChange { name: string; count_after: number; count_delta: number; shallow_after: number; shallow_delta: number }
interface GrownHolder {
  field: string; id: Id; class: string; path: Path; added: ClassChange[];
  retained_before: number; retained_after: number; retained_delta: number; own_delta: number; includes: string[];
  length_before: number | null; length_after: number | null;
}
interface Diff { old: Summary; new: Summary; objects_delta: number; holders: GrownHolder[]; classes: ClassChange[] }
interface Rows { columns: string[]; rows: (Scalar | null)[][]; truncated: boolean; warnings: string[] }

interface Share { name: string; bytes: number; samples: number }
interface ClassCount { name: string; count: number }
interface Holding { count: number; made: number; weak: boolean; bytes?: number; classes: ClassCount[]; stack: StackFrame[] }
interface Pin { held_ms: number; total_ms: number; count: number; still_held: number; collections_delayed: number; stack: StackFrame[] }
interface Movement { held_by: string; class: string | null; collections: number; moves: number; stack: StackFrame[] }
interface Ledger {
  global_ref_count: number; weak_ref_count: number; global_refs: Holding[]; copy_bytes: number; copies: Holding[]; pins: Pin[]; moves: Movement[];
  older_refs: { count: number; deleted: number; classes: ClassCount[] };
}
interface Leak { bytes: number; blocks: number; samples: number; function: string; oldest_s: number; newest_s: number; stack: StackFrame[] }
interface NativeMemory { allocated_bytes: number; unfreed_bytes: number; samples: number; leaks: Leak[]; callers: Share[] }
interface Recorded {
  recording: { pid: number; vm: string; collector: string; seconds: number };
  alloc: {
    live: boolean; bytes: number; samples: number; classes: Share[]; threads: Share[];
    sites: { class: string; bytes: number; samples: number; stack: StackFrame[] }[];
  };
  native: NativeMemory; jni: Ledger;
  gc: { pauses: number; total_ms: number; longest_ms: number };
}

interface Answers {
  overview: Overview; classes: Page<ClassRow>; instances: Instances; picture: Picture; dominated: Page<Dominated>;
  object: Shown; members: Page<Member>; referrers: Page<Referrer>; paths: Why; threads: Page<Thread>;
  waste: Waste; diff: Diff; sql: Rows; recording: Recorded;
}
