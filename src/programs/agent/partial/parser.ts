import { parseUnrounded } from "../../../schema/internal/exactJson.js"
import { isJson, type Json, MAX_JSON_DEPTH, parseJson, setData } from "../../../schema/internal/json.js"

/** A list or an object that has not been closed. It holds its finished members only. */
type Open = { readonly items: Array<Json> } | { readonly fields: Record<string, Json>; key: string | undefined }

/** Copying a property takes about this many times as long as copying a list's item. */
const FIELD_WEIGHT = 8

const STRING_STOP = /["\\]/g
const LITERAL_STOP = /[\s,\]}]/g
const MAX_LITERAL_LENGTH = 400

const isHighSurrogate = (code: number): boolean => code >= 0xd800 && code <= 0xdbff

/**
 * Parses JSON incrementally, reading each character once. It does not validate: it skips commas and colons, and stops
 * at the first thing that cannot be JSON.
 */
export class DraftParser {
  /** The work that `snapshot` would do, in list items. */
  weight = 0
  /** Whether `snapshot` would differ from the last one. */
  changed = false
  done = false

  private readonly open: Array<Open & { weight: number }> = []
  private root: Json | undefined
  /** The string that is being read. */
  private text: string | undefined
  /** The first half of a surrogate pair, kept out of `text` until the second comes. */
  private held = ""
  /** A number, a literal or an escape that has not ended yet. */
  private token = ""

  write(chunk: string): void {
    let at = 0
    while (at < chunk.length && !this.done) {
      if (this.text !== undefined) at = this.token === "" ? this.readString(chunk, at) : this.readEscape(chunk, at)
      else at = this.token === "" ? this.readPunctuation(chunk, at) : this.readLiteral(chunk, at)
    }
  }

  /** The value so far. It shares finished members with other snapshots, and nothing in it ever changes. */
  snapshot(): Json | undefined {
    this.changed = false
    let value = this.root ?? (this.readsKey() ? undefined : this.text)
    for (const open of this.open.toReversed()) {
      if ("items" in open) {
        value = value === undefined ? open.items.slice() : open.items.concat([value])
      } else {
        const fields = { ...open.fields }
        if (value !== undefined && open.key !== undefined) setData(fields, open.key, value)
        value = fields
      }
    }
    return value
  }

  private readsKey(): boolean {
    const open = this.open.at(-1)
    return open !== undefined && "fields" in open && open.key === undefined
  }

  private readPunctuation(chunk: string, at: number): number {
    const character = chunk[at]!
    if (" \n\r\t,:".includes(character)) return at + 1
    const opens = character === "{" || character === "["
    if (character === "}" || character === "]") this.close()
    else if (character === '"') this.text = ""
    else if (this.readsKey() || (opens && this.open.length >= MAX_JSON_DEPTH)) this.done = true
    else if (character === "{") this.open.push({ fields: {}, key: undefined, weight: 0 })
    else if (character === "[") this.open.push({ items: [], weight: 0 })
    else this.token = character
    if (!this.done && opens) {
      this.changed = true
      this.weigh(FIELD_WEIGHT)
    }
    return at + 1
  }

  private readString(chunk: string, from: number): number {
    STRING_STOP.lastIndex = from
    const stop = STRING_STOP.exec(chunk)?.index ?? chunk.length
    this.append(chunk.slice(from, stop))
    if (chunk[stop] === "\\") this.token = "\\"
    else if (chunk[stop] === '"') {
      const text = this.text + this.held
      this.changed ||= (text === "" || this.held !== "") && !this.readsKey()
      this.text = undefined
      this.held = ""
      this.finish(text)
    }
    return stop + 1
  }

  private readEscape(chunk: string, at: number): number {
    this.token += chunk[at]
    if (this.token[1] === "u" && this.token.length < 6) return at + 1
    const character = parseJson(`"${this.token}"`)
    if (typeof character === "string") this.append(character)
    else this.done = true
    this.token = ""
    return at + 1
  }

  /** A number appears only once it is complete, since 1 would be a misleading draft of 1999. */
  private readLiteral(chunk: string, from: number): number {
    LITERAL_STOP.lastIndex = from
    const stop = LITERAL_STOP.exec(chunk)?.index ?? chunk.length
    this.token += chunk.slice(from, stop)
    if (stop === chunk.length && this.token.length <= MAX_LITERAL_LENGTH) return stop
    const value = stop === chunk.length ? undefined : parseUnrounded(this.token)
    this.token = ""
    if (!isJson(value) || this.open.length === 0) this.done = true
    else {
      this.changed = true
      this.finish(value)
    }
    return stop
  }

  private append(more: string): void {
    if (more === "") return
    const all = this.held + more
    this.held = isHighSurrogate(all.charCodeAt(all.length - 1)) ? all.slice(-1) : ""
    const shown = this.held === "" ? all : all.slice(0, -1)
    this.text += shown
    this.changed ||= shown !== "" && !this.readsKey()
  }

  private close(): void {
    const open = this.open.pop()
    if (open === undefined) this.done = true
    else {
      this.weight -= open.weight
      this.finish("items" in open ? open.items : open.fields)
    }
  }

  private finish(value: Json): void {
    const open = this.open.at(-1)
    if (open === undefined) {
      this.root = value
      this.done = true
    } else if ("items" in open) {
      open.items.push(value)
      this.weigh(1)
    } else if (open.key === undefined) {
      open.key = value as string
    } else {
      setData(open.fields, open.key, value)
      open.key = undefined
      this.weigh(FIELD_WEIGHT)
    }
  }

  private weigh(more: number): void {
    this.open.at(-1)!.weight += more
    this.weight += more
  }
}
