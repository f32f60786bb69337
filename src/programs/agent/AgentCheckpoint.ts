import type { PlatformError } from "@effect/platform/Error"
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type { SetupError } from "../../schema/ModelError.js"
import type { AgentCheckpoint } from "./run/checkpoint.js"
import { RunSuspended } from "./RunError.js"
import { loadCheckpoint, removeCheckpoint, saveCheckpoint } from "./store/checkpointLog.js"
import { checkedKey, keyOf } from "./store/record.js"

export { AgentCheckpoint, decodeCheckpoint as decode, type Sink } from "./run/checkpoint.js"
export { pending, type PendingCall } from "./run/checkpoint.js"

/** For a sink: it is handed the checkpoint once more, as `suspended`, and the run ends with `RunSuspended`. */
export const suspend = (reason: string): Effect.Effect<never, RunSuspended> => Effect.fail(new RunSuspended({ reason }))

/** A sink that keeps the latest checkpoint of each run. It writes only the messages and results that are new. */
export const save = (checkpoint: AgentCheckpoint): Effect.Effect<void, PlatformError, KeyValueStore> =>
  saveCheckpoint(keyOf("run", checkpoint.runId), checkpoint)

/** The latest checkpoint that `save` kept for a run. */
export const load = (
  runId: string
): Effect.Effect<Option.Option<AgentCheckpoint>, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("run", runId), loadCheckpoint)

/** Forgets a run. Nothing else does. */
export const remove = (runId: string): Effect.Effect<void, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("run", runId), removeCheckpoint)
