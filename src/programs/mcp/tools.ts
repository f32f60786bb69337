import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { isObject, type Json, type JsonObject } from "../../schema/internal/json.js"
import { SetupError } from "../../schema/ModelError.js"
import * as Tool from "../agent/Tool.js"
import * as Toolset from "../agent/Toolset.js"
import type { ListedTool } from "./listing.js"
import { shownName } from "./names.js"
import type { Options } from "./options.js"

/** One version of a server's list, as an agent sees it. */
export interface Offer {
  readonly toolset: Toolset.OpenToolset
  /** The server's names, by those that the model sees. */
  readonly ownNames: ReadonlyMap<string, string>
  readonly leftOut: ReadonlyArray<{ readonly name: string; readonly why: string }>
}

type Run = (name: string, args: JsonObject) => Effect.Effect<unknown, unknown>

/** Tools hold nothing that a scope would release. */
const open = (tools: ReadonlyArray<Tool.Tool>): Effect.Effect<Toolset.OpenToolset, SetupError> =>
  Effect.scoped(Toolset.make(tools).open)

const toTool = (listed: ListedTool, name: string, run: Run): Effect.Effect<Tool.Tool, SetupError> => {
  const given = (listed.inputSchema ?? {}) as Json
  if (!isObject(given) || (given.type ?? "object") !== "object")
    return new SetupError({ message: "Its input schema does not describe an object." })
  const withSchema = (schema: JsonObject) => {
    const tool = Tool.fromJsonSchema({
      name,
      description: listed.description,
      schema,
      run: (it) => run(listed.name, it)
    })
    return Effect.as(open([tool]), tool)
  }
  const schema: JsonObject = { ...given, type: "object" }
  const { $schema, ...undeclared } = schema
  // Most schemas that name an older draft mean the same in a newer one.
  return Effect.orElse(withSchema(schema), () => withSchema(undeclared))
}

/** A tool with a broken schema is left out, since a provider would refuse every request that held it. */
export const makeOffer = (
  listed: ReadonlyArray<ListedTool>,
  { prefix }: Pick<Options, "prefix">,
  run: Run
): Effect.Effect<Offer> =>
  Effect.gen(function* () {
    const tools: Array<Tool.Tool> = []
    const ownNames = new Map<string, string>()
    const leftOut: Array<Offer["leftOut"][number]> = []
    for (const item of listed) {
      const name = shownName(item.name, prefix)
      const owner = ownNames.get(name)
      // Pages may overlap.
      if (owner === item.name) continue
      const tool = yield* Effect.either(
        owner === undefined ? toTool(item, name, run) : new SetupError({ message: `Another tool is shown as ${name}.` })
      )
      if (Either.isLeft(tool)) leftOut.push({ name: item.name, why: tool.left.message })
      else {
        tools.push(tool.right)
        ownNames.set(name, item.name)
      }
    }
    return { toolset: yield* Effect.orDie(open(tools)), ownNames, leftOut }
  })
