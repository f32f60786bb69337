import * as Either from "effect/Either"
import { guessTokens } from "../../../../schema/cache/read.js"
import type { Json } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import type { Answer, Demands, Refusal } from "../endpoint.js"
import { sample } from "./sample.js"
import type { Fields, Request } from "./script.js"

export type Content = Omit<Answer, "id" | "createdSeconds" | "cache">

const CALL_TOKENS = 10

const sampleOrRefuse = (schema: Json): Either.Either<Json, Refusal> => {
  const value = sample(schema)
  return value === undefined
    ? Either.left({ message: "The simulator found no value that fits this request's schema. Script the reply." })
    : Either.right(value)
}

const defaultText = ({ text, toolResults: { length } }: Request): string =>
  length > 0
    ? `Simulated reply to ${length} tool result${length === 1 ? "" : "s"}.`
    : `Simulated reply to: ${excerpt(text)}`

/** Short, or a conversation would double with each turn. */
const excerpt = (text: string): string => {
  const [start] = /^.{0,200}/su.exec(text)!
  return start === text ? text : `${start}…`
}

export const hasContent = ({ text, json, toolCalls }: Fields): boolean =>
  [text, json, toolCalls].some((field) => field !== undefined)

const defaultFields = (request: Request, { tools, forced, schema }: Demands): Either.Either<Fields, Refusal> => {
  const name = forced === true ? tools[0]?.name : forced
  if (name) return Either.right({ toolCalls: [{ name }] })
  if (schema === undefined) return Either.right({ text: defaultText(request) })
  return Either.map(sampleOrRefuse(schema), (json) => ({ json }))
}

const cut = (text: string, tokens: number): string =>
  guessTokens(text) <= tokens
    ? text
    : new TextDecoder().decode(Buffer.from(text).subarray(0, tokens * 4), { stream: true })

/** Spends the output limit on thinking, then text, then whole calls. */
const fit = (fields: Fields, calls: Content["toolCalls"], maxTokens: number): Content => {
  const fullText = (fields.text ?? "") + (fields.json === undefined ? "" : JSON.stringify(fields.json))
  const thinking = fields.thinking && cut(fields.thinking, maxTokens)
  const reasoningTokens = guessTokens(thinking ?? "")
  const text = cut(fullText, maxTokens - reasoningTokens)
  let wanted = guessTokens(fields.thinking ?? "") + guessTokens(fullText)
  const toolCalls = calls.filter((call) => {
    wanted += CALL_TOKENS + guessTokens(JSON.stringify(call.arguments))
    return wanted <= maxTokens
  })
  const finishReason =
    wanted > maxTokens ? "length" : (fields.finishReason ?? (calls.length > 0 ? "toolCalls" : "stop"))
  return { thinking, text, toolCalls, finishReason, reasoningTokens, outputTokens: Math.min(wanted, maxTokens) }
}

/** Fills in what the script leaves open. */
export const compose = (
  scripted: Fields,
  request: Request,
  demands: Demands,
  callId: (index: number) => string
): Either.Either<Content, Refusal> =>
  Either.gen(function* () {
    const fields = hasContent(scripted) ? scripted : { ...scripted, ...(yield* defaultFields(request, demands)) }
    const calls = (fields.toolCalls ?? []).map(({ id, name, arguments: given }, index) => {
      const { parameters } = demands.tools.find((tool) => tool.name === name) ?? {}
      const input =
        given === undefined ? sampleOrRefuse({ type: "object", ...objectOf(parameters) }) : Either.right(given)
      return Either.map(input, (value) => ({ id: id ?? callId(index), name, arguments: value }))
    })
    return fit(fields, yield* Either.all(calls), Math.max(0, demands.maxTokens))
  })
