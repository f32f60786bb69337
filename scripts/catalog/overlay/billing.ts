// What changes a bill beside the count of text tokens. A rate that is not here leaves such a reply with no cost.
import type { Offering } from "../../../src/schema/catalog/offering.js"
import { type Rates, REGIONAL, type Tier } from "../../../src/schema/catalog/prices.js"
import { times } from "../../../src/schema/spend/decimal.js"
import { mapTiers, type Rule, type Table } from "../rule.js"
import type { Provider } from "../upstream.js"

type Change = (tier: Tier, offering: Offering) => Partial<Rates>

/** Changes each tier of the models that `names` matches in full, in their scheduled prices too. */
const ruleAt =
  (author: string, ...at: ReadonlyArray<Provider>) =>
  (names: string, change: Partial<Rates> | Change): Rule => ({
    models: new RegExp(`^${author}/(${names})$`),
    at,
    set: (offering) => {
      const apply = (tier: Tier): Partial<Rates> => {
        const { serviceTiers, ...rest } = typeof change === "function" ? change(tier, offering) : change
        return { ...rest, ...(serviceTiers && { serviceTiers: { ...tier.serviceTiers, ...serviceTiers } }) }
      }
      return {
        prices: offering.prices && mapTiers(offering.prices, apply),
        scheduledPrices: offering.scheduledPrices?.map((entry) => ({ ...entry, prices: mapTiers(entry.prices, apply) }))
      }
    }
  })

const claude = ruleAt("anthropic", "anthropic")
const gpt = ruleAt("openai", "openai")
const onAzure = ruleAt("openai", "azure")
const gemini = ruleAt("google", "google", "vertex")
const geminiOnVertex = ruleAt("google", "vertex")
const grok = ruleAt("xai", "xai")
const onGroq = ruleAt("[^/]+", "groq")
const onBedrock = ruleAt("[^/]+", "bedrock")

const FLEX = { serviceTiers: { flex: "0.5" } }
const REGIONAL_PREMIUM = { regions: { [REGIONAL]: "1.1" } }
const priority = (multiplier: string): Partial<Rates> => ({ serviceTiers: { priority: multiplier } })

/** For a service tier that has no published price for long prompts. */
const whenShort =
  (rates: Partial<Rates>): Change =>
  ({ maxInputTokens }) =>
    maxInputTokens === undefined ? {} : rates

/** The fees of the preview tool and of a container of 1 GB are from copies of OpenAI's pricing page. */
const openAiFees: Change = (_, { supportsThinking }) => ({
  providerTools: {
    webSearch: "0.01",
    webSearchPreview: supportsThinking ? "0.01" : "0.025",
    fileSearch: "0.0025",
    codeExecution: { perRequest: "0.03" }
  }
})

/** Batch rates that halve all but a cache read, which has its standard rate or else `ownRate`. */
const batchWithoutCacheReads =
  (ownRate?: string): Change =>
  ({ input, output, audioInput, cacheRead, audioCacheRead }) => {
    const halved = {
      input: times(input, "0.5"),
      output: times(output, "0.5"),
      audioInput: audioInput && times(audioInput, "0.5")
    }
    const reads = { cacheRead: ownRate ?? cacheRead, audioCacheRead: ownRate ?? audioCacheRead }
    return cacheRead === undefined ? {} : { serviceTiers: { batch: { ...halved, ...reads } } }
  }

const GPT_5_6_TO_6_1 = "gpt-5\\.6-(luna|sol|terra)|gpt-6-(astra|luna|sol)|gpt-6\\.1-sol"
const NEWEST_GPT = "gpt-6\\.1-terra|gpt-6\\.[23]-(astra|sol)"
const GEMINI_ONE_INPUT_RATE =
  "gemini-(2\\.5-pro|3\\.1-pro.*|3\\.[5-8]-flash|3\\.5-flash-lite|4-(argon|carbon)|(flash|pro)-latest)"

export const billing: ReadonlyArray<Table> = [
  {
    source: {
      name: "Anthropic's pricing page; fast mode on Opus 4.8, Opus 5.5 and Fable 5.2 as others quote it",
      date: "2026-12-31"
    },
    rules: [
      claude(".*", { providerTools: { webSearch: "0.01" } }),
      // The premium began with Claude 4.6. An older model can still be the advisor of a regional request.
      claude("claude-(3.*|[a-z]+-4(-[015])?)", { regions: { us: "1" } }),
      claude("claude-[a-z]+-(4-[6-9]|5|5-.)", { regions: { us: "1.1" } }),
      claude("claude-(opus-(4-8|5|5-5)|fable-5-2)", { speeds: { fast: "2" } })
    ]
  },
  {
    source: {
      name: "OpenAI's tiers and fees, Gemini's audio and search: @pydantic/genai-prices 0.1.13",
      date: "2026-10-15"
    },
    rules: [
      gpt(`gpt-5(-mini|-nano)?|gpt-5\\.[125]|gpt-5\\.4.*|o3|${GPT_5_6_TO_6_1}`, FLEX),
      gpt("gpt-5\\.5-pro", whenShort(FLEX)),
      gpt(`gpt-5|gpt-5\\.[12]|gpt-5\\.3-codex|gpt-5\\.4-mini|${GPT_5_6_TO_6_1}`, priority("2")),
      gpt("gpt-5\\.4", whenShort(priority("2"))),
      gpt("gpt-5\\.5", whenShort(priority("2.5"))),
      gpt("gpt-5-mini", priority("1.8")),
      gpt("gpt-4\\.1(-mini)?|gpt-4o-2024-05-13|o3", priority("1.75")),
      gpt("gpt-4o(-2024-08-06|-2024-11-20)?", priority("1.7")),
      gpt("gpt-4o-mini", { serviceTiers: { priority: { input: "0.25", output: "1", cacheRead: "0.125" } } }),
      gpt(".*", openAiFees),

      gemini("gemini-(2\\.5-flash|3-flash-preview)", { audioInput: "1", audioCacheRead: "0.1" }),
      gemini("gemini-2\\.5-flash-lite", { audioInput: "0.3", audioCacheRead: "0.03" }),
      gemini("gemini-(3\\.1-flash-lite|flash-lite-latest)", { audioInput: "0.5", audioCacheRead: "0.05" }),
      // Carbon is sold at the prices of Argon, and each `-latest` name has those of a Gemini 3 model.
      gemini(GEMINI_ONE_INPUT_RATE, ({ input, cacheRead }) => ({ audioInput: input, audioCacheRead: cacheRead })),
      gemini("gemini-2\\.5-.*", { providerTools: { webSearch: { perRequest: "0.035" } } }),
      gemini("gemini-(3.*|4-(argon|carbon)|.*-latest)", { providerTools: { webSearch: "0.014" } })
    ]
  },
  {
    source: {
      name: "Newer GPT tiers, and those of Gemini and Bedrock: second-hand, as others quote them",
      date: "2026-12-31"
    },
    rules: [
      gpt(NEWEST_GPT, FLEX),
      gpt(NEWEST_GPT, priority("2")),
      gpt("gpt-6-astra|gpt-6\\.1-sol", { serviceTiers: { ultrafast: "6" } }),
      // Google's own guide gives the discount for every model, and the premium only as 75% to 100%.
      gemini("gemini-(?!.*image).*", FLEX),
      gemini("gemini-((2\\.5|3)(?!.*image).*|.*-latest)", priority("1.8")),
      onBedrock("nova-.*|deepseek.*|qwen.*|gpt-oss.*", { serviceTiers: { flex: "0.5", priority: "1.75" } })
    ]
  },
  {
    source: {
      name: "Azure's search fees: second-hand, as @pydantic/genai-prices 0.1.13 gives it OpenAI's",
      date: "2026-10-15"
    },
    rules: [onAzure(".*", openAiFees)]
  },
  {
    source: {
      name: "Batches that do not halve every rate: Gemini's batch guide; @pydantic/genai-prices 0.1.13",
      date: "2026-10-15"
    },
    rules: [
      gpt("gpt-4.*|o\\d.*", batchWithoutCacheReads()),
      gemini("gemini-(2\\.5-.*|3-flash-preview|3\\.1-pro.*|pro-latest)", batchWithoutCacheReads()),
      gemini("gemini-3\\.5-flash-lite", batchWithoutCacheReads("0.02")),
      onGroq(".*", batchWithoutCacheReads()),
      grok(".*", { serviceTiers: { batch: "1" } }),
      grok("grok-4\\.(20.*|3)", { serviceTiers: { batch: "0.8" } })
    ]
  },
  {
    source: {
      name: "Regional endpoints: OpenAI's data residency guide; Google Cloud's pricing page, whose rule is assumed for the Gemini 4 models after Argon",
      date: "2026-10-13"
    },
    rules: [
      // OpenAI's models from 5 March 2026 on, which begin with GPT-5.4.
      gpt("gpt-(5\\.[4-9]|6|daybreak).*|chat-latest", REGIONAL_PREMIUM),
      // The generally available models from Gemini 3 on.
      geminiOnVertex("gemini-[34](?!.*preview).*", REGIONAL_PREMIUM)
    ]
  },
  {
    source: { name: "Groq's guide to flex processing", date: "2026-12-31" },
    rules: [onGroq(".*", { serviceTiers: { flex: "1" } })]
  }
]
