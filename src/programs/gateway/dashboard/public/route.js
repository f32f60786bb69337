// The view, the range and the filters. They live in the URL's hash, as in #requests?range=7d&team=search.

export const DAY_MILLIS = 86_400_000
export const FILTERS = /** @type {const} */ (["team", "key", "model"])

/** @typedef {typeof FILTERS[number]} Filter */
/** @typedef {Partial<Record<"view" | "range" | "from" | "to" | Filter, string | undefined>>} Route */
/** Whole UTC days, both ends included. @typedef {{ from: string, to: string }} Days */

/** @param {string} day @param {number} count */
export const addDays = (day, count) => new Date(Date.parse(day) + count * DAY_MILLIS).toISOString().slice(0, 10)

/** @param {string} from @param {string} to */
export const daysBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / DAY_MILLIS

/** @param {string} day */
export const firstOfMonth = (day) => `${day.slice(0, 8)}01`

/** @param {number} count @returns {(today: string) => Days} */
const last = (count) => (to) => ({ from: addDays(to, 1 - count), to })

/** @param {string} to */
const monthUpTo = (to) => ({ from: firstOfMonth(to), to })

const USUAL_RANGE = { id: "30d", label: "30 days", days: last(30) }

/** @type {Array<typeof USUAL_RANGE>} */
export const RANGES = [
  { id: "7d", label: "7 days", days: last(7) },
  USUAL_RANGE,
  { id: "90d", label: "90 days", days: last(90) },
  { id: "month", label: "This month", days: monthUpTo },
  { id: "last-month", label: "Last month", days: (today) => monthUpTo(addDays(firstOfMonth(today), -1)) }
]

/** @param {string | undefined} text @returns {text is string} */
const isDay = (text = "") => /^2\d{3}-\d\d-\d\d$/.test(text) && Date.parse(text) > 0 && addDays(text, 0) === text

/** @returns {Route} */
export const currentRoute = () => {
  const [, view, query] = /^#?([^?]*)\??(.*)/s.exec(location.hash) ?? []
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view || "overview" }
}

/** A range that makes no sense gives the usual one. @param {string} today @returns {Days & { id: string }} */
export const currentRange = (today) => {
  const { range, from, to } = currentRoute()
  if (isDay(from) && isDay(to) && from <= to) return { id: "custom", from, to }
  const { id, days } = RANGES.find(({ id }) => id === range) ?? USUAL_RANGE
  return { id, ...days(today) }
}

/** An empty text stays: as a filter it means "no team" or "no key". @param {Record<string, string | undefined>} fields */
const queryOf = (fields) =>
  String(new URLSearchParams(Object.entries(fields).flatMap(([name, it]) => (it === undefined ? [] : [[name, it]]))))

/** The present route with some changes. @param {Route} changes */
export const linkTo = (changes) => {
  const { view, ...rest } = { ...currentRoute(), ...changes }
  return `#${[view, queryOf(rest)].filter(Boolean).join("?")}`
}

export const isFiltered = () => FILTERS.some((filter) => currentRoute()[filter] !== undefined)

/** The range and the filters, as the admin API takes them. @param {string} today */
export const selection = (today) => {
  const { team, key, model } = currentRoute()
  const { from, to } = currentRange(today)
  return queryOf({ since: from, until: addDays(to, 1), team, key, model })
}
