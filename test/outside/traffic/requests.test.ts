import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Message, type ModelRequest, Part } from "../../../src/index.js"
import { successOf, type Wire } from "./corpus.js"
import { brokenRules, protocols } from "./protocols.js"
import { bodyOf, originOf } from "./replay.js"
import { fieldsOf } from "./wire/fields.js"
import { type Entry, idsOf, type View } from "./wire/view.js"

/** heddle opens any other conversation with words of its own, which some models need. */
const opensWithUser = (entries: View["entries"]) => {
  const first: Wire = entries.find((entry: Wire) => entry.role !== "system")
  return first?.role === "user" && first.text !== ""
}

/** Tools that the provider runs, uploaded files and stored history are outside what these checks rebuild. */
const isPortable = ({ entries, tools }: View) =>
  opensWithUser(entries) &&
  entries.every((entry) => entry.kind !== "other" && (entry.kind !== "result" || entry.content !== undefined)) &&
  tools.every(({ name, parameters }) => name && parameters)

const partOf = (entry: Entry, entries: View["entries"]): Array<[string, Part.Part]> => {
  if (entry.kind === "text") return [[entry.role, Part.text(entry.text)]]
  if (entry.kind === "image")
    return [[entry.role, Part.file(entry.url, /^data:([^;]+)/.exec(entry.url)?.[1] ?? "image/png")]]
  if (entry.kind === "call")
    return [["assistant", Part.toolCall({ id: entry.id, name: entry.name, arguments: entry.args })]]
  if (entry.kind !== "result") return []
  const call: Wire = entries.find((other) => other.kind === "call" && other.id === entry.id)
  return [["tool", Part.toolResult(call, entry.content)]]
}

const requestOf = ({ entries, tools, toolChoice, schema }: View): ModelRequest.ModelRequest => {
  const messages: Array<{ role: string; parts: Array<Part.Part> }> = []
  for (const [role, part] of entries.flatMap((entry) => partOf(entry, entries))) {
    if (messages.at(-1)?.role !== role) messages.push({ role, parts: [] })
    messages.at(-1)!.parts.push(part)
  }
  const output = schema && { mode: "nativeJsonSchema", schema, strict: false }
  return { messages: messages as Array<Message.Message>, tools, settings: { toolChoice }, output }
}

/** Leaves out what is the client's choice: reasoning, the spelling of ids, where a text is split, and whether the default is stated. */
const essenceOf = ({ entries, toolChoice = "auto", ...rest }: View) => {
  const joined: Array<Entry> = []
  for (const entry of entries.filter(({ kind }) => kind !== "reasoning")) {
    const last = joined.at(-1)
    const before =
      last?.kind === "text" && entry.kind === "text" && last.role === entry.role ? (joined.pop(), last.text) : ""
    joined.push(entry.kind === "text" ? { ...entry, text: before + entry.text.replace(/\s/g, "") } : entry)
  }
  const ids = idsOf(joined, "call")
  return {
    ...rest,
    entries: joined.map((entry) => ("id" in entry ? { ...entry, id: ids.indexOf(entry.id) } : entry)),
    toolChoice
  }
}

const withoutSchemas = (view: View): View => ({
  ...view,
  schema: view.schema && {},
  tools: view.tools.map((tool) => ({ ...tool, parameters: {} }))
})

describe.each(protocols)("$name", (protocol) => {
  const accepted = protocol.exchanges.filter((exchange) => exchange.request !== null && successOf(exchange))
  const portable = accepted.filter(({ request }) => isPortable(protocol.view(request!.body)))
  const knownFields = new Set([
    ...accepted.flatMap(({ request }) => fieldsOf(request!.body)),
    ...(protocol.declaredFields ?? [])
  ])
  const comparable = (view: View) => essenceOf(protocol.translatesSchemas ? withoutSchemas(view) : view)

  it("the rules that histories are held to refuse no request that a provider accepted", () =>
    expect(
      accepted.flatMap(({ id, vendor, request }) =>
        brokenRules(protocol, request!.body)
          .filter((rule) => !protocol.lenientOn?.includes(rule))
          .map((rule) => `${id} ${vendor}: ${rule}`)
      )
    ).toEqual([]))

  it(`${portable.length} of the ${accepted.length} accepted requests can be written in heddle's terms`, () =>
    expect(portable.length).toBeGreaterThan(accepted.length / 3))

  describe("heddle asks the same as an accepted request, in fields that providers have accepted", () => {
    for (const exchange of portable) {
      it.live(exchange.id, () =>
        Effect.gen(function* () {
          const recorded = protocol.view(exchange.request!.body)
          const body = yield* bodyOf(protocol, originOf(protocol, exchange), requestOf(recorded), exchange.stream)
          expect(comparable(protocol.view(body))).toEqual(comparable(recorded))
          expect(brokenRules(protocol, body)).toEqual([])
          expect([...new Set(fieldsOf(body))].filter((field) => !knownFields.has(field))).toEqual([])
        })
      )
    }
  })
})
