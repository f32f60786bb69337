import { RequestError } from "@effect/platform/HttpClientError"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import { globalValue } from "effect/GlobalValue"
import { type MappingError, RequestBlocked } from "../../schema/ModelError.js"

/** Global, so that a block also holds for a second copy of this package. */
export const processBlocks: { open: number } = globalValue("heddle/RequestGuard/processBlocks", () => ({ open: 0 }))

// Not read through Config: a test's own ConfigProvider must not hide a safety switch.
const blockedByEnvironment = (): boolean => /^(1|true)$/i.test(process.env.HEDDLE_BLOCK_REAL_REQUESTS ?? "")

export const allowsRequests = (guard: { readonly allows: boolean } | undefined): boolean =>
  guard?.allows ?? (processBlocks.open === 0 && !blockedByEnvironment())

/** Without credentials or query. */
const bareUrl = (url: string): string => url.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//")

export const requestBlocked = (url: string): RequestBlocked => new RequestBlocked({ url: bareUrl(url) })

/** How one of our own `HttpClient`s turns a request away. A model fails with `cause` itself, and does not retry. */
export const blockedRequestError = (
  { method, url }: HttpClientRequest.HttpClientRequest,
  cause: RequestBlocked | MappingError
): RequestError =>
  // The error keeps its request, so it gets one without the headers and the body.
  new RequestError({
    request: HttpClientRequest.make(method)(bareUrl(url)),
    reason: "Transport",
    description: cause.message,
    cause
  })
