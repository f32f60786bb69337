import { sha256 } from "../../schema/internal/digest.js"

/** What every provider takes. Gemini is the one that minds the first character. */
const VALID = /^[A-Za-z_][\w-]{0,63}$/

/**
 * The name that the model sees. A changed one always ends in a hash, even with no clash in sight: if it depended on the
 * rest of the list, a stored or an approved call could come to mean another tool.
 */
export const shownName = (name: string, prefix: string | undefined): string => {
  const whole = prefix === undefined ? name : `${prefix}${/[_-]$/.test(prefix) ? "" : "_"}${name}`
  if (VALID.test(whole)) return whole
  const readable = whole.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_")
  return `${readable.slice(0, 55)}_${sha256(whole).slice(0, 8)}`
}
