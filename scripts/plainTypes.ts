// Rewrites the declarations of heddle/promise as one file that mentions no Effect. The library's data types are derived
// from Effect schemas, and an app with no Effect, or with Effect 4, could not read them.
import { writeFileSync } from "node:fs"
import { basename, resolve } from "node:path"
import ts from "typescript"
import { entries } from "./publicModules.js"
import { NAMED_TYPE, typeText } from "./typeText.js"

const DIST = resolve("dist")
const ENTRY = resolve(DIST, entries.promise.replace(/\.js$/, ".d.ts"))

/** The packages whose types may appear. Only an app that uses the AI SDK has its types. */
const IMPORTS = `import type { StandardSchemaV1 } from "@standard-schema/spec"
// @ts-ignore
import type { LanguageModelV4 } from "@ai-sdk/provider"`

const SECRET = `declare const hidden: unique symbol
/** A value that logs and JSON do not show. \`reveal\` gives it. */
export interface Secret<A = string> {
  readonly [hidden]: A
}`

const program = ts.createProgram([ENTRY], {
  strict: true,
  exactOptionalPropertyTypes: true,
  module: ts.ModuleKind.NodeNext,
  lib: ["lib.es2023.d.ts"],
  types: ["node"]
})
const checker = program.getTypeChecker()

const fileOf = ({ declarations }: ts.Symbol): string => declarations?.[0]?.getSourceFile().fileName ?? ""
const isOurs = (symbol: ts.Symbol): boolean => resolve(fileOf(symbol)).startsWith(DIST)
const isEffects = (symbol: ts.Symbol): boolean => /node_modules\/@?effect\//.test(fileOf(symbol))

const names = new Map<ts.Symbol, string>()
const symbols = new Map<string, ts.Symbol>()

const name = (symbol: ts.Symbol, as: string): string => {
  names.set(symbol, as)
  symbols.set(as, symbol)
  return as
}

/** A name that is taken, or is a global's, gets that of its module before it: `Message.Tool` is `MessageTool`. */
const nameOf = (symbol: ts.Symbol): string => {
  if (isEffects(symbol) && symbol.name === "Redacted") return "Secret"
  if (!isOurs(symbol) && !isEffects(symbol)) return symbol.name
  const module = basename(fileOf(symbol), ".d.ts").replace(/^./, (first) => first.toUpperCase())
  const isFree = (it: string) => !symbols.has(it) && !checker.resolveName(it, undefined, ts.SymbolFlags.Type, false)
  return names.get(symbol) ?? name(symbol, [symbol.name, module + symbol.name].find(isFree) ?? symbol.name + names.size)
}

const text = typeText(checker, isOurs, nameOf)

const referredTo = (node: ts.Node): ts.Symbol => text.original(checker.getSymbolAtLocation(node)!)

/** `type Message = message.Message` stands for the type that it names. */
const typeBehind = (symbol: ts.Symbol): ts.Symbol => {
  const type = symbol.declarations!.find(ts.isTypeAliasDeclaration)?.type
  const target = type && ts.isTypeReferenceNode(type) && !type.typeArguments && referredTo(type.typeName)
  return target && isOurs(target) ? target : symbol
}

/** A member that is `typeof` a function has that function's comment. */
const commentOf = (symbol: ts.Symbol, isWanted: (node: ts.Node) => boolean = () => true): string => {
  const declaration = symbol.declarations?.find(isWanted)
  if (declaration === undefined) return ""
  const comment = ts
    .getJSDocCommentsAndTags(declaration)[0]
    ?.getText()
    .replace(/\n\s*\*/g, "\n *")
  if (comment !== undefined) return `${comment}\n`
  const type = ts.isPropertySignature(declaration) && declaration.type
  const target = type && ts.isTypeQueryNode(type) && referredTo(type.exprName)
  return target && isOurs(target) ? commentOf(target) : ""
}

const block = (type: ts.Type, isClass = false): string => {
  const members = text
    .propertiesOf(type, isClass)
    .filter(({ flags }) => !(flags & ts.SymbolFlags.Method))
    // The global `fetch` has to be the app's own, whether its types are Node's or a browser's.
    .map(
      (it) => `${commentOf(it)}readonly ${it.name === "fetch" ? "fetch?: typeof fetch | undefined" : text.property(it)}`
    )
  const lines = [...text.indexesOf(type).map((index) => `readonly ${index}`), ...members].join("\n")
  return `{\n${lines.replace(/^/gm, "  ")}\n}`
}

const isType = (node: ts.Node): boolean => !ts.isVariableDeclaration(node)

const declareType = (as: string, symbol: ts.Symbol): string => {
  const type = checker.getDeclaredTypeOfSymbol(symbol)
  const head = `${as}${text.parametersOf(symbol)}`
  const isClass = Boolean(symbol.flags & ts.SymbolFlags.Class)
  const comment = commentOf(symbol, isType) || commentOf(symbol)
  return symbol.flags & ts.SymbolFlags.TypeAlias
    ? `${comment}export type ${head} = ${text.spell(type, ts.NodeBuilderFlags.InTypeAlias)}`
    : `${comment}export interface ${head}${isClass ? " extends Error" : ""} ${block(type, isClass)}`
}

const declareValue = (as: string, symbol: ts.Symbol): string => {
  const type = checker.getTypeOfSymbol(symbol)
  const body = type.getCallSignatures().length > 0 ? text.spell(type) : block(type)
  return `${commentOf(symbol, ts.isVariableDeclaration)}export declare const ${as}: ${body}`
}

const exported = text.exportsOf(checker.getSymbolAtLocation(program.getSourceFile(ENTRY)!)!)
const types = exported.filter((it) => text.original(it).flags & NAMED_TYPE)
const values = exported.filter(
  (it) => text.original(it).flags & ts.SymbolFlags.Variable && !it.declarations!.some(ts.isTypeOnlyExportDeclaration)
)

for (const it of types) name(typeBehind(text.original(it)), it.name)
text.nameStructs(
  program
    .getSourceFiles()
    .flatMap((file) => checker.getSymbolAtLocation(file) ?? [])
    .filter(isOurs)
    .flatMap(text.exportsOf)
    .map(text.original)
)

const declarations = values.map((it) => declareValue(it.name, text.original(it)))
const wanted = new Set(types.map((it) => it.name))

const follow = (declaration: string): void => {
  for (const [word] of declaration.replace(/\/\*\*[^]*?\*\/|"[^"]*"/g, "").matchAll(/\b[A-Z]\w+/g)) {
    const symbol = symbols.get(word)
    if (symbol && isEffects(symbol))
      throw new Error(`heddle/promise would show Effect's ${symbol.name}:\n${declaration}`)
    if (symbol) wanted.add(word)
  }
}

declarations.forEach(follow)
// Declaring one may mention more, which the loop then reaches.
for (const as of wanted) follow(declarations[declarations.push(declareType(as, symbols.get(as)!)) - 1]!)

// TypeScript before 5.7 has typed arrays with no parameter, and this is the default.
writeFileSync(
  ENTRY,
  `${[IMPORTS, SECRET, ...declarations, "export {}"].join("\n\n").replaceAll("<ArrayBufferLike>", "")}\n`
)
