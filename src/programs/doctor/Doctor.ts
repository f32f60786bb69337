import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { readLines } from "../../layers/stores/jsonLines.js"
import type { Json } from "../../schema/internal/json.js"
import { SetupError } from "../../schema/ModelError.js"
import { analyzeLines } from "./analyze.js"
import type { Report } from "./report.js"

export { assertCost, assertHitRate, assertStablePrefix } from "./assertions.js"
export { toHtml } from "./html.js"
export type { Cause, Finding, Report } from "./report.js"
export { toText } from "./text.js"

/** One request of a log. An audit record is one too, if it has payloads or digests. */
export interface Entry {
  readonly url: string
  /** As it was sent: an object, or JSON text. */
  readonly body?: object | string | undefined
  /** When it was sent, as an ISO time. Without it, nothing expires. */
  readonly at?: string | undefined
  /** A `Usage`, or the provider's own `usage` object. */
  readonly usage?: object | undefined
}

/** Says why requests missed the prompt cache. They are counted as lines, from 1. It fails if none is of use. */
export const diagnose = <E = never, R = never>(
  log: Iterable<Entry> | Stream.Stream<Entry, E, R>
): Effect.Effect<Report, SetupError | E, R> =>
  typeof log === "string"
    ? Effect.fail(new SetupError({ message: "diagnose takes entries. For a path, use diagnoseFile." }))
    : analyzeLines(
        "The log",
        Stream.zipWithIndex(Stream.StreamTypeId in log ? log : Stream.fromIterable(log)).pipe(
          Stream.map(([entry, at]) => ({ line: at + 1, value: entry as unknown as Json }))
        )
      )

/** `diagnose` for a JSON Lines file of any size. A broken line is listed in `skipped`, and the rest is still read. */
export const diagnoseFile = (path: string): Effect.Effect<Report, SetupError> => analyzeLines(path, readLines(path))
