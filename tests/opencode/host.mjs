// Stands in for OpenCode 1, for what a test cannot make the real one do on cue. Each line of input calls one hook.
import { createInterface } from "node:readline"
import { pathToFileURL } from "node:url"

const toasts = []
const client = { tui: { showToast: async ({ body }) => toasts.push(body.message) } }
const copies = []
for (const file of process.argv.slice(2)) {
  const plugin = await import(pathToFileURL(file))
  copies.push(await plugin.default.server({ directory: process.cwd(), client }))
}

for await (const line of createInterface({ input: process.stdin })) {
  const [hook, input, output] = JSON.parse(line)
  const started = performance.now()
  let error
  try {
    for (const hooks of copies) await hooks[hook]?.(input, output)
  } catch (thrown) {
    error = thrown.message
  }
  console.log(JSON.stringify({ output, error, toasts, milliseconds: performance.now() - started }))
}
for (const hooks of copies) await hooks.dispose?.()
