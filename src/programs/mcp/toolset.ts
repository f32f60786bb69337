import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { digestJson } from "../../schema/internal/digest.js"
import type { JsonObject } from "../../schema/internal/json.js"
import { suggestName } from "../../schema/internal/nearest.js"
import { SetupError } from "../../schema/ModelError.js"
import { inChildScope } from "../../services/internal/childScope.js"
import * as Toolset from "../agent/Toolset.js"
import { makeConnection, type Send } from "./connection.js"
import { type ListedTool, listTools } from "./listing.js"
import type { Options } from "./options.js"
import { Problem, sentence } from "./problem.js"
import { toToolValue } from "./results.js"
import { type Endpoint, within } from "./session.js"
import { makeOffer, type Offer } from "./tools.js"

const DEFAULT_TIMEOUT = "60 seconds"

const callTool = ({ name, hide }: Endpoint, send: Send, tool: string, args: JsonObject) =>
  // Not the client's `callTool`, which drops a result that strays from its schema, though the call has had its effect.
  send((client, options) =>
    client.request({ method: "tools/call", params: { name: tool, arguments: args } }, options)
  ).pipe(
    Effect.mapError(({ what, outcome }) =>
      sentence(name, outcome ? what : `${what} The call may have had its effect, so check before you repeat it.`)
    ),
    Effect.flatMap((result) => toToolValue(result, hide))
  )

/** A misspelt name in `needsApproval` would let the real tool run unasked. */
const checkNames = (listed: ReadonlyArray<ListedTool>, options: Options<unknown>): Effect.Effect<void, Problem> => {
  const names = listed.map(({ name }) => name)
  const { only = [], needsApproval } = options
  const lists = { only, needsApproval: typeof needsApproval === "object" ? needsApproval : [] }
  for (const [option, list] of Object.entries(lists)) {
    const missing = list.find((name) => !names.includes(name))
    if (missing !== undefined)
      return new Problem({ what: `has no tool "${missing}", which ${option} names. ${suggestName(missing, names)}` })
  }
  return Effect.void
}

/** Lists the tools now, and gives a reader that lists them again after the server has said that they changed. */
const followTools = (
  endpoint: Endpoint,
  options: Options<unknown>
): Effect.Effect<Effect.Effect<Offer>, Problem, Scope.Scope> =>
  Effect.gen(function* () {
    const { only, timeout = DEFAULT_TIMEOUT } = options
    const warn = (what: string) => Effect.logWarning(sentence(endpoint.name, what))
    const lock = yield* Effect.makeSemaphore(1)
    let changes = 0
    let isBehind = false
    const send = yield* makeConnection(endpoint, timeout, () => void changes++)

    const run = (tool: string, args: JsonObject) =>
      // A list that could not be read is tried again after a call, and not at every step of a run.
      Effect.ensuring(
        callTool(endpoint, send, tool, args),
        Effect.sync(() => isBehind && changes++)
      )
    const wanted = (listed: ReadonlyArray<ListedTool>) => listed.filter(({ name }) => only?.includes(name) ?? true)
    const unusable = ({ name, why }: Offer["leftOut"][number]) => `has a tool "${name}" that cannot be offered. ${why}`
    const list = within(timeout)(listTools(send))

    // On its own, so that a slow start is reported with the server's log.
    yield* send(() => Promise.resolve())
    let seen = changes
    const listed = yield* list
    yield* checkNames(listed, options)
    let digest = digestJson(wanted(listed))
    let offer = yield* makeOffer(wanted(listed), options, run)
    for (const tool of offer.leftOut) yield* only ? new Problem({ what: unusable(tool) }) : warn(unusable(tool))

    const update = Effect.gen(function* () {
      const tools = wanted(yield* list)
      isBehind = false
      if (digestJson(tools) === digest) return
      offer = yield* makeOffer(tools, options, run)
      digest = digestJson(tools)
      for (const tool of offer.leftOut) yield* warn(unusable(tool))
    }).pipe(
      Effect.catchAll(({ what }) => ((isBehind = true), warn(`keeps its last list of tools, because it ${what}`)))
    )

    return lock.withPermits(1)(
      Effect.gen(function* () {
        const latest = changes
        if (latest !== seen) yield* update
        seen = latest
        return offer
      })
    )
  })

/** Each run keeps to the list that its model last saw, whatever other runs have read since. */
const openFor = <R>(
  read: Effect.Effect<Offer>,
  rule: Options<R>["needsApproval"] = false
): Toolset.Toolset<R>["open"] =>
  Effect.flatMap(read, (first) => {
    let offer = first
    const toolset: Toolset.OpenToolset = {
      tools: Effect.flatMap(read, (latest) => (offer = latest).toolset.tools),
      check: (call) => offer.toolset.check?.(call) ?? Effect.void,
      call: (call, context) => offer.toolset.call(call, context)
    }
    return Toolset.withApproval(
      { open: Effect.succeed(toolset) },
      typeof rule === "boolean"
        ? rule
        : (call, context) => {
            const own = offer.toOwn(call)
            return typeof rule === "function" ? rule(own, context) : rule.includes(own.name)
          }
    ).open
  })

export const makeToolset = <R>(
  endpoint: Endpoint,
  options: Options<R>
): Effect.Effect<Toolset.Toolset<R>, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const fail = (what: string) => new SetupError({ message: sentence(endpoint.name, what) })
    const following = inChildScope(yield* Effect.scope, (scope) => Scope.extend(followTools(endpoint, options), scope))
    const read = yield* Effect.mapError(following, ({ what }) => fail(what))
    let isClosed = false
    yield* Effect.addFinalizer(() => Effect.sync(() => (isClosed = true)))
    return {
      open: Effect.suspend(() =>
        isClosed
          ? fail("was closed with its scope. Run the agent inside the scope that connected to it.")
          : openFor(read, options.needsApproval)
      )
    }
  })
