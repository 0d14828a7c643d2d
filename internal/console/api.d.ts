// What the console reads of the admin API's replies. docs/api.md describes them.

type State = "starting" | "running" | "waiting" | "paused" | "draining" | "idle" | "standby" | "ended";
type Values = Record<string, unknown>;
type Children = import("preact").ComponentChildren;
type Picture = import("lucide").IconNode;

interface Session { read_only: boolean; key?: string }

interface Envelope {
  headers?: Values; properties?: Values; vendor?: Values; target_vendor?: Values;
  body?: unknown; body_base64?: string; error?: unknown;
}

interface NodeStatus {
  id: string; kind: string; endpoint?: string; connection?: string; state?: State; reason?: string;
  in: number; out: number; dropped: number; failed: number; retried: number; routed?: number[];
  waiting: number; reconnects: number; last_error?: string; cannot_redeliver?: boolean; notices?: Record<string, number>;
}

interface Flow {
  name: string; file: string; state: State; reason?: string; delivery: string; loaded_at: string;
  in_flight: number; reloads: number; dead_letters: number; nodes: NodeStatus[];
}

interface Problem {
  file: string; line: number; column: number; message: string; hint?: string; source?: string; caret?: number;
  uses?: { template: string; file: string; line: number }[];
}

interface Overview { flows: Flow[]; problems: Problem[]; stranded: Record<string, number> | null; dead_letters: number; store_problem?: string }
interface GraphNode { id: string; kind: string; settings?: unknown; on_error?: string }
interface Edge { from: string; to: string; route: number; error?: boolean }
interface FlowGraph { nodes: GraphNode[]; edges: Edge[] }
interface FlowDetail extends Flow { description?: string; graph: FlowGraph; problems: Problem[] }

interface Subscription { flow: string; node: string; endpoint: string; durable: string; state: State }
interface Connection {
  name: string; connector: string; servers: string[]; state: State; reason?: string; flows: string[]; subscriptions: Subscription[];
}

interface Visit {
  node: string; result: "passed" | "dropped" | "failed" | "delivered" | "already-delivered";
  before: Envelope; after?: Envelope; destination?: string; error?: string; then?: string;
}
interface TapEvent { time: string; visit?: Visit; untested?: string }

interface JobProgress {
  examined: number; succeeded: number; failed: number; untested?: number; untested_reason?: string;
  requeued?: number; remaining?: number; waiting?: string; failure?: { id: string; error: string };
}
interface Found<T> { item?: T; progress?: JobProgress }

interface Letter {
  id: number; time: string; flow: string; source: string; node: string; cause: string; attempts: number;
  delivered?: unknown[]; preview?: string; message?: Envelope;
}
interface Group { flow: string; node: string; cause: string; count: number; latest: string }
interface DeadPage { letters: Letter[]; next?: number; groups: Group[]; total: number; search?: JobProgress }
interface LetterChoice { ids?: number[]; flow?: string; node?: string; cause?: string; where?: string; all?: boolean; up_to?: number }
interface Preview { id: number; visits: Visit[] | null }

interface AuditRecord { id: number; time: string; actor: string; action: string; flow?: string; detail?: string }
interface Queued { message: Envelope; error?: string }
interface Trial { problems?: Problem[]; before?: Envelope; after?: Envelope; error?: string }

// TypeScript does not yet know how JSON keeps a number's digits.
interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): any;
  rawJSON(text: string): object;
  isRawJSON(value: unknown): boolean;
}
