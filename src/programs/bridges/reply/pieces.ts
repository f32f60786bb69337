// What a reply becomes on its way to any of the frameworks. Each adapter only renames these.
import { readDataUrl } from "../../../schema/internal/dataUrl.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type * as Part from "../../../schema/Part.js"
import type { ProviderPart } from "../../../schema/request/providerParts.js"
import { type Mark, plain } from "../marks.js"

/** The two kinds of prose in a reply. */
export type ProseKind = "text" | "reasoning"

/** A page or a document that the reply rests on. */
export type Source = { readonly type: "source"; readonly id: string } & (
  | { readonly sourceType: "url"; readonly url: string; readonly title: string | undefined }
  | { readonly sourceType: "document"; readonly mediaType: string; readonly title: string }
)

/** A whole text or reasoning, or the end of one that was streamed. */
export interface Prose {
  readonly type: "prose"
  readonly kind: ProseKind
  readonly id: string
  readonly text: string
  readonly citations?: ReadonlyArray<Part.Citation> | undefined
  readonly mark: Mark
}

/** A part that is complete. */
export type Piece =
  | Prose
  | { readonly type: "call"; readonly part: Part.ToolCall | Part.InvalidToolCall; readonly mark: Mark }
  | { readonly type: "providerTool"; readonly part: ProviderPart; readonly mark: Mark }
  | { readonly type: "file"; readonly part: Part.File; readonly mark: Mark }
  | (Source & { readonly citation?: Part.Citation | undefined })

/** News of a part that is still arriving. */
export type Progress =
  | { readonly type: "start"; readonly kind: ProseKind; readonly id: string }
  | { readonly type: "delta"; readonly kind: ProseKind; readonly id: string; readonly delta: string }
  | { readonly type: "callStart"; readonly id: string; readonly name: string }
  | { readonly type: "callDelta"; readonly id: string; readonly delta: string }
  | { readonly type: "callEnd"; readonly id: string }

/** The end of a reply. */
export interface Finish {
  readonly type: "finish"
  readonly response: ModelResponse
}

/** The source that a citation or a search result names. Its id is the same for each mention of it. */
export const sourceOf = ({ url, title, documentIndex, fileId, pages }: Partial<Part.Citation>): Source => {
  if (url !== undefined) return { type: "source", sourceType: "url", id: url, url, title }
  const id = fileId ?? `document-${documentIndex ?? title ?? 0}`
  const mediaType = pages ? "application/pdf" : fileId ? "application/octet-stream" : "text/plain"
  return { type: "source", sourceType: "document", id, mediaType, title: title ?? id }
}

/** The bytes of a file in base64, unless the provider gave only a link. */
export const base64Of = ({ url }: Part.File): string | undefined => {
  const data = readDataUrl(url)
  return data?.isBase64 ? data.payload : undefined
}

/** Token counts as the AI SDK and Effect 4 group them. A count that the provider did not send is `undefined`. */
export const countsOf = ({ usage, usageReported }: ModelResponse): Counts => {
  const known = (count: number): number | undefined => (usageReported === false ? undefined : Math.max(0, count))
  return {
    inputTokens: {
      total: known(usage.inputTokens),
      uncached: known(usage.inputTokens - usage.cacheReadTokens - usage.cacheWriteTokens),
      cacheRead: known(usage.cacheReadTokens),
      cacheWrite: known(usage.cacheWriteTokens)
    },
    outputTokens: {
      total: known(usage.outputTokens),
      text: known(usage.outputTokens - usage.reasoningTokens),
      reasoning: known(usage.reasoningTokens)
    }
  }
}

interface Counts {
  readonly inputTokens: Record<"total" | "uncached" | "cacheRead" | "cacheWrite", number | undefined>
  readonly outputTokens: Record<"total" | "text" | "reasoning", number | undefined>
}

/** What goes under `heddle` in the metadata of a finished reply. */
export const summaryOf = (response: ModelResponse): JsonObject => {
  const { cost, usage, providerName, modelName, diagnostics, metadata } = response
  return plain({ cost, usage, providerName, modelName, diagnostics, provider: metadata?.provider })
}
