// Runs one gateway, reports its port, and then its CPU time and memory when asked.
import { Server } from "node:net"

const [name, ...parameters] = process.argv.slice(2)

// Portkey has no setting for its address, and would bind every interface.
const { listen } = Server.prototype
Server.prototype.listen = function (...given) {
  this.once("listening", () => process.send(`http://127.0.0.1:${this.address().port}`))
  return listen.call(
    this,
    { host: "127.0.0.1", port: 0, backlog: 4096 },
    given.find((it) => typeof it === "function")
  )
}

process.on("message", () => {
  const { user, system } = process.cpuUsage()
  process.send({ cpu: user + system, peakMb: process.resourceUsage().maxRSS / 1024 })
})
process.on("disconnect", () => process.exit())

await (await import(name === "portkey" ? "../peers/portkey.js" : `./${name}.js`)).serve(...parameters)
