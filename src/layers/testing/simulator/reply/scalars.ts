// `variant` tells apart the items of a list, which may have to be unique.
import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import type { JsonObject } from "../../../../schema/internal/json.js"
import { textOf } from "../../../../schema/internal/wire.js"
import { numberOf } from "../endpoint.js"

const day = (variant: number): string => new Date(Date.UTC(2026, 0, 1 + variant)).toISOString().slice(0, 10)

const FORMATS = new Map<unknown, (variant: number) => string>([
  ["date", day],
  ["date-time", (variant) => `${day(variant)}T00:00:00Z`],
  ["time", (variant) => new Date(variant * 1000).toISOString().slice(11)],
  ["duration", (variant) => `P${variant + 1}D`],
  ["email", (variant) => `simulated${variant}@example.com`],
  ["hostname", (variant) => `simulated${variant}.example.com`],
  ["uri", (variant) => `https://example.com/${variant}`],
  ["ipv4", (variant) => `192.0.2.${variant % 256}`],
  ["ipv6", (variant) => `2001:db8::${variant}`],
  ["uuid", (variant) => `00000000-0000-4000-8000-${String(variant).padStart(12, "0")}`]
])

/** Effect's transformations say what they take in a description only. */
const DECODED = new Map<unknown, ((variant: number) => string) | undefined>([
  ["Date", FORMATS.get("date-time")],
  ["DateTime", FORMATS.get("date-time")],
  ["URL", FORMATS.get("uri")],
  ...["number", "bigint", "BigDecimal"].map((name) => [name, (variant: number) => String(variant + 1)] as const)
])

const PATTERN_TRIES = 50

/** None for a pattern that the generator cannot read, such as one with lookaround. */
const matchesOf = (pattern: string, seed: number): ReadonlyArray<string> =>
  Either.getOrElse(
    Either.try(() => FastCheck.sample(FastCheck.stringMatching(new RegExp(pattern)), { seed, numRuns: PATTERN_TRIES })),
    () => []
  )

export const sampleString = (schema: JsonObject, variant: number): string | undefined => {
  const [min, max] = [numberOf(schema.minLength) ?? 0, numberOf(schema.maxLength) ?? Infinity]
  const plain = `${variant || ""}simulated`.padEnd(min, "x").slice(0, max)
  const target = /decoded into an? (\w+)/.exec(textOf(schema.description) ?? "")?.[1]
  const text = (FORMATS.get(schema.format) ?? DECODED.get(target))?.(variant) ?? plain
  const pattern = textOf(schema.pattern)
  if (pattern === undefined || Either.getOrUndefined(Either.try(() => new RegExp(pattern, "u").test(text)))) return text
  return matchesOf(pattern, variant).find(({ length }) => length >= min && length <= max)
}

export const sampleNumber = (schema: JsonObject, isInteger: boolean, variant: number): number | undefined => {
  const [above, below] = [numberOf(schema.exclusiveMinimum) ?? -Infinity, numberOf(schema.exclusiveMaximum) ?? Infinity]
  const [low, high] = [
    Math.max(above, numberOf(schema.minimum) ?? above),
    Math.min(below, numberOf(schema.maximum) ?? below)
  ]
  const step = numberOf(schema.multipleOf)
  const unit = step ?? 1
  const nearest = Math.round(Math.min(Math.max(1, low), high) / unit)
  const multiples = [variant, variant + 1, -variant - 1, 0].map((offset) => (nearest + offset) * unit)
  const between = step === undefined ? [low + (high - low) / (variant + 2)] : []
  return [...multiples, ...between].find(
    (value) =>
      value >= low && value <= high && value > above && value < below && (!isInteger || Number.isInteger(value))
  )
}
