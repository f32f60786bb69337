// Other protocols know only functions in one list. These functions throw a `GatewayError`.
import { parseJson } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import type { ToolDefinition } from "../../../../schema/ModelRequest.js"
import { badField, untranslatable } from "../../error.js"
import { NO_PARAMETERS, reader } from "../decode.js"
import { MAX_TOOLS } from "../fields.js"
import * as Wire from "./wire.js"

const readTyped = reader(Wire.Typed)
const readTool = reader(Wire.Tool)
const readToolList = reader(Wire.ToolList)

/** A tool as its client knows it. */
export interface ClientTool {
  readonly name: string
  readonly namespace: string | undefined
  /** It takes free text, which the model gives as the one argument `input`. */
  readonly isCustom: boolean
}

export const flatName = (name: string, namespace: string | null | undefined): string =>
  namespace ? `${namespace}__${name}` : name

const CUSTOM_PARAMETERS = {
  type: "object",
  properties: { input: { type: "string", description: "The whole input of the tool, as plain text." } },
  required: ["input"],
  additionalProperties: false
}

/** A model may misname the argument. Whatever else it wrote is given as it is, for the tool to refuse. */
export const customInputOf = (written: string): string => {
  const fields = objectOf(parseJson(written))
  const [only, ...more] = Object.values(fields)
  const input = fields.input ?? (more.length === 0 ? only : undefined)
  return typeof input === "string" ? input : written
}

const grammarOf = ({ format }: Wire.Tool): string | undefined =>
  format?.definition ? `\`input\` must match this ${format.syntax ?? "lark"} grammar:\n${format.definition}` : undefined

/** The tools of one request. */
export class Tools {
  readonly definitions: Array<ToolDefinition> = []
  /** By the name that the model sees. */
  readonly #known = new Map<string, ClientTool>()

  find(name: string): ClientTool {
    return this.#known.get(name) ?? { name, namespace: undefined, isCustom: false }
  }

  /** The tools under `at.tools`. */
  addList(holder: unknown, at: string, within?: Wire.Tool): void {
    readToolList(holder, at).tools.forEach((tool, index) => this.#add(tool, `${at && `${at}.`}tools[${index}]`, within))
  }

  #add(given: unknown, at: string, within: Wire.Tool | undefined): void {
    const type = readTyped(given, at).type ?? "function"
    if (type === "namespace" && within === undefined) return this.addList(given, at, readTool(given, at))
    if (type !== "function" && type !== "custom") throw untranslatable(`${at}.type`, "a tool of the type", type)
    const tool = readTool(given, at)
    const name = flatName(tool.name, within?.name)
    if (this.#known.has(name)) throw badField(`${at}.name`, "repeats that of an earlier tool.")
    if (this.#known.size === MAX_TOOLS) throw badField(at, `takes the request past ${MAX_TOOLS} tools.`)
    const isCustom = type === "custom"
    // What a namespace says of itself is said once, with its first tool.
    const isFirst = within !== undefined && this.find(this.definitions.at(-1)?.name ?? "").namespace !== within.name
    this.#known.set(name, { name: tool.name, namespace: within?.name, isCustom })
    this.definitions.push({
      name,
      description:
        [isFirst && within.description, tool.description, grammarOf(tool)].filter(Boolean).join("\n\n") || undefined,
      parameters: isCustom ? CUSTOM_PARAMETERS : (tool.parameters ?? NO_PARAMETERS),
      strict: tool.strict ?? undefined
    })
  }
}
