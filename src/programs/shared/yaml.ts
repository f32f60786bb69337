import * as Either from "effect/Either"
import { type Document, isScalar, LineCounter, parseDocument, visit, type YAMLError } from "yaml"

interface Problem {
  readonly offset: number
  readonly message: string
}

/** The parser's own check compares every key with every other. */
const repeatedKey = (document: Document): Problem | undefined => {
  let problem: Problem | undefined
  visit(document, {
    Map: (_, { items }) => {
      const seen = new Set<string>()
      for (const key of items.map((pair) => pair.key).filter((key) => isScalar(key))) {
        const name = String(key.value)
        if (seen.has(name)) problem ??= { offset: key.range?.[0] ?? 0, message: "This key is given twice. Keep one" }
        seen.add(name)
      }
    }
  })
  return problem
}

const danglingAlias = (document: Document): Problem | undefined => {
  const anchors = new Set<string | undefined>()
  let problem: Problem | undefined
  visit(document, {
    Value: (_, { anchor }) => void anchors.add(anchor),
    Alias: (_, { source, range }) => {
      if (!anchors.has(source))
        problem ??= { offset: range?.[0] ?? 0, message: "This alias has no anchor. Quote text that starts with *" }
    }
  })
  return problem
}

/** The parser quotes the file after a colon. */
const problemOf = ({ code, message, pos: [offset] }: YAMLError): Problem => ({
  offset,
  message: code === "MULTIPLE_DOCS" ? "A second document starts here. Keep one" : message.replace(/(?<=\S): .*/s, "")
})

/** An error gives the position and does not show the line, which may hold a prompt or a key. */
export const parseYaml = (text: string): Either.Either<unknown, string> =>
  Either.try({
    try: () => {
      const lineCounter = new LineCounter()
      const options = { lineCounter, prettyErrors: false, uniqueKeys: false, merge: true, logLevel: "error" } as const
      // YAML takes a lone CR for a line break, and the parser does not: a comment would swallow the rest of the file.
      const document = parseDocument(text.replace(/\r(?!\n)/g, "\n"), options)
      const [error] = [...document.errors, ...document.warnings]
      const problem = error ? problemOf(error) : (repeatedKey(document) ?? danglingAlias(document))
      if (problem === undefined) return document.toJS() as unknown
      const { line, col } = lineCounter.linePos(problem.offset)
      throw new Error(`line ${line}, column ${col}: ${problem.message}`)
    },
    catch: (error) => `The YAML cannot be read: ${(error as Error).message}.`
  })
