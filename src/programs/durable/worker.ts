import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Tracer from "effect/Tracer"
import { checker } from "../../schema/internal/decodeInput.js"
import { SetupError } from "../../schema/ModelError.js"
import { addSpend, noSpend, type Spend, type Totals } from "../../schema/spend/spend.js"
import { ModelAdapter } from "../../services/ModelAdapter.js"
import type { AgentCheckpoint } from "../agent/AgentCheckpoint.js"
import { execute } from "../agent/run/loop.js"
import { type AgentConfig, makePlan } from "../agent/run/plan.js"
import { progressOf } from "../agent/run/result.js"
import type { State } from "../agent/run/state.js"
import type { Progress } from "../agent/RunError.js"
import { AgentName, type MemoryOptions } from "./options.js"
import { type Outcome, outcomeFormat, requestFormat, toFailure } from "./records.js"
import { makeSteps } from "./steps.js"
import type { Journal, StoredRun, Worker } from "./store.js"

const DEFAULT_RETRIES = 5

const checkName = checker(AgentName)

const byName = (agents: ReadonlyArray<AgentConfig>): Effect.Effect<ReadonlyMap<string, AgentConfig>, SetupError> =>
  Effect.reduce(agents, new Map<string, AgentConfig>(), (named, agent, at) =>
    Effect.gen(function* () {
      const name = yield* checkName(agent.name, `options.agents[${at}].name`)
      if (named.has(name)) return yield* new SetupError({ message: `Two agents are named "${name}". Rename one.` })
      yield* makePlan(agent, {})
      return named.set(name, agent)
    })
  )

const runToEnd = (
  agent: AgentConfig,
  { runId, request }: StoredRun,
  journal: Journal,
  retries: number
): Effect.Effect<Outcome, never, ModelAdapter> =>
  Effect.gen(function* () {
    const { perform, end } = yield* makeSteps(journal, yield* ModelAdapter, retries)
    let state: State | undefined
    let progress: Progress | undefined
    // Steps are still charged after the loop has failed, so the totals in its error may be short.
    let totals: Totals = noSpend
    const onSpend = (spend: Spend): void => void (totals = addSpend(totals, spend))
    const onCheckpoint = (checkpoint: AgentCheckpoint): Effect.Effect<unknown> =>
      Effect.sync(() => (state = checkpoint))
    const exit = yield* requestFormat.readOrWait(request).pipe(
      Effect.flatMap(({ prompt, options }) =>
        execute(agent, prompt, { ...options, runId, onCheckpoint }, { perform, onSpend })
      ),
      // A cancelled run has no last checkpoint, and one that died has no error.
      Effect.tapError((error) => Effect.sync(() => (progress = "runId" in error ? error : undefined))),
      Effect.exit
    )
    if (Exit.isSuccess(exit)) return { state: state! }
    const failure = toFailure(exit.cause)
    yield* end(failure)
    const messages = (progress ?? (state && progressOf(state)))?.messages ?? []
    return { failure, progress: { runId, messages, ...totals } }
  }).pipe(Effect.scoped)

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
        runToEnd(named.get(run.agent)!, run, journal, retries).pipe(
          Effect.flatMap(outcomeFormat.write),
          Effect.orDie,
          Effect.mapInputContext((_: Context.Context<never>) => services)
        )
    }
  })
