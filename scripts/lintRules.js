// The rules of the source's layout, as a plugin for Oxlint.
import { existsSync, readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { basename, dirname, resolve, sep } from "node:path"
import { zones } from "./importZones.js"

const ts = createRequire(import.meta.url)("typescript")

const imports = new Map()

/** The project's own files that `file` imports, for their values or only for their types. */
const importsOf = (file) => {
  if (!imports.has(file)) {
    const found = ts
      .preProcessFile(readFileSync(file, "utf8"))
      .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
      .map(({ fileName, pos }) => ({ pos, target: resolve(dirname(file), fileName.replace(/\.js$/, ".ts")) }))
    imports.set(
      file,
      found.filter(({ target }) => existsSync(target))
    )
  }
  return imports.get(file)
}

const pathTo = (goal, file, seen) => {
  if (file === goal) return [file]
  if (seen.has(file)) return undefined
  seen.add(file)
  for (const { target } of importsOf(file)) {
    const rest = pathTo(goal, target, seen)
    if (rest !== undefined) return [file, ...rest]
  }
}

/** The linter's own rule passes over imports of types. */
const noCycle = {
  create: (context) => ({
    Program: () => {
      // An editor lints a file again each time that it is saved.
      imports.delete(context.filename)
      const seen = new Set()
      for (const { pos, target } of importsOf(context.filename)) {
        const path = pathTo(context.filename, target, seen)?.map((file) => basename(file))
        const loc = context.sourceCode.getLocFromIndex(Math.min(pos, context.sourceCode.text.length))
        if (path !== undefined) context.report({ loc, message: `This import runs in a circle: ${path.join(", ")}.` })
      }
    }
  })
}

const isIn = (file, ...place) => `${file}${sep}`.startsWith(`${resolve(import.meta.dirname, "..", ...place)}${sep}`)

const importZones = {
  create: (context) => {
    const own = zones.filter(({ target }) => [target].flat().some((place) => isIn(context.filename, place)))
    const check = ({ source }) => {
      if (!source?.value?.startsWith(".")) return
      const file = resolve(dirname(context.filename), source.value.replace(/\.js$/, ".ts"))
      for (const { from, except = [], message } of own) {
        const forbids = (place) => isIn(file, place) && !except.some((allowed) => isIn(file, place, allowed))
        if ([from].flat().some(forbids)) context.report({ node: source, message })
      }
    }
    return { "ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration": check }
  }
}

const TAG = /^(Context\.(Tag|GenericTag|Reference)|Effect\.(Tag|Service))$/

/** Its option is how many tags a file has to declare. */
const tagCount = {
  meta: { schema: [{ type: "integer" }] },
  create: (context) => {
    const [wanted] = context.options
    let tags = 0
    return {
      CallExpression: ({ callee }) => void (tags += TAG.test(context.sourceCode.getText(callee))),
      "Program:exit": (node) => {
        const message = "A file in src/services declares one tag. Helpers, which declare none, go in internal/."
        if (tags !== wanted) context.report({ node, message })
      }
    }
  }
}

const publicModule = {
  create: (context) => ({
    Program: (node) => {
      const message = "The root of src/schema holds public modules alone. A private file goes in a folder."
      if (!/^[A-Z]/.test(basename(context.filename))) context.report({ node, message })
    }
  })
}

const schemaByName = {
  create: (context) => ({
    "VariableDeclarator[id.type='ObjectPattern'][init.name='Schema']": (node) => {
      const message = "Import these by name. Given the whole module, a bundler keeps all of it, and fast-check too."
      context.report({ node, message })
    }
  })
}

export default {
  meta: { name: "layout" },
  rules: {
    "no-cycle": noCycle,
    "import-zones": importZones,
    "tag-count": tagCount,
    "public-module": publicModule,
    "schema-by-name": schemaByName
  }
}
