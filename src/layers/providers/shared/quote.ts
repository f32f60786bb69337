import { constVoid } from "effect/Function"
import { findOffering } from "../../../schema/catalog/lookup.js"
import { overlayDefined } from "../../../schema/internal/json.js"
import { listOf, objectOf } from "../../../schema/internal/wire.js"
import { forecast, mostOutput } from "../../../schema/spend/estimate.js"
import { chargedUsage, type Spend } from "../../../schema/spend/spend.js"
import * as Usage from "../../../schema/Usage.js"
import { findService } from "../../../services/internal/lookup.js"
import { catalogIn, guardedPrice } from "../../../services/internal/price.js"
import type { Quote } from "../../../services/internal/quote.js"
import { Pricing } from "../../../services/Pricing.js"
import type { Outlook } from "./client.js"
import { withTerms } from "./price.js"
import type { Reply } from "./reply/reply.js"
import { hasHiddenInput } from "./request/hiddenInput.js"
import type { Prepared } from "./request/prepare.js"
import type { Call } from "./send.js"

const LIMIT_FIELDS = ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"]
const CHOICE_FIELDS = ["n", "candidateCount"]

/** By the body and not the settings, since a protocol may drop or raise a limit, and `extraBody` may replace it. */
export const outputLimitOf = ({ body, prompt }: Prepared): number => {
  const fields = objectOf(body.generationConfig ?? body.inferenceConfig ?? body)
  const largest = (names: ReadonlyArray<string>): number | undefined => {
    const counts = names.flatMap((name) => (Number.isSafeInteger(fields[name]) ? (fields[name] as number) : []))
    return Math.max(...counts) >= 0 ? Math.max(...counts) : undefined
  }
  return mostOutput(largest(LIMIT_FIELDS), prompt.profile) * (largest(CHOICE_FIELDS) || 1)
}

/** At most, all of the input is written to the cache, for the longest lifetime that the request names. */
const writesOf = (body: Uint8Array, tokens: number): Partial<Usage.Usage> => {
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length)
  // So that a body that names no lifetime is searched once.
  if (!bytes.includes('"ttl":')) return {}
  // A native body may have a space after the colon.
  const names = (ttl: string) => bytes.includes(`"ttl":"${ttl}"`) || bytes.includes(`"ttl": "${ttl}"`)
  return names("12h") ? { cacheWrite12hTokens: tokens } : names("1h") ? { cacheWrite1hTokens: tokens } : {}
}

/** Images and sound cost many times what text does. */
const mediaOf = ({ body, prompt }: Prepared, tokens: number): Partial<Usage.Usage> | undefined => {
  if (listOf(body.modalities).includes("audio")) return { audioOutputTokens: tokens }
  return prompt.profile.supportsImageOutput ? { imageOutputTokens: tokens } : undefined
}

/** Each may read all that the request's own model does. */
const othersOf = ({ lookup, prepared: { native, prompt } }: Call, own: Usage.Usage): Quote["others"] =>
  native?.otherModels.map(({ name: modelName = prompt.modelName, maxTokens, calls }) => {
    const limit = maxTokens ?? findOffering(catalogIn(lookup), prompt.providerName, modelName)?.maxOutputTokens
    const [inputTokens, outputTokens] = [calls * own.inputTokens, calls * mostOutput(limit, prompt.profile)]
    return { modelName, usage: Usage.make({ inputTokens, cacheWriteTokens: inputTokens, outputTokens }) }
  })

/** For a tool with no `maxUses`. Claude pauses a turn after ten rounds. */
const ASSUMED_CALLS = 10

/** Only OpenAI's container has a fee that a reply shows. */
const mostToolCalls = ({
  prompt: { providerTools = [], profile },
  asked
}: Prepared): Usage.Usage["providerToolCalls"] => {
  const calls = providerTools.flatMap((tool): ReadonlyArray<readonly [string, number]> => {
    if (tool.type === "webSearch" || tool.type === "webFetch") return [[tool.type, tool.maxUses ?? ASSUMED_CALLS]]
    return tool.type === "codeExecution" && profile.protocol === "openai-responses" ? [[tool.type, ASSUMED_CALLS]] : []
  })
  return calls.length === 0 ? undefined : { ...Object.fromEntries(calls), ...asked.providerToolCalls }
}

export const quoteOf = (call: Call): Quote => {
  const { client, request, prepared, outgoing, lookup } = call
  const { providerName, modelName, profile } = prepared.prompt
  const { outputTokens: lastOutput, modelName: pricedAs, terms, billed } = client.last ?? {}
  const outputTokens = outputLimitOf(prepared)
  const usage = forecast(request, profile, outputTokens, {
    lastOutput,
    hasHiddenInput: hasHiddenInput(client.protocol, prepared)
  })
  const tokens = withTerms(prepared.asked, { ...usage.most, ...writesOf(outgoing.body, usage.most.inputTokens) })
  const providerToolCalls = mostToolCalls(prepared)
  const withFees = providerToolCalls ? { ...tokens, providerToolCalls } : tokens
  // The fees will be in the bill that it states, so a price that lacks one must not make the request go alone.
  const asked = prepared.prompt.quirks.statesBill ? tokens : withFees
  const media = mediaOf(prepared, outputTokens)
  const unasked = terms ? [overlayDefined(asked, terms)] : []
  const others = othersOf(call, asked)
  const totalTokens = others?.reduce((sum, other) => sum + other.usage.totalTokens, asked.totalTokens)
  const pricing = findService(lookup, Pricing)
  return {
    request,
    providerName,
    modelName,
    pricedAs,
    billed,
    isPricedAhead: true,
    most: others?.length ? Usage.make({ ...asked, totalTokens }) : asked,
    ...(others && { others }),
    dearer: [
      ...(asked === withFees ? [] : [withFees]),
      ...unasked,
      ...(media ? [asked, ...unasked].map((it) => ({ ...it, ...media })) : [])
    ],
    likely: withTerms(prepared.asked, usage.likely),
    price: (query, onMissing) => guardedPrice(pricing, catalogIn(lookup), query, constVoid, onMissing)
  }
}

/** What a whole reply shows about the next. */
export const outlookAfter = (reply: Reply, { prepared: { asked } }: Call, spend: Spend): Outlook => {
  const { serviceTier, speed, region } = spend.usage
  const isUnasked = serviceTier !== asked.serviceTier || speed !== asked.speed || region !== asked.region
  return {
    outputTokens: chargedUsage(spend).outputTokens,
    // A router, which states its bill, may choose another model next time.
    modelName: reply.reported?.billed === undefined ? reply.modelName : undefined,
    billed: reply.reported?.billed === undefined ? undefined : spend,
    terms: isUnasked ? { serviceTier, speed, region } : undefined
  }
}
