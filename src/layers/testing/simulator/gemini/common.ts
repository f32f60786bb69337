import type { JsonObject } from "../../../../schema/internal/json.js"
import type { Api, Refusal } from "../endpoint.js"
import type { Route } from "../route.js"

/** The name and number that Google's RPC has for an HTTP status. */
const RPC_CODES: Readonly<Record<number, readonly [string, number]>> = {
  401: ["UNAUTHENTICATED", 16],
  403: ["PERMISSION_DENIED", 7],
  404: ["NOT_FOUND", 5],
  409: ["ALREADY_EXISTS", 6],
  429: ["RESOURCE_EXHAUSTED", 8],
  503: ["UNAVAILABLE", 14],
  504: ["DEADLINE_EXCEEDED", 4]
}

const rpcCodeOf = (status: number) => RPC_CODES[status] ?? (status < 500 ? ["INVALID_ARGUMENT", 3] : ["INTERNAL", 13])

/** Inside a batch, an error has the RPC's number in place of the HTTP status. */
export const rpcStatusOf = ({ status = 400, message }: Refusal): JsonObject => ({ code: rpcCodeOf(status)[1], message })

export const errorBody = ({ status = 400, type, message, retryAfterSeconds }: Refusal): JsonObject => ({
  error: {
    code: status,
    message,
    status: type ?? rpcCodeOf(status)[0],
    details:
      retryAfterSeconds === undefined
        ? undefined
        : [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${retryAfterSeconds}s` }]
  }
})

export const gemini: Api = { requestIdHeader: "x-request-id", errorBody }

/** Under `/v1`, the paths of batches and files are OpenAI's too. The way the key is sent tells them apart. */
export const isForGemini: NonNullable<Route["matches"]> = ({ pathname, searchParams }, headers) =>
  /\/v1(alpha|beta)\/(batches|files)/.test(pathname) || "x-goog-api-key" in headers || searchParams.has("key")
