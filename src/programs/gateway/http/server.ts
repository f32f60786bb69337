// Straight on node:http with one fiber for a request: HttpRouter and HttpServer would cost more than all the rest.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Runtime from "effect/Runtime"
import type * as Scope from "effect/Scope"
import { once } from "node:events"
import { createServer, type ServerResponse } from "node:http"
import { type AddressInfo, Server as NetServer } from "node:net"
import type { SetupError } from "../../../schema/ModelError.js"
import { type Address, badConfig, formatAddress } from "../config/config.js"
import type { GatewayState } from "../pipeline/context.js"
import type { Handler } from "./handle.js"
import { onceClosed } from "./reply.js"

/** Above the minute after which most load balancers drop an idle connection, so that they never reuse a closed one. */
const KEEP_ALIVE_MILLIS = 75_000

/** Listens until the scope closes, and gives its URL. It then lets running requests finish, for `timeouts.drain`. */
export const listen = (
  state: GatewayState,
  handle: Handler,
  address: Address
): Effect.Effect<string, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const fork = Runtime.runFork(yield* Effect.runtime())
    const running = new Map<ServerResponse, Fiber.RuntimeFiber<void>>()
    const idle = Effect.unsafeMakeLatch(true)
    const options = {
      keepAliveTimeout: KEEP_ALIVE_MILLIS,
      headersTimeout: state.snapshot.millis.upload,
      // A body has a limit of its own, which grows with its size.
      requestTimeout: 0,
      connectionsCheckingInterval: 500
    }
    const server = createServer(options, (request, response) => {
      if (state.isDraining) response.shouldKeepAlive = false
      const fiber = fork(
        handle(request, request.url ?? "", {
          send: (status, headers, body) => response.writeHead(status, headers).end(body),
          open: (headers) => response.writeHead(200, headers)
        })
      )
      running.set(response, fiber)
      idle.unsafeClose()
      // A request is over once its last byte has left and its fiber has ended.
      onceClosed(request, response, () => {
        if (!response.writableEnded) fiber.unsafeInterruptAsFork(FiberId.none)
        fiber.addObserver(() => void (running.delete(response) && running.size === 0 && idle.unsafeOpen()))
      })
    })

    const drain = Effect.gen(function* () {
      state.isDraining = true
      for (const response of running.keys()) response.shouldKeepAlive = false
      // http's own `close` would also cut off a reply that has ended and is still on its way to a slow reader.
      NetServer.prototype.close.call(server)
      yield* Effect.logInfo("draining", { requests: running.size })
      const finished = idle.await.pipe(Effect.timeout(state.snapshot.millis.drain), Effect.interruptible)
      yield* Fiber.await(yield* Effect.forkDaemon(Effect.ignore(finished)))
      yield* Fiber.interruptAll([...running.values()])
      server.close().closeAllConnections()
    })

    yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: () => once(server.listen({ ...address, backlog: 4096 }), "listening"),
        catch: (error) =>
          badConfig(
            `Could not listen on ${formatAddress(address)} (${(error as NodeJS.ErrnoException).code}). Choose another address or port.`
          )
      }),
      () => drain
    )
    return `http://${formatAddress({ ...address, port: (server.address() as AddressInfo).port })}`
  })
