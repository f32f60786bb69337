import type { Plan, Prompt } from "../../../schema/autopilot/plan.js"
import type { Scheme, Tariff } from "../../../schema/autopilot/tariff.js"
import type { Snapshot } from "../../../schema/catalog/offering.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelTarget } from "../../../services/internal/targetOverride.js"

/** The cache that a request is going to. */
export interface Cache {
  /** Requests with the same id can read what each other wrote. */
  readonly id: string
  readonly model: ModelTarget
  readonly catalog: Snapshot
  readonly scheme: Scheme
  readonly tariff: Tariff
}

/** A request in one of its two forms, read for the policy. */
export interface Marking {
  readonly prompt: Omit<Prompt, "owner">
  /** With the lifetimes that this form can ask for. */
  readonly tariff: Tariff
  /** The settings and kinds of tool that decide whether a provider can renew it. */
  readonly traits: () => unknown
  /** About what it takes to keep the request. */
  readonly bytes: number
  /** The request with the plan's points. */
  readonly mark: (plan: Plan) => ModelRequest
}
