import * as Effect from "effect/Effect"
import { RunSuspended } from "./RunError.js"

export { AgentCheckpoint, decodeCheckpoint as decode, type Sink } from "./run/checkpoint.js"
export { pending, type PendingCall } from "./run/decisions.js"
export { load, remove, save } from "./store/checkpointLog.js"

/** For a sink: it is handed the checkpoint once more, as `suspended`, and the run ends with `RunSuspended`. */
export const suspend = (reason: string): Effect.Effect<never, RunSuspended> => Effect.fail(new RunSuspended({ reason }))
