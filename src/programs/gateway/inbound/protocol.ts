// All that the rest of the gateway knows of a wire format that callers speak. A protocol does no I/O.
import type * as Either from "effect/Either"
import type { Offering } from "../../../schema/catalog/offering.js"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { Protocol } from "../../../schema/ModelProfile.js"
import type { ModelRequest, Native } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import type { GatewayError } from "../error.js"

/** By their names in small letters. */
export type RequestHeaders = Readonly<Record<string, string | ReadonlyArray<string> | undefined>>

export interface ErrorReply {
  readonly status: number
  readonly body: string
  readonly headers?: HeaderMap | undefined
}

export interface InboundProtocol {
  readonly path: string
  /** `items` are the texts of the call's `items.wanted`, from an earlier decoding of the same body. */
  readonly decode: (
    body: string,
    headers?: RequestHeaders,
    items?: ReadonlyMap<string, string>
  ) => Either.Either<InboundCall, GatewayError>
  readonly encodeError: (error: GatewayError, requestId: string) => ErrorReply
  /** Where its clients look for the request's id, beside `X-Request-Id`. */
  readonly requestIdHeader?: string
  /** Puts the fields that a message of the library names into the protocol's own terms. */
  readonly renameFields: (message: string) => string
}

/** A checked request. It is the same for every attempt. */
export interface InboundCall {
  /** All that does not depend on the route, with every cache point. */
  readonly request: ModelRequest
  /** Absent in a protocol that is always translated. */
  readonly native?: NativeCall
  readonly items?: Items
  readonly options: RouteOptions
  readonly routing: Routing
  readonly stream: boolean
  /** The fields that were accepted and have no effect once the request is translated, sorted. */
  readonly unenforced: ReadonlyArray<string>
  /** What two requests have to agree on to share a cached response. */
  readonly identity: () => JsonObject
  /** The start of the prompt, which stays the same from turn to turn. */
  readonly opening: () => ReadonlyArray<string>
  /** In a response, `usageReported: false` says that the counts are estimates. */
  readonly encodeResponse: (response: ModelResponse, head: ReplyHead) => string
  readonly encodeStream: () => StreamEncoder
}

/** A value of a request, and where it stands. */
export interface Mention {
  readonly value: string
  readonly param: string
}

/** A call as a provider of the caller's own protocol gets it. */
export interface NativeCall extends Omit<Native, "body"> {
  readonly bodyFor: (offering: Offering) => string
  /** That body as it was parsed, with its long numbers marked. */
  readonly jsonFor: (offering: Offering) => JsonObject
  /** Why no other provider can get it. The call's `request` is then only good for estimates. */
  readonly refusal: GatewayError | undefined
  /** The ids of what the provider stores, which the request uses. */
  readonly storedIds: ReadonlyArray<Mention>
  /** The ids of what the provider has stored for a response. */
  readonly madeIds: (response: ModelResponse) => ReadonlyArray<string>
  /** The models that the provider may call beside the request's own. */
  readonly otherModels: ReadonlyArray<Mention>
}

/** The pieces of translated replies, which a client may later name by their ids alone. */
export interface Items {
  /** Those that the request names, and that `decode` was not given. */
  readonly wanted: ReadonlyArray<Mention>
  /** Those of the reply, by their ids, once it has been encoded. An id cannot be guessed. */
  readonly made: ReadonlyMap<string, string>
}

/** What a caller asks for that each provider wants in a form of its own. */
export interface RouteOptions {
  readonly reasoning: Reasoning | undefined
  readonly cacheAtEnd: CacheControl | undefined
  readonly cacheAfterTools: CacheControl | undefined
  readonly user: string | undefined
  readonly promptCacheKey: string | undefined
  /** Chat's own fields for them, which only a provider of that protocol takes. */
  readonly logprobs?: JsonObject | undefined
}

export interface CacheControl {
  readonly ttl: "5m" | "1h" | undefined
}

export type Reasoning =
  | "off"
  | { readonly effort: string | undefined; readonly budgetTokens: number | undefined; readonly wantsText: boolean }

export interface Routing {
  readonly models: ReadonlyArray<string>
  readonly order: ReadonlyArray<string> | undefined
  readonly only: ReadonlyArray<string> | undefined
  readonly ignore: ReadonlyArray<string> | undefined
  readonly allowFallbacks: boolean
  readonly sort: "price" | "latency" | "throughput" | undefined
  readonly maxPrice: { readonly prompt: number | undefined; readonly completion: number | undefined } | undefined
}

/** The route that a reply comes from. */
export interface RouteInfo {
  readonly model: string
  readonly provider: string
  readonly providerModel: string
  readonly protocol: Protocol
}

export interface ReplyHead extends RouteInfo {
  readonly requestId: string
  /** A UUID for the ids of the reply, which no log has. A cached reply keeps its own, and so its items are kept once. */
  readonly secret: string
  readonly createdAt: number
}

/** Writes one reply as server-sent events. */
export interface StreamEncoder {
  /** Is called once for a chunk. At the final result it writes whatever the events left out, and ends the reply. */
  readonly events: (events: Iterable<StreamEvent>, head: ReplyHead) => string
  /** Ends the reply so that no client takes it for whole. `hasBegun` is also true after frames that were passed through. */
  readonly error: (error: GatewayError, head: ReplyHead, hasBegun: boolean) => string
  /** Is told of the provider's own frames, where they go out in place of its events. */
  readonly passed?: (text: string) => void
  /** What clients skip, to be sent while a model reasons in silence. `hasBegun` is true after the first event. */
  readonly keepAlive: (hasBegun: boolean) => string
  /** Whether clients act on an error only as the end of a stream, even if it comes before the first event. */
  readonly carries?: (error: GatewayError) => boolean
}
