import * as Either from "effect/Either"
import type { HeaderMap } from "../../../../schema/internal/headers.js"
import type { JsonObject } from "../../../../schema/internal/json.js"
import type { MappingError } from "../../../../schema/ModelError.js"
import type { ModelRequest } from "../../../../schema/ModelRequest.js"
import type { Diagnostic } from "../../../../schema/ModelResponse.js"
import * as ModelSettings from "../../../../schema/ModelSettings.js"
import * as Part from "../../../../schema/Part.js"
import { splitInstructions } from "../../../../schema/request/instructions.js"
import type { OtherModel } from "../../../../schema/request/nativeBody.js"
import type { Prompt, Protocol, SystemTurn, Target, Turn } from "../protocol.js"
import { askedTerms, type Terms } from "../terms.js"
import { placeCachePoints } from "./autoCache.js"
import { fitCitations } from "./documents.js"
import { applyExtraBody, hasExtraTools } from "./extraBody.js"
import { isOfferedAsTool, type OutputPlan, planOutput } from "./output.js"
import { cacheRulesOf, filterMessages } from "./parts.js"
import { fitPrefill } from "./prefill.js"
import { splitTools } from "./providerTools.js"
import { Report } from "./report.js"
import { Schemas } from "./schemas.js"
import { fitSettings, unsentStops, withoutStops } from "./settings.js"
import {
  allowForcedTool,
  type FittedTools,
  fitTools,
  makeCallIds,
  makeToolNames,
  rewrapCalls,
  type ToolNames
} from "./tools.js"
import { toTurns } from "./turns.js"

/** A request as one target will get it, with what is needed to read the reply. */
export interface Prepared {
  readonly prompt: Prompt
  /** Of a native request, only the fields beside the conversation. */
  readonly body: JsonObject
  /** What is sent for a native request. */
  readonly native?: {
    readonly bytes: Buffer
    readonly headers: HeaderMap
    readonly storedTokens: number
    readonly hasHiddenInput: boolean
    readonly otherModels: ReadonlyArray<OtherModel>
  }
  /** The stop sequences that are not sent, at which the reply has to be cut. */
  readonly stops: ReadonlyArray<string>
  /** What the body asks for that changes its price. */
  readonly asked: Terms
  /** The caller gave no output limit, so any that is sent is heddle's own. */
  readonly hasDefaultLimit?: boolean
  readonly output: OutputPlan | undefined
  readonly toolNames: ToolNames
  readonly translations: FittedTools["translations"]
  readonly diagnostics: ReadonlyArray<Diagnostic>
}

const asSystem = (texts: ReadonlyArray<string>, dynamic: boolean): ReadonlyArray<SystemTurn> =>
  texts.length === 0 ? [] : [{ role: "system", parts: texts.map(Part.text), dynamic }]

/** Later system messages join those that open the history. */
const hoistSystem = (history: ReadonlyArray<Turn>, report: Report): ReadonlyArray<Turn> => {
  const system = history.filter(({ role }) => role === "system")
  if (system.every((turn, at) => turn === history[at])) return history
  report.historyRepaired("systemMoved", "a later system message joined the system prompt")
  return [...system, ...history.filter(({ role }) => role !== "system")]
}

const splitPreamble = (
  history: ReadonlyArray<Turn>,
  request: ModelRequest,
  output: OutputPlan | undefined
): Pick<Prompt, "system" | "turns"> => {
  const { fixed, dynamic } = splitInstructions(request)
  const firstTurn = history.findIndex(({ role }) => role !== "system")
  const leading = history.slice(0, firstTurn < 0 ? undefined : firstTurn).filter((turn) => turn.role === "system")
  const outputInstruction = output?.instruction === undefined ? [] : [output.instruction]
  return {
    system: [...asSystem(fixed, false), ...leading, ...asSystem(outputInstruction, false), ...asSystem(dynamic, true)],
    turns: history.slice(leading.length)
  }
}

/** Turns a validated request into the final body. It is pure, and leaves the request as it was. */
export const prepare = (
  request: ModelRequest,
  stream: boolean,
  protocol: Protocol,
  target: Target,
  defaults: ModelSettings.ModelSettings
): Either.Either<Prepared, MappingError> => {
  const { extraBody, context, metadata } = request
  const report = new Report()
  const { providerName, modelName, profile, quirks } = target
  if (request.native !== undefined) {
    const message = `request.native was left out: it is in the ${request.native.protocol} protocol, and ${modelName} is called in ${protocol.name}.`
    report.note("requestTranslated", message, { from: request.native.protocol, to: protocol.name })
  }

  const given = ModelSettings.merge(defaults, request.settings)
  const asked = extraBody === undefined ? given : ModelSettings.merge(given, { extraBody })
  const hasOutputTool = isOfferedAsTool(request.output)
  const split = splitTools(request.tools ?? [], asked, hasOutputTool, protocol, target, report)
  const { own: tools, hosted, settings: merged } = split
  const offersTools = tools.length > 0 || hasOutputTool
  const stops = unsentStops(merged, protocol, target, report)
  const legal = fitSettings(withoutStops(merged, stops), offersTools, protocol, target, report)
  const settings = allowForcedTool(legal, protocol, target, report)
  const canForceTool = profile.supportsForcedTool !== false && (protocol.canForceTool?.(settings) ?? true)
  const constraints = { protocol, target, tools, hosted, settings, canForceTool, schemas: new Schemas(profile, report) }
  const output = request.output && planOutput(request.output, constraints, report)

  const toolNames = makeToolNames(tools, protocol, report)
  const pairing = {
    wireId: makeCallIds(quirks.toolCallId ?? protocol.toolCallId),
    wireName: toolNames.toWire,
    allowsStrayResults: protocol.continuesStoredHistory?.(settings) ?? false
  }
  const isOffered = (wireName: string): boolean =>
    hasExtraTools(asked) || tools.some(({ name }) => toolNames.toWire(name) === wireName)
  const history = toTurns(filterMessages(request.messages, protocol, target, report, isOffered), pairing, report)
  if (history.length === 0) {
    report.reject("invalidRequest", "request.messages holds nothing to send. Give a message with some text or a file.")
  }

  const ordered = protocol.takesLaterSystem?.(target) === false ? hoistSystem(history, report) : history
  const turns = fitPrefill(ordered, target, report)
  const { translations, tools: wireTools, toolChoice } = fitTools(constraints, output, toolNames, report)
  const { system, turns: conversation } = splitPreamble(rewrapCalls(turns, translations, toolNames), request, output)
  const fitted: Prompt = {
    providerName,
    modelName,
    profile,
    quirks,
    system,
    turns: conversation,
    tools: wireTools,
    providerTools: hosted,
    citesDocuments: fitCitations(request.messages, output?.native, protocol, target, report),
    toolChoice,
    output: output?.native,
    stream,
    settings,
    context,
    metadata
  }
  const prompt = placeCachePoints(fitted, cacheRulesOf(protocol, target), report)
  const encoded = protocol.encode(prompt, report)
  const body = protocol.finishBody(applyExtraBody(encoded, protocol, prompt, report), prompt, report)
  return report.rejection === undefined
    ? Either.right({
        prompt,
        body,
        asked: askedTerms(body, prompt),
        hasDefaultLimit: (asked.maxTokens ?? asked.extraBody?.max_tokens) === undefined,
        stops: stops.filter((sequence) => sequence !== ""),
        output,
        toolNames,
        translations,
        diagnostics: report.diagnostics
      })
    : Either.left(report.rejection)
}
