import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as Schema from "effect/Schema"
import { GatewayError } from "../../error.js"

export const describe = <A, I>(schema: Schema.Schema<A, I>, description: string): Schema.Schema<A, I> =>
  schema.annotations({ description })

export const data = <A, I>(schema: Schema.Schema<A, I>): Schema.Struct<{ data: Schema.Schema<A, I> }> =>
  Schema.Struct({ data: schema })

/** A misspelt limit or filter would otherwise be ignored. */
export const strict = <Fields extends Schema.Struct.Fields>(fields: Fields): Schema.Struct<Fields> =>
  Schema.Struct(fields).annotations({ parseOptions: { onExcessProperty: "error" } })

export const PageSize = (most: number, usual: number): Schema.Schema<number, string> =>
  Schema.NumberFromString.pipe(Schema.int(), Schema.between(1, most)).annotations({
    description: `a whole number from 1 to ${most}, and ${usual} by default`
  })

const ErrorBody = Schema.Struct({ error: Schema.Struct({ code: Schema.Number, message: Schema.String }) }).annotations({
  identifier: "Error"
})

/** How a `GatewayError` with this status looks to a client. */
export const errorReply = (status: GatewayError["status"]): Schema.Schema<GatewayError, typeof ErrorBody.Type> =>
  Schema.transform(
    ErrorBody,
    Schema.declare((error): error is GatewayError => error instanceof GatewayError && error.status === status),
    {
      decode: ({ error: { message } }) => new GatewayError({ status, message }),
      encode: ({ message }) => ({ error: { code: status, message } })
    }
  ).annotations(HttpApiSchema.annotations({ status }))
