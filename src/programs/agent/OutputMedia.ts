import * as Schema from "effect/Schema"

/** A file that a model made. heddle never fetches the URL. */
export const OutputMedia = Schema.Struct({ url: Schema.String, mediaType: Schema.String })
export interface OutputMedia extends Schema.Schema.Type<typeof OutputMedia> {}
