// Says how one request's tools differ from another's: by name where the log has text, and otherwise by position.
import type { Block, Outline } from "../../schema/cache/outline.js"
import { parseJson } from "../../schema/internal/json.js"
import { objectOf, textOf } from "../../schema/internal/wire.js"
import { excerpt, type Explained } from "./diagnosis.js"

const toolsOf = ({ blocks }: Outline): ReadonlyArray<Block> => blocks.filter(({ section }) => section === "tools")

const sortedDigests = (outline: Outline): string =>
  toolsOf(outline)
    .map(({ digest }) => digest)
    .sort()
    .join()

/** For two requests whose tools differ. */
export const isReordering = (before: Outline, after: Outline): boolean => sortedDigests(before) === sortedDigests(after)

/** A provider's own tool may have only a type. */
const nameIn = (text: string | undefined): string | undefined => {
  const { name, type } = objectOf(text === undefined ? undefined : parseJson(text))
  const found = textOf(name) ?? textOf(type)
  return found && excerpt(found)
}

const SHOWN = 6

const list = (names: ReadonlyArray<string>): string =>
  names.slice(0, SHOWN).join(", ") + (names.length > SHOWN ? ` and ${names.length - SHOWN} more` : "")

type ToolChange = Pick<Explained, "message" | "root" | "mend" | "before" | "after"> & {
  /** The first tool that differs is an edited one, so its text shows the change best. */
  readonly isEdit: boolean
}

/** `where` names the earlier request. */
export const describeTools = (
  before: Outline,
  after: Outline,
  where: string,
  textOfBlock: (block: Block) => string | undefined
): ToolChange => {
  const [olds, news] = [toolsOf(before), toolsOf(after)]
  const names = new Map([...olds, ...news].map((block) => [block.digest, nameIn(textOfBlock(block))]))
  const hasNames = [...names.values()].every((name) => name !== undefined)
  const label = ({ digest, path }: Block): string => (hasNames ? names.get(digest)! : path)
  const first = news.findIndex(({ digest }, at) => digest !== olds[at]?.digest)

  if (isReordering(before, after)) {
    const moved = news[first]!
    const from = olds.findLast(({ digest }) => digest === moved.digest)!
    const [was, is] = [olds, news].map((tools) => list(tools.slice(first).map(label)))
    return {
      message:
        `The tools of ${where} are reordered: ` +
        (hasNames ? `${label(moved)} now comes before ${label(olds[first]!)}.` : `${from.path} is now ${moved.path}.`),
      ...(hasNames && { before: was, after: is }),
      root: { place: "order", summary: "The same tools are reordered." },
      mend: "Send the tools in the same order every time, such as sorted by name.",
      isEdit: false
    }
  }

  const lacking = (tools: ReadonlyArray<Block>, others: ReadonlyArray<Block>): ReadonlyArray<string> => {
    const digests = new Set(others.map(({ digest }) => digest))
    return tools.filter(({ digest }) => !digests.has(digest)).map(label)
  }
  const [gone, come] = [new Set(lacking(olds, news)), new Set(lacking(news, olds))]
  const edited = [...come].filter((name) => gone.has(name))
  const groups = Object.entries({
    added: [...come].filter((name) => !gone.has(name)),
    removed: [...gone].filter((name) => !come.has(name)),
    edited
  }).filter(([, group]) => group.length > 0)
  const changes = groups.map(([verb, group]) => `${verb} ${list(group)}`).join("; ")
  const isEdit = edited.length > 0 && groups.length === 1
  return {
    message: `The tools differ from those of ${where}: ${changes || "one is repeated"}.`,
    root: isEdit
      ? { place: `edit ${edited.toSorted()[0]}`, summary: `The definition of ${list(edited)} changes.` }
      : { place: "set", summary: "Tools are added or removed." },
    isEdit: isEdit && label(news[first]!) === label(olds[first]!)
  }
}
