import { vendors } from "../../../../schema/catalog/vendors.js"
import { dialects } from "../../../../schema/jsonSchema/dialect/dialects.js"
import {
  type SchemaUse,
  translate,
  type Translation,
  untranslated
} from "../../../../schema/jsonSchema/dialect/translate.js"
import { UnsupportedSchema } from "../../../../schema/jsonSchema/dialect/unsupported.js"
import type { ModelProfile, Protocol, SchemaDialect } from "../../../../schema/ModelProfile.js"
import type { Target } from "../protocol.js"
import type { Report } from "./report.js"

const USUAL_DIALECT: Readonly<Record<Protocol, SchemaDialect>> = {
  anthropic: "anthropic",
  bedrock: "anthropic",
  gemini: "gemini",
  "openai-chat": "openai",
  "openai-responses": "openai"
}

const MAX_NAMED = 5

/** Whose schema it is: a tool's, or else the output's. */
type Owner = { readonly tool?: string }

const dialectOf = ({ schemaDialect, protocol }: ModelProfile): SchemaDialect => schemaDialect ?? USUAL_DIALECT[protocol]

/** A model with Claude's dialect of schemas is taken to be Claude, which refuses the same things behind any host. */
export const isClaude = ({ profile, providerName }: Target): boolean =>
  dialectOf(profile) === "anthropic" &&
  (profile.bedrockFamily ?? "claude") === "claude" &&
  // A local server speaks Anthropic's protocol for its own models.
  vendors.get(providerName)?.capabilities?.schemaDialect !== "full"

const useOf = ({ tool }: Owner): SchemaUse => (tool === undefined ? "output" : "arguments")

const subject = ({ tool }: Owner): string =>
  tool === undefined ? "The output's schema" : `The schema of the tool ${tool}`

/** Puts the schemas of one request into its model's dialect. */
export class Schemas {
  readonly dialect: SchemaDialect
  /** This limit holds for all the enforced schemas of a request together. */
  #optionalLeft: number

  constructor(
    profile: ModelProfile,
    private readonly report: Report
  ) {
    this.dialect = dialectOf(profile)
    this.#optionalLeft = dialects[this.dialect].limits?.["optional properties"] ?? Infinity
  }

  /** The form that the provider enforces, or why there is none. */
  enforced(schema: object, owner: Owner): Translation | UnsupportedSchema {
    const translation = translate(schema, this.dialect, useOf(owner))
    if (translation instanceof UnsupportedSchema) return translation
    if (translation.optionalProperties > this.#optionalLeft)
      return new UnsupportedSchema("has more optional properties than the request's other schemas leave room for")
    this.#optionalLeft -= translation.optionalProperties
    return this.#reportLost(translation, owner)
  }

  /** The form for a provider that only shows the schema to the model. */
  unenforced(schema: object, owner: Owner): Translation {
    // Gemini reads every schema in one way, and so does a server that takes all of JSON Schema.
    const own = dialects[this.dialect].closed ? undefined : translate(schema, this.dialect, useOf(owner))
    const translation =
      own === undefined || own instanceof UnsupportedSchema ? translate(schema, "unenforced", useOf(owner)) : own
    return translation instanceof UnsupportedSchema ? untranslated(schema) : this.#reportLost(translation, owner)
  }

  noteNotStrict(owner: Owner, why: string): void {
    const message = `${subject(owner)} ${why}, so it was sent without strict.`
    this.report.note("schemaNotStrict", message, { ...owner, dialect: this.dialect })
  }

  #reportLost(translation: Translation, owner: Owner): Translation {
    const { lost } = translation
    if (lost.length === 0) return translation
    const named = lost.slice(0, MAX_NAMED).map(({ path, keyword }) => `${keyword} at ${path}`)
    const more = lost.length > MAX_NAMED ? ` and ${lost.length - MAX_NAMED} more` : ""
    const message = `${subject(owner)} has constraints that the provider does not enforce: ${named.join(", ")}${more}.`
    this.report.note("schemaConstraintsLost", message, { ...owner, dialect: this.dialect, constraints: lost })
    return translation
  }
}
