export interface DataUrl {
  /** Without its parameters. It is empty if the URL states none. */
  readonly mediaType: string
  readonly isBase64: boolean
  /** All that follows the comma, as it is written. */
  readonly payload: string
}

/** Bounded, so that a text of many megabytes is not searched for a comma. */
const HEADER = /^data:([^,]{0,256}),/i

/** Gives `undefined` for any other URL. */
export const readDataUrl = (url: string): DataUrl | undefined => {
  const [whole, header] = HEADER.exec(url) ?? []
  if (whole === undefined || header === undefined) return undefined
  return { mediaType: header.split(";")[0]!, isBase64: /;base64$/i.test(header), payload: url.slice(whole.length) }
}

/** Percent escapes are left as they are, which is near enough to measure a file or to tell its kind. */
export const roughBytes = ({ payload, isBase64 }: DataUrl): Buffer => Buffer.from(payload, isBase64 ? "base64" : "utf8")
