import { isObject, type Json, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { isPresent, objectOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import { type Draft, isPlaceholder } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"

interface Call {
  readonly draft: Draft
  readonly id: string | undefined
  wireName: string | undefined
}

const hasWholeArguments = ({ draft }: Call): boolean =>
  draft.text.trimEnd().endsWith("}") && parseJson(draft.text) !== undefined

/** A server that repeats the name on every delta must not be taken to start a call each time. */
const startsOver = (call: Call, id: string | undefined, fragment: Json | undefined): boolean => {
  const opens = typeof fragment === "string" ? /^\s*\{/.test(fragment) : isPresent(fragment)
  const announces = id === undefined && call.id === undefined && !fragment
  const given = typeof fragment === "string" ? fragment : JSON.stringify(fragment ?? "")
  if (opens && isPlaceholder(call.draft.text) && !isPlaceholder(given)) return false
  return (opens || announces) && hasWholeArguments(call)
}

/**
 * Sorts tool call deltas into calls. Compatible servers leave out `index`, give every call the same one, or send an
 * empty `id`, so no one field can be trusted alone. A `whole` entry is a call of its own.
 */
export const makeCallReader = (reply: Reply): ((delta: JsonObject, whole: boolean) => void) => {
  const byIndex = new Map<Json | undefined, Call>()
  const byId = new Map<string, Call>()
  let latest: Call | undefined

  const continued = (
    delta: JsonObject,
    id: string | undefined,
    name: string | undefined,
    fragment: Json | undefined
  ): Call | undefined => {
    const atIndex = isPresent(delta.index) ? byIndex.get(delta.index) : latest
    // A known id picks among calls that share an index. Under a new index it is a server that repeats its ids.
    const call = atIndex === undefined || id === undefined || atIndex.id === id ? atIndex : (byId.get(id) ?? atIndex)
    if (name === undefined) return call ?? (id === undefined ? latest : byId.get(id))
    if (call?.wireName === undefined) return call
    if (id !== undefined && id !== call.id) return undefined
    return name !== call.wireName || startsOver(call, id, fragment) ? undefined : call
  }

  return (delta, whole) => {
    const { name: givenName, arguments: fragment } = objectOf(delta.function)
    const id = textOf(delta.id)
    const name = textOf(givenName)
    if (id === undefined && name === undefined && !fragment) return

    let call = whole ? undefined : continued(delta, id, name, fragment)
    if (call === undefined) {
      call = { draft: reply.open("toolCall"), id, wireName: name }
      byIndex.set(delta.index, call)
      if (id !== undefined) byId.set(id, call)
    }
    latest = call
    call.wireName ??= name
    reply.identifyCall(call.draft, id, name)
    // Gemini's Chat endpoint signs its calls here.
    if (isObject(delta.extra_content)) call.draft.providerData = pickPresent(delta, ["extra_content"])
    if (typeof fragment === "string") reply.append(call.draft, fragment)
    else if (isPresent(fragment)) reply.appendJson(call.draft, fragment)
  }
}
