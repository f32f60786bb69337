import type { ModelError, SetupError } from "../../../schema/ModelError.js"
import type { RunSuspended, Suspension } from "../RunError.js"

/** A tool's failure that is for the run and not for the model: a child agent waits, or cannot be set up. */
export class Escalation {
  constructor(
    readonly error: (RunSuspended & Suspension) | SetupError | ModelError,
    /** False if the call is known to have done nothing, so that its approval can be given again. */
    readonly hasBegun = true
  ) {}
}
