// The errors of tsc, Effect's language service and ESLint. Working out the types is most of what each does, so they
// share one TypeScript program. The service's own command makes a new one for every 50 files, and takes minutes.
import { ESLint } from "eslint"
import { createRequire } from "node:module"

const require = createRequire(import.meta.url)
const ts = require("typescript")
const { default: effectTransform } = require("@effect/language-service/transform")
const { definitions } = require("@effect/language-service/schema.json")

const readConfig = (path) =>
  ts.getParsedCommandLineOfConfigFile(path, undefined, {
    ...ts.sys,
    onUnRecoverableConfigFileDiagnostic: ({ messageText }) => {
      throw new Error(messageText)
    }
  })

const hostFor = ({ options }, jsDocParsingMode) => ({ ...ts.createCompilerHost(options), jsDocParsingMode })

const config = readConfig("tsconfig.json")
// Effect's declarations are mostly comments.
const host = hostFor(config, ts.JSDocParsingMode.ParseNone)
const program = ts.createProgram(config.fileNames, config.options, host, undefined, config.errors)

/** The dashboard runs in a browser, and has its types in comments. */
const dashboardDiagnostics = () => {
  const config = readConfig("src/programs/gateway/dashboard/tsconfig.json")
  const host = hostFor(config, ts.JSDocParsingMode.ParseForTypeErrors)
  return ts.getPreEmitDiagnostics(ts.createProgram(config.fileNames, config.options, host, undefined, config.errors))
}

const effectDiagnostics = () => {
  // Only errors fail the check, so the other rules need not run.
  const diagnosticSeverity = Object.fromEntries(
    Object.entries(definitions.effectLanguageServicePluginDiagnosticSeverityDefinition.properties)
      .filter(([, rule]) => rule.default !== "error")
      .map(([name]) => [name, "off"])
  )
  const found = []
  const visit = effectTransform(program, { diagnosticSeverity }, { ts, addDiagnostic: (it) => found.push(it) })()
  for (const name of config.fileNames) visit(program.getSourceFile(name))
  return found
}

const errors = [...dashboardDiagnostics(), ...ts.getPreEmitDiagnostics(program), ...effectDiagnostics()].filter(
  ({ category }) => category === ts.DiagnosticCategory.Error
)
process.stdout.write(ts.formatDiagnostics(errors, host))

const eslint = new ESLint({
  overrideConfig: {
    files: ["src/**/*.ts"],
    languageOptions: { parserOptions: { projectService: false, programs: [program] } }
  }
})
const results = await eslint.lintFiles(".")
process.stdout.write(await (await eslint.loadFormatter()).format(results))

const lintErrors = results.reduce((sum, { errorCount }) => sum + errorCount, 0)
console.log(`Types and Effect: ${errors.length} errors in ${config.fileNames.length} files`)
console.log(`ESLint: ${lintErrors} errors in ${results.length} files`)
process.exitCode = errors.length + lintErrors > 0 ? 1 : 0
