import type { HeaderMap } from "../../../../schema/internal/headers.js"

/** All three HTTP date formats start with a weekday. `Date.parse` alone would take "1.5" for a date. */
const HTTP_DATE = /^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? /

const positive = (millis: number): number | undefined => (Number.isFinite(millis) && millis > 0 ? millis : undefined)

const DECIMAL = /^\d+(\.\d+)?$/

/** The wait that a reply asks for, in milliseconds. The headers that count in milliseconds are the more exact. */
export const retryAfterOf = (headers: HeaderMap, now: number): number | undefined => {
  const header = (name: string): string => String(headers[name] ?? "").trim()
  const exact = [header("retry-after-ms"), header("x-amz-retry-after")]
    .map((millis) => (DECIMAL.test(millis) ? positive(Number(millis)) : undefined))
    .find((millis) => millis !== undefined)
  if (exact !== undefined) return exact
  const value = header("retry-after")
  // An exponent is exact where a product is not: 0.07 * 1000 is a little over 70.
  if (DECIMAL.test(value)) return positive(Number(`${value}e3`))
  return HTTP_DATE.test(value) ? positive(Date.parse(/\d{4}$/.test(value) ? `${value} GMT` : value) - now) : undefined
}
