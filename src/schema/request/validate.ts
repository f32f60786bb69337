import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Problem } from "../internal/decodeInput.js"
import { findProblem } from "../internal/findProblem.js"
import { isPlainObject } from "../internal/json.js"
import { Message } from "../Message.js"
import { MappingError } from "../ModelError.js"
import { ModelRequest } from "../ModelRequest.js"
import { ModelSettings } from "../ModelSettings.js"

const problemInEnvelope = findProblem(
  Schema.Struct({
    ...ModelRequest.fields,
    messages: Schema.declare((it): it is ReadonlyArray<unknown> => Array.isArray(it) && it.length > 0, {
      description: "a list of at least one message"
    })
  })
)

// Applications keep fields of their own on stored messages.
const problemInMessage = findProblem(Message, "ignore")

/** History is resent on every turn, and messages are immutable, so each is checked once. */
const validatedMessages = new WeakSet<Message>()

const reasonFor = (path: string): string => {
  if (path.startsWith("request.settings.anthropicCache")) return "invalidCacheControl"
  return path.includes(".promptCacheOptions") ? "invalidCacheOptions" : "invalidRequest"
}

const SETTING_NAMES = [...Object.keys(ModelSettings.fields), "max_tokens", "top_p", "tool_choice"].filter(
  (name) => !(name in ModelRequest.fields)
)

/** Mistakes carried over from the vendors' own SDKs, by the path at which they fail. */
const SDK_MISTAKES: ReadonlyArray<readonly [path: RegExp, fix: string]> = [
  [/^request\.model$/, "The model is chosen by the layer that you provide."],
  [/^request\.system$/, "A system prompt goes in instructions."],
  [/^request\.stream$/, "To stream, call ModelAdapter.stream."],
  [new RegExp(`^request\\.(${SETTING_NAMES.join("|")})$`), "This one belongs in settings."],
  [/^request\.messages\[\d+\](\.parts)?$/, 'Message.user("…") and its siblings build messages.']
]

const withFix = ({ path, message }: Problem): string => {
  const fix = SDK_MISTAKES.find(([pattern]) => pattern.test(path))?.[1]
  return fix === undefined ? message : `${message} ${fix}`
}

const nonPlainObject = ({ settings, output, context }: ModelRequest): Problem | undefined => {
  const check = (path: string, value: unknown): Problem | undefined =>
    value === undefined || isPlainObject(value)
      ? undefined
      : { path, message: `${path} must be a plain object, not a Map, a Headers or a Promise.` }
  return (
    check("request.settings", settings) ??
    check("request.settings.extraHeaders", settings?.extraHeaders) ??
    check("request.settings.logitBias", settings?.logitBias) ??
    check("request.output", output) ??
    check("request.context", context)
  )
}

const invalidMessage = ({ messages }: ModelRequest): Problem | undefined => {
  for (const [at, message] of messages.entries()) {
    if (validatedMessages.has(message)) continue
    const problem = problemInMessage(message, () => `request.messages[${at}]`)
    if (problem !== undefined) return problem
    validatedMessages.add(message)
  }
  return undefined
}

const repeatedTool = ({ tools = [] }: ModelRequest): Problem | undefined => {
  const places = new Map<string, number>()
  for (const [at, { name }] of tools.entries()) {
    const earlier = places.get(name)
    if (earlier !== undefined) {
      const path = `request.tools[${at}].name`
      return { path, message: `${path} repeats that of tools[${earlier}]. Give each tool its own name.` }
    }
    places.set(name, at)
  }
  return undefined
}

const misusedProviderTool = ({ tools = [] }: ModelRequest): Problem | undefined => {
  for (const [at, { name, provider }] of tools.entries()) {
    if (provider === undefined) continue
    const path = `request.tools[${at}]`
    if (name !== provider.type)
      return { path, message: `${path}.name must be ${provider.type}, as the provider runs it.` }
    if ("allowedDomains" in provider && provider.allowedDomains && provider.blockedDomains?.length)
      return { path, message: `${path} has both allowedDomains and blockedDomains. Give only one of them.` }
  }
  return undefined
}

const firstProblem = (request: ModelRequest): Problem | undefined =>
  problemInEnvelope(request, () => "request") ??
  nonPlainObject(request) ??
  invalidMessage(request) ??
  repeatedTool(request) ??
  misusedProviderTool(request)

/** Guards against what the types cannot: requests from JavaScript, from JSON and from storage. */
export const checkRequest = (request: ModelRequest): Either.Either<ModelRequest, MappingError> => {
  const problem = firstProblem(request)
  return problem === undefined
    ? Either.right(request)
    : Either.left(new MappingError({ reason: reasonFor(problem.path), message: withFix(problem) }))
}
