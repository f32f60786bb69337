// Puts the blocks of a request in the order in which the provider reads them, whatever their order in the body.
import { isList, type Json, type JsonObject } from "../internal/json.js"
import { objectOf, objectsOf, textOf } from "../internal/wire.js"
import { type Content, partsOf, pointOf, readPart, readResult, readTool } from "./content.js"
import type { Section, WireProtocol } from "./outline.js"

export interface Placed {
  readonly path: string
  readonly section: Section
  readonly role: string
  readonly content: Content
}

const placeParts = (parts: Json | undefined, path: string, section: Section, role: string): Array<Placed> =>
  partsOf(parts).map((part, at) => ({
    path: isList(parts) ? `${path}[${at}]` : path,
    section,
    role,
    content: readPart(part)
  }))

const isWebSearch = (tool: JsonObject): boolean => textOf(tool.type)?.startsWith("web_search_2") === true

/** A deferred tool is outside the prefix. Claude's web search comes after the others: toggling it keeps their cache. */
const placeTools = (body: JsonObject): Array<Placed> =>
  objectsOf(body.tools)
    .map((tool, at) => ({ tool, path: `tools[${at}]` }))
    .filter(({ tool }) => tool.defer_loading !== true)
    .sort((a, b) => Number(isWebSearch(a.tool)) - Number(isWebSearch(b.tool)))
    .map(({ tool, path }) => ({ path, section: "tools", role: "", content: readTool(tool) }))

const placeMessage = (message: JsonObject, path: string, section: Section): Array<Placed> => {
  const role = textOf(message.role)
  if (role === undefined) return [{ path, section, role: "", content: readPart(message) }]
  if (role === "tool") {
    const content = readResult(message, message.tool_call_id, message.content)
    return [{ path: `${path}.content`, section, role, content }]
  }
  const placed = [
    ...placeParts(message.content === "" ? undefined : message.content, `${path}.content`, section, role),
    ...placeParts(message.tool_calls, `${path}.tool_calls`, section, role)
  ]
  // Some Chat clients mark the message itself.
  const point = pointOf(message)
  const last = placed.at(-1)
  return point && last ? placed.with(-1, { ...last, content: { ...last.content, point } }) : placed
}

/** Leading system messages are the system prompt. A later one is part of the conversation. */
const placeMessages = (messages: Json | undefined, field: string): Array<Placed> => {
  if (typeof messages === "string") return placeParts(messages, field, "messages", "user")
  let section: Section = "system"
  return (isList(messages) ? messages : []).map(objectOf).flatMap((message, at) => {
    if (message.role !== "system" && message.role !== "developer") section = "messages"
    return placeMessage(message, `${field}[${at}]`, section)
  })
}

export const placeBlocks = (protocol: WireProtocol, body: JsonObject): ReadonlyArray<Placed> => {
  const [system, messages] = protocol === "openai-responses" ? ["instructions", "input"] : ["system", "messages"]
  return [
    ...placeTools(body),
    ...placeParts(body[system] === "" ? undefined : body[system], system, "system", system),
    ...placeMessages(body[messages], messages)
  ]
}
