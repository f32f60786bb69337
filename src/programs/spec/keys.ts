import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { decodeInput, formatKey } from "../../schema/internal/decodeInput.js"
import { isList, isObject, type Json } from "../../schema/internal/json.js"
import { suggestName } from "../../schema/internal/nearest.js"

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)

/** The usual spelling first. */
const spellingsOf = (field: string): ReadonlyArray<string> => [
  snakeCase(field).replace(/^open_ai/, "openai"),
  snakeCase(field),
  field
]

const membersOf = (ast: AST.AST): ReadonlyArray<AST.AST> => (AST.isUnion(ast) ? ast.types.flatMap(membersOf) : [ast])

/** A path in the schema's casing, and as the file writes it. */
interface Path {
  readonly own: string
  readonly written: string
}

/**
 * Decodes a file's data, whose keys may be in snake_case or in camelCase. Only the fields of structs are renamed: keys
 * in a map, such as `extra_body`, are the provider's. A key with no value counts as absent, as when the lines under it
 * are commented out. An error gives its path as the file writes it.
 */
export const decodeAnyCase =
  <A, I>(schema: Schema.Schema<A, I>) =>
  (input: unknown, root: string): Either.Either<A, string> => {
    const writtenPaths = new Map<string, string>()
    let problem: string | undefined

    const below = ({ own, written }: Path, key: string | number, writtenKey = key): Path => {
      const path = { own: own + formatKey(key), written: written + formatKey(writtenKey) }
      writtenPaths.set(path.own, path.written)
      return path
    }

    const rename = (value: Json | undefined, ast: AST.AST, path: Path): Json | undefined => {
      const members = membersOf(ast)
      const item = members.find(AST.isTupleType)?.rest[0]?.type
      if (isList(value) && item) return value.map((entry, at) => rename(entry, item, below(path, at)) ?? null)
      const fields = members.find(AST.isTypeLiteral)?.propertySignatures ?? []
      if (!isObject(value) || fields.length === 0) return value

      const names = fields.map(({ name }) => String(name))
      // A missing field is named in the usual spelling.
      for (const name of names) below(path, name, spellingsOf(name)[0])
      const renamed = new Map<string, Json | undefined>()
      for (const [key, entry] of Object.entries(value)) {
        const at = names.findIndex((name) => spellingsOf(name).includes(key))
        const name = names[at]
        if (name === undefined) {
          const choices = /[a-z][A-Z]/.test(key) ? names : names.map((name) => spellingsOf(name)[0]!)
          problem ??= `${path.written}${formatKey(key)} is not a known key. ${suggestName(key, choices)}`
          break
        }
        if (renamed.has(name)) problem ??= `${path.written}.${key} is given in two spellings. Keep one.`
        renamed.set(name, rename(entry ?? undefined, fields[at]!.type, below(path, name, key)))
      }
      return Object.fromEntries([...renamed].filter(([, entry]) => entry !== undefined))
    }

    const renamed = rename(input as Json, schema.ast, { own: root, written: root })
    if (problem !== undefined) return Either.left(problem)
    return Either.mapLeft(decodeInput(schema)(renamed, root), ({ path, message }) => {
      const known = [...writtenPaths.keys()].findLast((own) => path === own || path.startsWith(`${own}.`)) ?? ""
      return (writtenPaths.get(known) ?? "") + message.slice(known.length)
    })
  }
