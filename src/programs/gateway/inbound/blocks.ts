// Messages and Responses both write a reply as blocks, one after the other. A model's parts may be interleaved, and some
// are known only at the end.
import { parseJson } from "../../../schema/internal/json.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import { writtenArguments } from "../../../schema/request/toolText.js"
import type { PartDelta, PartEnd, PartStart, StreamEvent } from "../../../schema/StreamEvent.js"
import { matters, redacted, seal, type Slot, slotsOf } from "./envelope.js"
import type { RouteInfo } from "./protocol.js"

type ReplyPart = ModelResponse["parts"][number]

export interface Block {
  /** A `carrier` has nothing to read. It ends a reply, with what the provider needs again and no other block holds. */
  readonly kind: "text" | "thinking" | "toolCall" | "carrier"
  /** Its place among the blocks. */
  readonly index: number
  /** A call's id and tool. */
  readonly id: string
  readonly name: string
  /** Its text or its arguments, so far. */
  text: string
  /** Of reasoning, once it is closed, and of a carrier. */
  envelope: string
}

export interface BlockWriter {
  readonly open: (block: Block) => void
  readonly add: (block: Block, text: string) => void
  readonly close: (block: Block) => void
}

export interface BlockOptions {
  readonly showsReasoning: boolean
  /** Whether a reply that calls no tool may end in a carrier. */
  readonly carriesAfterText: boolean
}

interface Seen {
  readonly start: PartStart
  name: string
  block?: Block
  /** What its envelope held, as JSON text. */
  sealed?: string
}

const isRedacted = (part: ReplyPart): boolean => part.type === "opaque" && part.kind === REDACTED_THINKING

const isReasoning = ({ partKind, opaqueKind }: PartStart): boolean =>
  partKind === "thinking" || opaqueKind === REDACTED_THINKING

export const hasWholeArguments = ({ text }: Block): boolean => parseJson(text) !== undefined

/** An item's id ties it to its neighbours, whose ids a client of another protocol has no place for. */
const withoutIds = (slot: Slot): Slot => {
  const { id, phase, ...data } = slot.data ?? {}
  return { ...slot, data }
}

export class Blocks {
  readonly all: Array<Block> = []
  readonly #seen = new Map<number, Seen>()
  #open: { readonly block: Block; readonly part: Seen | undefined } | undefined
  /** Once a part has to wait for the final result, so do those after it. */
  #isHolding = false

  constructor(
    private readonly route: RouteInfo,
    private readonly options: BlockOptions,
    private readonly writer?: BlockWriter
  ) {}

  #slotsOf(part: ReplyPart): ReadonlyArray<Slot> {
    return slotsOf(part, this.route.protocol).map(withoutIds).filter(matters)
  }

  #seal(slots: ReadonlyArray<Slot>): string {
    const { provider, providerModel: model, protocol } = this.route
    return seal({ provider, model, protocol, slots })
  }

  #begin(kind: Block["kind"], part?: Seen, { id = "", name = "", envelope = "" } = {}): void {
    this.#close()
    const block = { kind, index: this.all.length, id, name, text: "", envelope }
    this.all.push(block)
    if (part) part.block = block
    this.#open = { block, part }
    this.writer?.open(block)
  }

  #add(text: string): void {
    if (text === "") return
    this.#open!.block.text += text
    this.writer?.add(this.#open!.block, text)
  }

  #close(reasoning?: ReplyPart): void {
    if (this.#open === undefined) return
    const { block, part } = this.#open
    this.#open = undefined
    if (block.kind === "thinking") {
      const slots = reasoning ? this.#slotsOf(reasoning) : []
      block.envelope = this.#seal(slots)
      if (part && slots.length > 0) part.sealed = JSON.stringify(slots[0]!.data)
    }
    this.writer?.close(block)
  }

  /** Whether a part that is not open can begin a block now. A call cannot be closed before its arguments are whole. */
  #canBegin({ start }: Seen): boolean {
    const open = this.#open?.block
    this.#isHolding ||= start.provisional === true || (open?.kind === "toolCall" && !hasWholeArguments(open))
    return !this.#isHolding
  }

  #start(start: PartStart): Seen {
    const part: Seen = { start, name: "" }
    this.#seen.set(start.index, part)
    if (isReasoning(start) && this.options.showsReasoning && this.#canBegin(part)) this.#begin("thinking", part)
    return part
  }

  #delta({ index, delta: { type, text } }: PartDelta): void {
    const partKind = type === "text" || type === "thinking" ? type : "toolCall"
    const part = this.#seen.get(index) ?? this.#start({ type: "partStart", index, partKind })
    if (type === "toolCallName") return void (part.name += text)
    if (this.#open?.part !== part) {
      const { toolCallId: id = "" } = part.start
      if (type === "thinking" || (type === "toolCallArguments" && part.block !== undefined)) return
      this.#isHolding ||= partKind === "toolCall" && (id === "" || part.name === "")
      if (!this.#canBegin(part)) return
      this.#begin(partKind, part, { id, name: part.name })
    }
    this.#add(text)
  }

  #end({ index, providerData }: PartEnd): void {
    const part = this.#seen.get(index)
    // A call that has no arguments has not begun, and keeps its place.
    this.#isHolding ||= part?.start.partKind === "toolCall" && part.block === undefined
    if (part === undefined || this.#open?.part !== part) return
    const { block } = this.#open
    if (block.kind === "toolCall" && !hasWholeArguments(block)) return
    const isReadable = part.start.partKind === "thinking"
    this.#close(isReadable ? { type: "thinking", text: block.text, providerData } : redacted(providerData))
  }

  /** Writes what the events left out, and gives the slots that no block holds. */
  #complete(part: ReplyPart, seen: Seen | undefined, unsent: (text: string) => string): ReadonlyArray<Slot> {
    const isOpen = seen !== undefined && this.#open?.part === seen
    if (part.type === "text") {
      const rest = unsent(part.text)
      if (rest !== "" && !isOpen) this.#begin("text", seen)
      this.#add(rest)
    } else if (part.type === "toolCall" || part.type === "invalidToolCall") {
      if (seen?.block?.kind !== "toolCall") this.#begin("toolCall", seen, part)
      else if (!isOpen) return this.#slotsOf(part)
      if (this.#open!.block.text.trim() === "") this.#add(writtenArguments(part))
    } else if (part.type === "thinking" || isRedacted(part)) {
      if (this.options.showsReasoning && (seen?.block === undefined || isOpen)) {
        if (!isOpen) this.#begin("thinking", seen)
        if (part.type === "thinking") this.#add(part.text.slice(this.#open!.block.text.length))
        this.#close(part)
        return []
      }
      if (seen?.sealed !== undefined) {
        const later = this.#slotsOf(part).filter(({ data }) => JSON.stringify(data) !== seen.sealed)
        return later.map((slot) => (slot.type === "thinking" ? { ...slot, text: "" } : slot))
      }
    }
    return this.#slotsOf(part)
  }

  finish({ parts }: ModelResponse): ReadonlyArray<Block> {
    const joined = (texts: ReadonlyArray<{ readonly text: string }>) => texts.map(({ text }) => text).join("")
    const sent = joined(this.all.filter(({ kind }) => kind === "text"))
    // Text that a wrapper has changed since it went out is not sent a second time.
    let toSkip = joined(parts.filter((part) => part.type === "text")).startsWith(sent) ? sent.length : Infinity
    const unsent = (text: string): string => text.slice(Math.max(0, (toSkip -= text.length) + text.length))
    const slots = parts.flatMap((part, index) => this.#complete(part, this.#seen.get(index), unsent))
    const mayCarry = this.options.carriesAfterText || this.all.some(({ kind }) => kind === "toolCall")
    if (slots.length > 0 && mayCarry) this.#begin("carrier", undefined, { envelope: this.#seal(slots) })
    this.#close()
    return this.all
  }

  /** Gives the response once it has come. */
  read(events: Iterable<StreamEvent>): ModelResponse | undefined {
    for (const event of events) {
      if (event.type === "partDelta") this.#delta(event)
      else if (event.type === "partStart") this.#start(event)
      else if (event.type === "partEnd") this.#end(event)
      else if (event.type === "finalResult") return (this.finish(event.response), event.response)
    }
    return undefined
  }
}
