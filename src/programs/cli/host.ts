import type * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import type * as Layer from "effect/Layer"
import type { EventEmitter } from "node:events"
import type { Readable, Writable } from "node:stream"

interface MayBeTerminal {
  readonly isTTY?: boolean
}

/** All that commands touch outside themselves, so that tests can run them without a process. */
export class Host extends Context.Tag("heddle/cli/Host")<
  Host,
  {
    readonly stdin: Readable & MayBeTerminal
    readonly stdout: Writable & MayBeTerminal
    readonly stderr: Writable & MayBeTerminal
    /** For a few requests: it starts quickly. */
    readonly httpClient: Layer.Layer<HttpClient.HttpClient>
    /** For many: each costs little. */
    readonly gatewayClient: Layer.Layer<HttpClient.HttpClient>
    /** Its signals, and the exit code for when one ends it. */
    readonly process: EventEmitter & Pick<NodeJS.Process, "exitCode">
  }
>() {}
