import { parseExact, stringifyExact } from "../../../../schema/internal/exactJson.js"
import type { Translation } from "../../../../schema/jsonSchema/dialect/translate.js"
import type { ModelResponse } from "../../../../schema/ModelResponse.js"
import { exactArguments, withArguments } from "../../../../schema/request/toolText.js"
import type { Prepared } from "../request/prepare.js"
import type { Draft } from "./draft.js"

type Parts = ModelResponse["parts"]

/** A model that is offered the output as a tool may write the same JSON as text. */
const textRestorerOf = ({ output, translations }: Prepared): Translation["restore"] =>
  output?.restore ?? (output?.tool && translations.get(output.tool.name)?.restore)

/** Whether a part's deltas are in the provider's schema dialect. A call that has no name yet may be any tool's. */
export const provisionalIn =
  (prepared: Prepared) =>
  ({ kind, name }: Draft): boolean => {
    if (kind === "text") return textRestorerOf(prepared) !== undefined
    const { translations } = prepared
    const possible = name === "" ? [...translations.values()] : [translations.get(name)]
    return kind === "toolCall" && possible.some((translation) => translation?.restore !== undefined)
  }

/** Undoes the schema dialects. Text that is not JSON, or that needs no change, keeps its bytes. */
export const restoreParts = (parts: Parts, prepared: Prepared): Parts => {
  const restoreOutput = textRestorerOf(prepared)
  const restoreText = (text: string): string => {
    const value = restoreOutput && parseExact(text)
    const restored = value === undefined ? value : restoreOutput?.(value)
    return restored === value || restored === undefined ? text : stringifyExact(restored)
  }

  // One value may be split over several parts, as when a signature ends a part. The first then gets all of it.
  const texts = parts.filter((part) => part.type === "text")
  const joined = restoreOutput && texts.length > 1 ? texts.map(({ text }) => text).join("") : ""
  const whole = restoreText(joined)

  return parts.map((part) => {
    if (part.type === "text" && restoreOutput) {
      return { ...part, text: whole === joined ? restoreText(part.text) : part === texts[0] ? whole : "" }
    }
    if (part.type !== "toolCall") return part
    const restore = prepared.translations.get(part.name)?.restore
    return restore === undefined ? part : withArguments(part, restore(exactArguments(part)))
  })
}
