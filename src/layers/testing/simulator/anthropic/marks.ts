import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf } from "../../../../schema/internal/wire.js"
import { type Received, type Refusals, refuse } from "../endpoint.js"

const MAX_MARKS = 4

const holdersIn = (list: Json | undefined, path: string): Array<{ path: string; holder: JsonObject }> =>
  objectsOf(list).flatMap((holder, at) => [
    ...holdersIn(holder.content, `${path}.${at}.content`),
    ...(isPresent(holder.cache_control) ? [{ path: `${path}.${at}.cache_control`, holder }] : [])
  ])

const lifetime = (holder: JsonObject): Json => objectOf(holder.cache_control).ttl ?? "5m"

export function* checkMarks({ body, outline }: Received): Refusals {
  const marks = [
    ...["tools", "system", "messages"].flatMap((field) => holdersIn(body[field], field)),
    ...(isPresent(body.cache_control) ? [{ path: "cache_control", holder: body }] : [])
  ]
  for (const { path, holder } of marks) {
    if (objectOf(holder.cache_control).type !== "ephemeral") yield refuse(`${path}.type`, "must be 'ephemeral'.")
    if (lifetime(holder) !== "5m" && lifetime(holder) !== "1h") yield refuse(`${path}.ttl`, "must be '5m' or '1h'.")
    if (holder.type === "thinking" || holder.type === "redacted_thinking")
      yield refuse(path, "a thinking block cannot be marked.")
    if (holder !== body && holder.role !== undefined) yield refuse(path, "mark a content block, not the message.")
  }
  if (marks.length > MAX_MARKS)
    yield { message: `A maximum of ${MAX_MARKS} blocks with cache_control may be provided. Found ${marks.length}.` }

  const last = outline.blocks.findLast(({ kind }) => kind !== "thinking")?.point
  if (isPresent(body.cache_control) && last !== undefined && (last === true ? "5m" : last) !== lifetime(body))
    yield refuse("cache_control.ttl", "must equal the ttl of the mark on the last block.")

  for (const [at, { path, holder }] of marks.entries()) {
    if (at > 0 && lifetime(holder) === "1h" && lifetime(marks[at - 1]!.holder) === "5m")
      yield refuse(`${path}.ttl`, "a '1h' mark must not come after a '5m' mark. The order is tools, system, messages.")
  }
}
