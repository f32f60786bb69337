import { sha256 } from "../../../../schema/digest.js"
import { isJson, type Json, type JsonObject, MAX_JSON_DEPTH } from "../../../../schema/json.js"
import type { FinishReason } from "../../../../schema/ModelResponse.js"
import type { StreamEvent } from "../../../../schema/StreamEvent.js"
import type { Usage } from "../../../../schema/Usage.js"
import { CUT_OFF, type Draft, TOO_DEEP } from "./draft.js"

/** Why a reply with a 2xx status is no answer. */
export type Fault =
  | { readonly type: "provider"; readonly body: JsonObject }
  /** `what` completes the sentence "The reply held …" and never quotes the reply. */
  | { readonly type: "garbled"; readonly what: string }

export interface Metering {
  readonly usage: Usage
  readonly cacheReported: boolean
  /** US dollars, where the provider states its bill. */
  readonly billed?: string | undefined
}

const DELTA_TYPES = { text: "text", thinking: "thinking", toolCall: "toolCallArguments" } as const

/**
 * One reply under construction. A protocol's decoder writes to it, and it turns the writes into stream events.
 * A part emits nothing until it has content, so that an error which comes first can still be retried.
 */
export class Reply {
  id: string | undefined
  modelName: string | undefined
  rawStopReason: string | undefined
  finishReason: FinishReason = "unknown"
  /** The model was stopped before it had finished. */
  cutOff = false
  metering: Metering | undefined
  /** Fields of the provider's own that are worth keeping. */
  extras: JsonObject | undefined
  /** `whole`: it may end here, though usage may follow. `closed`: nothing follows. */
  progress: "partial" | "whole" | "closed" = "partial"
  fault: Fault | undefined

  readonly drafts: Array<Draft> = []
  #events: Array<StreamEvent> = []
  readonly #callerName: (wireName: string) => string

  constructor(callerName: (wireName: string) => string) {
    this.#callerName = callerName
  }

  open(kind: Draft["kind"], index: number = this.drafts.length): Draft {
    const draft: Draft = {
      index,
      kind,
      text: "",
      id: "",
      name: "",
      providerData: undefined,
      flaw: undefined,
      state: "new"
    }
    this.drafts.push(draft)
    return draft
  }

  start(draft: Draft): void {
    if (draft.state !== "new") return
    draft.state = "started"
    const event = { type: "partStart", index: draft.index, partKind: draft.kind } as const
    if (draft.kind === "toolCall") {
      // Made from the reply's id, so that a stream and a plain call agree and two turns do not.
      draft.id ||= `call_${sha256(`${this.id}:${draft.index}:${draft.name}`).slice(0, 24)}`
      this.#events.push({ ...event, toolCallId: draft.id })
    } else {
      this.#events.push(draft.kind === "opaque" ? { ...event, opaqueKind: draft.name } : event)
    }
  }

  append(draft: Draft, text: string): void {
    if (text === "") return
    draft.text += text
    if (draft.kind === "file" || draft.kind === "opaque" || draft.state === "ended") return
    this.start(draft)
    this.#events.push({ type: "partDelta", index: draft.index, delta: { type: DELTA_TYPES[draft.kind], text } })
  }

  /** Arguments that arrive already parsed. */
  appendJson(draft: Draft, value: Json): void {
    if (isJson(value)) this.append(draft, JSON.stringify(value))
    else draft.flaw = TOO_DEEP
  }

  /** The provider's last word on a part's whole text. Whatever the deltas left out is streamed now. */
  settle(draft: Draft, text: string): void {
    if (text === "") return
    if (text.startsWith(draft.text)) this.append(draft, text.slice(draft.text.length))
    else draft.text = text
  }

  /** The first id and the first name count: some servers repeat them on every delta. */
  identifyCall(draft: Draft, id: string | undefined, wireName: string | undefined): void {
    draft.id ||= id ?? ""
    if (draft.name !== "" || wireName === undefined) return
    draft.name = this.#callerName(wireName)
    this.start(draft)
    this.#events.push({ type: "partDelta", index: draft.index, delta: { type: "toolCallName", text: draft.name } })
  }

  end(draft: Draft): void {
    if (draft.state === "ended") return
    this.start(draft)
    draft.state = "ended"
    this.#events.push({ type: "partEnd", index: draft.index, partKind: draft.kind })
  }

  stop(rawStopReason: string, finishReason: FinishReason = "unknown"): void {
    this.rawStopReason = rawStopReason
    this.finishReason = finishReason
    this.cutOff = finishReason === "length" || finishReason === "contentFilter" || /length|exceeded/.test(rawStopReason)
  }

  keep(extras: JsonObject | undefined): void {
    if (extras !== undefined) this.extras = { ...this.extras, ...extras }
  }

  /** For a plain reply that mends the JSON of a call that it cut short, so that only its stop reason tells. */
  distrustLastCall(): void {
    const last = this.drafts.at(-1)
    if (this.cutOff && last?.kind === "toolCall") last.flaw = CUT_OFF
  }

  failed(body: JsonObject): void {
    this.fault ??= { type: "provider", body }
  }

  garbled(what: string): void {
    this.fault ??= { type: "garbled", what }
  }

  /** What is kept of the provider's own goes into history and logs, which take only plain JSON. */
  checkKept(): void {
    const isPlain =
      this.drafts.every(({ providerData = null }) => isJson(providerData)) && isJson([this.extras ?? null])
    if (!isPlain) this.garbled(`a number out of range, or data nested more than ${MAX_JSON_DEPTH} levels deep`)
  }

  /** The events since the last call. */
  takeEvents(): Array<StreamEvent> {
    const events = this.#events
    this.#events = []
    return events
  }
}
