// What the frameworks' own providers put on messages and parts: the options that apps set, and the data that they
// stored with their history.
import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { listOf, objectOf, objectsOf, textOf } from "../../../schema/internal/wire.js"
import type { Assistant } from "../../../schema/Message.js"
import type * as Part from "../../../schema/Part.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import { defined, type Take } from "./options.js"

type ProviderData = Part.Text["providerData"]

const byProtocol = (data: Record<string, JsonObject | undefined>): ProviderData =>
  defined(Object.fromEntries(Object.entries(data).map(([name, own]) => [name, own && defined(own)]))) as ProviderData

const openAi = (take: Take, ...names: ReadonlyArray<string>): Json | undefined =>
  take(...names.flatMap((name) => [`openai.${name}`, `azure.${name}`]))

const bedrock = (take: Take, name: string): Json | undefined => take(`bedrock.${name}`, `amazonBedrock.${name}`)

const gemini = (take: Take): JsonObject => ({
  thoughtSignature: take("google.thoughtSignature", "vertex.thoughtSignature", "googleVertex.thoughtSignature")
})

/** The cache point that was asked for, if any. */
export const cachePoints = (take: Take): ReadonlyArray<Part.CachePoint> => {
  const asked = [
    take("heddle.cachePoint", "anthropic.cacheControl", "anthropic.cache_control", "openrouter.cacheControl"),
    bedrock(take, "cachePoint"),
    openAi(take, "promptCacheBreakpoint")
  ].find(Boolean)
  return asked === undefined ? [] : [{ type: "cachePoint", ...defined({ ttl: textOf(objectOf(asked).ttl) }) }]
}

/** The ids and signatures of a text or a tool call. A tool's result has a copy of its call's. */
export const itemData = (take: Take): ProviderData => {
  // Both describe the reply, and the provider does not need them again.
  take("anthropic.caller", "anthropic.citations")
  return byProtocol({
    "openai-responses": {
      id: openAi(take, "itemId"),
      phase: openAi(take, "phase"),
      namespace: openAi(take, "namespace"),
      annotations: openAi(take, "annotations")
    },
    gemini: gemini(take)
  })
}

/** Reasoning with its signature, or the opaque part that stands for redacted reasoning. */
export const reasoning = (text: string, take: Take): Part.Thinking | Part.Opaque => {
  take("anthropic.type", "anthropic.info.type")
  const data = take("anthropic.redactedData", "anthropic.info.redactedData")
  if (data !== undefined)
    return { type: "opaque", kind: REDACTED_THINKING, providerData: { anthropic: { type: "redacted_thinking", data } } }
  const id = openAi(take, "itemId")
  const encrypted = openAi(take, "reasoningEncryptedContent", "encryptedContent")
  const summary = text === "" ? [] : [{ type: "summary_text", text }]
  const providerData = byProtocol({
    anthropic: { signature: take("anthropic.signature", "anthropic.info.signature") },
    bedrock: { signature: bedrock(take, "signature") },
    "openai-responses": (id ?? encrypted) ? { id, summary, encrypted_content: encrypted } : undefined,
    gemini: defined(gemini(take)) && { thought: true, ...gemini(take) }
  })
  return { type: "thinking", text, providerData }
}

/** The frameworks make a part of each paragraph of OpenAI's summary. OpenAI refuses the same id twice. */
export const joinSummaries = (parts: Assistant["parts"]): Assistant["parts"] => {
  const itemOf = (part: Part.Part | undefined): JsonObject => part?.providerData?.["openai-responses"] ?? {}
  const joined: Array<Assistant["parts"][number]> = []
  for (const part of parts) {
    const last = joined.at(-1)
    const [before, item] = [itemOf(last), itemOf(part)]
    if (part.type !== "thinking" || last?.type !== "thinking" || item.id === undefined || item.id !== before.id) {
      joined.push(part)
      continue
    }
    const whole = { ...before, ...item, summary: [...listOf(before.summary), ...listOf(item.summary)] }
    const text = `${last.text}\n\n${part.text}`
    joined[joined.length - 1] = { type: "thinking", text, providerData: { "openai-responses": whole } }
  }
  return joined
}

/** What a file is called, and how the model should read it. */
export const fileFields = (filename: string | undefined, take: Take): Omit<Part.File, "type" | "url" | "mediaType"> => {
  const openAiData = { filename, detail: openAi(take, "imageDetail") }
  return {
    title: textOf(take("anthropic.title", "anthropic.documentTitle")) ?? filename,
    citations: take("anthropic.citations.enabled", "bedrock.citations.enabled") === true || undefined,
    providerData: byProtocol({ "openai-responses": openAiData, "openai-chat": openAiData, gemini: gemini(take) })
  }
}

type Outcome = Omit<Part.ProviderToolResult, "type" | "toolCallId" | "name">

/** The result of a vendor's own tool. Of a search only the pages are kept, as the rest is encrypted. */
export const vendorOutcome = (result: Json, isFailure: boolean): Outcome => {
  const text = typeof result === "string" ? result : JSON.stringify(result)
  if (isFailure) return { error: text }
  const sources = objectsOf(objectOf(result).sources ?? result).flatMap(({ url, title }) =>
    typeof url === "string" ? [{ url, title: textOf(title) }] : []
  )
  return sources.length > 0 ? { sources } : { output: text }
}
