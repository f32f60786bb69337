import type { JsonObject } from "../../../schema/internal/json.js"
import type { Media } from "../shared/request/content.js"

const OFFICE = "application/vnd.openxmlformats-officedocument"

/** Converse's name for each type whose subtype is not that name. */
const RENAMED = new Map([
  ["text/markdown", "md"],
  ["application/msword", "doc"],
  ["application/vnd.ms-excel", "xls"],
  [`${OFFICE}.wordprocessingml.document`, "docx"],
  [`${OFFICE}.spreadsheetml.sheet`, "xlsx"],
  ["video/quicktime", "mov"],
  ["video/x-matroska", "mkv"],
  ["video/x-ms-wmv", "wmv"],
  ["video/3gpp", "three_gp"]
])

const DOCUMENTS = ["pdf", "csv", "html", "md", "doc", "docx", "xls", "xlsx"]

const FORMATS: Record<Media["kind"], ReadonlyArray<string>> = {
  image: ["png", "jpeg", "gif", "webp"],
  video: ["mp4", "mov", "mkv", "webm", "flv", "mpeg", "mpg", "wmv", "three_gp"],
  audio: ["mp3", "mpeg", "mpga", "mp4", "m4a", "wav", "aac", "flac", "ogg", "opus", "pcm", "webm"],
  document: DOCUMENTS,
  text: DOCUMENTS
}

const formatOf = ({ type, kind }: Pick<Media, "type" | "kind">): string | undefined => {
  const format = RENAMED.get(type) ?? type.replace(/^.*\/(x-)?/, "")
  return FORMATS[kind].includes(format) ? format : kind === "text" ? "txt" : undefined
}

/** Spells the files of one request. Documents are numbered, as each needs a name that no other has. */
export const makeMediaBlocks = (): ((media: Media) => JsonObject | undefined) => {
  let documents = 0
  return (media) => {
    const { kind, url, base64 } = media
    const format = formatOf(media)
    // Bedrock fetches from S3, and from nowhere else.
    if (format === undefined || (base64 === undefined && !url.startsWith("s3://"))) return undefined
    const source = base64 === undefined ? { s3Location: { uri: url } } : { bytes: base64 }
    return FORMATS[kind] === DOCUMENTS
      ? { document: { name: `Document ${++documents}`, format, source } }
      : { [kind]: { format, source } }
  }
}
