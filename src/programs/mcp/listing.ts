import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Send } from "./connection.js"
import { Problem } from "./problem.js"

const MAX_PAGES = 100

/** Looser than the client's own schema, which refuses a whole list for one odd tool. */
const ListedTool = Schema.Struct({
  name: Schema.String,
  description: Schema.optionalWith(Schema.String, { nullable: true }),
  inputSchema: Schema.optional(Schema.Unknown)
})
export type ListedTool = typeof ListedTool.Type

const Page = Schema.standardSchemaV1(
  Schema.Struct({ tools: Schema.Array(ListedTool), nextCursor: Schema.optionalWith(Schema.String, { nullable: true }) })
)

/** The tools of every page, sorted by name in a way that no locale changes. */
export const listTools = (send: Send): Effect.Effect<ReadonlyArray<ListedTool>, Problem> =>
  Effect.gen(function* () {
    const pages: Array<ReadonlyArray<ListedTool>> = []
    const seen = new Set<string>()
    let cursor: string | undefined
    do {
      const request = { method: "tools/list", ...(cursor !== undefined && { params: { cursor } }) }
      const page = yield* send((client, options) =>
        client.getServerCapabilities()?.tools
          ? client.request(request, Page, options)
          : Promise.reject(new Problem({ what: "does not offer tools." }))
      )
      pages.push(page.tools)
      cursor = page.nextCursor
      if (!cursor) break
      if (seen.has(cursor)) return yield* new Problem({ what: "repeats a cursor, so its list of tools never ends." })
      seen.add(cursor)
    } while (pages.length < MAX_PAGES)
    if (cursor) return yield* new Problem({ what: `lists its tools on more than ${MAX_PAGES} pages.` })
    return pages.flat().sort((a, b) => (a.name < b.name ? -1 : a.name > b.name ? 1 : 0))
  })
