import { Utils } from "effect"
import { createHash } from "node:crypto"

/** Every choice of one case, all of which follow from its seed. */
export const diceFor = (seed: string) => {
  const hash = createHash("sha256").update(seed).digest()
  const random = new Utils.PCGRandom(hash.readInt32BE(0), hash.readInt32BE(4))
  const below = (limit: number) => Math.floor(random.number() * limit)
  return {
    below,
    oneIn: (count: number) => below(count) === 0,
    pick: <A>(choices: ReadonlyArray<A>) => choices[below(choices.length)]!,
    /** A chain of seeds, so that any case can be the first of a run. */
    nextSeed: hash.toString("hex", 8, 16)
  }
}
export type Dice = ReturnType<typeof diceFor>
