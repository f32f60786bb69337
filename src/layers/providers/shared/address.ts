import type { Endpoint } from "../../../schema/catalog/endpoints.js"
import type { Protocol } from "./protocol.js"

/** The fields of a protocol that follow from its endpoint. */
export const addressOf = ({ path, streamPath, auth }: Endpoint): Pick<Protocol, "path" | "authHeaders"> => ({
  path: (base, { modelName, stream }) =>
    stream && streamPath ? streamPath(path(base, modelName)) : path(base, modelName),
  authHeaders: (key) => ({ [auth.header]: (auth.prefix ?? "") + key })
})
