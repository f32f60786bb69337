import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Tracer from "effect/Tracer"
import { SetupError } from "../../schema/ModelError.js"
import { addSpend, noSpend, type Totals } from "../../schema/spend/spend.js"
import { ModelAdapter } from "../../services/ModelAdapter.js"
import type { AgentCheckpoint, Sink } from "../agent/run/checkpoint.js"
import { execute } from "../agent/run/loop.js"
import { type AgentConfig, makePlan } from "../agent/run/plan.js"
import { progressOf } from "../agent/run/result.js"
import type { RunHooks } from "../agent/run/run.js"
import { type State, totalsOf } from "../agent/run/state.js"
import type { Progress } from "../agent/RunError.js"
import { checkName, type MemoryOptions } from "./options.js"
import { failedWith, type Outcome, outcomeFormat, requestFormat } from "./records.js"
import { reopeningUntilCancelled } from "./reopen.js"
import { currentRound, endRound, type Round } from "./rounds.js"
import { makeSteps } from "./steps.js"
import type { Journal, StoredRun, Worker } from "./store.js"

const DEFAULT_RETRIES = 5

const byName = (agents: ReadonlyArray<AgentConfig>): Effect.Effect<ReadonlyMap<string, AgentConfig>, SetupError> =>
  Effect.reduce(agents, new Map<string, AgentConfig>(), (named, agent, at) =>
    Effect.gen(function* () {
      const name = yield* checkName(agent.name, `options.agents[${at}].name`)
      if (named.has(name)) return yield* new SetupError({ message: `Two agents are named "${name}". Rename one.` })
      yield* makePlan(agent, {})
      return named.set(name, agent)
    })
  )

/** Gives the run's outcome, or `undefined` once its next suspension is stored. */
const runRound = (
  agent: AgentConfig,
  { runId, request }: StoredRun,
  round: Round | undefined,
  journal: Journal,
  retries: number
): Effect.Effect<Outcome | undefined, never, ModelAdapter> =>
  Effect.gen(function* () {
    const { perform, end } = yield* makeSteps(journal, yield* ModelAdapter, retries)
    let state: State | undefined = round?.checkpoint
    let reached: Progress | undefined
    // Steps are still charged after the loop has failed, so the totals in its error may be short.
    let totals: Totals = totalsOf(state ?? noSpend)
    const hooks: RunHooks = {
      perform,
      onSpend: (spend) => void (totals = addSpend(totals, spend)),
      // Only these say which calls had begun when the run was cancelled or died.
      onSideEffects: (progress) => void (reached = progress)
    }
    const onCheckpoint: Sink = (checkpoint) => Effect.sync(() => (state = checkpoint))
    const toolsets =
      round || journal.isReplay ? agent.toolsets?.map((one) => reopeningUntilCancelled(one, journal)) : agent.toolsets
    const exit = yield* requestFormat.readOrWait(request).pipe(
      Effect.flatMap(({ prompt, options }) => {
        const given = { ...options, runId, onCheckpoint, decisions: round?.decisions }
        return execute({ ...agent, toolsets }, round?.checkpoint ?? prompt, given, hooks)
      }),
      Effect.map((): Outcome => ({ state: state! })),
      Effect.tapError((error) => Effect.sync(() => "runId" in error && (reached = error))),
      Effect.catchTag("RunSuspended", ({ checkpoint }) => Effect.as(endRound(journal, round, checkpoint), undefined)),
      Effect.exit
    )
    if (Exit.isSuccess(exit)) return exit.value
    const failure = yield* end(exit.cause)
    const { messages = [], transcript = [] } = reached ?? (state && progressOf(state)) ?? {}
    return failedWith(failure, { runId, messages, transcript, ...totals })
  }).pipe(Effect.scoped)

/** A child agent that waits has begun, so its call may have had effects. */
const cancelledAt = (checkpoint: AgentCheckpoint): Outcome =>
  failedWith({ cancelled: true }, progressOf(checkpoint, new Set(checkpoint.children?.map(({ at }) => at))))

/** Gives `None` if the run has to wait for a decision. */
const runRounds = (
  agent: AgentConfig,
  run: StoredRun,
  journal: Journal,
  retries: number
): Effect.Effect<Option.Option<Outcome>, never, ModelAdapter> =>
  Effect.gen(function* () {
    for (;;) {
      const round = yield* currentRound(journal)
      if (round !== undefined && round.decisions === undefined)
        return (yield* journal.isCancelled) ? Option.some(cancelledAt(round.checkpoint)) : Option.none()
      const outcome = yield* runRound(agent, run, round, journal, retries)
      if (outcome !== undefined) return Option.some(outcome)
    }
  }).pipe(
    Effect.catchAll((error) =>
      Effect.succeedSome({ failure: { error }, progress: { runId: run.runId, ...noSpend, messages: [] } })
    )
  )

/** Runs see the services that the layer was given and no others, whoever starts them and whatever stores them. */
export const makeWorker = ({
  agents,
  retries = DEFAULT_RETRIES
}: MemoryOptions<AgentConfig>): Effect.Effect<Worker, SetupError, ModelAdapter> =>
  Effect.gen(function* () {
    const named = yield* byName(agents)
    const services = Context.omit(Tracer.ParentSpan)(yield* Effect.context<ModelAdapter>())
    return {
      agents: [...named.keys()],
      work: (run, journal) =>
        runRounds(named.get(run.agent)!, run, journal, retries).pipe(
          Effect.flatMap(Effect.transposeMapOption(outcomeFormat.write)),
          Effect.orDie,
          Effect.mapInputContext((_: Context.Context<never>) => services)
        )
    }
  })
