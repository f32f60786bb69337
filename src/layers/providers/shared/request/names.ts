import { sha256 } from "../../../../schema/internal/digest.js"
import type { Protocol } from "../protocol.js"
import type { Report } from "./report.js"

const LEGAL_NAME = /^[\w-]{1,64}$/

/** Nine letters and digits, which is the one form of id that every provider takes. */
const shortHash = (text: string): string =>
  BigInt(`0x${sha256(text).slice(0, 16)}`)
    .toString(36)
    .padStart(9, "0")
    .slice(-9)

const firstFree = (make: (attempt: number) => string, taken: { readonly has: (name: string) => boolean }): string => {
  for (let attempt = 0; ; attempt++) if (!taken.has(make(attempt))) return make(attempt)
}

export interface ToolNames {
  readonly toWire: (name: string) => string
  readonly toCaller: (wireName: string) => string
}

/** A stand-in depends on its name alone, so it is the same on every turn and the cache holds. */
export const makeToolNames = (declared: ReadonlyArray<string>, protocol: Protocol, report: Report): ToolNames => {
  const wireNames = new Map<string, string>()
  const callerNames = new Map(declared.map((name) => [name, name]))
  return {
    toCaller: (wireName) => callerNames.get(wireName) ?? wireName,
    toWire: (name) => {
      const lead = protocol.toolNameStartsWithLetter && /^[\d-]/.test(name) ? "_" : ""
      if (lead === "" && LEGAL_NAME.test(name)) return name
      const known = wireNames.get(name)
      if (known !== undefined) return known
      const stem = (lead + name).slice(0, 54).replace(/[^\w-]/g, "_")
      const wireName = firstFree((attempt) => `${stem}_${shortHash(`${attempt}:${name}`)}`, callerNames)
      wireNames.set(name, wireName)
      callerNames.set(wireName, name)
      report.note("toolRenamed", `A tool name that providers refuse is sent as ${wireName}.`, { wireName })
      return wireName
    }
  }
}

/** Gives each call a legal id that no earlier call has. Later turns cannot change the id of an earlier one. */
export const makeCallIds = (legal: RegExp): ((id: string) => string) => {
  const taken = new Set<string>()
  return (id) => {
    // Counting earlier calls keeps this linear when a server gives every call the same id.
    const standIn = (attempt: number): string => shortHash(`${taken.size}:${attempt}:${id}`)
    const wireId = legal.test(id) && !taken.has(id) ? id : firstFree(standIn, taken)
    taken.add(wireId)
    return wireId
  }
}
