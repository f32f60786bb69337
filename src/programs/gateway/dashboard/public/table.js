// Long lists: sorted, searched, and drawn a page at a time.
import { h } from "./dom.js"
import { count } from "./format.js"
import { redraw } from "./store.js"
import { button, empty, icon } from "./widgets.js"

/** @import { Child } from "./dom.js" */
/**
 * `value` is what it sorts by. A narrow card leaves out the columns that are `extra`.
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => string | number} [value]
 * @property {string} [class] Some of `number`, `main`, `extra` and `actions`.
 */

/** @type {Map<string, { search: string, pages: number, sort?: { by: string, isDescending: boolean } }>} */
const states = new Map()

/** @param {string} id */
const stateOf = (id) => states.get(id) ?? { search: "", pages: 1 }

/** @param {string} id @param {Partial<ReturnType<typeof stateOf>>} changes */
const change = (id, changes) => {
  states.set(id, { ...stateOf(id), ...changes })
  redraw()
}

const collator = new Intl.Collator("en", { numeric: true })

/** @param {string | number} a @param {string | number} b */
const compare = (a, b) => (typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b) || 0)

/** Searches the list of the same id. @param {string} id */
export const searchBox = (id) =>
  h("input.search", {
    type: "search",
    placeholder: "Search",
    "aria-label": `Search ${id}`,
    ".value": stateOf(id).search,
    oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) => change(id, { search: target.value, pages: 1 })
  })

/**
 * @template Row
 * @typedef {object} List
 * @property {string} id
 * @property {ReadonlyArray<Row>} rows
 * @property {number} pageSize
 * @property {(row: Row) => Array<unknown>} [words] What a search looks through.
 * @property {(row: Row) => boolean} [isSelected] Such a row shows, whatever its page.
 */

/** @template Row @param {List<Row>} list @param {(rows: Array<Row>) => Child} draw @returns {Child} */
export const paged = ({ id, rows, pageSize, words, isSelected }, draw) => {
  const { search, pages } = stateOf(id)
  const sought = search.trim().toLowerCase()
  const found = sought ? rows.filter((row) => words?.(row).join(" ").toLowerCase().includes(sought)) : rows
  if (found.length === 0) return empty("Nothing found", sought ? "Try another search." : "Try another range or filter.")
  const shown = found.filter((row, index) => index < pages * pageSize || isSelected?.(row))
  const more = button({ class: "quiet", onclick: () => change(id, { pages: pages * 3 }) }, "Show more")
  return [
    draw(shown),
    shown.length < found.length && h("footer.paging", `${count(shown.length)} of ${count(found.length)}`, more)
  ]
}

/**
 * @template Row
 * @param {List<Row> & {
 *   columns: Array<Column<Row>>,
 *   keyOf: (row: Row) => string,
 *   sort: { by: string, isDescending: boolean },
 *   detail?: (row: Row) => Child
 * }} options
 */
export const table = ({ columns, keyOf, sort: usualSort, detail, ...list }) => {
  const { by, isDescending } = stateOf(list.id).sort ?? usualSort
  const value = columns.find(({ title }) => title === by)?.value ?? (() => 0)
  const rows = list.rows.toSorted((a, b) => compare(value(a), value(b)) * (isDescending ? -1 : 1))

  /** @param {Column<Row>} column */
  const heading = ({ title, value, class: kind = "" }) => {
    const sort = { by: title, isDescending: title === by ? !isDescending : kind.includes("number") }
    const order = isDescending ? "descending" : "ascending"
    return h(
      "th",
      { scope: "col", class: kind, "aria-sort": title === by ? order : undefined },
      value ? h("button", { onclick: () => change(list.id, { sort }) }, title, icon("arrow")) : h("span", title)
    )
  }

  /** @param {Row} row */
  const lines = (row) => {
    const below = detail?.(row)
    const cells = columns.map((column) => h("td", { class: column.class }, column.cell(row)))
    return [
      h("tr", { key: keyOf(row), class: list.isSelected?.(row) && "selected" }, cells),
      below && h("tr.detail", { key: keyOf(row) }, h("td", { colspan: columns.length }, below))
    ]
  }

  return paged({ ...list, rows }, (shown) =>
    h(
      "div.scroller",
      h("table", { "aria-label": list.id }, h("thead", h("tr", columns.map(heading))), h("tbody", shown.map(lines)))
    )
  )
}
