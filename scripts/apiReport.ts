// All that a program can depend on, as text. Types are spelt out by the compiler, so a change shows wherever it is made.
import { resolve } from "node:path"
import { setImmediate } from "node:timers/promises"
import ts from "typescript"
import { commands } from "../src/programs/cli/cli.js"
import { formatArgument } from "../src/programs/cli/command.js"
import { endpoints } from "../src/programs/gateway/http/endpoints.js"

const SOURCE = resolve(import.meta.dirname, "../src")
const { options } = ts.getParsedCommandLineOfConfigFile(resolve(SOURCE, "../tsconfig.build.json"), undefined, {
  ...ts.sys,
  onUnRecoverableConfigFileDiagnostic: () => {}
})!
const program = ts.createProgram([`${SOURCE}/index.ts`], options)
const checker = program.getTypeChecker()
const printer = ts.createPrinter({ removeComments: true })
const index = program.getSourceFile(`${SOURCE}/index.ts`)!

const original = (symbol: ts.Symbol): ts.Symbol =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol
const exportsOf = (module: ts.Symbol): Array<ts.Symbol> =>
  checker.getExportsOfModule(original(module)).sort((a, b) => a.name.localeCompare(b.name, "en"))
const isOurs = ({ declarations = [] }: ts.Symbol): boolean =>
  declarations.some((declaration) => declaration.getSourceFile().fileName.startsWith(SOURCE))

const modules = exportsOf(checker.getSymbolAtLocation(index)!)
const exported = new Set(modules.flatMap(exportsOf).map(original))
/** Types that have no public name, and that a public one mentions. */
const mentioned = new Set<ts.Symbol>()

const NAMED_TYPE = ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias | ts.SymbolFlags.Class

/** The public names of schemas' types, by their text. Schema inlines a struct wherever it is used. */
const structNames = new Map<string, string>()

const textOf = (node: ts.Node): string =>
  printer.printNode(ts.EmitHint.Unspecified, node, index).replace(/\s+/g, " ").replaceAll("; }", " }")

const inOrder = <N extends ts.Node>(nodes: ReadonlyArray<N>): Array<N> =>
  nodes.toSorted((a, b) => textOf(a).localeCompare(textOf(b), "en"))

/** The compiler's own order follows from which file it read first. */
const tidy = (given: ts.Node): ts.Node => {
  const { symbol } = given as { symbol?: ts.Symbol }
  if (symbol && symbol.flags & NAMED_TYPE && isOurs(symbol) && !exported.has(symbol)) mentioned.add(symbol)
  const node = ts.visitEachChild(given, tidy, undefined)
  if (ts.isUnionTypeNode(node)) return ts.factory.createUnionTypeNode(inOrder(node.types))
  if (!ts.isTypeLiteralNode(node)) return node
  const struct = ts.factory.createTypeLiteralNode(inOrder(node.members))
  const name = structNames.get(textOf(struct))
  return name === undefined ? struct : ts.factory.createTypeReferenceNode(name)
}

const print = (node: ts.Node): string => textOf(tidy(node))

const spell = (type: ts.Type, flags = ts.NodeBuilderFlags.None): string =>
  print(
    checker.typeToTypeNode(
      type,
      undefined,
      ts.NodeBuilderFlags.NoTruncation | ts.NodeBuilderFlags.IgnoreErrors | flags
    )!
  )

const signaturesOf = (type: ts.Type): Array<string> =>
  type
    .getCallSignatures()
    .map((signature) =>
      print(
        checker.signatureToSignatureDeclaration(
          signature,
          ts.SyntaxKind.FunctionType,
          undefined,
          ts.NodeBuilderFlags.NoTruncation | ts.NodeBuilderFlags.IgnoreErrors
        )!
      )
    )

/** One line each. What Effect and `Error` add to a class is theirs to keep. */
const membersOf = (type: ts.Type, isClass: boolean): Array<string> => [
  ...signaturesOf(type),
  ...checker.getIndexInfosOfType(type).map((info) => `[key: ${spell(info.keyType)}]: ${spell(info.type)}`),
  ...checker
    .getPropertiesOfType(type)
    .filter((member) => !member.name.startsWith("__@"))
    // A mapped type's members have no declaration.
    .filter(
      (member) => isOurs(member) || (!isClass && !member.declarations?.length) || /^(_tag|Service)$/.test(member.name)
    )
    .map(
      (member) =>
        `${member.name}${member.flags & ts.SymbolFlags.Optional ? "?" : ""}: ${spell(checker.getTypeOfSymbol(member))}`
    )
    .sort()
]

const parametersOf = ({ declarations }: ts.Symbol): string => {
  const declaration = declarations!.find((it) => ts.isInterfaceDeclaration(it) || ts.isTypeAliasDeclaration(it))
  return declaration?.typeParameters ? `<${declaration.typeParameters.map((it) => it.getText()).join(", ")}>` : ""
}

const describeType = (name: string, symbol: ts.Symbol): Array<string> => {
  const type = checker.getDeclaredTypeOfSymbol(symbol)
  const head = `${symbol.flags & ts.SymbolFlags.Class ? "class" : "type"} ${name}${parametersOf(symbol)}`
  if (symbol.flags & ts.SymbolFlags.TypeAlias) return [`${head} = ${spell(type, ts.NodeBuilderFlags.InTypeAlias)}`]
  const service = symbol.flags & ts.SymbolFlags.Class && checker.getTypeOfSymbol(symbol).getProperty("Service")
  const members = service
    ? [`provides ${spell(checker.getTypeOfSymbol(service))}`]
    : membersOf(type, Boolean(symbol.flags & ts.SymbolFlags.Class))
  return [head, ...members.map((member) => `  ${member}`)]
}

const decodedBy = (symbol: ts.Symbol): ts.Type | undefined => {
  const type = checker.getTypeOfSymbol(symbol)
  const decoded = type.getProperty("ast") && type.getProperty("Type")
  return decoded && checker.getTypeOfSymbol(decoded)
}

// The shortest first, as a longer one may hold it.
const structs = [...exported]
  .filter(({ flags }) => flags & ts.SymbolFlags.Variable && flags & ts.SymbolFlags.Interface)
  .flatMap((symbol) => [decodedBy(symbol) ?? []].flat().map((type) => ({ name: symbol.name, type })))
  .sort((a, b) => spell(a.type).length - spell(b.type).length)
for (const { name, type } of structs) structNames.set(spell(type), name)

const describeValue = (name: string, symbol: ts.Symbol): Array<string> => {
  const [type, decoded] = [checker.getTypeOfSymbol(symbol), decodedBy(symbol)]
  if (decoded) return [symbol.flags & NAMED_TYPE ? `schema ${name}` : `schema ${name}: ${spell(decoded)}`]
  const signatures = signaturesOf(type)
  return signatures.length > 0 ? signatures.map((it) => `function ${name}${it}`) : [`const ${name}: ${spell(type)}`]
}

const describe = (symbol: ts.Symbol): Array<string> => {
  const own = original(symbol)
  return [
    ...(own.flags & NAMED_TYPE ? describeType(symbol.name, own) : []),
    ...(own.flags & (ts.SymbolFlags.Variable | ts.SymbolFlags.Function) ? describeValue(symbol.name, own) : [])
  ]
}

const section = (title: string, lines: ReadonlyArray<string>): string => [`## ${title}`, ...lines, ""].join("\n")

const describeMentioned = (): Array<string> => {
  const entries: Array<string> = []
  // Describing one may mention more, which the loop then reaches.
  for (const symbol of mentioned) entries.push(describeType(symbol.name, symbol).join("\n"))
  return entries.sort()
}

const describeCommands = async (): Promise<Array<string>> =>
  (await Promise.all([...commands.values()].map((load) => load()))).flatMap((command) => [
    ["heddle", command.name, ...formatArgument(command)].join(" "),
    ...Object.entries(command.options).map(
      ([name, { short, placeholder }]) =>
        `  ${[`--${name}`, short && `-${short}`, placeholder].filter(Boolean).join(" ")}`
    )
  ])

const describeModules = async (): Promise<Array<string>> => {
  const sections: Array<string> = []
  for (const module of modules) {
    // The report takes long on a busy machine, and vitest fails a worker that does not answer it.
    await setImmediate()
    sections.push(section(`heddle/${module.name}`, exportsOf(module).flatMap(describe)))
  }
  return sections
}

export const report = [
  ...(await describeModules()),
  section("Types that those mention", describeMentioned()),
  section("Commands", await describeCommands()),
  section(
    "Gateway routes",
    endpoints.map(({ methods, path, scope }) => `${methods.join(",")} ${path} ${scope ?? "open"}`)
  )
].join("\n")

/** A re-export may have a comment of its own. */
export const undocumented = modules.flatMap((module) =>
  exportsOf(module)
    .filter((symbol) => [symbol, original(symbol)].every((it) => it.getDocumentationComment(checker).length === 0))
    .map(({ name }) => `${module.name}.${name}`)
)
