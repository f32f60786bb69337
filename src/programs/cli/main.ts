#!/usr/bin/env node
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import { cli } from "./cli.js"
import { Host } from "./host.js"

/** What shells report for Ctrl-C. */
const INTERRUPTED = 130

const { stdin, stdout, stderr } = process

// A failed write is handled where it was made. Without a listener, Node would also throw it.
for (const output of [stdout, stderr]) output.on("error", () => {})

// undici pays for its loading time only in a process that lasts.
const httpClient = NodeHttpClient.layer
const gatewayClient = Layer.unwrapEffect(
  Effect.promise(async () => (await import("../../layers/http/UndiciHttpClient.js")).layer)
)

NodeRuntime.runMain(
  Effect.provideService(cli(process.argv.slice(2)), Host, {
    stdin,
    stdout,
    stderr,
    httpClient,
    gatewayClient,
    process
  }),
  {
    teardown: (exit, onExit) => onExit(Number(Exit.isSuccess(exit) ? exit.value : (process.exitCode ?? INTERRUPTED)))
  }
)
