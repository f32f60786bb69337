import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { SetupError } from "../../schema/ModelError.js"

/**
 * Follows each `import()` of an optional package, as `.catch(rethrow)`. A bundler fails on a package that is missing
 * unless it sees a handler right there, so none may be imported statically either.
 */
export const rethrow = (error: unknown): never => {
  throw error
}

/** In turn: Node, Bun and Deno; `require` and webpack; workerd; Vite. The last two give no code. */
const MISSING = /^(ERR_MODULE_NOT_FOUND|MODULE_NOT_FOUND)$|^No such module |^Could not resolve "/

const isMissing = (error: unknown): boolean =>
  (["code", "message"] as const).some((key) => Predicate.hasProperty(error, key) && MISSING.test(String(error[key])))

/** Imports code that needs optional peers. `install` is what follows `npm install` for a user who lacks them. */
export const loadOptional = <A>(
  feature: string,
  install: string,
  load: () => Promise<A>
): Effect.Effect<A, SetupError> =>
  Effect.catchAll(Effect.tryPromise({ try: load, catch: (error) => error }), (error) =>
    isMissing(error)
      ? new SetupError({ message: `${feature} needs a package that is not installed. Run: npm install ${install}` })
      : Effect.die(error)
  )
