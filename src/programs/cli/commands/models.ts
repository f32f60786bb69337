import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { pricesAt } from "../../../schema/catalog/estimate.js"
import { type Offering, routeId } from "../../../schema/catalog/offering.js"
import { tiersOf } from "../../../schema/catalog/prices.js"
import * as Catalog from "../../../services/Catalog.js"
import { type Command, makeCommand } from "../command.js"
import { columns, note, print, printJson } from "../host.js"

const UNKNOWN = "?"
const HEADINGS = ["MODEL", "CACHE", "WINDOW", "MAX OUT", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE"]

/** Providers disagree on whether a version is written `5.6` or `5-6`. */
const normalize = (text: string): string => text.toLowerCase().replaceAll(".", "-")

const matches = (offering: Offering, words: ReadonlyArray<string>): boolean => {
  const { provider, providerModel, aliases = [] } = offering
  const ids = normalize([providerModel, ...aliases].map((name) => routeId({ provider, providerModel: name })).join(" "))
  return words.flatMap((word) => normalize(word).split(/\s+/)).every((word) => ids.includes(word))
}

/** One row for each price tier. */
const rowsOf = (offering: Offering): ReadonlyArray<ReadonlyArray<string>> => {
  const { promptCache, contextWindow, maxOutputTokens, prices } = offering
  const cache = promptCache === undefined ? UNKNOWN : promptCache ? "yes" : "no"
  const facts = [routeId(offering), cache, String(contextWindow ?? UNKNOWN), String(maxOutputTokens ?? UNKNOWN)]
  if (prices === undefined) return [[...facts, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN]]
  return tiersOf(prices).map(({ input, output, cacheRead = "-", cacheWrite = "-" }, at, tiers) => [
    ...(at === 0 ? facts : [`  over ${tiers[at - 1]?.maxInputTokens} input tokens`, "", "", ""]),
    ...[input, output, cacheRead, cacheWrite]
  ])
}

export const models: Command = makeCommand(
  {
    name: "models",
    summary: "List the catalog's models with their windows, cache support and prices.",
    argument: {
      name: "FILTER",
      arity: "repeated",
      description: "Words that must all occur in a model's id or aliases, in any case."
    },
    options: { json: { type: "boolean", description: "Print a list with all that the catalog knows of each." } },
    examples: ["heddle models anthropic/ sonnet", "heddle models --json gpt-5.6"]
  },
  ({ json }, words) =>
    Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      const found = (yield* Catalog.current).offerings
        .filter((offering) => matches(offering, words))
        .map((offering) => ({ id: routeId(offering), ...offering, prices: pricesAt(offering, now) }))
      if (json) return yield* printJson(found)
      if (found.length === 0) return yield* note(`No model in the catalog matches "${words.join(" ")}".`)
      yield* print(`${columns([HEADINGS, ...found.flatMap(rowsOf)], HEADINGS.indexOf("WINDOW")).join("\n")}\n`)
      yield* note(`Prices are US dollars per million tokens, as of now. ${UNKNOWN} is not known; - is priced as input.`)
    })
)
