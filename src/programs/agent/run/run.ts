import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { ExtensionError, SetupError } from "../../../schema/ModelError.js"
import type { Diagnostic } from "../../../schema/ModelResponse.js"
import { addSpend, ownerOf, type Spend } from "../../../schema/spend/spend.js"
import { buildOnce } from "../../../services/internal/buildOnce.js"
import { withSpendScope } from "../../../services/internal/scopedCall.js"
import type { ModelAdapter, Service } from "../../../services/ModelAdapter.js"
import { inSpendScope, type SpendListener } from "../../../services/spendScope.js"
import type { Reason } from "../RunError.js"
import { type Listing, makeLister } from "../tools/listing.js"
import type { Toolset } from "../tools/toolset.js"
import type { AgentCheckpoint, Child, ChildCall } from "./checkpoint.js"
import type { Limits } from "./config.js"
import type { StepEvent } from "./events.js"
import { payersOf } from "./limits.js"
import type { Plan } from "./plan.js"
import { Reopen } from "./reopen.js"
import { interrupted, type Node, pendingCalls, type Progress, type State } from "./state.js"

/** Work that a replayed run must not repeat, such as a model request, a tool call or a compaction. */
export interface Step<A, I> {
  /** Unique in its run, and the same whenever the run is replayed. */
  readonly name: string
  /** Encodes the result as JSON. */
  readonly result: Schema.Schema<A, I>
  readonly work: Effect.Effect<A, Reason, ModelAdapter>
  /** Adds an attempt's spend to the run's totals. */
  readonly charge: (spend: Spend) => void
}

/** How streams, sessions and durable runs extend the loop. */
export interface RunHooks {
  /** If set, the model's replies are streamed. */
  readonly emit?: ((events: Array<StepEvent>) => Effect.Effect<unknown>) | undefined
  /** The history is sent again in later runs, so it is cached, and measured against the model's context window. */
  readonly isSession?: boolean | undefined
  /** Called for each spend as it happens, even in a run that is then interrupted. */
  readonly onSpend?: ((spend: Spend) => void) | undefined
  /** Called when the run ends in any way, if a call has started, been held back or been denied. */
  readonly onSideEffects?: ((progress: Progress, leftWaiting: AgentCheckpoint | undefined) => void) | undefined
  /** Runs a step with its own model, or replays the result recorded under its name. It charges the run either way. */
  readonly perform?: (<A, I>(step: Step<A, I>) => Effect.Effect<A, Reason>) | undefined
}

/** A run's starting point, from a prompt or from a checkpoint. */
export interface Start {
  readonly state: State
  readonly node: Node
  /** At `node`, the sink is called and may suspend the run, is only notified of decisions, or is skipped. */
  readonly sink: "call" | "notify" | "skip"
  readonly suspendReason?: string | undefined
  readonly approved?: ReadonlyArray<number> | undefined
  readonly children?: ReadonlyArray<Child> | undefined
  readonly childCalls?: ReadonlyArray<ChildCall> | undefined
  /** The calls that this run's `decisions` have denied. */
  readonly denials?: ReadonlyArray<StepEvent> | undefined
  /** The number of the first checkpoint. */
  readonly sequence: number
  readonly metadata: JsonObject | undefined
  readonly limits: Limits | undefined
}

/** One run in progress. */
export class Run {
  state: State
  /** Charges the run for every attempt. */
  readonly model: Service
  /** The accepted output, which need not be JSON and so is no part of the state. */
  output: { readonly value: unknown } | undefined
  /** If set, the run suspends before it moves past the latest reply. */
  suspendReason: string | undefined
  /** After a suspension, only the latest reply's calls at these indexes may run. */
  approved: ReadonlyArray<number> | undefined
  /** The child agents of the latest reply that have been suspended, and have not ended since. */
  children: ReadonlyArray<Child>
  tools: Listing = { definitions: [], owners: new Map() }
  /** Brings `tools` up to date. */
  listTools: Effect.Effect<void, SetupError | ExtensionError> = Effect.void
  /** Whether this process has held a call back for a person, or denied one. */
  hasScreened = false
  /** For each step, the indexes of the calls that this process has started. */
  private readonly startedCalls = new Map<number, Set<number>>()
  private readonly seenDiagnostics: Set<string>
  private readonly listener: SpendListener
  /** A step that is not replayed reports each attempt twice: as it ends, and from the step's record. */
  private readonly charged = new Set<string>()
  private memoMap: Layer.MemoMap | undefined
  private readonly built = new Map<object, unknown>()

  constructor(
    readonly plan: Plan,
    readonly start: Start,
    model: Service,
    readonly hooks: RunHooks,
    private readonly scope: Scope.Scope
  ) {
    this.state = start.state
    this.suspendReason = start.suspendReason
    this.approved = start.approved
    this.children = start.children ?? []
    this.listener = {
      payers: payersOf(plan.limits, () => this.state),
      owner: ownerOf({ ...start.state, agentName: plan.name }),
      metadata: start.metadata,
      onSpend: (spend) => this.charge(spend)
    }
    this.model = withSpendScope(model, [this.listener])
    this.seenDiagnostics = new Set(start.state.diagnostics.map(({ message }) => message))
  }

  update(change: Partial<State>): void {
    this.state = { ...this.state, ...change }
  }

  addDiagnostics(diagnostics: ReadonlyArray<Diagnostic>): void {
    const fresh = diagnostics.filter(
      ({ message }) => !this.seenDiagnostics.has(message) && this.seenDiagnostics.add(message)
    )
    if (fresh.length > 0) this.update({ diagnostics: [...this.state.diagnostics, ...fresh] })
  }

  /** The type of the run has already made the caller provide what the toolsets require. */
  get openTools(): Effect.Effect<void, SetupError | ExtensionError> {
    const opening = Effect.flatMap(Reopen, (reopen) =>
      Effect.forEach(this.plan.toolsets, (toolset) => {
        const { open } = this.start.approved ? reopen.toolset(toolset) : toolset
        return Scope.extend(open as Toolset["open"], this.scope)
      })
    )
    return Effect.flatMap(
      opening,
      (toolsets) => (this.listTools = Effect.map(makeLister(toolsets, this.plan), (tools) => void (this.tools = tools)))
    )
  }

  /** The indexes of the latest reply's calls that have no decision. */
  get waiting(): ReadonlyArray<number> {
    return pendingCalls(this.state).flatMap(({ at }) => (this.approved?.includes(at) === false ? at : []))
  }

  /** Keeps a call of the latest reply from running until it has a decision. The others go on. */
  holdBack(at: number): void {
    this.approved = (this.approved ?? pendingCalls(this.state).map(({ at }) => at)).filter((other) => other !== at)
    this.hasScreened = true
    this.suspendReason ??= "A tool call needs approval."
  }

  setChild(at: number, checkpoint: AgentCheckpoint | undefined): void {
    const others = this.children.filter((child) => child.at !== at)
    this.children = checkpoint ? [...others, { at, checkpoint }].sort((a, b) => a.at - b.at) : others
  }

  /** Builds `layer` once, for as long as the run lasts. One that failed is tried again. */
  build<A, E, R>(layer: Layer.Layer<A, E, R>): Effect.Effect<Context.Context<A>, E, R> {
    return Effect.gen(this, function* () {
      const built = this.built.get(layer) as Context.Context<A> | undefined
      if (built !== undefined) return built
      const memoMap = (this.memoMap ??= yield* Layer.makeMemoMap)
      const context = yield* buildOnce(layer, memoMap, this.scope).pipe(
        // A memo map remembers failures too.
        Effect.onError(() => Effect.sync(() => (this.memoMap = undefined)))
      )
      this.built.set(layer, context)
      return context
    })
  }

  markStarted(at: number): void {
    const { runStep } = this.state
    this.startedCalls.set(runStep, (this.startedCalls.get(runStep) ?? new Set<number>()).add(at))
  }

  /** The latest reply's calls that this process has started. */
  get started(): Set<number> | undefined {
    return this.startedCalls.get(this.state.runStep)
  }

  get hasSideEffects(): boolean {
    return this.hasScreened || [...this.startedCalls.values()].some(({ size }) => size > 0)
  }

  /** Answers the calls that were cut off, so that they do not run again when the others get their decisions. */
  abandonStarted(): void {
    const { started, waiting } = this
    for (const { call, at } of pendingCalls(this.state)) {
      if (!started?.has(at) || waiting.includes(at)) continue
      this.update({ returns: this.state.returns.with(at, interrupted(call)) })
      this.setChild(at, undefined)
    }
  }

  emit(event: StepEvent): Effect.Effect<unknown> {
    return this.hooks.emit?.([event]) ?? Effect.void
  }

  step<A, I>(name: string, result: Schema.Schema<A, I>, work: Step<A, I>["work"]): Step<A, I>["work"] {
    const charge = (spend: Spend): void => this.charge(spend)
    return this.hooks.perform?.({ name, result, work: this.inScope(work), charge }) ?? work
  }

  /** Charges the run for the attempts that `work` makes on any model. */
  inScope<A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return inSpendScope(work, [this.listener])
  }

  private charge(spend: Spend): void {
    if (spend.id !== undefined && this.charged.size === this.charged.add(spend.id).size) return
    this.update(addSpend(this.state, spend))
    this.hooks.onSpend?.(spend)
  }
}
