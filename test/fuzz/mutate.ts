// Valid samples with a few things wrong reach code that random bytes never do.
import { Predicate } from "effect"
import { parseJson } from "../../src/schema/internal/json.js"
import type { Dice } from "./dice.js"

/** JSON that `JSON.stringify` cannot write. A value holds the name, and `spell` puts the text in its place. */
const UNWRITABLE: Record<string, string> = {
  "@huge": "1e999",
  "@-huge": "-1e999",
  "@-zero": "-0",
  ...Object.fromEntries(
    [120, 254, 300, 20_000].flatMap((depth) => [
      [`@lists${depth}`, `${"[".repeat(depth)}1${"]".repeat(depth)}`],
      [`@objects${depth}`, `${'{"items":'.repeat(depth)}{}${"}".repeat(depth)}`]
    ])
  )
}

export const spell = (value: unknown) =>
  JSON.stringify(value).replace(/"(@[\w-]+)"/g, (whole, name: string) => UNWRITABLE[name] ?? whole)

const KEYS = ["__proto__", "constructor", "toString", "length", "", "\ud800"]
const NUMBERS = [0, 1, 2, -1, 0.5, 1e-320, 2 ** 31, 2 ** 32, 2 ** 53 - 1, 2 ** 53, 1e308, "@huge", "@-huge", "@-zero"]
const TEXTS = [...KEYS, " ", "\udc00a", "\0", "a\r\nb", "é😀", "%", "(", "{", "null", "1e999", "#", "x".repeat(5000)]
const OTHERS: ReadonlyArray<unknown> = [
  null,
  null,
  true,
  false,
  [],
  {},
  [null],
  [[]],
  [{}],
  { toString: 0 },
  ...Object.keys(UNWRITABLE)
]
const ODD: ReadonlyArray<ReadonlyArray<unknown>> = [NUMBERS, TEXTS, OTHERS, OTHERS]

type Path = ReadonlyArray<string>
interface Place {
  readonly path: Path
  readonly value: unknown
}

const placesIn = (value: unknown, path: Path = []): Array<Place> => [
  { path, value },
  ...(Predicate.isObject(value) ? Object.entries(value).flatMap(([key, it]) => placesIn(it, [...path, key])) : [])
]

const replace = (holder: unknown, [key, ...rest]: Path, value: unknown): unknown => {
  if (key === undefined) return value
  if (Array.isArray(holder)) return holder.with(Number(key), replace(holder[Number(key)], rest, value))
  const fields = holder as Record<string, unknown>
  return { ...fields, [key]: replace(fields[key], rest, value) }
}

/** Drops, repeats or moves an item, or cuts the list short. */
export const disorder = <A>(dice: Dice, items: ReadonlyArray<A>): Array<A> => {
  const [from, to] = [dice.below(items.length), dice.below(items.length)]
  const item = items.slice(from, from + 1)
  return dice.pick([
    () => items.toSpliced(from, 1),
    () => items.toSpliced(to, 0, ...item),
    () => items.toSpliced(from, 1).toSpliced(to, 0, ...item),
    () => items.slice(0, from)
  ])()
}

const MARKS = [...'{}[]",:\\\n\r\t -*&!#|>.0e', "\\u", "\ud83d", "\ufeff"]

export const damageText = (dice: Dice, text: string) => {
  const at = dice.below(text.length + 1)
  const rest = dice.pick(["", text.slice(at), text.slice(at + 1), text.slice(dice.below(text.length))])
  return text.slice(0, at) + dice.pick(["", dice.pick(MARKS)]) + rest
}

export const damageBytes = (dice: Dice, bytes: Buffer) => {
  const at = dice.below(bytes.length)
  const rest = bytes.subarray(dice.pick([at, at + 1, bytes.length, dice.below(bytes.length)]))
  return Buffer.concat([bytes.subarray(0, at), Buffer.from(dice.oneIn(2) ? [] : [dice.below(256)]), rest])
}

/** The bounds of some pieces that together make up `length`. */
export const cuts = (dice: Dice, length: number, most = 8) => {
  const ends = [...Array.from({ length: dice.below(most) }, () => dice.below(length)).sort((a, b) => a - b), length]
  return ends.map((end, at) => [ends[at - 1] ?? 0, end] as const)
}

const ofSameType = (dice: Dice, value: unknown, places: ReadonlyArray<Place>): unknown => {
  if (typeof value === "number") return dice.pick(NUMBERS)
  if (typeof value === "string") {
    // Arguments and logged bodies are JSON inside a string.
    const inner = value.startsWith("{") && value.length < 2000 ? parseJson(value) : undefined
    if (inner !== undefined) return spell(mutateOnce(dice, inner))
    return dice.oneIn(2) ? dice.pick(TEXTS) : damageText(dice, value)
  }
  if (Array.isArray(value)) return disorder(dice, value)
  if (!Predicate.isRecord(value)) return !value
  if (dice.oneIn(2)) return Object.fromEntries(disorder(dice, Object.entries(value)))
  const stray = dice.pick(places)
  const key = dice.oneIn(2) ? dice.pick(KEYS) : (stray.path.at(-1) ?? "")
  return { ...value, [key]: dice.oneIn(2) ? stray.value : dice.pick(dice.pick(ODD)) }
}

const mutateOnce = (dice: Dice, sample: unknown): unknown => {
  const places = placesIn(sample)
  // A large branch would otherwise take nearly every change from the small ones beside it.
  const near = places.filter(({ path }) => path.length > 0 && path.length <= 3)
  const { path, value } = dice.pick(near.length > 0 && dice.oneIn(4) ? near : places)
  const namesake = () => dice.pick(places.filter((place) => place.path.at(-1) === path.at(-1))).value
  const odd = () => dice.pick<unknown>(dice.pick(ODD))
  const alike = () => ofSameType(dice, value, places)
  return replace(sample, path, dice.pick([odd, odd, alike, alike, alike, namesake])())
}

/** `sample` with one to `most` changes, at any depth. Write it with `spell`. */
export const mutate = (dice: Dice, sample: unknown, most = 3): unknown =>
  Array.from({ length: 1 + dice.below(most) }).reduce((value) => mutateOnce(dice, value), sample)

/** The text of a mutated sample, now and then no longer JSON. */
export const mutatedText = (dice: Dice, sample: unknown, most?: number) => {
  const text = spell(mutate(dice, sample, most))
  return dice.oneIn(20) ? damageText(dice, text) : text
}

/** About half of the fields. */
export const someOf = (dice: Dice, fields: object) =>
  Object.fromEntries(Object.entries(fields).filter(() => dice.oneIn(2)))
