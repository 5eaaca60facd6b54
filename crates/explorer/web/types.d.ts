// The pages' own types, and short names for those of the answers, which answers.d.ts has.

type Id = Api.Id;
/** An integer past 2^53 comes as its digits. */
type Scalar = Api.Scalar | { digits: string };
type Child = Node | string | false | null | undefined | Child[];
type Query = Record<string, string | undefined>;

interface Route { file: number; view: string; query: Query }
interface Embedded { file: ServedFile; has_values: boolean; shortened: boolean; answers: Partial<Api.Answers> }
interface Page<Row> { total: number; offset: number; rows: Row[] }
interface PagerOptions {
  /** A sentence that says what the list leaves out. */
  omitted?: string | false;
  /** Finds the length of a list whose total is unknown, when its last page is asked for. */
  countRows?: () => Promise<number>;
  /** For a list whose rows have numbers of their own. */
  jump?: { label: string; offsetOf: (position: number) => number | Promise<number> };
}
interface Column<Row> { title?: Child; style?: string; cell: (row: Row) => Child }
/** A frame of a heap's thread or of a recording. */
interface StackFrame { function: string; file: string | null; line: number | null; native?: boolean; kind?: string }

type Allocated = Api.Allocated;
type Branch = Api.Branch;
type Brief = Api.Brief;
type ClassChange = Api.ClassChange;
type ClassCount = Api.ClassCount;
type ClassRow = Api.ClassRow;
type GrownHolder = Api.GrownHolder;
type Holding = Api.Holding;
type Leak = Api.Leak;
type Ledger = Api.Ledger;
type Movement = Api.Movement;
type Origin = Pick<Api.AllocationSite, "frame" | "stack">;
type Path = Api.Path;
type Picture = Api.Picture;
type Pin = Api.PinSite;
type Recorded = Api.RecordingReport;
type Referrer = Api.Referrer;
type Rows = Api.RowsAnswer;
type ServedFile = Api.ServedFile;
type Share = Api.Share;
type Shown = Api.Shown;
type Step = Api.Step;
type Summary = Api.Summary;
type Suspect = Api.Suspect;
type Thread = Api.Thread;
type Tile = Api.Tile;
type Unrooted = Api.Unrooted;
type Waste = Api.Waste;
type WasteKind = Exclude<keyof Waste, "repeated_strings">;
type Why = Api.Why;
