// review-memory's plugin for OpenCode 1 (`server`) and OpenCode 2 (`setup`). `review-memory init` installs it.
// It matches paths and carries messages. Every judgment is made by `review-memory bridge`.
import { type ChildProcess, spawn } from "node:child_process"
import { existsSync, readFileSync, readlinkSync, realpathSync } from "node:fs"
import { homedir } from "node:os"
import { basename, dirname, join, relative, resolve, sep } from "node:path"
import { createInterface } from "node:readline"

const MARKER = "[review-memory]" // Text that begins with it is never collected as a person's words.
const INSTALL = "Install it with `pip install .` in a clone of review-memory, then run `review-memory doctor`."
const EDIT_TOOLS = new Set(["write", "edit", "multiedit", "patch", "apply_patch"])
const SHELL_TOOLS = new Set(["bash", "shell"])
const PATCH_HEADER = /^(\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):[ \t]*)(.*)$/gm
const ANSWERS_A_FORM = /\bopencode2?(?:\.exe)?\s+(?:-\S+\s+)*api\s[^;&|\n]*\bforms?\b/ // Stops only the plain way.
const SECONDS = { reply: 30, delivery: 300, restart: 10, exit: 5 }

type Input = Record<string, any>
type Call = { tool: string; id: string; session: string; input: Input }
type Prompt = { question: Input; ticket: unknown }
type Step = { message: string; prompt: Prompt | null }
type Report = { message: string | null; notice: string | null }
type Touched = { rules: Record<string, string>; folders: string[] }
type Notify = (session: string, text: string, tone: "info" | "warning") => Promise<unknown>

function attempt<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}

function within<T>(milliseconds: number, work: Promise<T>): Promise<T> {
  return new Promise((done, fail) => {
    const timer = setTimeout(() => fail(new Error("review-memory is not answering.")), Math.max(0, milliseconds))
    work.then(done, fail).finally(() => clearTimeout(timer))
  })
}

const ignore = () => undefined

/** One Python process that answers in order. It ends when its input closes, so it cannot outlive OpenCode. */
class Bridge {
  private child?: ChildProcess
  private ended = Promise.resolve()
  private failure = { at: 0, message: "" }
  private lastId = 0
  private waiting = new Map<number, { since: number; settle(reply: { result?: any; error?: string }): void }>()

  constructor(private root: string) {}

  async call<T>(op: string, args: Input = {}, seconds = SECONDS.reply): Promise<T> {
    const child = (this.child ??= this.start())
    const id = ++this.lastId
    const reply = new Promise<T>((done, fail) => {
      const settle = ({ result, error }: Input) => (error === undefined ? done(result) : fail(new Error(error)))
      this.waiting.set(id, { since: Date.now(), settle })
    })
    child.stdin?.write(`${JSON.stringify({ id, op, args })}\n`)
    // Counted from the oldest open request, so that a stuck bridge costs one wait and not one for every call.
    const [oldest] = this.waiting.values()
    return within(oldest.since + seconds * 1000 - Date.now(), reply)
  }

  async close() {
    const child = this.child
    this.failure = { at: Infinity, message: "OpenCode is closing." }
    child?.stdin?.end()
    await within(SECONDS.exit * 1000, this.ended).catch(() => child?.kill("SIGKILL"))
  }

  private start() {
    if (Date.now() - this.failure.at < SECONDS.restart * 1000) throw new Error(this.failure.message)
    // OpenCode 1 sets these two for itself. Any mark of an agent's shell that remains makes the bridge refuse consent.
    const { AGENT, OPENCODE, ...env } = process.env
    const child = spawn("review-memory", ["bridge"], {
      cwd: this.root,
      env,
      stdio: ["pipe", "pipe", "ignore"],
      windowsHide: true,
    })
    child.stdin.on("error", ignore)
    createInterface({ input: child.stdout }).on("line", (line) => this.settle(attempt(() => JSON.parse(line)) ?? {}))
    this.ended = new Promise<string>((end) => {
      child.on("error", () => end("review-memory is not installed, or not on PATH."))
      child.on("close", () => end("review-memory stopped unexpectedly."))
    }).then((cause) => {
      this.child = undefined
      this.failure = { at: Math.max(Date.now(), this.failure.at), message: `${cause} ${INSTALL}` }
      for (const id of this.waiting.keys()) this.settle({ id, error: this.failure.message })
    })
    return child
  }

  private settle(reply: Input) {
    this.waiting.get(reply.id)?.settle(reply)
    this.waiting.delete(reply.id)
  }
}

/** Which paths may be harness files: the twin of harness.py, from the same list. */
class Harness {
  private static WILDCARDS = new Map([
    ["**/", "(?:.*/)?"],
    ["**", ".*"],
    ["*", "[^/]*"],
    ["?", "[^/]"],
  ])
  private list = JSON.parse(readFileSync(new URL("./review-harness.json", import.meta.url), "utf8"))
  private sealed = this.list.sealed.map((glob: string) => `**/${glob}`) // A linked worktree sees them from outside.
  private builtIn = this.matcher([...this.list.files, ...this.list.folders, ...this.sealed])
  private exempt = this.matcher(this.list.exempt)

  constructor(private root: string) {}

  covers(path: string, linked: string[]) {
    const isLinked = linked.some((target) => `${path}/`.toLowerCase().startsWith(`${target}/`.toLowerCase()))
    return (
      isLinked || ((this.builtIn.test(path) || this.matcher([...this.listed()]).test(path)) && !this.exempt.test(path))
    )
  }

  private *listed(): Iterable<string> {
    for (const source of this.list.lists)
      for (const file of source.in.map((name: string) => join(this.root, name)).filter(existsSync)) {
        const text = attempt(() => readFileSync(file, "utf8").replace(/^\uFEFF/, "")) ?? ""
        for (const start of text.matchAll(new RegExp(source.after, "g")))
          for (const token of text
            .slice(start.index + start[0].length)
            .matchAll(new RegExp(this.list.list_token, "g"))) {
            if (token[0] === "]") break
            if (token[1] || token[2]) yield token[1] || token[2]
          }
      }
  }

  private matcher(globs: string[]) {
    const patterns = globs.map((glob) => this.pattern(glob.replace(/^\.?\/|\/$/g, "")))
    return new RegExp(`^(?:${patterns.join("|") || "(?!)"})(?:/|$)`, "isu")
  }

  private pattern(glob: string): string {
    const piece = (token: string) =>
      token.length > 1 && token[0] === "{"
        ? `(?:${token
            .slice(1, -1)
            .split(",")
            .map((each) => this.pattern(each))
            .join("|")})`
        : (Harness.WILDCARDS.get(token) ?? token.replace(/[\\^$.|+()[\]{}]/, "\\$&"))
    return (glob.match(new RegExp(this.list.glob_token, "g")) ?? []).map(piece).join("")
  }
}

/** Where a write would land, even through a link to a file that does not exist yet. */
function landing(path: string, hops = 40): string {
  const real = attempt(() => realpathSync.native(path))
  if (real || dirname(path) === path) return real ?? path
  const folder = landing(dirname(path), hops)
  const link = hops ? attempt(() => readlinkSync(path)) : undefined
  return link ? landing(resolve(folder, link), hops - 1) : join(folder, basename(path))
}

function namedPaths({ filePath, path, patchText }: Input): string[] {
  const patched = [...String(patchText ?? "").matchAll(PATCH_HEADER)].map((header) => header[2].trim())
  return [filePath, path, ...patched].filter((each) => typeof each === "string" && each)
}

function worktreeOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder
  return dirname(folder) === folder ? undefined : worktreeOf(dirname(folder))
}

class Conversation {
  touched = new Set<string>() // Since the last compaction, as is `shown`.
  shown: string[] = []
  folders = [""] // Where an unseen rule may apply: anywhere, until the bridge has been asked in this turn.
  carried?: Promise<string | null | undefined> // Set by the first compaction.
  carriedFor: string[] = []
  prompts: Prompt[] = []
  asking = new Map<string, Prompt>()
}

/** All that the two generations share, for one working folder. */
class Companion {
  private bridge: Bridge
  private harness?: Harness
  private linked: Promise<string[]>
  private shells = new Map<string, { call: Call; baseline?: Promise<unknown> }>()
  private conversations = new Map<string, Conversation>()
  private hasComplained = false

  private constructor(
    private root: string,
    private folder: string,
    private notify: Notify,
  ) {
    this.bridge = new Bridge(root)
    this.harness = attempt(() => new Harness(root))
    this.linked = this.bridge.call<{ linked: string[] }>("hello").then(
      (hello) => hello.linked,
      () => [],
    )
  }

  /** Installed both globally and in the project, the two copies share one companion, which hears each call once. */
  static join(directory: string, notify: Notify) {
    const folder = landing(directory)
    const root = worktreeOf(folder)
    if (!root || process.env.REVIEW_MEMORY_ENGINE_CALL) return undefined
    const all: Map<string, { companion: Companion; copies: Set<object> }> = ((globalThis as Input)[MARKER] ??=
      new Map())
    const { companion, copies } = all.get(folder) ?? {
      companion: new Companion(root, folder, notify),
      copies: new Set(),
    }
    const copy = {}
    all.set(folder, { companion, copies: copies.add(copy) })
    const hook =
      <A extends unknown[]>(run: (...args: A) => unknown) =>
      async (...args: A) => {
        if ([...copies][0] === copy) await run(...args)
      }
    const leave = async () => {
      if (copies.delete(copy) && !copies.size && all.delete(folder)) await companion.bridge.close()
    }
    return { companion, hook, leave }
  }

  /** Throws to stop the call. */
  async before(call: Call) {
    if (EDIT_TOOLS.has(call.tool)) await this.guard(call)
    if (!SHELL_TOOLS.has(call.tool)) return
    if (ANSWERS_A_FORM.test(String(call.input.command)))
      throw new Error(`${MARKER} Forms are for the person to answer. Call \`approve\` and wait for them.`)
    this.shells.set(`${call.session}/${call.id}`, { call })
  }

  /** As late as a hook allows, so that what the person edits during a permission prompt is not blamed on the command. */
  async shellStarts(env: Input, isIt: (call: Call) => boolean) {
    const starting = [...this.shells].filter(([, shell]) => isIt(shell.call))
    if (starting.length) env.REVIEW_MEMORY_AGENT_SHELL = "1"
    for (const [key, shell] of starting)
      await (shell.baseline ??= this.bridge
        .call("shell_before", { call: key, session: shell.call.session })
        .catch(ignore))
  }

  /** What the agent should read after the call's own output. */
  async after(call: Call, succeeded = true) {
    if (SHELL_TOOLS.has(call.tool)) return this.shellEnds(`${call.session}/${call.id}`)
    return succeeded && (call.tool === "read" || EDIT_TOOLS.has(call.tool)) ? this.rulesOnFirstTouch(call) : undefined
  }

  /** An interrupted command gets no `after` in time, or none at all. */
  stopped(session: string) {
    const open = [...this.shells].filter(([, { call }]) => call.session === session)
    for (const [key] of open) void this.shellEnds(key)
    return open.length > 0
  }

  /** Nobody waits for this. */
  idle(session: string, isChild: boolean) {
    const wasInterrupted = this.stopped(session) // Then a hint must not replace the guard's notice.
    if (isChild) return void this.conversations.delete(session)
    const conversation = this.conversation(session)
    conversation.prompts = []
    conversation.folders = [""]
    const told = this.bridge.call<{ hint: string | null }>("idle", { session }).then(
      ({ hint }) => hint,
      (error: Error) => !this.hasComplained && (this.hasComplained = true) && error.message,
    )
    told.then((hint) => hint && !wasInterrupted && this.notify(session, hint, "info")).catch(ignore)
    if (!conversation.carried) return
    const current = this.rulesToCarry(conversation) // A rule may have been retired. No prompt waits for the answer.
    void current.then((text) => {
      if (text !== undefined) conversation.carried = current
    })
  }

  /** The rules for the files worked on move to the system prompt, where no summary can lose them. */
  compacting(session: string) {
    const conversation = this.conversation(session)
    conversation.carriedFor = [...new Set([...conversation.carriedFor, ...conversation.touched])].slice(-200)
    conversation.touched.clear()
    conversation.shown = []
    conversation.folders = [""]
    conversation.carried = this.rulesToCarry(conversation)
  }

  async carried(session?: string) {
    return this.conversations.get(session ?? "")?.carried
  }

  /** OpenCode 1 has no forms, so the card waits here for the agent's next `question` call. */
  async offerCard(call: Call) {
    const step = await this.bridge.call<Step>("consent_ask", { proposal_id: call.input.proposal_id }).catch(ignore)
    if (step?.prompt) this.conversation(call.session).prompts.push(step.prompt)
    return step?.message
  }

  showCard(call: Call) {
    const { prompts, asking } = this.conversation(call.session)
    asking.delete(call.id) // A dismissed card leaves its entry behind, and some providers reuse call ids.
    const prompt = Array.isArray(call.input.questions) && prompts.shift()
    if (!prompt) return
    asking.set(call.id, prompt)
    call.input.questions.splice(0, Infinity, structuredClone(prompt.question)) // OpenCode ignores a new array.
  }

  async readAnswer(call: Call, answers?: string[][]) {
    const { prompts, asking } = this.conversation(call.session)
    const prompt = asking.get(call.id)
    asking.delete(call.id)
    if (!prompt || JSON.stringify(call.input.questions) !== JSON.stringify([prompt.question])) return undefined
    const step = await this.bridge
      .call<Step>("consent_answer", { ticket: prompt.ticket, answer: answers?.[0]?.[0] ?? "" }, SECONDS.delivery)
      .catch((error: Error) => ({ message: `${MARKER} ${error.message}`, prompt: null }))
    if (step.prompt) prompts.unshift(step.prompt)
    return step.message
  }

  private async guard({ tool, input, session }: Call) {
    const linked = await this.linked
    const suspect = this.paths(input).find((path) => this.harness?.covers(path, linked) ?? true)
    if (suspect === undefined) return
    const verdict = await this.bridge
      .call<{ blocked: boolean; message: string }>("guard_edit", { tool, input, session, cwd: this.folder })
      .catch((error: Error) => ({
        blocked: true,
        message: `${MARKER} ${suspect} steers agents, so a person must approve this edit, and it could not be put to them: ${error.message} Editing the file by hand works.`,
      }))
    if (verdict.blocked) throw new Error(verdict.message)
  }

  /** Each path as written and as it resolves, from the root. */
  private paths(input: Input) {
    const written = namedPaths(input).map((path) => resolve(this.folder, path))
    const both = [...written, ...written.map((path) => landing(path))]
    return [...new Set(both.map((path) => relative(this.root, path).split(sep).join("/")))]
  }

  private async shellEnds(key: string) {
    const shell = this.shells.get(key)
    this.shells.delete(key)
    if (!shell?.baseline) return undefined
    const found = await this.bridge.call<Report>("shell_after", { call: key }).catch(ignore)
    if (found?.notice) await this.notify(shell.call.session, found.notice, "warning").catch(ignore)
    return found?.message
  }

  private async rulesOnFirstTouch({ session, input }: Call) {
    const conversation = this.conversation(session)
    const { touched, shown, folders } = conversation
    const paths = this.paths(input).filter((path) => !path.startsWith("../") && !touched.has(path))
    for (const path of paths) touched.add(path)
    if (!paths.some((path) => folders.some((folder) => path.startsWith(folder)))) return undefined
    const found = await this.bridge.call<Touched>("scoped_rules", { paths, shown }).catch(ignore)
    if (!found) return undefined
    const fresh = Object.keys(found.rules).filter((id) => !shown.includes(id)) // A parallel call may have come first.
    shown.push(...fresh)
    conversation.folders = found.folders
    const lines = fresh.map((id) => found.rules[id])
    return lines.length ? [`${MARKER} Approved rules for this path:`, ...lines].join("\n") : undefined
  }

  private rulesToCarry(conversation: Conversation) {
    const reply = this.bridge.call<{ text: string | null }>("carried_rules", { paths: conversation.carriedFor })
    return reply.then(({ text }) => text, ignore)
  }

  private conversation(session: string) {
    if (!this.conversations.has(session)) this.conversations.set(session, new Conversation())
    return this.conversations.get(session)!
  }
}

type Host1 = { directory: string; client: { tui: { showToast(toast: { body: Input }): Promise<unknown> } } }
type Tool1 = { tool: string; sessionID: string; callID: string; args?: Input }
type Result1 = { output?: string; metadata?: Input; content?: { type: string; text?: string }[] }

async function server({ directory, client }: Host1) {
  const joined = Companion.join(directory, (_, message, variant) =>
    client.tui.showToast({ body: { message, variant } }),
  )
  if (!joined) return {}
  const { companion, hook, leave } = joined
  const children = new Set<string>()
  const callOf = (tool: Tool1, input = tool.args ?? {}) => ({
    tool: tool.tool,
    id: tool.callID,
    session: tool.sessionID,
    input,
  })
  return {
    dispose: leave,
    "tool.execute.before": hook((tool: Tool1, { args }: { args: Input }) =>
      tool.tool === "question" ? companion.showCard(callOf(tool, args)) : companion.before(callOf(tool, args)),
    ),
    "shell.env": hook((shell: Partial<Tool1>, { env }: { env: Input }) =>
      companion.shellStarts(env, (call) => call.id === shell.callID && call.session === shell.sessionID),
    ),
    "tool.execute.after": hook(async (tool: Tool1, result?: Result1) => {
      if (!result) return
      const call = callOf(tool)
      const [reply] = result.content ?? []
      if (call.tool === "review-memory_approve" && /"outcome":\s*"needs_human"/.test(reply?.text ?? ""))
        reply.text = (await companion.offerCard(call)) ?? reply.text
      if (call.tool === "question")
        result.output = (await companion.readAnswer(call, result.metadata?.answers)) ?? result.output
      const note = await companion.after(call)
      if (note) result.output = `${result.output}\n\n${note}`
    }),
    "experimental.session.compacting": hook(({ sessionID }: { sessionID: string }) => companion.compacting(sessionID)),
    "experimental.chat.system.transform": hook(
      async ({ sessionID }: Partial<Tool1>, { system }: { system: string[] }) => {
        const rules = await companion.carried(sessionID)
        if (rules) system.push([system.pop(), rules].join("\n\n")) // Some local models refuse a second system message.
      },
    ),
    event: hook(async ({ event: { type, properties } }: { event: { type: string; properties: Input } }) => {
      const { info, part, sessionID } = properties
      if (type === "session.idle") companion.idle(sessionID, children.has(sessionID))
      if ((type === "session.created" || type === "session.updated") && info.parentID) children.add(info.id)
      if (part?.type === "tool" && part.state.status === "error") await companion.after(callOf(part), false) // No hook runs.
    }),
  }
}

type Hooks2<Events> = {
  hook<Name extends keyof Events>(name: Name, run: (event: Events[Name]) => Promise<void>): Promise<unknown>
}
type Session2 = { sessionID: string }
type Tool2 = Session2 & { tool: string; id: string; input: Input }
type Host2 = {
  location: { directory: string }
  tool?: Hooks2<{ "execute.before": Tool2; "execute.after": Tool2 & { status: string; result?: Input } }>
  event: { subscribe(options: { signal: AbortSignal }): AsyncIterable<{ type: string; data: Session2 }> }
  shell: Hooks2<{ "create.before": { env: Input } }>
  session: Hooks2<{ context: Session2 & { system: Input[] }; compaction: Session2; "experimental.idle": Session2 }> & {
    get(session: Session2): Promise<{ parentID?: string }>
    wait(session: Session2): Promise<unknown>
    synthetic(message: Session2 & { text: string; description: string; resume: boolean }): Promise<unknown>
  }
}

/** OpenCode 2 reads a leading `~` as the home folder. */
function withHome(input: Input): Input {
  const expand = (path: string) => path.replace(/^~(?=[\\/])/, () => homedir())
  const { path, patchText } = input ?? {}
  if (typeof patchText === "string")
    return { ...input, patchText: patchText.replace(PATCH_HEADER, (_, head, name) => head + expand(name)) }
  return typeof path === "string" ? { ...input, path: expand(path) } : (input ?? {})
}

async function setup({ location, tool, shell, session, event: events }: Host2) {
  if (!tool?.hook) return undefined // OpenCode 1 calls this too.
  const joined = Companion.join(location.directory, async (sessionID, description, tone) => {
    if (tone === "info") await session.wait({ sessionID }) // Sent any sooner, a hint would cost the person a model call.
    await session.synthetic({
      sessionID,
      description,
      text: `${MARKER} The person was told: ${description}`,
      resume: false,
    })
  })
  if (!joined) return undefined
  const { companion, hook, leave } = joined
  const callOf = (event: Tool2) => ({
    tool: event.tool,
    id: event.id,
    session: event.sessionID,
    input: withHome(event.input),
  })
  await tool.hook(
    "execute.before",
    hook((event) => companion.before(callOf(event))),
  )
  await shell.hook(
    "create.before",
    hook(({ env }) => companion.shellStarts(env, () => true)), // It names no call, so it stands for any that waits.
  )
  await tool.hook(
    "execute.after",
    hook(async (event) => {
      const text = await companion.after(callOf(event), event.status === "completed")
      if (!text || !event.result) return
      const { content = [] } = event.result
      const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
      event.result = { ...event.result, content: [...parts, { type: "text", text }] }
    }),
  )
  await session.hook(
    "compaction",
    hook(({ sessionID }) => companion.compacting(sessionID)),
  )
  await session.hook(
    "context",
    hook(async ({ sessionID, system }) => {
      const text = await companion.carried(sessionID)
      if (text) system.push({ type: "text", text })
    }),
  )
  await session.hook(
    "experimental.idle",
    hook(async ({ sessionID }) => {
      const { parentID } = await session.get({ sessionID })
      companion.idle(sessionID, Boolean(parentID))
    }),
  )
  const listening = new AbortController()
  const listen = async () => {
    for await (const { type, data } of events.subscribe({ signal: listening.signal }))
      if (/^session\.execution\.(interrupted|failed)$/.test(type)) companion.stopped(data.sessionID) // No hook runs.
  }
  listen().catch(ignore)
  return () => {
    listening.abort()
    return leave()
  }
}

export default { id: "review-memory", server, setup }
