import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"

/** An Effect Schema, or a Standard Schema such as Zod's, ArkType's or Valibot's, that decodes the JSON `I` to `A`. */
export type SchemaOf<A, I, R = never> = Schema.Schema<A, I, R> | StandardSchemaV1<I, A>

/** Marks a JSON Schema as meant, where a schema of some library is expected. */
export class RawSchema {
  constructor(readonly jsonSchema: object) {}
}

export type AnySchema = Schema.Schema.Any | StandardSchemaV1 | RawSchema

export const isStandardSchema = (value: unknown): value is StandardSchemaV1 => Predicate.hasProperty(value, "~standard")
