import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { SetupError } from "../../schema/ModelError.js"
import { loadOptional, rethrow } from "../../services/internal/optionalPackage.js"
import type { Toolset } from "../agent/Toolset.js"
import { checkHttp, checkStdio, type HttpOptions, type Options, type StdioOptions } from "./options.js"

export type { HttpOptions, Options, StdioOptions }

const load = <A>(module: () => Promise<A>): Effect.Effect<A, SetupError> =>
  loadOptional("MCP", "@modelcontextprotocol/client@2", module)

const loadSdk = load(() => import("@modelcontextprotocol/client").catch(rethrow))

/** Starts an MCP server, and gives its tools. The server, and the processes that it starts, end with the scope. */
export const stdio = <R = never>(options: StdioOptions<R>): Effect.Effect<Toolset<R>, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    yield* checkStdio(options, "options")
    const sdk = yield* loadSdk
    const stdioSdk = yield* load(() => import("@modelcontextprotocol/client/stdio").catch(rethrow))
    const { stdioToolset } = yield* Effect.promise(() => import("./stdio.js"))
    return yield* stdioToolset({ ...sdk, ...stdioSdk }, options)
  })

/** Connects to an MCP server over streamable HTTP, and gives its tools. The session ends with the scope. */
export const http = <R = never>(options: HttpOptions<R>): Effect.Effect<Toolset<R>, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    yield* checkHttp(options, "options")
    const sdk = yield* loadSdk
    const { httpToolset } = yield* Effect.promise(() => import("./http.js"))
    return yield* httpToolset(sdk, options)
  })
