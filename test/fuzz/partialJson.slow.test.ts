import { Effect, FastCheck } from "effect"
import { deepStrictEqual, ok } from "node:assert"
import { DraftParser } from "../../src/programs/agent/partial/parser.js"
import { makeDraftReader } from "../../src/programs/agent/partial/reader.js"
import { parseUnrounded } from "../../src/schema/internal/exactJson.js"
import { isJson } from "../../src/schema/internal/json.js"
import { textDelta } from "../../src/schema/StreamEvent.js"
import type { Dice } from "./dice.js"
import { fuzz } from "./fuzz.js"
import { cuts, damageText, mutatedText } from "./mutate.js"
import { forecast, tree } from "./samples/schemas.js"

const SAMPLES = [
  { city: 'Zü"r\\ich\n😀', days: [1, -2.5e-7, 30], units: null, more: [{ key: "wet", value: true }] },
  { root: [{ name: "a" }, [[], { name: "" }]], pair: [1, "b"], both: { size: 2 }, either: { either: false } }
]

const anyJson = FastCheck.jsonValue({ stringUnit: "binary", maxDepth: 4 })
const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

const textFor = (dice: Dice) => {
  // In a list, since a bare number has no end that a stream could show.
  const text = dice.oneIn(3)
    ? JSON.stringify(FastCheck.sample(anyJson, { seed: dice.below(2 ** 31), numRuns: 2 }), null, dice.pick(["", "\t"]))
    : mutatedText(dice, dice.pick(SAMPLES))
  const spelt = dice.oneIn(3) ? text.replace(/[\u0080-\uffff]/g, escaped) : text
  return dice.oneIn(4) ? damageText(dice, spelt) : spelt
}

const piecesOf = (dice: Dice, text: string) => cuts(dice, text.length, 40).map((cut) => text.slice(...cut))

fuzz(
  "the partial JSON parser gives only JSON, and ends valid text as parsing it whole does",
  { runs: 400 },
  Effect.succeed((dice, show) =>
    Effect.sync(() => {
      const text = textFor(dice)
      show(text)
      const parser = new DraftParser()
      for (const piece of piecesOf(dice, text)) {
        parser.write(piece)
        ok(isJson(parser.snapshot() ?? null), "A draft is not JSON.")
      }
      const whole = parseUnrounded(text)
      const isValid = isJson(whole) && /^\s*["[{]/.test(text)
      if (isValid) deepStrictEqual(parser.snapshot(), whole)
      return isValid
    })
  )
)

fuzz(
  "drafts of any text can be brought into the shape of a schema",
  { runs: 200 },
  Effect.succeed((dice, show) =>
    Effect.sync(() => {
      const text = dice.pick(["", " ", "```json\n"]) + textFor(dice)
      show(text)
      const read = makeDraftReader("output", dice.pick([forecast, tree]))
      const drafts = piecesOf(dice, text).map((piece) => read(textDelta(piece)) ?? null)
      ok(drafts.every(isJson), "A draft is not JSON.")
      return drafts.some((draft) => draft !== null)
    })
  )
)
