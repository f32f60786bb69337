import { merge, type ModelSettings } from "../ModelSettings.js"
import { aliasesOf, GROK_ALIASES, makeTable, type PresetTable, type Row } from "./table.js"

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
const FEATURES: ReadonlyArray<Row<ModelSettings>> = [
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

const anthropicPresets: ReadonlyArray<Row<ModelSettings>> = VARIANTS.flatMap((variant) => [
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

type Rows = ReadonlyArray<Row<ModelSettings>>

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

const grok = family("grok_4_5", "high", { high: 32_768, medium: 16_384, low: 8_192 }, withEffort)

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
  [anthropicPresets, openAiChat, openAiResponses, grok, deepSeek, mimo, geminiBudgets, geminiLevels].flat(),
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
