// The latest answer to each of the page's questions.
import { call, heldKey, holdKey, messageOf, Refusal } from "./api.js"

/** @import { Replies } from "../replies.js" */
/** @typedef {keyof Replies} Name */
/**
 * `data` with an `error` is stale. `isOutdated` means that it answers an earlier range or filter.
 * @template Data
 * @typedef {{ data?: Data | undefined, at?: number, error?: string | undefined, isOutdated?: boolean }} Answer
 */

/** @type {Map<Name, Answer<unknown> & { path: string, isPending: boolean }>} */
const answers = new Map()

/** Set while the gateway wants a key. It holds the reason, if there is more to say than that. @type {string | undefined} */
export let refusal

export const events = new EventTarget()
export const redraw = () => void events.dispatchEvent(new Event("redraw"))

/** Asks everything again, as after a change. */
export const reload = () => void events.dispatchEvent(new Event("reload"))

/** @template {Name} N @param {N} name */
export const answerTo = (name) => /** @type {Answer<Replies[N]>} */ (answers.get(name) ?? {})

/** @param {Name} name */
export const isPending = (name) => answers.get(name)?.isPending === true

/** @param {string} key */
export const signIn = (key) => {
  holdKey(key)
  refusal = undefined
  // What was asked with the last key may yet be refused.
  for (const [name, answer] of answers) answers.set(name, { ...answer, isPending: false })
  reload()
}

export const signOut = (reason = "") => {
  holdKey(undefined)
  refusal = reason
  answers.clear()
  redraw()
}

/** @param {Name} name @param {string} path */
export const load = async (name, path) => {
  const last = answers.get(name)
  const isOutdated = last?.isOutdated || last?.path !== path
  const asking = { ...last, path, isOutdated, isPending: true, ...(isOutdated && { error: undefined }) }
  answers.set(name, asking)
  try {
    const { data } = await call(path)
    if (answers.get(name) !== asking) return
    answers.set(name, { path, data, at: Date.now(), isPending: false })
  } catch (error) {
    if (answers.get(name) !== asking) return
    if (error instanceof Refusal) return signOut(error.status === 401 && !heldKey() ? "" : error.message)
    answers.set(name, { ...(!isOutdated && last), path, error: messageOf(error), isPending: false })
  }
  redraw()
}
