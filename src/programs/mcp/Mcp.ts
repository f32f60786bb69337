import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { SetupError } from "../../schema/ModelError.js"
import { loadOptional } from "../../services/internal/optionalPackage.js"
import type { Toolset } from "../agent/Toolset.js"
import { checkHttp, checkStdio, type HttpOptions, type Options, type StdioOptions } from "./options.js"

export type { HttpOptions, Options, StdioOptions }

const load = <A>(module: () => Promise<A>): Effect.Effect<A, SetupError> =>
  loadOptional("MCP", "@modelcontextprotocol/client@2", module)

/** Starts an MCP server, and gives its tools. The server, and the processes that it starts, end with the scope. */
export const stdio = <R = never>(options: StdioOptions<R>): Effect.Effect<Toolset<R>, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    yield* checkStdio(options, "options")
    const { stdioToolset } = yield* load(() => import("./stdio.js"))
    return yield* stdioToolset(options)
  })

/** Connects to an MCP server over streamable HTTP, and gives its tools. The session ends with the scope. */
export const http = <R = never>(options: HttpOptions<R>): Effect.Effect<Toolset<R>, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    yield* checkHttp(options, "options")
    const { httpToolset } = yield* load(() => import("./http.js"))
    return yield* httpToolset(options)
  })
