// The tools and the output that a framework asks for.
import { isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { entriesOf, objectOf } from "../../../schema/internal/wire.js"
import { MappingError } from "../../../schema/ModelError.js"
import type { Output, ToolDefinition } from "../../../schema/ModelRequest.js"
import * as ProviderTool from "../../../schema/ProviderTool.js"
import { defined, type Ignored } from "./options.js"

/**
 * Goes before the name of a tool that the provider ran. Its result has heddle's shape, so it must not pass for the
 * vendor's tool that the app declared, whose result has the vendor's.
 */
export const PROVIDER_TOOL_PREFIX = "heddle."

const PORTABLE: ReadonlyArray<readonly [id: RegExp, make: (options: object) => ToolDefinition]> = [
  [/\.(web_search(_preview|_\d+)?|google_search)$/, ProviderTool.webSearch],
  [/\.(web_fetch(_\d+)?|url_context)$/, ProviderTool.webFetch],
  [/\.code_(execution(_\d+)?|interpreter)$/, ProviderTool.codeExecution],
  [/\.tool_search(_regex_\d+|_bm25_\d+)?$/, ProviderTool.toolSearch]
]

const LIMITS = new Set(["maxUses", "allowedDomains", "blockedDomains", "maxContentTokens"])
const HINTS = new Set(["searchContextSize", "citations"])

/** Effect's providers spell options as the vendor's API does. */
const camelCased = (fields: JsonObject): ReadonlyArray<readonly [string, Json]> =>
  entriesOf(fields)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()), value])

const isDefault = (name: string, value: Json): boolean =>
  (name === "externalWebAccess" && value === true) ||
  (name === "execution" && value === "server") ||
  (name === "container" && isObject(value) && entriesOf(value).every(([key]) => key === "type"))

const unsupported = (what: string): MappingError =>
  new MappingError({
    reason: "unsupportedProviderTool",
    message: `heddle has no portable form of ${what}. Leave it out, or send the provider's own definition in extraBody.tools.`
  })

/** A vendor's tool, such as `anthropic.web_search_20250305`, as heddle's. What would change its work is refused. */
export const toProviderTool = (id: string, args: unknown, ignored: Ignored): ToolDefinition => {
  const make = PORTABLE.find(([pattern]) => pattern.test(id))?.[1]
  if (make === undefined) throw unsupported(`the tool ${id}`)
  const { filters, ...others } = objectOf(args as Json | undefined)
  const options: Record<string, Json | undefined> = {}
  for (const [name, value] of camelCased({ ...others, ...objectOf(filters) })) {
    if (LIMITS.has(name)) options[name] = value
    else if (name === "userLocation") options.location = defined({ ...objectOf(value), type: undefined })
    else if (HINTS.has(name)) ignored.add(`${name} of the tool ${id}`)
    else if (!isDefault(name, value)) throw unsupported(`the option ${name} of the tool ${id}`)
  }
  return make(options)
}

/** A request for JSON. Its name may become a tool's, so it is made valid and unlike those of `tools`. */
export const toOutput = (asked: Omit<Output, "mode">, tools: ReadonlyArray<ToolDefinition>): Output => {
  if (asked.schema === undefined) return { mode: "nativeJsonObject" }
  let name = asked.name?.replace(/[^\w-]/g, "_").slice(0, 56) || "output"
  while (tools.some((tool) => tool.name === name)) name += "_"
  return { ...asked, name }
}
