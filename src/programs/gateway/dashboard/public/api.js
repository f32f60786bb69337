// Calls to the admin API, and the key that they carry.

/** The gateway's root, which may be under a prefix. */
export const ROOT = new URL("..", import.meta.url)

const KEY_ITEM = `heddle key ${ROOT.pathname}`
const TIMEOUT_MILLIS = 30_000

export const heldKey = () => sessionStorage.getItem(KEY_ITEM) ?? undefined

/** @param {string | undefined} key */
export const holdKey = (key) =>
  key === undefined ? sessionStorage.removeItem(KEY_ITEM) : sessionStorage.setItem(KEY_ITEM, key)

/** The gateway wants another key. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message)
    this.status = status
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error))

/** @typedef {{ method?: string, body?: object, key?: string }} Options */

/** @param {string} path @param {Options} options */
export const send = async (path, { method = "GET", body, key = heldKey() } = {}) => {
  const response = await fetch(new URL(`api/v1/${path}`, ROOT), {
    method,
    headers: { ...(key && { Authorization: `Bearer ${key}` }), ...(body && { "Content-Type": "application/json" }) },
    body: body ? JSON.stringify(body) : null,
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MILLIS)
  }).catch(() => {
    throw new Error("The gateway did not answer.")
  })
  if (response.ok) return response
  const { status } = response
  // A proxy's error is not JSON.
  const reply = await response.json().catch(() => undefined)
  const message = reply?.error?.message ?? `The gateway answered with status ${status}.`
  throw status === 401 || status === 403 ? new Refusal(message, status) : new Error(message)
}

/** @param {string} path @param {Options} [options] */
export const call = async (path, options) => (await send(path, options)).json()

/** A plain link could not carry the key. @param {string} path @param {string} filename */
export const download = async (path, filename) => {
  const href = URL.createObjectURL(await (await send(path)).blob())
  Object.assign(document.createElement("a"), { href, download: filename }).click()
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT_MILLIS)
}
