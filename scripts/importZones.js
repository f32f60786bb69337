// Which parts of the source may not import which. The rule layout/import-zones enforces it.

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
  "open.ts",
  "Gateway.ts"
]

const oneWay = (folder, names) =>
  names.slice(0, -1).map((name, at) => ({
    target: `${folder}/${name}`,
    from: names.slice(at + 1).map((higher) => `${folder}/${higher}`),
    message: `Imports point one way: ${names.toReversed().join(", ")}.`
  }))

/** A file in `target` imports none in `from`, unless that is in `except`, whose paths start at `from`. */
export const zones = [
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
