import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import { SetupError } from "./ModelError.js"
import { decodeInput } from "./problem.js"

/** `decodeInput` for options, files and whatever else a program is set up with. */
export const checker = <A, I>(
  schema: Schema.Schema<A, I>,
  onExcessProperty?: "ignore" | "preserve"
): ((input: unknown, root: string) => Either.Either<A, SetupError>) => {
  const decode = decodeInput(schema, onExcessProperty)
  return (input, root) => Either.mapLeft(decode(input, root), ({ message }) => new SetupError({ message }))
}
