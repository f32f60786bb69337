import type { Json, JsonObject } from "../../../schema/internal/json.js"

/** The deltas of a text: a few characters each, and never half of one. */
export const piecesOf = (text: string): ReadonlyArray<string> => text.match(/.{1,16}/gsu) ?? []

export const dataEvent = (data: Json): string => `data: ${JSON.stringify(data)}\n\n`

export interface TypedEvent extends JsonObject {
  readonly type: string
}

export const namedEvent = (event: TypedEvent): string => `event: ${event.type}\n${dataEvent(event)}`
