/** HTML that is safe to put in a page as it is. */
export class Markup {
  constructor(readonly source: string) {}
}

type Content = Markup | string | number | false | undefined | ReadonlyArray<Content>

const render = (content: Content): string => {
  if (content instanceof Markup) return content.source
  if (typeof content === "object") return content.map(render).join("")
  if (content === undefined || content === false) return ""
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

/** Escapes every value except other markup, so no text from a log reaches the page unescaped. */
export const markup = (strings: TemplateStringsArray, ...values: ReadonlyArray<Content>): Markup =>
  new Markup(strings.map((string, at) => string + render(values[at])).join(""))
