import * as Context from "effect/Context"
import type { AuditPolicy, AuditRecord } from "../schema/audit/record.js"
import type { CallbackResult } from "./internal/callbacks.js"

/** What goes into a recorder's records. */
export interface AuditOptions {
  /** `metadataOnly` by default. */
  readonly policy?: AuditPolicy | undefined
  /** Records a digest and a size for each block in place of the body, so that the doctor needs no prompt text. */
  readonly digests?: boolean | undefined
  /** Headers to hide, beside the usual ones. */
  readonly secretHeaders?: ReadonlyArray<string> | undefined
  /** Keys to hide at any depth of the body and the metadata, beside the usual ones. */
  readonly secretKeys?: ReadonlyArray<string> | undefined
}

/** Any object with `record` is a recorder. The call waits for it, and goes on if it fails. */
export interface Recorder extends AuditOptions {
  readonly record: (snapshot: AuditRecord) => CallbackResult
}

/** Gets a record of every HTTP attempt. It is optional, and without one nothing is recorded. */
export class AuditRecorder extends Context.Tag("heddle/AuditRecorder")<AuditRecorder, Recorder>() {}
