// OpenAI's /embeddings, and the servers that copy it.
import { vendors } from "../../../../schema/catalog/vendors.js"
import { isList, type JsonObject } from "../../../../schema/internal/json.js"
import { countOf, isPresent, objectOf, textOf } from "../../../../schema/internal/wire.js"
import type { Client } from "../client.js"
import { type Decoded, type Limits, vectorOf, type Wire } from "../embeddings/wire.js"
import { readUsage } from "./usage.js"

/** The default of Hugging Face's Text Embeddings Inference, which is among the lowest. */
const DEFAULT_LIMITS: Limits = { texts: 32 }

/** The most that can be asked of a model. Of any other, the length of its vectors shows whether it obeyed. */
const DIMENSIONS: ReadonlyArray<readonly [RegExp, number | undefined]> = [
  [/(^|\/)text-embedding-3-small$/, 1536],
  [/(^|\/)(text-embedding-3-large$|codestral-embed)/, 3072],
  [/(^|\/)(text-embedding-ada-002|mistral-embed)/, undefined]
]

const decode = ({ data, usage, model }: JsonObject): Decoded | undefined => {
  if (!isList(data)) return undefined
  const items = data.map(objectOf)
  // Google's compatible endpoint leaves out an index of 0, and some servers give none at all.
  const isIndexed = items.some(({ index }) => isPresent(index))
  const byIndex = new Map(items.map(({ index, embedding }, at) => [isIndexed ? (index ?? 0) : at, embedding]))
  const reported = readUsage(usage, "prompt", "completion")
  return {
    vectors: items.map((_, at) => vectorOf(byIndex.get(at))),
    tokens: reported?.usage.inputTokens || reported?.usage.totalTokens,
    billed: reported?.billed,
    modelName: textOf(model)
  }
}

/** Ollama's copy of the endpoint cuts a long text short in silence. Only its own can be told not to. */
const ollama = (basePath: string, model: string): Wire => ({
  path: `${basePath.replace(/\/v1$/, "")}/api/embed`,
  limits: DEFAULT_LIMITS,
  dimensions: Infinity,
  supportsPurpose: false,
  encode: (input, { dimensions }) => ({ model, input, dimensions, truncate: false }),
  decode: ({ embeddings, prompt_eval_count }) =>
    isList(embeddings) ? { vectors: embeddings.map(vectorOf), tokens: countOf(prompt_eval_count) } : undefined
})

export const wireOf = ({ connection: { basePath }, target: { providerName, modelName: model } }: Client): Wire => {
  if (providerName === "ollama") return ollama(basePath, model)
  const {
    limits = DEFAULT_LIMITS,
    base64,
    dimensionsField = "dimensions"
  } = vendors.get(providerName)?.embeddings || {}
  const [, most] = DIMENSIONS.find(([name]) => name.test(model)) ?? [undefined, Infinity]
  return {
    path: `${basePath || "/v1"}/embeddings`,
    limits,
    dimensions: dimensionsField === null ? undefined : most,
    supportsPurpose: false,
    encode: (input, { dimensions }) => ({
      model,
      input,
      ...(dimensionsField && { [dimensionsField]: dimensions }),
      encoding_format: base64 ? "base64" : undefined
    }),
    decode
  }
}
