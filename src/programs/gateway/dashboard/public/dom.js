// Views describe the page, and `render` changes the DOM to match. Nodes that stay keep their focus, scroll and input.
// Strings only ever become text nodes and attribute values, so no name can become markup.

/** @typedef {Tag | string | false | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Props */

export class Tag {
  /** @param {string} selector @param {Props} props @param {Children} children */
  constructor(selector, props, children) {
    this.selector = selector
    this.props = props
    this.children = children
  }
}

/**
 * `h("a.chip", { href }, "text")`. The prop `key` tells the items of a list apart, and `.value` sets a property.
 * @param {string} selector @param {Props | Child} [first] @param {Children} rest
 */
export const h = (selector, first, ...rest) =>
  typeof first === "object" && !(first instanceof Tag) && !Array.isArray(first)
    ? new Tag(selector, first, rest)
    : new Tag(selector, {}, [first, ...rest])

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "text"])

/** @type {WeakMap<Node, { key: string, props: Props }>} */
const drawn = new WeakMap()

/** @param {string} name */
const create = (name) =>
  SVG_TAGS.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name)

/** @param {HTMLElement | SVGElement} element @param {string} name @param {Props[string]} value */
const setProp = (element, name, value) => {
  if (name.startsWith("on")) Reflect.set(element, name, value)
  else if (name.startsWith(".")) Reflect.set(element, name.slice(1), value)
  // The content security policy refuses the attribute.
  else if (name === "style") element.style.cssText = String(value ?? "")
  else if (value === undefined || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name)
  else element.setAttribute(name, String(value))
}

/** @param {Node | undefined} old @param {Tag | string} child @param {string} key @returns {Node} */
const update = (old, child, key) => {
  if (typeof child === "string") {
    const text = old ?? new Text()
    if (text.textContent !== child) text.textContent = child
    drawn.set(text, { key, props: {} })
    return text
  }
  const [name = "", ...classes] = child.selector.split(".")
  const element = /** @type {HTMLElement | undefined} */ (old) ?? create(name)
  const before = drawn.get(element)?.props ?? {}
  /** @type {Props} */
  const props = { ...child.props, key: undefined }
  props.class = [...classes, props.class].filter(Boolean).join(" ") || undefined
  for (const prop in { ...before, ...props }) if (props[prop] !== before[prop]) setProp(element, prop, props[prop])
  drawn.set(element, { key, props })
  patch(element, child.children)
  return element
}

/** @param {Child} child @returns {Array<Exclude<Child, Children>>} */
const flatten = (child) => (Array.isArray(child) ? child.flatMap(flatten) : [child])

/** @param {Element} parent @param {Child} children */
const patch = (parent, children) => {
  const unused = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.key, node]))
  const nodes = flatten(children).flatMap((child, index) => {
    if (!child) return []
    const key = typeof child === "string" ? String(index) : `${child.selector} ${child.props.key ?? index}`
    const old = unused.get(key)
    unused.delete(key)
    return update(old, child, key)
  })
  const kept = new Set(nodes)
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove()
  let next = parent.firstChild
  for (const node of nodes) {
    if (node === next) next = next.nextSibling
    else parent.insertBefore(node, next)
  }
}

/** @param {Element} parent @param {Child} children */
export const render = (parent, children) => {
  const focused = document.activeElement
  patch(parent, children)
  if (focused === document.activeElement || !(focused instanceof HTMLElement)) return
  // A node that moves loses the focus, and one that goes would send the keyboard back to the top of the page.
  const heir = focused.isConnected ? focused : parent.querySelector("main")
  heir?.focus({ preventScroll: true })
}
