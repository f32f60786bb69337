import type { Media } from "../request/content.js"

const EXTENSIONS = new Map([
  ["text/plain", "txt"],
  ["text/markdown", "md"],
  ["application/msword", "doc"],
  ["application/vnd.ms-excel", "xls"],
  ["application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"],
  ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"],
  ["application/vnd.openxmlformats-officedocument.presentationml.presentation", "pptx"]
])

/** OpenAI wants a name for an inline file, and tells the file's type by it. */
export const fileNameOf = ({ type }: Media): string =>
  `document.${EXTENSIONS.get(type) ?? type.slice(type.indexOf("/") + 1)}`
