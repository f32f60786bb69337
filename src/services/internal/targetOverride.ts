import type { MappingError } from "../../schema/ModelError.js"
import type { ModelProfile } from "../../schema/ModelProfile.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelSettings } from "../../schema/ModelSettings.js"

/** All that a model fits a request to. */
export interface ModelTarget {
  readonly modelName: string
  readonly providerName: string
  readonly profile: ModelProfile
  readonly defaultSettings: ModelSettings
  /** Set by an override if this model must not get the request. */
  readonly refusal?: MappingError | undefined
}

type TargetOverride = (target: ModelTarget) => ModelTarget

// On the request and not in the context, so that it reaches only the model that this request goes to.
const OVERRIDE = Symbol.for("heddle/targetOverride")

type Carrier = ModelRequest & { readonly [OVERRIDE]?: TargetOverride }

/** Asks the model that gets `request` to fit it to another target. Outer wrappers have the last word. */
export const withTargetOverride = (request: Carrier, override: TargetOverride): Carrier => {
  const outer = request[OVERRIDE]
  return { ...request, [OVERRIDE]: outer === undefined ? override : (target: ModelTarget) => outer(override(target)) }
}

/** The request as its caller wrote it, and the target to fit it to. */
export const resolveTarget = (carrier: Carrier, own: ModelTarget): readonly [ModelRequest, ModelTarget] => {
  // A request that is no object is left for `checkRequest` to describe.
  const override = carrier?.[OVERRIDE]
  if (override === undefined) return [carrier, own]
  const { [OVERRIDE]: _taken, ...request } = carrier
  return [request, override(own)]
}
