import { createNodeResolver, importX } from "eslint-plugin-import-x"
import { defineConfig } from "eslint/config"
import tseslint from "typescript-eslint"
import { layout } from "./scripts/lintRules.js"

/** Each level may import those before it. */
const levels = ["schema", "services", "layers", "programs"]
const protocols = ["anthropic", "openai-chat", "openai-responses", "gemini", "bedrock"]

const gateway = "src/programs/gateway"

/** Each of these may import those before it too. */
const gatewayLevels = [
  "error.ts",
  "inbound",
  "routing",
  "config",
  "access",
  "database.ts",
  "stores.ts",
  "monitor",
  "pipeline",
  "admin",
  "dashboard",
  "http",
  "start.ts",
  "check.ts",
  "Gateway.ts"
]

const oneWay = (folder, names) =>
  names.slice(0, -1).map((name, at) => ({
    target: `${folder}/${name}`,
    from: names.slice(at + 1).map((higher) => `${folder}/${higher}`),
    message: `Imports point one way: ${names.toReversed().join(", ")}.`
  }))

const barrels = ["effect", "@effect/platform", "@effect/platform-node"].map((name) => ({
  name,
  message: "Import the module itself, as in effect/Effect: barrels double start-up time."
}))

const zones = [
  ...oneWay("src", levels),
  ...oneWay(gateway, gatewayLevels),
  { target: "src/programs/agent", from: "src/layers", message: "The agent knows services only." },
  ...protocols.map((protocol) => ({
    target: `src/layers/providers/${protocol}`,
    from: protocols.filter((other) => other !== protocol).map((other) => `src/layers/providers/${other}`),
    message: "A protocol imports no other protocol."
  })),
  {
    target: gateway,
    from: ["src/layers/providers", "src/layers/http"],
    except: ["./Provider.ts", "./EmbeddingModel.ts", "./TokenCounter.ts"],
    message: "The gateway reaches providers through their public layers alone."
  },
  {
    target: ["routing", "config", "access", "monitor", "pipeline"].map((name) => `${gateway}/${name}`),
    from: `${gateway}/inbound`,
    except: ["./protocol.ts", "./embeddingCall.ts"],
    message: "Only the interfaces of inbound/ are known here, and no wire format."
  },
  { target: gateway, from: "src/layers/testing", message: "The gateway shares no codec with the simulator." },
  { target: "src/layers/http", from: "src/layers/providers", message: "A transport knows no provider." }
]

export default defineConfig(
  { ignores: ["build", "dist", "**/node_modules"] },
  tseslint.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "@typescript-eslint/no-empty-object-type": ["error", { allowInterfaces: "with-single-extends" }],
      "@typescript-eslint/no-unused-vars": [
        "error",
        { ignoreRestSiblings: true, argsIgnorePattern: "^_", varsIgnorePattern: "^_" }
      ]
    }
  },
  {
    files: ["src/**/*.ts"],
    extends: [tseslint.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { "import-x": importX, layout },
    settings: {
      "import-x/extensions": [".ts"],
      "import-x/parsers": { "@typescript-eslint/parser": [".ts"] },
      "import-x/resolver-next": [createNodeResolver({ extensionAlias: { ".js": [".ts", ".js"] } })]
    },
    rules: {
      "@typescript-eslint/explicit-module-boundary-types": "error",
      "layout/no-cycle": "error",
      "import-x/no-restricted-paths": ["error", { zones }],
      "no-restricted-imports": ["error", { paths: barrels }],
      "no-restricted-syntax": [
        "error",
        {
          selector: "VariableDeclarator[id.type='ObjectPattern'][init.name='Schema']",
          message: "Import these by name. Given the whole module, a bundler keeps all of it, and fast-check too."
        }
      ]
    }
  },
  { files: ["src/services/*.ts"], rules: { "layout/tag-count": ["error", 1] } },
  { files: ["src/services/*/**/*.ts"], rules: { "layout/tag-count": ["error", 0] } },
  { files: ["src/schema/*.ts"], rules: { "layout/public-module": "error" } },
  {
    files: [`${gateway}/**/*.ts`],
    ignores: [`${gateway}/http/**`],
    rules: {
      "no-restricted-imports": [
        "error",
        { paths: [...barrels, { name: "node:http", message: "Only the gateway's http folder knows Node's server." }] }
      ]
    }
  }
)
