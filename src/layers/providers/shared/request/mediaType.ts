import type * as Part from "../../../../schema/Part.js"
import { mediaTypeOf } from "./content.js"
import type { Report } from "./report.js"

const SIGNATURES: ReadonlyArray<readonly [type: string, start: RegExp]> = [
  ["image/png", /^\x89PNG\r\n/],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
  ["application/pdf", /^%PDF-/]
]

/** Any other label may be right for such bytes: text may begin like a GIF, and some formats are built on these. */
const CHECKED = /^\s*(image\/|application\/(pdf|octet-stream))/i

/** Labels a file by its bytes. Claude and Bedrock refuse one whose label differs, and no provider minds the right one. */
export const fixMediaType = (file: Part.File, position: string, report: Report): Part.File => {
  const start = CHECKED.test(file.mediaType) && /^data:[^,]{0,256};base64,(.{1,16})/i.exec(file.url)?.[1]
  if (!start) return file
  const bytes = Buffer.from(start, "base64").toString("latin1")
  const mediaType = SIGNATURES.find(([, signature]) => signature.test(bytes))?.[0]
  if (mediaType === undefined || mediaType === mediaTypeOf(file)) return file
  report.historyRepaired("mediaType", position, `a file whose bytes are ${mediaType} was sent with that label`)
  return { ...file, mediaType }
}
