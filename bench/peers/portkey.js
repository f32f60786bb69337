export const serve = async () => {
  process.env.NODE_ENV = "production"
  process.argv.splice(2, Infinity, "--headless")
  await import("./node_modules/@portkey-ai/gateway/build/start-server.js")
}
