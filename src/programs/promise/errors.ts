import * as ModelError from "../../schema/ModelError.js"
import { StoreUnavailable } from "../../services/spendStore.js"
import * as RunError from "../agent/RunError.js"

/** What a call rejects with, unless it was aborted. The error of a run also says how far the run got. */
export type HeddleError =
  | ((Exclude<RunError.Reason, RunError.RunSuspended> | StoreUnavailable) & Partial<RunError.Progress>)
  | (RunError.RunSuspended & RunError.Suspension & RunError.Progress)

const classes = [...Object.values(ModelError), ...Object.values(RunError), StoreUnavailable].filter(
  (it) => "prototype" in it && it.prototype instanceof Error
) as ReadonlyArray<new (...args: never) => HeddleError>

/** Tells heddle's errors from others, or with `tag` one kind from the rest, and narrows the type of what was caught. */
export const isHeddleError = <Tag extends HeddleError["_tag"] = HeddleError["_tag"]>(
  error: unknown,
  tag?: Tag
): error is Extract<HeddleError, { readonly _tag: Tag }> =>
  classes.some((kind) => error instanceof kind && (tag === undefined || error._tag === tag))
