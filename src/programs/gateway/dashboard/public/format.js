// Figures and times as text. Every time is in UTC, as the gateway's days and budgets are.

/** @param {Intl.NumberFormatOptions} options @returns {(value: number) => string} */
const numbers = (options) => {
  const { format } = new Intl.NumberFormat("en-US", options)
  return (value) => format(value).replace("-", "−")
}

/** @param {Intl.DateTimeFormatOptions} options @returns {(time: string | number) => string} */
const times = (options) => {
  const { format } = new Intl.DateTimeFormat("en-US", { timeZone: "UTC", hourCycle: "h23", ...options })
  return (time) => format(new Date(time))
}

const USD = /** @type {const} */ ({ style: "currency", currency: "USD" })
const cents = numbers(USD)
const hundredthsOfCents = numbers({ ...USD, minimumFractionDigits: 4 })
const belowCents = numbers({ ...USD, maximumSignificantDigits: 2 })

/** An amount that is not zero never looks like zero. @param {string | number | undefined} amount */
export const money = (amount) => {
  if (amount === undefined) return "unknown"
  const value = Number(amount)
  return value !== 0 && Math.abs(value) < 0.01 ? belowCents(value) : cents(value)
}

/** For the cost of one request. @param {string | number | undefined} amount */
export const fineMoney = (amount) => (Number(amount) >= 0.0001 ? hundredthsOfCents(Number(amount)) : money(amount))

export const roundMoney = numbers({ ...USD, notation: "compact", maximumSignificantDigits: 3 })
export const count = numbers({})
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 })

/** It rounds down, so that 100% means all. @param {number} share */
export const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${count(Math.floor(share * 100 + 1e-9))}%`)

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`

/** @param {number} millis */
export const duration = (millis) => (millis < 1000 ? `${Math.round(millis)} ms` : `${(millis / 1000).toFixed(1)} s`)

export const day = times({ month: "short", day: "numeric" })
export const date = times({ month: "short", day: "numeric", year: "numeric" })
export const clock = times({ timeStyle: "medium" })

/** @param {{ from: string, to: string }} days */
export const span = ({ from, to }) =>
  from === to ? date(to) : `${(from.slice(0, 4) === to.slice(0, 4) ? day : date)(from)} – ${date(to)}`

/** @param {string} time @param {string} now */
export const timeUntil = (time, now) => {
  const minutes = Math.max(1, Math.round((Date.parse(time) - Date.parse(now)) / 60_000))
  if (minutes < 60) return plural(minutes, "minute")
  return minutes < 48 * 60 ? plural(Math.round(minutes / 60), "hour") : plural(Math.round(minutes / 1440), "day")
}
