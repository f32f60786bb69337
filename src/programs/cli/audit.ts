import type * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SetupError } from "../../schema/ModelError.js"
import { textOption } from "./options.js"

export const auditOption: Options.Options<string | undefined> = textOption(
  "audit",
  "FILE",
  "Add each request to this JSON Lines file, with its prompt and without keys."
)

export const auditLayer = (file: string | undefined): Layer.Layer<never, SetupError> =>
  file === undefined
    ? Layer.empty
    : Layer.unwrapEffect(
        Effect.promise(async () =>
          (await import("../../layers/stores/AuditRecorder.js")).layerFile(file, { policy: "redactedPayloads" })
        )
      )
