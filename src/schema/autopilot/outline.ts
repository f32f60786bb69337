import { pointsOf } from "../cache/cache.js"
import { type Block, hasPoints, type Outline } from "../cache/outline.js"
import type { Prefix, Rules } from "../cache/rules.js"
import type { Prompt } from "./plan.js"
import { lifetimeOf, type Tariff } from "./tariff.js"

export const hasMarks = (outline: Outline): boolean =>
  hasPoints(outline) || (outline.explicitOnly ?? outline.ttl) !== undefined

const messageOf = ({ path }: Block): string => path.slice(0, path.indexOf("]"))

/** The last block of each message. */
const messageEnds = (blocks: ReadonlyArray<Block>): ReadonlyArray<number> =>
  blocks.flatMap((block, at) => {
    const next = blocks[at + 1]
    return block.section === "messages" && (next === undefined || messageOf(next) !== messageOf(block)) ? [at] : []
  })

/** What the policy sees of a request as it is on the wire. With `keepsMarks`, its points are left as they are. */
export const promptOf = (
  outline: Outline,
  rules: Rules,
  prefixes: ReadonlyArray<Prefix>,
  tariff: Tariff,
  keepsMarks: boolean,
  // An outline has no roles. Between two requests usually come a reply and the answer to it.
  { previousEnd }: Pick<Prompt, "previousEnd"> = { previousEnd: messageEnds(outline.blocks).at(-3) }
): Omit<Prompt, "owner"> => {
  const { blocks } = outline
  const own = keepsMarks ? pointsOf(outline, rules).writes : undefined
  return {
    prefixes,
    front: blocks.findLastIndex(({ section }) => section !== "messages"),
    previousEnd,
    isOneOff: previousEnd === undefined && blocks[0]?.section !== "tools",
    points: own?.map(({ block, ttl }) => ({ index: block, lifetime: lifetimeOf(tariff, ttl) }))
  }
}
