// All that a program can depend on, as text. Types are spelt out by the compiler, so a change shows wherever it is made.
import { resolve } from "node:path"
import { setImmediate } from "node:timers/promises"
import ts from "typescript"
import { commands } from "../src/programs/cli/cli.js"
import { formatArgument } from "../src/programs/cli/command.js"
import { endpoints } from "../src/programs/gateway/http/endpoints.js"
import { entries } from "./publicModules.js"
import { NAMED_TYPE, typeText } from "./typeText.js"

const SOURCE = resolve(import.meta.dirname, "../src")
const { options } = ts.getParsedCommandLineOfConfigFile(resolve(SOURCE, "../tsconfig.build.json"), undefined, {
  ...ts.sys,
  onUnRecoverableConfigFileDiagnostic: () => {}
})!
const sourceOf = (path: string): string => `${SOURCE}/${path.replace(/\.js$/, ".ts")}`
const program = ts.createProgram(["index.js", ...Object.values(entries)].map(sourceOf), options)
const checker = program.getTypeChecker()
const moduleAt = (path: string): ts.Symbol => checker.getSymbolAtLocation(program.getSourceFile(sourceOf(path))!)!

const isOurs = ({ declarations = [] }: ts.Symbol): boolean =>
  declarations.some((declaration) => declaration.getSourceFile().fileName.startsWith(SOURCE))

/** Types that have no public name, and that a public one mentions. */
const mentioned = new Set<ts.Symbol>()

const text = typeText(checker, isOurs, (symbol) => {
  if (isOurs(symbol) && !exported.has(symbol)) mentioned.add(symbol)
  return symbol.name
})
const { original, exportsOf, spell, signaturesOf, parametersOf, decodedBy } = text

const modules = [
  ...exportsOf(moduleAt("index.js")).map((module) => ({ name: module.name, members: exportsOf(module) })),
  ...Object.entries(entries).map(([name, path]) => ({ name, members: exportsOf(moduleAt(path)) }))
]
const exported = new Set(modules.flatMap(({ members }) => members).map(original))
text.nameStructs(exported)

/** One line each. */
const membersOf = (type: ts.Type, isClass: boolean): Array<string> => [
  ...signaturesOf(type),
  ...text.indexesOf(type),
  ...text
    .propertiesOf(type, isClass)
    .map((it) => text.property(it))
    .sort()
]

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
  const types: Array<string> = []
  // Describing one may mention more, which the loop then reaches.
  for (const symbol of mentioned) types.push(describeType(symbol.name, symbol).join("\n"))
  return types.sort()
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
    sections.push(section(`heddle/${module.name}`, module.members.flatMap(describe)))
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
  module.members
    .filter((symbol) => [symbol, original(symbol)].every((it) => it.getDocumentationComment(checker).length === 0))
    .map(({ name }) => `${module.name}.${name}`)
)
