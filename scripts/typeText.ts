// Types as the compiler spells them, for the API report and for declarations that need no Effect.
import ts from "typescript"

export const NAMED_TYPE = ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias | ts.SymbolFlags.Class

const IN_FULL = ts.NodeBuilderFlags.NoTruncation | ts.NodeBuilderFlags.IgnoreErrors

/** `isOurs` picks the project's own symbols, and `nameOf` gives the name that a type is mentioned by. */
export const typeText = (
  checker: ts.TypeChecker,
  isOurs: (symbol: ts.Symbol) => boolean,
  nameOf: (symbol: ts.Symbol) => string
) => {
  const printer = ts.createPrinter({ removeComments: true })
  const blank = ts.createSourceFile("", "", ts.ScriptTarget.Latest)

  /** The names of schemas' types, by their text. Schema inlines a struct wherever it is used. */
  const structNames = new Map<string, string>()

  const original = (symbol: ts.Symbol): ts.Symbol =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol

  const exportsOf = (module: ts.Symbol): Array<ts.Symbol> =>
    checker.getExportsOfModule(original(module)).sort((a, b) => a.name.localeCompare(b.name, "en"))

  const textOf = (node: ts.Node): string =>
    printer.printNode(ts.EmitHint.Unspecified, node, blank).replace(/\s+/g, " ").replaceAll("; }", " }")

  const inOrder = <N extends ts.Node>(nodes: ReadonlyArray<N>): Array<N> =>
    nodes.toSorted((a, b) => textOf(a).localeCompare(textOf(b), "en"))

  /** The compiler's own order follows from which file it read first. */
  const tidy = (given: ts.Node): ts.Node => {
    const { symbol } = given as { symbol?: ts.Symbol }
    if (ts.isIdentifier(given) && symbol && symbol.flags & NAMED_TYPE)
      return ts.factory.createIdentifier(nameOf(symbol))
    const node = ts.visitEachChild(given, tidy, undefined)
    if (ts.isUnionTypeNode(node)) return ts.factory.createUnionTypeNode(inOrder(node.types))
    if (!ts.isTypeLiteralNode(node)) return node
    // The order of overloads has a meaning.
    if (node.members.some(ts.isCallSignatureDeclaration)) return node
    const struct = ts.factory.createTypeLiteralNode(inOrder(node.members))
    const name = structNames.get(textOf(struct))
    return name === undefined ? struct : ts.factory.createTypeReferenceNode(name)
  }

  const spell = (type: ts.Type, flags = ts.NodeBuilderFlags.None): string =>
    textOf(tidy(checker.typeToTypeNode(type, undefined, IN_FULL | flags)!))

  const signaturesOf = (type: ts.Type): Array<string> =>
    type
      .getCallSignatures()
      .map((it) =>
        textOf(tidy(checker.signatureToSignatureDeclaration(it, ts.SyntaxKind.FunctionType, undefined, IN_FULL)!))
      )

  const indexesOf = (type: ts.Type): Array<string> =>
    checker.getIndexInfosOfType(type).map((info) => `[key: ${spell(info.keyType)}]: ${spell(info.type)}`)

  /** What Effect and `Error` add to a class is theirs to keep. */
  const propertiesOf = (type: ts.Type, isClass: boolean): Array<ts.Symbol> =>
    checker
      .getPropertiesOfType(type)
      .filter((member) => !member.name.startsWith("__@"))
      // A mapped type's members have no declaration.
      .filter((it) => isOurs(it) || (!isClass && !it.declarations?.length) || /^(_tag|Service)$/.test(it.name))

  const property = (member: ts.Symbol, flags?: ts.NodeBuilderFlags): string =>
    `${member.name}${member.flags & ts.SymbolFlags.Optional ? "?" : ""}: ${spell(checker.getTypeOfSymbol(member), flags)}`

  const parametersOf = ({ declarations }: ts.Symbol): string => {
    const declaration = declarations!.find((it) => ts.isInterfaceDeclaration(it) || ts.isTypeAliasDeclaration(it))
    return declaration?.typeParameters ? `<${declaration.typeParameters.map((it) => it.getText()).join(", ")}>` : ""
  }

  /** The type that a schema decodes to. */
  const decodedBy = (symbol: ts.Symbol): ts.Type | undefined => {
    const type = checker.getTypeOfSymbol(symbol)
    const decoded = type.getProperty("ast") && type.getProperty("Type")
    return decoded && checker.getTypeOfSymbol(decoded)
  }

  /** From now on, the structs among `symbols` are mentioned by name. */
  const nameStructs = (symbols: Iterable<ts.Symbol>): void => {
    const structs = [...symbols]
      .filter(({ flags }) => flags & ts.SymbolFlags.Variable && flags & ts.SymbolFlags.Interface)
      .flatMap((symbol) => [decodedBy(symbol) ?? []].flat().map((type) => ({ symbol, type, size: spell(type).length })))
    // The shortest first, as a longer one may hold it.
    for (const { symbol, type } of structs.sort((a, b) => a.size - b.size)) structNames.set(spell(type), nameOf(symbol))
  }

  return {
    original,
    exportsOf,
    spell,
    signaturesOf,
    indexesOf,
    propertiesOf,
    property,
    parametersOf,
    decodedBy,
    nameStructs
  }
}
