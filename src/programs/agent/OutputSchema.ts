import * as Schema from "effect/Schema"
import { JsonSchema } from "../../schema/internal/json.js"
import { Output } from "../../schema/ModelRequest.js"

const { name, description, strict } = Output.fields

/** An output described by a raw JSON Schema. `name` is `output` and `strict` is true, unless they are given. */
export const OutputSchema = Schema.Struct({ name, schema: JsonSchema, description, strict })
export interface OutputSchema extends Schema.Schema.Type<typeof OutputSchema> {}
