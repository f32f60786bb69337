import * as Data from "effect/Data"

/** A store could not do what it was asked. The message names the cause, and holds no URL or password. */
export class StoreUnavailable extends Data.TaggedError("StoreUnavailable")<{
  readonly message: string
  /** The store works, and no longer has the attempts that a range needs. */
  readonly isDropped?: true
}> {}
