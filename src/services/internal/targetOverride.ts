import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { Service } from "../ModelAdapter.js"

/** All that a model shapes a request by. */
export type ModelTarget = Pick<Service, "modelName" | "providerName" | "profile" | "defaultSettings">

type TargetOverride = (shape: ModelTarget) => ModelTarget

// On the request and not in the context, so that it reaches only the model that this request goes to.
const OVERRIDE = Symbol.for("heddle/reshape")

type Carrier = ModelRequest & { readonly [OVERRIDE]?: TargetOverride }

/** Asks the model that gets `request` to take another shape for it. Outer wrappers have the last word. */
export const withTargetOverride = (request: Carrier, reshape: TargetOverride): Carrier => {
  const outer = request[OVERRIDE]
  return { ...request, [OVERRIDE]: outer === undefined ? reshape : (shape: ModelTarget) => outer(reshape(shape)) }
}

/** The request as its caller wrote it, and the shape to take for it. */
export const resolveTarget = (carrier: Carrier, own: ModelTarget): readonly [ModelRequest, ModelTarget] => {
  // A request that is no object is left for `checkRequest` to describe.
  const reshape = carrier?.[OVERRIDE]
  if (reshape === undefined) return [carrier, own]
  const { [OVERRIDE]: _taken, ...request } = carrier
  return [request, reshape(own)]
}
