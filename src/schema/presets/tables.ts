import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { UnknownPreset } from "../ModelError.js"
import { ModelProfile, Protocol } from "../ModelProfile.js"
import { merge, type ModelSettings } from "../ModelSettings.js"

type Row<A> = readonly [name: string, value: A]

interface PresetTable<A> {
  /** Presets and aliases, sorted. */
  readonly names: () => ReadonlyArray<string>
  /** `name` in the result is the preset's own, also when an alias was given. */
  readonly resolve: (name: string) => Either.Either<{ readonly name: string; readonly value: A }, UnknownPreset>
}

/** Rows that give one preset several other names. */
const aliasesOf = (preset: string, ...aliases: ReadonlyArray<string>): ReadonlyArray<Row<string>> =>
  aliases.map((alias) => [alias, preset])

const makeTable = <A>(presets: Iterable<Row<A>>, aliases: Iterable<Row<string>>): PresetTable<A> => {
  const values = new Map(presets)
  const targets = new Map(aliases)
  const names = (): ReadonlyArray<string> => [...values.keys(), ...targets.keys()].sort()
  return {
    names,
    resolve: (asked) => {
      const name = targets.get(asked) ?? asked
      const value = values.get(name)
      return value === undefined
        ? Either.left(new UnknownPreset({ name: String(asked), available: names() }))
        : // A copy, or a JavaScript caller who edits it would change the preset for the whole process.
          Either.right({ name, value: structuredClone(value) })
    }
  }
}

/** The aliases of Grok 4.5 in both tables. */
const GROK_ALIASES: ReadonlyArray<string> = ["grok", "grok-4.5", "grok-4-5", "grok_4.5", "grok_4_5", "xai"]

type Rows = ReadonlyArray<Row<ModelSettings>>

const adaptive = (maxTokens: number, effort: string): ModelSettings => ({
  maxTokens,
  thinking: { mode: "adaptive", effort }
})

const LEVELS = {
  xhigh: adaptive(65_536, "xhigh"),
  default: adaptive(32_768, "high"),
  high: adaptive(32_768, "high"),
  medium: adaptive(21_504, "medium"),
  low: adaptive(16_384, "low"),
  off: { thinking: { mode: "disabled", effort: "off" } }
} satisfies Record<string, ModelSettings>

const CACHED: ModelSettings = {
  anthropicCacheInstructions: true,
  anthropicCacheToolDefinitions: true,
  anthropicCacheMessages: true
}

/** What a word in a preset's name adds, in the order of the betas. */
const FEATURES: Rows = [
  ["1m", { anthropicBetas: ["context-1m-2025-08-07"] }],
  ["interleaved", { anthropicBetas: ["interleaved-thinking-2025-05-14"] }],
  [
    "cm",
    {
      anthropicBetas: ["context-management-2025-06-27"],
      extraBody: { context_management: { edits: [{ type: "clear_thinking_20251015", keep: "all" }] } }
    }
  ]
]

const preset = (name: string, level: keyof typeof LEVELS): Row<ModelSettings> => [
  name,
  FEATURES.filter(([word]) => name.split("_").includes(word)).reduce(
    (settings, [, feature]) => merge(settings, feature),
    merge(LEVELS[level], CACHED)
  )
]

const VARIANTS = ["", "_1m", "_cm", "_1m_cm"]

const anthropicPresets: Rows = VARIANTS.flatMap((variant) => [
  ...(["default", "high", "medium", "low", "off"] as const).flatMap((level) => [
    preset(`anthropic${variant}_${level}`, level),
    preset(`anthropic${variant}_${level}_interleaved_thinking`, level)
  ]),
  ...(["default", "xhigh", "high", "medium", "low"] as const).map((level) =>
    preset(`anthropic_adaptive${variant}_${level}`, level)
  )
])

const anthropicAliases: ReadonlyArray<Row<string>> = [
  ...VARIANTS.flatMap((variant): ReadonlyArray<Row<string>> => [
    [`anthropic${variant}`, `anthropic${variant}_default`],
    [`anthropic_adaptive${variant}`, `anthropic_adaptive${variant}_default`],
    [`anthropic${variant}_interleaved`, `anthropic${variant}_default_interleaved_thinking`]
  ]),
  ...["high", "medium", "low"].map((level): Row<string> => [level, `anthropic_${level}`])
]

/** One preset for each level, and `<prefix>_default` as a twin of the usual level. */
const family = <Level extends string, Cells>(
  prefix: string,
  usual: NoInfer<Level>,
  levels: Record<Level, Cells>,
  settings: (cells: Cells, level: string) => ModelSettings
): Rows => [
  [`${prefix}_default`, settings(levels[usual], usual)],
  ...Object.entries<Cells>(levels).map(([level, cells]) => [`${prefix}_${level}`, settings(cells, level)] as const)
]

const withEffort = (maxTokens: number, effort: string): ModelSettings => ({ maxTokens, thinking: { effort } })

const openAiChat = family("openai", "medium", { xhigh: 32_768, high: 16_384, medium: 8_192, low: 4_096 }, withEffort)

const unstored: ModelSettings = { openAiResponses: { store: false } }

const responsesLevels = family(
  "openai_responses",
  "medium",
  {
    max: { maxTokens: 131_072, summary: "detailed" },
    xhigh: { maxTokens: 65_536, summary: "detailed" },
    high: { maxTokens: 32_768, summary: "detailed" },
    medium: { maxTokens: 16_384, summary: "auto" },
    low: { maxTokens: 8_192, summary: "concise" }
  },
  ({ maxTokens, summary }, effort) => ({ maxTokens, thinking: { effort, summary }, ...unstored })
)

const openAiResponses: Rows = [
  ...responsesLevels,
  ...responsesLevels.map(([name, settings]) => [`${name}_fast`, { ...settings, serviceTier: "priority" }] as const),
  [
    "openai_responses_pro",
    { maxTokens: 16_384, thinking: { effort: "medium", mode: "pro", summary: "auto" }, ...unstored }
  ]
]

const grokLevels = family("grok_4_5", "high", { high: 32_768, medium: 16_384, low: 8_192 }, withEffort)

/** DeepSeek and MiMo switch thinking with a field that Chat Completions does not have. */
const thinkingSwitch = (type: "enabled" | "disabled"): ModelSettings => ({ extraBody: { thinking: { type } } })

const deepSeek: Rows = [
  ...family("deepseek_v4", "high", { high: 131_072, max: 393_216 }, (maxTokens, effort) => ({
    maxTokens,
    thinking: { mode: "enabled", effort },
    ...thinkingSwitch("enabled")
  })),
  ["deepseek_v4_off", { maxTokens: 131_072, ...thinkingSwitch("disabled") }]
]

const mimo: Rows = ["mimo_v2_5", "mimo_v2_5_pro"].map((name) => [name, thinkingSwitch("enabled")])

const geminiBudgets = family(
  "gemini_thinking_budget",
  "medium",
  {
    high: { maxTokens: 21_504, budgetTokens: 32_768 },
    medium: { maxTokens: 16_384, budgetTokens: 16_384 },
    low: { maxTokens: 8_192, budgetTokens: 4_096 }
  },
  ({ maxTokens, budgetTokens }) => ({ maxTokens, thinking: { budgetTokens, includeThoughts: true } })
)

const geminiLevels: Rows = (
  [
    ["default", 16_384, "LOW"],
    ["high", 21_504, "HIGH"],
    ["medium", 16_384, "MEDIUM"],
    ["low", 8_192, "LOW"],
    ["minimal", 4_096, "MINIMAL"]
  ] as const
).map(([level, maxTokens, effort]) => [
  `gemini_thinking_level_${level}`,
  { maxTokens, thinking: { effort, includeThoughts: true } }
])

export const settingsPresets: PresetTable<ModelSettings> = makeTable(
  [anthropicPresets, openAiChat, openAiResponses, grokLevels, deepSeek, mimo, geminiBudgets, geminiLevels].flat(),
  [
    anthropicAliases,
    aliasesOf("openai_default", "openai"),
    aliasesOf("openai_responses_default", "openai_responses"),
    aliasesOf("grok_4_5_default", ...GROK_ALIASES),
    aliasesOf("deepseek_v4_default", "deepseek", "deepseek_v4"),
    aliasesOf("mimo_v2_5", "mimo_v2.5"),
    aliasesOf("mimo_v2_5_pro", "mimo", "mimo_v2.5_pro"),
    aliasesOf("gemini_thinking_level_default", "gemini", "gemini_3"),
    aliasesOf("gemini_thinking_budget_default", "gemini_2.5")
  ].flat()
)

/** How much context to allow a model, and how to talk to it. */
export const ModelConfig = Schema.Struct({
  contextWindow: Schema.Int,
  protocol: Protocol,
  /** To be laid over the catalog's profile, so it states little. It repeats the window and the protocol. */
  profile: ModelProfile
})
export interface ModelConfig extends Schema.Schema.Type<typeof ModelConfig> {}

const claude: ModelProfile = { protocol: "anthropic" }
const gpt5: ModelProfile = { protocol: "openai-responses", supportsImageOutput: true }
const grok: ModelProfile = { protocol: "openai-responses", thinkingAlwaysEnabled: true }
const chat: ModelProfile = { protocol: "openai-chat" }
const gemini: ModelProfile = { protocol: "gemini" }

const ROWS: ReadonlyArray<readonly [name: string, window: number, family: ModelProfile, ...aliases: Array<string>]> = [
  ["claude_200k", 200_000, claude],
  ["claude_400k", 400_000, claude, "anthropic_400k"],
  ["claude_1m", 1_000_000, claude, "claude", "anthropic"],
  ["gpt5_270k", 270_000, gpt5, "gpt5", "openai"],
  ["gpt5_350k", 350_000, gpt5],
  // The most input that these models take.
  ["gpt5_1m", 922_000, gpt5],
  ["grok_4_5_500k", 500_000, grok, ...GROK_ALIASES],
  ["deepseek_v4_400k", 400_000, chat, "deepseek_400k"],
  ["deepseek_v4_1m", 1_000_000, chat, "deepseek", "deepseek_v4"],
  ["mimo_v2_5_1m", 1_000_000, chat, "mimo_v2.5", "mimo_v2_5"],
  ["mimo_v2_5_pro_1m", 1_000_000, chat, "mimo", "mimo_v2.5_pro", "mimo_v2_5_pro"],
  ["gemini_200k", 200_000, gemini, "gemini"],
  ["gemini_1m", 1_000_000, gemini]
]

export const configPresets: PresetTable<ModelConfig> = makeTable(
  ROWS.map(([name, contextWindow, family]) => [
    name,
    {
      contextWindow,
      protocol: family.protocol,
      profile: { ...family, contextWindow, supportsTools: true, supportsThinking: true }
    }
  ]),
  ROWS.flatMap(([name, , , ...aliases]) => aliasesOf(name, ...aliases))
)
