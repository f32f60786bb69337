import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { isJson, isObject, type JsonObject } from "../../schema/internal/json.js"
import { SetupError } from "../../schema/ModelError.js"
import type * as Part from "../../schema/Part.js"
import { exactArguments, withArguments } from "../../schema/request/toolText.js"
import * as Tool from "../agent/Tool.js"
import * as Toolset from "../agent/Toolset.js"
import { repair } from "./inputSchema.js"
import type { ListedTool } from "./listing.js"
import { type Renamed, renameArguments, shownName } from "./names.js"
import type { Options } from "./options.js"

/** One version of a server's list, as an agent sees it. */
export interface Offer {
  readonly toolset: Toolset.OpenToolset
  /** The model's call, with the server's names for the tool and its arguments. */
  readonly toOwn: (call: Part.ToolCall) => Part.ToolCall
  readonly leftOut: ReadonlyArray<{ readonly name: string; readonly why: string }>
}

type Run = (name: string, args: JsonObject) => Effect.Effect<unknown, unknown>

/** Tools hold nothing that a scope would release. */
const open = (tools: ReadonlyArray<Tool.Tool>): Effect.Effect<Toolset.OpenToolset, SetupError> =>
  Effect.scoped(Toolset.make(tools).open)

interface Offered {
  readonly tool: Tool.Tool
  readonly ownName: string
  readonly restore: Renamed["restore"]
}

const offerTool = (listed: ListedTool, name: string, run: Run): Effect.Effect<Offered, SetupError> => {
  const given = listed.inputSchema ?? {}
  if (!isJson(given) || !isObject(given) || ![given.type ?? "object"].flat().includes("object"))
    return new SetupError({ message: "Its input schema does not describe an object." })
  const { schema, restore } = renameArguments(repair(given))
  const { name: ownName, description } = listed
  const tool = Tool.fromJsonSchema({
    name,
    description,
    schema,
    run: (args) => run(ownName, restore(args) as JsonObject)
  })
  return Effect.as(open([tool]), { tool, ownName, restore })
}

/** A tool whose schema is beyond repair is left out, since a provider would refuse every request that held it. */
export const makeOffer = (
  listed: ReadonlyArray<ListedTool>,
  { prefix }: Pick<Options, "prefix">,
  run: Run
): Effect.Effect<Offer> =>
  Effect.gen(function* () {
    const offered = new Map<string, Offered>()
    const leftOut: Array<Offer["leftOut"][number]> = []
    for (const item of listed) {
      const name = shownName(item.name, prefix)
      const owner = offered.get(name)?.ownName
      // Pages may overlap.
      if (owner === item.name) continue
      const tool = yield* Effect.either(
        owner === undefined
          ? offerTool(item, name, run)
          : new SetupError({ message: `Another tool is shown as ${name}.` })
      )
      if (Either.isLeft(tool)) leftOut.push({ name: item.name, why: tool.left.message })
      else offered.set(name, tool.right)
    }
    const toOwn: Offer["toOwn"] = (call) => {
      const { ownName, restore } = offered.get(call.name)!
      return withArguments({ ...call, name: ownName }, restore(exactArguments(call)))
    }
    return { toolset: yield* Effect.orDie(open(Array.from(offered.values(), ({ tool }) => tool))), toOwn, leftOut }
  })
