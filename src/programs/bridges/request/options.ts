import { isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { entriesOf, isPresent, objectOf } from "../../../schema/internal/wire.js"
import type { Diagnostic } from "../../../schema/ModelResponse.js"

/** What a framework keeps for providers on a call, a message, a part or a tool, under each provider's name. */
export type ProviderOptions = Readonly<Record<string, unknown>> | undefined

/** Collects what a request asked for and did not get. */
export class Ignored {
  readonly #reasons = new Map<string, string>()

  /** `name` says where the option is, never its value. */
  add(name: string, why = "heddle has no setting for it"): void {
    this.#reasons.set(name, why)
  }

  /** One for each option, however often it was given. */
  get diagnostics(): ReadonlyArray<Diagnostic> {
    return [...this.#reasons].map(([option, why]) => ({
      kind: "optionIgnored",
      message: `${option} was ignored: ${why}.`,
      data: { option }
    }))
  }
}

/** Gives the value at the first of these paths, such as `anthropic.thinking.type`, that has one. */
export type Take = (...paths: ReadonlyArray<string>) => Json | undefined

/** Runs `read`, then reports each option that it did not take, so that none is dropped in silence. */
export const readOptions = <A>(options: ProviderOptions, ignored: Ignored, read: (take: Take) => A): A => {
  const all = (options ?? {}) as JsonObject
  if (Object.keys(all).length === 0) return read(() => undefined)
  const taken = new Set<string>()
  const valueAt = (path: string): Json | undefined =>
    path.split(".").reduce<Json | undefined>((value, key) => objectOf(value)[key], all)
  const result = read((...paths) => {
    for (const path of paths) taken.add(path)
    return paths.map(valueAt).find(isPresent)
  })
  const report = (path: string, value: Json, isVendor: boolean): void => {
    if (value === null || taken.has(path)) return
    const isOpened = isVendor || [...taken].some((other) => other.startsWith(`${path}.`))
    if (!isOpened || !isObject(value)) return ignored.add(`providerOptions.${path}`)
    for (const [key, inner] of entriesOf(value)) report(`${path}.${key}`, inner, false)
  }
  for (const [vendor, value] of entriesOf(all)) report(vendor, value, true)
  return result
}

/** Without the fields that are `undefined`, or `undefined` if that leaves none. */
export const defined = <A extends object>(fields: A): A | undefined => {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined)
  return entries.length === 0 ? undefined : (Object.fromEntries(entries) as A)
}
