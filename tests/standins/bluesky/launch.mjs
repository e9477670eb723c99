// Starts Bluesky's own servers, confined to loopback. Run it in the folder that has node_modules.
// It writes their addresses to $TMPDIR/ready, and exits when its input closes.
import dns from 'node:dns'
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import net from 'node:net'
import { pathToFileURL } from 'node:url'

const folder = process.env.TMPDIR
process.stdin.on('end', () => process.exit()).resume()

function refusal(host) {
  fs.appendFileSync(`${folder}/outside`, `${host}\n`)
  return new Error(`${host} is not on loopback`)
}

const { listen } = net.Server.prototype
net.Server.prototype.listen = function (first, ...rest) {
  const port = typeof first === 'object' ? first?.port : first
  const callbacks = [first, ...rest].filter((argument) => typeof argument === 'function')
  return listen.call(this, { port: Number(port) || 0, host: '127.0.0.1' }, ...callbacks)
}

const { connect } = net.Socket.prototype
net.Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat()
  const host = typeof first === 'object' ? first.host : typeof second === 'string' && second
  if (!host || host === 'localhost' || host === '127.0.0.1') return connect.apply(this, args)
  process.nextTick(() => this.destroy(refusal(host)))
  return this
}

dns.setDefaultResultOrder('ipv4first')
for (const resolver of [dns.promises, dns.promises.Resolver.prototype]) {
  resolver.resolveTxt = async (host) => {
    throw refusal(host)
  }
}
syncBuiltinESMExports()

const { RepoSubscription, TestNetwork, TestPds } = await import(
  pathToFileURL('node_modules/@atproto/dev-env/dist/index.js')
)
const network = await TestNetwork.create({
  dbPostgresSchema: 'denizen',
  pds: {
    enableDidDocWithSession: true,
    rateLimitsEnabled: true,
    rateLimitBypassKey: process.env.UNLIMITED_KEY,
  },
})

// A second PDS, as someone might host their own. It has no default AppView.
const other = await TestPds.create({
  didPlcUrl: network.plc.url,
  serviceHandleDomains: ['.other.test'],
  bskyAppViewUrl: undefined,
  bskyAppViewDid: undefined,
})
const { db, dataplane } = network.bsky
const { resolve } = dataplane.idResolver.handle
dataplane.idResolver.handle.resolve = async (handle) =>
  handle.endsWith('.other.test')
    ? (await other.ctx.accountManager.getAccount(handle))?.did
    : resolve(handle)
const service = `ws://localhost:${other.port}`
await new RepoSubscription({ service, db, idResolver: dataplane.idResolver }).start()

const ready = {
  ports: { pds: network.pds.port, other_pds: other.port, appview: network.bsky.port, plc: network.plc.port },
  dids: { appview_did: network.bsky.serverDid, moderator_did: network.ozone.ctx.cfg.service.did },
}
fs.writeFileSync(`${folder}/ready.part`, JSON.stringify(ready))
fs.renameSync(`${folder}/ready.part`, `${folder}/ready`)
