// The frameworks have fewer kinds of part than heddle, and fewer fields. What they lack travels as a mark in each
// part's metadata, under `heddle`, and comes back in that part's options when the app sends the history again.
import type { Json, JsonObject } from "../../schema/internal/json.js"
import { countOf, entriesOf, objectOf, textOf } from "../../schema/internal/wire.js"
import type { Assistant } from "../../schema/Message.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import { invalidRequest } from "../../schema/request/input.js"

/** A part of a model's reply. */
export type ReplyPart = ModelResponse["parts"][number]

/** The fields of a part that no framework has a place for. */
export const hiddenFields = (part: ReplyPart): JsonObject =>
  plain({
    providerData: part.providerData,
    citations: part.type === "text" ? part.citations : undefined,
    raw: part.type !== "invalidToolCall" && "raw" in part ? part.raw : undefined
  })

/** What a part needs in order to be sent again. */
export interface Mark {
  /** Tells the replies apart when an app joins several in one message. */
  readonly reply: string
  /** The part's place in its reply. Absent on an empty part that only carries `rest`. */
  readonly index?: number | undefined
  readonly providerName?: string | undefined
  readonly modelName?: string | undefined
  readonly fields?: JsonObject | undefined
  /**
   * On the last part, by index: the `fields` that were not known when a part was streamed, and each whole `part` that
   * the framework has no form for.
   */
  readonly rest?: Readonly<Record<number, { readonly fields: JsonObject } | { readonly part: ReplyPart }>> | undefined
}

/** A copy without `undefined`, which Effect 4 does not take as JSON. */
export const plain = (value: object): JsonObject => JSON.parse(JSON.stringify(value)) as JsonObject

/** The parts that one part of a framework's message stands for, and the mark that it came with. */
export interface MarkedParts {
  readonly parts: Assistant["parts"]
  readonly mark: Json | undefined
}

interface Placed {
  readonly reply: string
  readonly index: number
  readonly parts: Assistant["parts"]
}

/** Responses takes a part's data as an item of its input, where it could pass for the app's own instructions. */
const claimsRole = ({ providerData }: Assistant["parts"][number]): boolean =>
  (objectOf(objectOf(providerData)["openai-responses"]).role ?? "assistant") !== "assistant"

/** Marks come from storage or from a browser. Their shape is not checked here, as every request is validated later. */
const withFields = ([first, ...others]: Assistant["parts"], fields: Json | undefined): Assistant["parts"] => {
  const { providerData, citations, raw, type } = objectOf(fields)
  const restored = plain({ providerData, citations, raw, type: type === "text" ? type : undefined })
  return first === undefined ? [] : [{ ...first, ...restored }, ...others]
}

/** An assistant message as the model wrote it, less the parts that the app has removed. */
export const restore = (given: ReadonlyArray<MarkedParts>): Assistant => {
  const marks = given.map(({ mark }) => objectOf(mark))
  const rests = new Map<string, JsonObject>()
  for (const { reply, rest } of marks)
    if (typeof reply === "string") rests.set(reply, { ...rests.get(reply), ...objectOf(rest) })
  const placed: Array<Placed> = []
  let [reply, index] = ["", -1]
  for (const [at, { parts }] of given.entries()) {
    const mark = marks[at]!
    // A part without a mark stays behind the one before it.
    reply = textOf(mark.reply) ?? reply
    index = countOf(mark.index) ?? index
    const late = mark.index === undefined ? undefined : objectOf(rests.get(reply)?.[index]).fields
    const isCarrier = mark.reply !== undefined && mark.index === undefined
    const kept = isCarrier ? parts.filter((part) => !("text" in part) || part.text !== "") : parts
    placed.push({ reply, index, parts: withFields(kept, late ?? mark.fields) })
  }
  for (const [reply, rest] of rests) {
    for (const [index, entry] of entriesOf(rest)) {
      const { part } = objectOf(entry)
      if (part) placed.push({ reply, index: Number(index), parts: [part as unknown as ReplyPart] })
    }
  }
  // A stream gives its tool calls last, but signatures hold only in the order in which the model wrote the parts.
  const replies = [...new Set(placed.map(({ reply }) => reply))]
  placed.sort((a, b) => replies.indexOf(a.reply) - replies.indexOf(b.reply) || a.index - b.index)
  const parts = placed.flatMap(({ parts }) => parts)
  if (parts.some(claimsRole)) throw invalidRequest("A part of an assistant message claims another role.")
  const { providerName, modelName } = marks.findLast((mark) => mark.providerName !== undefined) ?? {}
  return { role: "assistant", parts, providerName: textOf(providerName), modelName: textOf(modelName) }
}
