import * as Effect from "effect/Effect"
import { UsageError } from "./failure.js"

export const checkPort = (port: number): Effect.Effect<void, UsageError> =>
  port < 0 || port > 65535 ? new UsageError({ message: "--port must be from 0 to 65535." }) : Effect.void
