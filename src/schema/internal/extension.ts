import * as Schema from "effect/Schema"
import { ExtensionError, ModelError } from "../ModelError.js"

export const isModelError: (value: unknown) => value is ModelError = Schema.is(ModelError)

/** Fits a failure of a user's code into the closed error union. */
export const asModelError = (source: string, error: unknown): ModelError =>
  isModelError(error) ? error : new ExtensionError({ source, cause: error })

/** One of a small set of words, fit for a metric's label. */
export const errorType = (error: ModelError): string => (error._tag === "ApiError" ? error.kind : error._tag)
