import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { checker } from "../../schema/internal/decodeInput.js"
import { SetupError } from "../../schema/ModelError.js"
import { Capabilities, type ModelProfile, Protocol } from "../../schema/ModelProfile.js"
import { ModelSettings } from "../../schema/ModelSettings.js"
import { markReporting, reportingAttempts } from "../../services/internal/scopedCall.js"
import { type ModelTarget, withTargetOverride } from "../../services/internal/targetOverride.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"

/** What takes the place of the model's own. The protocol, the URL and the key stay. */
export interface Options {
  /** The whole new profile, or a function from the old one to it. */
  readonly profile?: Partial<ModelProfile> | ((inner: ModelProfile) => Partial<ModelProfile>) | undefined
  /** The name that is sent to the provider, and priced. */
  readonly modelName?: string | undefined
  readonly providerName?: string | undefined
  /** The whole new default settings. */
  readonly settings?: ModelSettings | undefined
}

const checkOptions = checker(
  Schema.Struct({
    profile: Schema.Struct({ protocol: optional(Protocol), ...Capabilities.fields }),
    modelName: optional(Schema.NonEmptyTrimmedString),
    providerName: optional(Schema.NonEmptyTrimmedString),
    settings: optional(ModelSettings)
  })
)

const overridden = (inner: Service, options: Options): Either.Either<Service, SetupError> => {
  const { profile = (own: ModelProfile) => own, modelName, providerName, settings } = options
  const profileFor = typeof profile === "function" ? profile : () => profile
  const override = (own: ModelTarget): ModelTarget => ({
    modelName: modelName ?? own.modelName,
    providerName: providerName ?? own.providerName,
    profile: { ...profileFor(own.profile), protocol: own.profile.protocol },
    defaultSettings: settings ?? own.defaultSettings
  })
  return Either.map(checkOptions({ ...options, profile: profileFor(inner.profile) }, "options"), () =>
    markReporting<Service>({
      ...override(inner),
      request: (request) => inner.request(withTargetOverride(request, override)),
      stream: (request) => inner.stream(withTargetOverride(request, override))
    })
  )
}

/** The model that it is given, with another profile. Requests are shaped by the new one, through any wrappers between. */
export const layer = (options: Options): Layer.Layer<ModelAdapter, SetupError, ModelAdapter> =>
  Layer.effect(
    ModelAdapter,
    Effect.flatMap(ModelAdapter, (inner) => overridden(reportingAttempts(inner), options))
  ).pipe(Layer.fresh)
