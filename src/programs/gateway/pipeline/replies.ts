// A model's answer as the reply to a caller: as the provider wrote it, or else in the caller's protocol.
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import type { GatewayError } from "../error.js"
import type { InboundCall, ReplyHead } from "../inbound/protocol.js"
import { type GatewayReply, jsonReply, type RequestContext } from "./context.js"
import { keepItems } from "./items.js"

export const wholeReply = (
  context: RequestContext,
  call: InboundCall,
  response: ModelResponse,
  head: ReplyHead
): Effect.Effect<GatewayReply> => {
  const reply = jsonReply(response.native?.body ?? call.encodeResponse(response, head))
  return Effect.as(keepItems(context, call.items), reply)
}

export interface EventSource {
  readonly stream: (
    onEvents: (events: Iterable<StreamEvent>) => Effect.Effect<void>
  ) => Effect.Effect<void, GatewayError>
  readonly head: () => ReplyHead
}

/** The provider's own text in a chunk, if the reply is passed through. */
const nativeText = (events: Iterable<StreamEvent>): string | undefined => {
  let text: string | undefined
  for (const event of events) {
    const own =
      event.type === "native" ? event.text : event.type === "finalResult" ? event.response.native?.body : undefined
    if (own !== undefined) text = (text ?? "") + own
  }
  return text
}

/** `onNative` is told of the provider's own text as it goes out. */
export const streamReply = (
  context: RequestContext,
  call: InboundCall,
  source: EventSource,
  onNative?: (text: string) => void
): GatewayReply => {
  const encoder = call.encodeStream()
  /** Set at the first event, after which no other route takes over. */
  let head: ReplyHead | undefined
  let isPassedThrough = false
  const encode = (events: Iterable<StreamEvent>): string => {
    head ??= source.head()
    const own = call.native && nativeText(events)
    if (own === undefined) return isPassedThrough ? "" : encoder.events(events, head)
    isPassedThrough = true
    encoder.passed?.(own)
    onNative?.(own)
    return own
  }
  return {
    pipeTo: (write) => {
      const writing = source.stream((events) => {
        const text = encode(events)
        return call.items?.made.size ? Effect.flatMap(keepItems(context, call.items), () => write(text)) : write(text)
      })
      const { carries } = encoder
      return carries ? Effect.tapError(writing, (error) => (carries(error) ? write("") : Effect.void)) : writing
    },
    keepAlive: () => encoder.keepAlive(head !== undefined),
    encodeError: (error) => encoder.error(error, head ?? source.head(), head !== undefined)
  }
}

/** For a call that no route can take. Its protocol may want even that said in a stream. */
export const refusedReply = (
  context: RequestContext,
  call: InboundCall,
  error: GatewayError
): Effect.Effect<GatewayReply, GatewayError> => {
  if (!call.stream || call.native === undefined) return error
  const route = { model: call.routing.models[0]!, provider: "", providerModel: "", protocol: call.native.protocol }
  const head = { ...route, requestId: context.record.requestId, secret: randomUUID(), createdAt: context.now() }
  return Effect.succeed(streamReply(context, call, { stream: () => error, head: () => head }))
}
