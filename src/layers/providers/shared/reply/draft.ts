import { parseExact, toStored } from "../../../../schema/internal/exactJson.js"
import { isJson, type JsonObject, MAX_JSON_DEPTH, parseJson } from "../../../../schema/internal/json.js"
import type { ModelResponse } from "../../../../schema/ModelResponse.js"
import type * as Part from "../../../../schema/Part.js"
import { withArguments } from "../../../../schema/request/toolText.js"
import type { PartStart } from "../../../../schema/StreamEvent.js"

/** A part while it is still arriving. */
export interface Draft {
  readonly index: number
  kind: PartStart["partKind"]
  /** Its text, a call's arguments so far, or a file's URL. */
  text: string
  /** A call's id. */
  id: string
  /** A call's tool, a file's media type, or an opaque part's kind. */
  name: string
  providerData: JsonObject | undefined
  /** Why a call must not be run, whatever its arguments look like. */
  invalidReason: string | undefined
  state: "new" | "started" | "ended"
}

export const CUT_OFF = "The reply ended before the arguments were complete."
export const TOO_DEEP = `The arguments hold a number out of range, or are nested more than ${MAX_JSON_DEPTH} levels deep.`

const toCall = (
  { id, name, text: raw, invalidReason }: Draft,
  cutOff: boolean
): Part.ToolCall | Part.InvalidToolCall => {
  const invalid = (error: string): Part.InvalidToolCall => ({ type: "invalidToolCall", id, name, raw, error })
  if (invalidReason !== undefined) return invalid(invalidReason)
  if (name === "") return invalid("The call names no tool.")
  // No arguments at all means `{}`, unless the reply was cut before they could begin.
  const parsed = raw.trim() === "" && !cutOff ? {} : parseExact(withoutTrailingPlaceholder(raw))
  if (parsed === undefined) return invalid(cutOff ? CUT_OFF : "The arguments are not valid JSON.")
  return isJson(parsed) ? withArguments({ type: "toolCall", id, name }, parsed) : invalid(TOO_DEEP)
}

const toBarePart = (draft: Draft, cutOff: boolean): ModelResponse["parts"][number] => {
  switch (draft.kind) {
    case "text":
    case "thinking":
      return { type: draft.kind, text: draft.text }
    case "toolCall":
      return toCall(draft, cutOff)
    case "file":
      return { type: "file", url: draft.text, mediaType: draft.name }
    case "opaque":
      return { type: "opaque", kind: draft.name }
  }
}

/** `cutOff` says that the reply ended early while this part was being written. */
export const toPart = (draft: Draft, protocol: string, cutOff: boolean): ModelResponse["parts"][number] => {
  const part = toBarePart(draft, cutOff)
  if (draft.providerData === undefined) return part
  const { plain, raw } = toStored(draft.providerData)
  return {
    ...part,
    providerData: { [protocol]: plain as JsonObject },
    ...(raw !== undefined && part.type === "opaque" && { raw })
  }
}

/** Keeps the work on each delta small when a model writes white space without end. */
const MAX_PLACEHOLDER_CHARS = 16

/** Some servers fill the first or the last delta of a tool call with `{}`, beside the real arguments. */
export const isPlaceholder = (text: string): boolean =>
  text.length <= MAX_PLACEHOLDER_CHARS && /^\s*\{\s*\}\s*$/.test(text)

export const mayBecomePlaceholder = (text: string): boolean =>
  text.length <= MAX_PLACEHOLDER_CHARS && /^\s*\{\s*(\}\s*)?$/.test(text)

export const withoutPlaceholder = (text: string): string => text.replace(/^\s*(?:\{\s*\}\s*){1,8}(?=\{)/, "")

/** Whether `fragment` is a placeholder after arguments that are complete. */
export const trailsArguments = (written: string, fragment: string): boolean =>
  fragment === "{}" && written.endsWith("}") && parseJson(written) !== undefined

/** For a placeholder that came joined to the arguments, or in pieces. */
const withoutTrailingPlaceholder = (text: string): string =>
  text.slice(0, -MAX_PLACEHOLDER_CHARS) + text.slice(-MAX_PLACEHOLDER_CHARS).replace(/(?<=\})\s*\{\s*\}\s*$/, "")
