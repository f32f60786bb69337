import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { AUDIT_FORMAT, AuditPolicy, AuditRecord } from "../../schema/audit/record.js"
import { checker } from "../../schema/internal/decodeInput.js"
import { SetupError } from "../../schema/ModelError.js"
import { type AuditOptions, AuditRecorder, type Recorder } from "../../services/auditRecorder.js"
import { appendLines, readRecords } from "./jsonLines.js"

export { type AuditOptions as Options, AuditPolicy as Policy, AuditRecord as Snapshot, AuditRecorder, type Recorder }

const Names = Schema.optional(Schema.Array(Schema.String))
const checkOptions = checker(
  Schema.Struct({
    policy: Schema.optional(AuditPolicy),
    digests: Schema.optional(Schema.Boolean),
    secretHeaders: Names,
    secretKeys: Names
  })
)

/** The reading side of the in-memory recorder. */
export class Memory extends Context.Tag("heddle/AuditRecorder/Memory")<
  Memory,
  {
    readonly snapshots: Effect.Effect<ReadonlyArray<AuditRecord>>
    readonly take: Effect.Effect<ReadonlyArray<AuditRecord>>
  }
>() {}

/** The records so far, in the order in which their attempts ended. */
export const snapshots: Effect.Effect<ReadonlyArray<AuditRecord>, never, Memory> = Effect.flatMap(
  Memory,
  (it) => it.snapshots
)

/** As `snapshots`, and empties the recorder. */
export const take: Effect.Effect<ReadonlyArray<AuditRecord>, never, Memory> = Effect.flatMap(Memory, (it) => it.take)

/** Keeps every record in memory until it is taken. It is meant for tests. */
export const layerMemory = (options: AuditOptions = {}): Layer.Layer<AuditRecorder | Memory, SetupError> =>
  Layer.effectContext(
    Effect.map(checkOptions(options, "options"), (valid) => {
      const kept: Array<AuditRecord> = []
      return Context.make(AuditRecorder, { ...valid, record: (snapshot) => void kept.push(snapshot) }).pipe(
        Context.add(Memory, { snapshots: Effect.sync(() => [...kept]), take: Effect.sync(() => kept.splice(0)) })
      )
    })
  )

/** Adds each record to a JSON Lines file that only its owner can read. The file is flushed when the layer closes. */
export const layerFile = (path: string, options: AuditOptions = {}): Layer.Layer<AuditRecorder, SetupError> =>
  Layer.scoped(
    AuditRecorder,
    Effect.zipWith(checkOptions(options, "options"), appendLines(path), (valid, record) => ({ ...valid, record }))
  )

/** The records of a log, as they are read. A line that a crash cut short is passed over with a warning. */
export const read = (path: string): Stream.Stream<AuditRecord, SetupError> =>
  Stream.map(readRecords(path, AUDIT_FORMAT, AuditRecord), ({ record }) => record)
