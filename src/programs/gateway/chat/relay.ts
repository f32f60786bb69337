import type { Emit } from "../../../layers/providers/shared/attempt.js"
import { textRestorerOf } from "../../../layers/providers/shared/reply/restore.js"
import type { Prepared } from "../../../layers/providers/shared/request/prepare.js"
import type { PartDelta } from "../../../schema/StreamEvent.js"
import type { Exchange } from "../http/exchange.js"
import { GatewayError } from "../refusal.js"
import type { Route } from "../routing/directory.js"
import { type Answer, type Completion, readableDetail, toCall } from "./completion.js"
import { Frames } from "./frames.js"
import type { Chat } from "./request.js"

interface StreamedCall {
  readonly id: string | undefined
  /** Its place among the calls, once it has been announced. */
  index?: number
  isHeld?: boolean
  hasArguments?: boolean
}

/**
 * Turns one attempt's events into frames. What a schema dialect has reshaped is held back until it has been restored,
 * so that a stream gives what a plain call does.
 */
export class Relay {
  /** Set at the first event. Until then the caller has seen nothing, and another route can take over. */
  #frames: Frames | undefined
  /** How much the model has written, in UTF-16 units. */
  written = 0
  readonly #calls = new Map<number, StreamedCall>()
  #announced = 0
  #sentText = 0

  constructor(
    private readonly exchange: Exchange,
    private readonly chat: Chat,
    private readonly route: Route
  ) {}

  #open(): Frames {
    return (this.#frames ??= new Frames(this.exchange, this.route.offering))
  }

  #callDelta(frames: Frames, { index: at, delta: { type, text } }: PartDelta, prepared: Prepared): void {
    const call = this.#calls.get(at)
    if (call === undefined) return
    if (type === "toolCallName" && !call.isHeld) {
      call.index = this.#announced++
      call.isHeld = prepared.translations.get(text)?.restore !== undefined
      const { index, id } = call
      frames.delta({ tool_calls: [{ index, id, type: "function", function: { name: text, arguments: "" } }] })
    } else if (call.index === undefined) call.isHeld = true
    else if (!call.isHeld) {
      call.hasArguments ||= text.trim() !== ""
      frames.delta({ tool_calls: [{ index: call.index, function: { arguments: text } }] })
    }
  }

  listen(prepared: Prepared, begin: () => void): Emit {
    const holdsText = textRestorerOf(prepared) !== undefined
    const showsReasoning = this.chat.body.reasoning?.exclude !== true
    return (events) => {
      begin()
      const frames = this.#open()
      for (const event of events) {
        if (event.type === "partStart" && event.partKind === "toolCall")
          this.#calls.set(event.index, { id: event.toolCallId })
        if (event.type !== "partDelta") continue
        const { type, text } = event.delta
        this.written += text.length
        if (type === "text") {
          if (holdsText) continue
          this.#sentText += text.length
          frames.text(text)
        } else if (type !== "thinking") this.#callDelta(frames, event, prepared)
        else if (showsReasoning) {
          const detail = readableDetail(text, event.index, prepared.prompt.profile.protocol)
          frames.delta({ reasoning: text, reasoning_details: [detail] })
        }
      }
      return frames.flush()
    }
  }

  /** Ends a stream whose headers have gone. A reply that broke off is a 502, whatever the cause. */
  fail(refusal: GatewayError): void {
    const error = this.#frames === undefined ? refusal : new GatewayError({ status: 502, message: refusal.message })
    this.#open().fail(error)
  }

  /** Sends what only the whole reply could tell, and ends the stream. */
  finish({ response }: Answer, completion: Completion): void {
    const frames = this.#open()
    const { content, reasoning_details: details = [], images } = completion.message
    if (content && this.#sentText === 0) frames.text(content)
    response.parts.forEach((part, at) => {
      if (part.type !== "toolCall" && part.type !== "invalidToolCall") return
      const { index, hasArguments } = this.#calls.get(at) ?? {}
      const call = toCall(part)
      if (index === undefined) frames.delta({ tool_calls: [{ index: this.#announced++, ...call }] })
      else if (!hasArguments)
        frames.delta({ tool_calls: [{ index, function: { arguments: call.function.arguments } }] })
    })
    // In one frame, as the OpenAI SDK keeps only the last value of a field that it does not know.
    const unsent = details.flatMap(({ text, ...detail }) => (text === undefined || detail.signature ? [detail] : []))
    if (unsent.length > 0) frames.delta({ reasoning_details: unsent })
    if (images) frames.delta({ images })
    frames.finish(completion, this.chat)
  }
}
