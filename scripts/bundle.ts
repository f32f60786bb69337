// What the bundles have in common.
import { build, type BuildOptions, type Plugin } from "esbuild"
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { rollup } from "rollup"

/** The code of modules, by the path that they are imported with. */
type StandIns = Readonly<Record<string, string>>

/** Effect imports it at once, and it takes as long to load as all the rest. Only test data is made with it. */
const FAST_CHECK: StandIns = { "fast-check": "module.exports = {}" }

const standingIn = (modules: StandIns): Plugin => ({
  name: "stand-ins",
  setup: ({ onResolve, onLoad }) => {
    const filter = new RegExp(`^(${Object.keys(modules).join("|").replaceAll(".", "\\.")})$`)
    onResolve({ filter }, ({ path }) => ({ path, namespace: "stand-in" }))
    onLoad({ filter, namespace: "stand-in" }, ({ path }) => ({ contents: modules[path]! }))
  }
})

const licenceOf = (folder: string): string => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name))
  if (file === undefined) throw new Error(`${folder} would be bundled, and has no licence file.`)
  return `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(folder, file), "utf8")}`
}

/** Writes a bundle whose dynamic imports load on use, and the licences of the packages in it. */
export const bundle = async (options: BuildOptions & { outdir: string }, standIns: StandIns = {}): Promise<void> => {
  const { metafile } = await build({
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    minifyWhitespace: true,
    minifySyntax: true,
    logLevel: "warning",
    ...options,
    metafile: true,
    plugins: [standingIn({ ...FAST_CHECK, ...standIns }), ...(options.plugins ?? [])]
  })
  const folders = Object.values(metafile.outputs)
    .flatMap(({ inputs }) => Object.entries(inputs).filter(([, { bytesInOutput }]) => bytesInOutput > 0))
    .flatMap(([path]) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [])
  writeFileSync(join(options.outdir, "LICENSES.txt"), [...new Set(folders)].sort().map(licenceOf).join("\n---\n\n"))
}

/**
 * Joins the modules that always load together, since Node spends longer on finding and linking a module than on running
 * it. esbuild cannot: it splits off whatever a dynamic import shares, even if that has loaded already.
 */
export const joinModules = async (from: string, entries: ReadonlyArray<string>, to: string): Promise<void> => {
  const modules = await rollup({
    input: Object.fromEntries(entries.map((file) => [file, `./${from}/${file}`])),
    external: /^[\w@]/,
    // It would also edit the bodies of functions, and the tests run on the source.
    treeshake: false
  })
  await modules.write({
    dir: to,
    entryFileNames: "[name]",
    chunkFileNames: "chunks/[name]-[hash].js",
    hoistTransitiveImports: false,
    minifyInternalExports: false
  })
  // The module that serves the dashboard reads its pages from beside itself.
  cpSync("src/programs/gateway/dashboard/public", join(to, "chunks/public"), { recursive: true })
}
