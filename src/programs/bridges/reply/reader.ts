// One reader serves plain calls and streams, so the two cannot disagree: a plain call is a stream of its final result.
import { randomUUID } from "node:crypto"
import { sortedJson } from "../../../schema/internal/digest.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { Diagnostic, ModelResponse } from "../../../schema/ModelResponse.js"
import type * as Part from "../../../schema/Part.js"
import { isProviderPart, type ProviderPart } from "../../../schema/request/providerParts.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { PartDelta, PartEnd, PartStart, StreamEvent } from "../../../schema/StreamEvent.js"
import { hiddenFields, type Mark, plain, type ReplyPart } from "../marks.js"
import { defined } from "../request/options.js"
import { withAnswerAsText } from "./answer.js"
import { type Finish, type Piece, type Progress, type ProseKind, sourceOf } from "./pieces.js"

/** A framework's call, translated. */
export interface Call {
  readonly request: ModelRequest
  /** What the translation left out. */
  readonly diagnostics: ReadonlyArray<Diagnostic>
  /** Effect takes the work of a provider's tool only in the vendor's own shapes, so there it travels in marks. */
  readonly showsProviderTools: boolean
}

/** What a stream's events become. */
export type Update = Progress | Piece | Finish

type Placed = Mark & { readonly index: number }

type Rest = Record<number, NonNullable<Mark["rest"]>[number]>

/** A part that the stream has begun. */
interface Open {
  readonly start: PartStart | undefined
  /** How the framework has been told that it began. */
  shown?: ProseKind | "call"
  /** Deltas that wait for the name of their call, or for the first sign of what their text is. */
  held: string
  /** None of its deltas are shown. */
  withheld: boolean
  sent: string
  /** The hidden fields that it was ended with. */
  ended?: JsonObject
}

/** Reads one reply. */
export class ReplyReader {
  readonly #reply = randomUUID().slice(0, 8)
  readonly #open = new Map<number, Open>()
  readonly #sources = new Set<string>()
  readonly #providerCalls = new Set<string>()
  #updates: Array<Update> = []
  #hasAnswerCall = false
  #streams = true
  /** Whether the final result has come. */
  finished = false

  constructor(
    private readonly call: Call,
    /** Gets the reply as the framework's history will show it. */
    private readonly onReply?: (response: ModelResponse) => void
  ) {}

  /** What to tell the framework of one event. Prose ends with a `prose` piece, after its deltas. */
  read(event: StreamEvent): Array<Update> {
    if (event.type === "partStart") this.#start(event)
    else if (event.type === "partDelta") this.#delta(event)
    else if (event.type === "partEnd") this.#end(event)
    else if (event.type === "citation") this.#cite(event.citation)
    else if (event.type === "finalResult") this.#finish(event.response)
    const updates = this.#updates
    this.#updates = []
    return updates
  }

  /** The pieces of a whole reply, in the model's order, and its end. */
  readWhole(response: ModelResponse): { readonly pieces: ReadonlyArray<Piece>; readonly finish: Finish } {
    this.#streams = false
    const updates = this.read({ type: "finalResult", response })
    return { pieces: updates.slice(0, -1) as ReadonlyArray<Piece>, finish: updates.at(-1) as Finish }
  }

  #id(place: number | ProseKind): string {
    return `${this.#reply}-${place}`
  }

  #at(index: number, start?: PartStart): Open {
    const open = this.#open.get(index) ?? { start, held: "", sent: "", withheld: start?.provisional === true }
    this.#open.set(index, open)
    return open
  }

  #start(event: PartStart): void {
    const open = this.#at(event.index, event)
    if (event.partKind === "thinking") this.#write(event.index, open, "reasoning", "")
  }

  #write(index: number, open: Open, kind: ProseKind, delta: string): void {
    const id = this.#id(index)
    if (open.shown === undefined) this.#updates.push({ type: "start", kind, id })
    open.shown = kind
    open.sent += delta
    if (delta !== "") this.#updates.push({ type: "delta", kind, id, delta })
  }

  #delta({ index, delta: { type, text } }: PartDelta): void {
    const open = this.#at(index)
    if (open.ended) return
    if (type === "thinking") return this.#write(index, open, "reasoning", text)
    if (type === "toolCallName") this.#name(index, open, text)
    else open.held += text
    if (open.withheld || open.held === "") return
    if (type === "text" && open.shown === undefined && this.call.request.output) {
      if (open.held.trim() === "") return
      // A code fence, or words before the JSON: only the final result tells what to make of them.
      open.withheld = !this.#hasText() && !/^\s*[[{]/.test(open.held)
      if (open.withheld) return
    }
    if (open.shown === "call") this.#updates.push({ type: "callDelta", id: open.start!.toolCallId!, delta: open.held })
    else if (type === "text" || open.shown === "text") this.#write(index, open, "text", open.held)
    else return
    open.held = ""
  }

  #hasText(): boolean {
    return [...this.#open.values()].some(({ shown }) => shown === "text")
  }

  #name(index: number, open: Open, name: string): void {
    const id = open.start?.toolCallId
    if (open.shown !== undefined || id === undefined) return
    if (name !== this.call.request.output?.name) {
      open.shown = "call"
      this.#updates.push({ type: "callStart", id, name })
    } else if (!this.#hasAnswerCall) {
      this.#hasAnswerCall = true
      this.#write(index, open, "text", "")
    }
  }

  /** Text and calls end with the final result, which alone has their signatures and says whether a call is whole. */
  #end({ index, providerData, part }: PartEnd): void {
    const open = this.#at(index)
    const mark = { reply: this.#reply, index, fields: plain({ providerData }) }
    if (open.shown === "reasoning" && !open.ended) {
      this.#updates.push({ type: "prose", kind: "reasoning", id: this.#id(index), text: open.sent, mark })
      open.ended = mark.fields
    } else if (part !== undefined) {
      if (this.#showProviderPart(part, mark)) open.ended = mark.fields
      this.#citeFound(part)
    }
  }

  /** A result whose call was in an earlier reply has no call to be shown with. */
  #showProviderPart(part: ProviderPart, mark: Mark): boolean {
    if (part.type === "providerToolCall") this.#providerCalls.add(part.id)
    const shows =
      this.call.showsProviderTools && (part.type === "providerToolCall" || this.#providerCalls.has(part.toolCallId))
    if (shows) this.#updates.push({ type: "providerTool", part, mark })
    return shows
  }

  #citeFound(part: ReplyPart): void {
    if (part.type === "providerToolResult") for (const page of part.sources ?? []) this.#cite(page)
    if (part.type === "text") for (const citation of part.citations ?? []) this.#cite(citation)
  }

  /** A page is listed once, and a document once for each passage. */
  #cite(mention: Part.Citation | Pick<Part.Citation, "url" | "title">): void {
    const source = sourceOf(mention)
    const citation = source.sourceType === "document" ? (mention as Part.Citation) : undefined
    const key = sortedJson([source.id, citation?.citedText, citation?.pages, citation?.characters])
    if (this.#sources.has(key)) return
    this.#updates.push({ ...source, id: `${this.#reply}-source-${this.#sources.size}`, citation })
    this.#sources.add(key)
  }

  #endProse(kind: ProseKind, { text, citations }: Pick<Part.Text, "text" | "citations">, mark: Placed): void {
    const open = this.#at(mark.index)
    const shown = open.shown === "text" || open.shown === "reasoning" ? open.shown : kind
    if (this.#streams)
      this.#write(mark.index, open, shown, text.startsWith(open.sent) ? text.slice(open.sent.length) : "")
    this.#updates.push({ type: "prose", kind: shown, id: this.#id(mark.index), text, citations, mark })
    open.ended = {}
  }

  /** Says whether the framework has a form for the part. */
  #show(part: ReplyPart, mark: Placed, isAside: boolean): boolean {
    if (isProviderPart(part)) return this.#showProviderPart(part, mark)
    if (part.type === "opaque") return false
    if (part.type === "file") this.#updates.push({ type: "file", part, mark })
    else if (part.type === "thinking") this.#endProse("reasoning", part, mark)
    else if (part.type !== "text") this.#updates.push({ type: "call", part, mark })
    else if (isAside) this.#endProse("reasoning", part, { ...mark, fields: { ...mark.fields, type: "text" } })
    else this.#endProse("text", part, mark)
    return true
  }

  #finish(given: ModelResponse): void {
    const { response, asides } = withAnswerAsText(given, this.call.request.output)
    const origin = { reply: this.#reply, providerName: response.providerName, modelName: response.modelName }
    const [rest, restOfReasoning]: [Rest, Rest] = [{}, {}]
    for (const [index, open] of this.#open) {
      if (open.shown === "call") this.#updates.push({ type: "callEnd", id: open.start!.toolCallId! })
      else if (open.shown && !open.ended && index >= response.parts.length)
        this.#endProse(open.shown, { text: open.sent }, { ...origin, index })
    }
    for (const [index, part] of response.parts.entries()) {
      const [fields, ended] = [hiddenFields(part), this.#open.get(index)?.ended]
      const isReasoning = part.type === "thinking" || (part.type === "opaque" && part.kind === REDACTED_THINKING)
      const late = isReasoning ? restOfReasoning : rest
      if (ended === undefined) {
        if (!this.#show(part, { ...origin, index, fields }, asides.has(part))) late[index] = { part }
      } else if (sortedJson(ended) !== sortedJson(fields)) late[index] = { fields }
      this.#citeFound(part)
    }
    this.#attach(origin, defined(rest), response.parts.length > 0)
    // It may hold the reasoning's words, so it must go wherever an app lets reasoning go, and nowhere else.
    if (defined(restOfReasoning)) this.#carry("reasoning", { ...origin, rest: restOfReasoning })
    const diagnostics = [...this.call.diagnostics, ...response.diagnostics]
    this.#updates.push({ type: "finish", response: { ...response, diagnostics } })
    this.finished = true
    this.onReply?.(response)
  }

  /** Puts `rest` on the last part. If no part is left to carry it and the provider's name, an empty text does. */
  #attach(origin: Mark, rest: Mark["rest"], hasParts: boolean): void {
    const at = this.#updates.findLastIndex((it) => it.type === "call" || (it.type === "prose" && it.kind === "text"))
    const last = this.#updates[at]
    if (last !== undefined && "mark" in last) this.#updates[at] = { ...last, mark: { ...last.mark, rest } }
    else if (rest !== undefined || (hasParts && !this.#updates.some((update) => "mark" in update)))
      this.#carry("text", { ...origin, rest })
  }

  #carry(kind: ProseKind, mark: Mark): void {
    const id = this.#id(kind)
    if (this.#streams) this.#updates.push({ type: "start", kind, id })
    this.#updates.push({ type: "prose", kind, id, text: "", mark })
  }
}
