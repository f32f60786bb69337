import * as Effect from "effect/Effect"
import { SetupError } from "../../schema/ModelError.js"

/** Imports code that needs optional peers. `install` is what follows `npm install` for a user who lacks them. */
export const loadOptional = <A>(
  feature: string,
  install: string,
  load: () => Promise<A>
): Effect.Effect<A, SetupError> =>
  Effect.catchAll(Effect.tryPromise({ try: load, catch: (error) => error as NodeJS.ErrnoException }), (error) =>
    error.code === "ERR_MODULE_NOT_FOUND"
      ? new SetupError({ message: `${feature} needs a package that is not installed. Run: npm install ${install}` })
      : Effect.die(error)
  )
