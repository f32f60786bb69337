import type { Offering } from "../../src/schema/catalog/offering.js"
import type { Prices, Rates } from "../../src/schema/catalog/prices.js"
import type { Capabilities, Protocol } from "../../src/schema/ModelProfile.js"
import { fromNumber } from "../../src/schema/spend/decimal.js"
import { modelId } from "./modelId.js"
import type { UpstreamRates, UpstreamRow } from "./upstream.js"

const PROTOCOLS: Readonly<Record<string, Protocol>> = {
  "anthropic-messages": "anthropic",
  "azure-openai-responses": "openai-responses",
  "bedrock-converse-stream": "bedrock",
  "google-generative-ai": "gemini",
  "google-vertex": "gemini",
  "mistral-conversations": "openai-chat",
  "openai-completions": "openai-chat",
  "openai-responses": "openai-responses"
}

const protocolOf = ({ provider, api, id }: UpstreamRow): Protocol => {
  const protocol = provider === "openrouter" ? "openai-chat" : PROTOCOLS[api]
  if (protocol === undefined) throw new Error(`${provider}/${id} uses the API "${api}". Add it to PROTOCOLS.`)
  return protocol
}

const toRates = ({ input, output, cacheWrite, cacheRead }: UpstreamRates): Rates => ({
  input: fromNumber(input),
  output: fromNumber(output),
  // A figure below the input rate is a storage fee on top of it, not the price of a written token.
  cacheWrite: cacheWrite > 0 && cacheWrite >= input ? fromNumber(cacheWrite) : undefined,
  cacheRead: cacheRead > 0 ? fromNumber(cacheRead) : undefined
})

const toPrices = ({ id, cost }: UpstreamRow): Prices | undefined => {
  // Upstream writes 0 for "not known" too, and that must never price as free.
  if ((cost.input <= 0 || cost.output <= 0) && !id.endsWith(":free")) return undefined
  const { tiers = [] } = cost
  if (tiers.length === 0) return toRates(cost)
  return [cost, ...tiers].map((rates, at) => ({ maxInputTokens: tiers[at]?.inputTokensAbove, ...toRates(rates) }))
}

const LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"]

const toThinking = ({ reasoning, thinkingLevelMap: levels = {}, compat }: UpstreamRow): Capabilities => {
  if (!reasoning) return { supportsThinking: false, thinkingEfforts: [] }
  // Upstream assumes the levels that a map leaves out. Only a map that speaks of the usual ones is evidence.
  const listed = ["low", "medium", "high"].every((level) => level in levels)
  const efforts = listed ? LEVELS.flatMap((level) => levels[level]?.toLowerCase() ?? []) : undefined
  return {
    supportsThinking: true,
    thinkingAlwaysEnabled: listed && levels.off !== undefined ? levels.off === null : undefined,
    thinkingEfforts: compat?.supportsReasoningEffort === false ? [] : efforts
  }
}

const toOffering = (row: UpstreamRow, thinkingRow: UpstreamRow): Offering => ({
  provider: row.provider,
  providerModel: row.id,
  model: modelId(row.provider, row.id),
  protocol: protocolOf(row),
  prices: toPrices(row),
  contextWindow: row.contextWindow,
  // The whole window stands in where no limit is published.
  maxOutputTokens: row.maxTokens < row.contextWindow ? row.maxTokens : undefined,
  supportsTools: true,
  supportsImageInput: row.input.includes("image"),
  promptCache: row.cost.cacheRead > 0 ? true : undefined,
  ...toThinking(thinkingRow)
})

export const convert = (rows: ReadonlyArray<UpstreamRow>): ReadonlyArray<Offering> => {
  const byRoute = new Map(rows.map((row) => [`${row.provider}/${row.id}`, row]))
  // The clouds pass a maker's efforts on unchanged, and upstream lists them in full only for the maker.
  const makersRow = (row: UpstreamRow) =>
    (row.provider === "azure" || row.provider === "bedrock") && !row.id.startsWith("deepseek")
      ? byRoute.get(modelId(row.provider, row.id))
      : undefined
  // Batch rows cannot be called as chat, and the bare "auto" repeats "openrouter/auto".
  return rows.filter(({ id }) => !/:batch$|^auto$/.test(id)).map((row) => toOffering(row, makersRow(row) ?? row))
}
