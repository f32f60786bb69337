// The gateway has checked the caller's key and origin, as on any route. From there on the `HttpApi` answers.
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import { formatKey } from "../../../schema/internal/decodeInput.js"
import { isJson, isObject, parseJson } from "../../../schema/internal/json.js"
import { GatewayError } from "../error.js"
import type { EndpointRequest, RequestContext, WholeReply } from "../pipeline/context.js"
import { AdminApi } from "./api/api.js"
import { Caller, handlers } from "./handlers.js"

/** It holds no state, so all gateways of a process share it. */
const app = Effect.runSync(
  Effect.flatMap(HttpApiBuilder.Router.router, HttpRouter.toHttpApp).pipe(
    Effect.provide(Layer.provideMerge(handlers, HttpApiBuilder.Router.Live)),
    Effect.cached
  )
)

const MAX_BODY_CHARS = 65_536

const readJson = ({ method, readBody }: EndpointRequest, path: string): Effect.Effect<string | null, GatewayError> =>
  (method === "POST" || method === "PATCH") && path.startsWith("/api/v1/keys")
    ? Effect.flatMap(readBody(), (text) => {
        if (text.length > MAX_BODY_CHARS)
          return new GatewayError({ status: 413, message: "A key's settings take 64 KiB at most." })
        const body = parseJson(text)
        return isObject(body) && isJson(body)
          ? Effect.succeed(text)
          : new GatewayError({ status: 400, message: "The body must be a JSON object." })
      })
    : Effect.succeed(null)

/** Schema's own message quotes the value, which may be a key in the wrong place. */
const describeIssue = ({ issues }: HttpApiDecodeError): GatewayError => {
  const { _tag, path, message } = issues[0]!
  const param = path.map(formatKey).join("").replace(/^\./, "")
  const expected = issues
    .filter((issue) => String(issue.path) === String(path))
    .flatMap((issue) => /^Expected (?!undefined)(.+?), actual /s.exec(issue.message)?.[1] ?? [])
  const problem =
    _tag === "Missing" || _tag === "Unexpected"
      ? message
      : expected.length > 0
        ? `must be ${expected.join(" or ")}`
        : "is not valid"
  return new GatewayError({ status: 400, param, message: `${param} ${problem}.` })
}

const toGatewayError = (error: unknown): GatewayError => {
  if (error instanceof HttpApiDecodeError) return describeIssue(error)
  return error instanceof GatewayError
    ? error
    : new GatewayError({ status: 404, message: "There is no such path. /api/v1/openapi.json lists the admin routes." })
}

export const answerAdmin = (context: RequestContext, given: EndpointRequest): Effect.Effect<WholeReply, GatewayError> =>
  Effect.gen(function* () {
    const { method, path, query } = given
    context.replyHeaders["Cache-Control"] = "no-store"
    const body = yield* readJson(given, path)
    const headers = { "Content-Type": "application/json" }
    const request = HttpServerRequest.fromWeb(new Request(`http://gateway${path}?${query}`, { method, headers, body }))
    const response = yield* Effect.flatten(app).pipe(
      Effect.provideService(HttpServerRequest.HttpServerRequest, request),
      Effect.provideService(Caller, context),
      Effect.mapError(toGatewayError)
    ) as Effect.Effect<HttpServerResponse.HttpServerResponse, GatewayError>
    const text = yield* Effect.promise(() => HttpServerResponse.toWeb(response).text())
    return { status: response.status, type: response.body.contentType!, body: text }
  })

/** The gateway asks for the key itself, and gives all errors one form. */
export const openApi = (): OpenApi.OpenAPISpec => {
  const { paths, components, ...rest } = OpenApi.fromApi(AdminApi)
  const security = [{ key: [] }]
  const withKey = ({ responses, ...operation }: OpenApi.OpenAPISpecOperation) => ({
    ...operation,
    security,
    responses: { ...responses, 400: { ...responses[401]!, description: "A field is wrong" } }
  })
  const unused = ["HttpApiDecodeError", "Issue", "PropertyKey"]
  return {
    ...rest,
    security,
    paths: Record.map(paths, (methods) => Record.map(methods as Record<string, OpenApi.OpenAPISpecOperation>, withKey)),
    components: {
      schemas: Record.filter(components.schemas, (_, name) => !unused.includes(name)),
      securitySchemes: { key: { type: "http", scheme: "bearer" } }
    }
  }
}
