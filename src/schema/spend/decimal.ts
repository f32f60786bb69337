import * as BigDecimal from "effect/BigDecimal"
import * as Schema from "effect/Schema"

export const DecimalText: Schema.Schema<string> = Schema.String.pipe(
  Schema.pattern(/^-?\d+(\.\d+)?$/, { description: 'a decimal in a string, such as "0.0125"' })
)

/** How many digits follow the point. */
export const scaleOf = (decimal: string): number => {
  const point = decimal.indexOf(".")
  return point < 0 ? 0 : decimal.length - point - 1
}

/** The decimal as a whole number of units of 10^-scale. `scale` must be at least its own. */
export const toUnits = (decimal: string, scale: number): bigint =>
  BigInt(decimal.replace(".", "") + "0".repeat(scale - scaleOf(decimal)))

/** Without trailing zeros and, unlike `BigDecimal.format`, never with an exponent. */
export const fromUnits = (units: bigint, scale: number): string => {
  if (units === 0n) return "0"
  if (units < 0n) return `-${fromUnits(-units, scale)}`
  if (scale <= 0) return String(units) + "0".repeat(-scale)
  const digits = String(units).padStart(scale + 1, "0")
  const point = digits.length - scale
  let end = digits.length
  while (end > point && digits[end - 1] === "0") end--
  return end === point ? digits.slice(0, point) : `${digits.slice(0, point)}.${digits.slice(point, end)}`
}

/** The decimal that was written for a finite number: 0.1 gives "0.1", and 1e-7 "0.0000001". */
export const fromNumber = (number: number): string => {
  const text = String(number)
  if (!text.includes("e")) return text
  const { value, scale } = BigDecimal.unsafeFromNumber(number)
  return fromUnits(value, scale)
}

/** An amount as a user gives it. */
export const Dollars: Schema.Schema<number | string> = Schema.declare(
  (value): value is number | string =>
    typeof value === "number"
      ? Number.isFinite(value) && value >= 0
      : typeof value === "string" && /^\d+(\.\d+)?$/.test(value),
  { description: 'US dollars from 0 up, such as 0.25 or "0.25"' }
)

export const toDecimal = (amount: number | string): string => (typeof amount === "number" ? fromNumber(amount) : amount)

const combine = (a: string, b: string, sign: bigint): string => {
  const scale = Math.max(scaleOf(a), scaleOf(b))
  return fromUnits(toUnits(a, scale) + sign * toUnits(b, scale), scale)
}

export const add = (a: string, b: string): string => combine(a, b, 1n)

/** Absent only if both are. */
export const addKnown = (a: string | undefined, b: string | undefined): string | undefined =>
  a === undefined || b === undefined ? (a ?? b) : add(a, b)

/** For long sums, which would spend most of their time in writing each step as text. */
export class DecimalSum {
  #units = 0n
  #scale = 0

  add(decimal: string): void {
    const scale = Math.max(this.#scale, scaleOf(decimal))
    if (scale > this.#scale) this.#units *= 10n ** BigInt(scale - this.#scale)
    this.#units += toUnits(decimal, (this.#scale = scale))
  }

  get value(): string {
    return fromUnits(this.#units, this.#scale)
  }
}

export const subtract = (a: string, b: string): string => combine(a, b, -1n)

export const times = (a: string, b: string): string =>
  fromUnits(toUnits(a, scaleOf(a)) * toUnits(b, scaleOf(b)), scaleOf(a) + scaleOf(b))

/** Rounding keeps the order, so only amounts that are the same as doubles need their digits compared. */
export const isAbove = (amount: string, limit: string): boolean =>
  Number(amount) === Number(limit) ? subtract(limit, amount).startsWith("-") : Number(amount) > Number(limit)
