import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectsOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import { CUT_OFF, type Draft } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"

const KINDS = new Map<Json | undefined, Draft["kind"]>([
  ["message", "text"],
  ["reasoning", "thinking"],
  ["function_call", "toolCall"]
])

const joinTexts = (blocks: Json | undefined): string =>
  objectsOf(blocks)
    .map(({ text, refusal }) => textOf(text) ?? textOf(refusal) ?? "")
    .join("")

export const holdsRefusal = ({ content }: JsonObject): boolean =>
  objectsOf(content).some(({ type }) => type === "refusal")

/** Each output item becomes one part. */
export const openItem = (reply: Reply, item: JsonObject): Draft => {
  const draft = reply.open(KINDS.get(item.type) ?? "opaque")
  if (draft.kind === "thinking") reply.start(draft)
  if (draft.kind === "toolCall") reply.identifyCall(draft, textOf(item.call_id), textOf(item.name))
  if (draft.kind === "opaque") Object.assign(draft, { name: textOf(item.type) ?? "unknown", providerData: item })
  return draft
}

const settleMessage = (reply: Reply, draft: Draft, item: JsonObject): void => {
  const content = objectsOf(item.content)
  reply.settle(draft, joinTexts(content))
  const annotations = content.flatMap((block) => objectsOf(block.annotations))
  const otherContent = content.filter(({ text, refusal }) => !isPresent(text ?? refusal))
  draft.providerData = pickPresent({ ...item, annotations, otherContent }, [
    "id",
    "phase",
    "annotations",
    "otherContent"
  ])
}

const settleCall = (reply: Reply, draft: Draft, item: JsonObject): void => {
  reply.identifyCall(draft, textOf(item.call_id), textOf(item.name))
  if (typeof item.arguments === "string") reply.settle(draft, item.arguments)
  else if (isPresent(item.arguments) && draft.text === "") reply.appendJson(draft, item.arguments)
  if (item.status === "incomplete" && draft.text.trim() === "") draft.invalidReason = CUT_OFF
  draft.providerData = pickPresent(item, ["id", "namespace", "caller"])
}

const settleOther = (draft: Draft, item: JsonObject): void => {
  const image = item.type === "image_generation_call" ? textOf(item.result) : undefined
  if (image === undefined) {
    draft.providerData = item
    return
  }
  draft.kind = "file"
  draft.name = `image/${textOf(item.output_format) ?? "png"}`
  draft.text = `data:${draft.name};base64,${image}`
  draft.providerData = pickPresent(item, ["id", "revised_prompt"])
}

/** Takes the finished item as the last word on its part. */
export const closeItem = (reply: Reply, draft: Draft, item: JsonObject): void => {
  if (draft.kind === "text") settleMessage(reply, draft, item)
  else if (draft.kind === "toolCall") settleCall(reply, draft, item)
  else if (draft.kind === "thinking") {
    reply.settle(draft, joinTexts(item.summary) + joinTexts(item.content))
    draft.providerData = pickPresent(item, ["id", "summary", "content", "encrypted_content"])
  } else settleOther(draft, item)
  reply.end(draft)
}
