import * as HttpClient from "@effect/platform/HttpClient"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { SetupError } from "../../../schema/ModelError.js"
import { appendLines } from "../../stores/appendLines.js"
import { readRecords } from "../../stores/readLines.js"
import { Exchange, RECORDING_FORMAT } from "./exchange.js"
import { playback } from "./playback.js"
import { recording } from "./recorder.js"

/** Wraps an `HttpClient`, and adds each exchange to `file`. Credentials are left out; prompts and replies are kept. */
export const record = (file: string): Layer.Layer<HttpClient.HttpClient, SetupError, HttpClient.HttpClient> =>
  Layer.scoped(
    HttpClient.HttpClient,
    Effect.flatten(Effect.zipWith(HttpClient.HttpClient, appendLines(file), recording))
  )

/**
 * An offline `HttpClient` that answers from a recording, so a provider layer over it needs no key. A request that was
 * not recorded fails with a `MappingError` that says where it first differs from the nearest one.
 */
export const layer = (file: string): Layer.Layer<HttpClient.HttpClient, SetupError> =>
  Layer.effect(
    HttpClient.HttpClient,
    Effect.flatMap(Stream.runCollect(readRecords(file, RECORDING_FORMAT, Exchange)), (lines) => {
      const recorded = Arr.fromIterable(lines)
      return Arr.isNonEmptyArray(recorded)
        ? Effect.succeed(playback(file, recorded))
        : Effect.fail(new SetupError({ message: `${file} holds no exchange. Make a recording with Replay.record.` }))
    })
  )
