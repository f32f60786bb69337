// The container in which Claude runs code. A reply's last part carries it into the history.
import { isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { DAY_MILLIS } from "../../../../schema/internal/time.js"
import { objectOf, pickPresent, textOf } from "../../../../schema/internal/wire.js"
import type { Prompt } from "../protocol.js"

/** A container lasts 30 days. Its `expires_at` is a much shorter time, after which Anthropic restores it on request. */
const CONTAINER_MILLIS = 29 * DAY_MILLIS

const runsCode = ({ providerTools }: Prompt): boolean =>
  providerTools?.some(({ type }) => type === "codeExecution") === true

const usesIn = ({ turns }: Prompt): ReadonlyArray<{ readonly mark: JsonObject; readonly at: number }> =>
  turns.flatMap(({ parts }, at) =>
    parts.flatMap(({ providerData }) => {
      const mark = objectOf(providerData?.heddle?.container)
      return typeof mark.id === "string" ? { mark, at } : []
    })
  )

/** Each mark repeats the container's first `expires_at`, which tells its age after the first reply has been compacted. */
export const containerMark = (prompt: Prompt, stated: Json | undefined): JsonObject | undefined =>
  isObject(stated) && runsCode(prompt)
    ? (usesIn(prompt).find(({ mark }) => mark.id === stated.id)?.mark ?? pickPresent(stated, ["id", "expires_at"]))
    : undefined

/**
 * The container that holds the files of the conversation's earlier code. Only the clock can tell that one has ended:
 * Anthropic refuses it with an error that looks like any other, and would do so for the rest of the conversation.
 */
export const containerOf = (prompt: Prompt): string | undefined => {
  const last = runsCode(prompt) ? usesIn(prompt).at(-1) : undefined
  if (last === undefined) return undefined
  const isSameTurn = last.at > prompt.turns.findLastIndex(({ role }) => role === "user")
  const isGone = Date.parse(textOf(last.mark.expires_at) ?? "") + CONTAINER_MILLIS < Date.now()
  return isSameTurn || !isGone ? textOf(last.mark.id) : undefined
}
