// Claude on Vertex AI speaks Messages, but has the model in the path and the API's version in the body.
import { withFields } from "../../../schema/internal/editJson.js"
import { mergeHeaders } from "../../../schema/internal/headers.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import { objectOf, objectsOf, textOf } from "../../../schema/internal/wire.js"
import { toolsIn } from "../../../schema/request/nativeBody.js"
import type { FitNative, Protocol } from "../shared/protocol.js"
import type { Report } from "../shared/request/report.js"
import { anthropic } from "./protocol.js"

/** Vertex's name for 2023-06-01. */
const VERSION = "vertex-2023-10-16"

/** Vertex writes a model's date after an @. */
const vertexName = (modelName: string): string => modelName.replace(/-(?=\d{8}$)/, "@")

const path: Protocol["path"] = (base, { modelName, stream }) => {
  const project = base.replace(/\/publishers\/[^/]+$/, "")
  const model = encodeURIComponent(vertexName(modelName)).replace("%40", "@")
  return `${project}/publishers/anthropic/models/${model}:${stream ? "streamRawPredict" : "rawPredict"}`
}

/** Whether a message, or a block in it, has a file that Vertex would have to fetch. */
const hasRemoteFile = ({ source, content }: JsonObject): boolean => {
  const { type, content: inner } = objectOf(source)
  return type === "url" || type === "file" || objectsOf(content ?? inner).some(hasRemoteFile)
}

const MISSING_TOOLS = /^(web_fetch|code_execution|advisor|mcp_toolset)(?=_\d|$)/

const checkFeatures = (body: JsonObject, report: Report): void => {
  if (objectsOf(body.messages).some(hasRemoteFile))
    report.reject("unsupportedMedia", "Claude on Vertex AI takes no file by its URL or its id. Send the file's bytes.")
  const tools = toolsIn(body).flatMap(({ type }) => MISSING_TOOLS.exec(textOf(type) ?? "")?.[0] ?? [])
  const fields = ["mcp_servers", "fallbacks"].filter((field) => [body[field] ?? []].flat().length > 0)
  for (const name of [...tools, ...fields])
    report.reject(
      "invalidRequest",
      `Claude on Vertex AI does not have ${name}. Leave it out, or call Anthropic's own API.`
    )
}

/** The caller's version moves from its header into the body. Only a count names its model there. */
const fitNative =
  (namesModel: boolean): FitNative =>
  (native, parsed, report) => {
    checkFeatures(parsed, report)
    const { "anthropic-version": asked = "2023-06-01", ...headers } = mergeHeaders(native.headers)
    const model = namesModel ? vertexName(textOf(parsed.model) ?? "") : undefined
    const body = withFields(native.body, { model, anthropic_version: asked === "2023-06-01" ? VERSION : asked })
    return { ...native, body, headers }
  }

export const vertex: Protocol = {
  ...anthropic,
  defaultVendor: "vertex",
  path,
  fitNative: fitNative(false),
  headers: (...call) => {
    const { "anthropic-version": _, ...headers } = anthropic.headers!(...call)
    return headers
  },
  encode: (prompt, report) => {
    const { service_tier: tier, ...body } = anthropic.encode(prompt, report)
    if (tier !== undefined) report.settingDropped("serviceTier", "Claude on Vertex AI has no service tiers")
    return { anthropic_version: VERSION, ...body }
  },
  finishBody: (given, prompt, report) => {
    const { model, ...body } = anthropic.finishBody(given, prompt, report)
    checkFeatures(body, report)
    return body
  },
  counting: {
    ...anthropic.counting!,
    fitNative: fitNative(true),
    path: (path) => path.replace(/[^/]+$/, "count-tokens:rawPredict"),
    body: (body, prompt) => ({
      ...anthropic.counting!.body(body, prompt),
      model: vertexName(prompt.modelName),
      anthropic_version: body.anthropic_version
    })
  }
}
