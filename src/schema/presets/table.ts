import * as Either from "effect/Either"
import { UnknownPreset } from "../ModelError.js"

export type Row<A> = readonly [name: string, value: A]

export interface PresetTable<A> {
  /** Presets and aliases, sorted. */
  readonly names: () => ReadonlyArray<string>
  /** `name` in the result is the preset's own, also when an alias was given. */
  readonly resolve: (name: string) => Either.Either<{ readonly name: string; readonly value: A }, UnknownPreset>
}

/** Rows that give one preset several other names. */
export const aliasesOf = (preset: string, ...aliases: ReadonlyArray<string>): ReadonlyArray<Row<string>> =>
  aliases.map((alias) => [alias, preset])

export const makeTable = <A>(presets: Iterable<Row<A>>, aliases: Iterable<Row<string>>): PresetTable<A> => {
  const values = new Map(presets)
  const targets = new Map(aliases)
  const names = (): ReadonlyArray<string> => [...values.keys(), ...targets.keys()].sort()
  return {
    names,
    resolve: (asked) => {
      const name = targets.get(asked) ?? asked
      const value = values.get(name)
      return value === undefined
        ? Either.left(new UnknownPreset({ name: String(asked), available: names() }))
        : // A copy, or a JavaScript caller who edits it would change the preset for the whole process.
          Either.right({ name, value: structuredClone(value) })
    }
  }
}

/** The aliases of Grok 4.5 in both tables. */
export const GROK_ALIASES: ReadonlyArray<string> = ["grok", "grok-4.5", "grok-4-5", "grok_4.5", "grok_4_5", "xai"]
