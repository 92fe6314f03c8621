// review-memory's plugin for OpenCode 1 (`server`) and OpenCode 2 (`setup`). `review-memory init` installs it.
// It matches paths and carries messages. Every judgment is made by `review-memory bridge`.
import { type ChildProcess, spawn } from "node:child_process"
import { existsSync, readFileSync, readlinkSync, realpathSync } from "node:fs"
import { homedir } from "node:os"
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path"
import { createInterface } from "node:readline"

const MARKER = "[review-memory]" // Text that begins with it is never collected as a person's words.
const INSTALL =
  "Install it with `uv tool install .` (or `pipx install .`) in a clone of review-memory, then run `review-memory doctor`."
const MISSING = "review-memory is not installed, or not on PATH."
const EDIT_TOOLS = new Set(["write", "edit", "multiedit", "patch", "apply_patch"])
const SHELL_TOOLS = new Set(["bash", "shell"])
const PATCH_HEADER = /^(\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):[ \t]*)(.*)$/gm
const ANSWERS_A_FORM = /\bopencode2?(?:\.exe)?\s+(?:-\S+\s+)*api\s[^;&|\n]*\bforms?\b/ // Stops only the plain way.
const GUARD_OPERATION = /^(?:hello$|guard_|shell_)/
const WILDCARDS: Input = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" }
const SECONDS = { reply: 30, delivery: 300, restart: 10, exit: 5 }

type Input = Record<string, any>
type Call = { tool: string; id: string; session: string; input: Input }
type Prompt = { question: Input; ticket: unknown }
type Step = { message: string; prompt: Prompt | null }
type Report = { message: string | null; notice: string | null }
type Touched = { text: string | null; folders: string[] }
type Idle = { hint: string | null; carried: string | null; linked: string[] }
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
const keyOf = (call: Call) => `${call.session}/${call.id}`

/** One Python process, whose guard waits for no other work. It ends with its input, so it cannot outlive OpenCode. */
class Bridge {
  private child?: ChildProcess
  private ended = Promise.resolve()
  private failure = { at: 0, message: "" }
  private lastId = 0
  private waiting = new Map<
    number,
    { since: number; isGuards: boolean; settle(reply: { result?: any; error?: string }): void }
  >()

  constructor(private root: string) {}

  async call<T>(op: string, args: Input = {}, seconds = SECONDS.reply): Promise<T> {
    const child = (this.child ??= this.start())
    const id = ++this.lastId
    const isGuards = GUARD_OPERATION.test(op)
    const reply = new Promise<T>((done, fail) => {
      const settle = ({ result, error }: Input) => (error === undefined ? done(result) : fail(new Error(error)))
      this.waiting.set(id, { since: Date.now(), isGuards, settle })
    })
    child.stdin?.write(`${JSON.stringify({ id, op, args })}\n`)
    // Counted from the oldest open request, so that a stuck bridge costs one wait and not one for every call.
    const [oldest] = [...this.waiting.values()].filter((request) => request.isGuards === isGuards)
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
      child.on("error", () => end(MISSING))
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
  private list = JSON.parse(readFileSync(new URL("./review-harness.json", import.meta.url), "utf8"))
  private sealed = this.list.sealed.map((glob: string) => `**/${glob}`) // A linked worktree sees them from outside.
  private builtIn = this.matcher([...this.list.files, ...this.list.folders, ...this.sealed])
  private exempt = this.matcher(this.list.exempt)

  constructor(private root: string) {}

  covers(path: string, linked: string[]) {
    if (linked.some((target) => `${path}/`.toLowerCase().startsWith(`${target}/`.toLowerCase()))) return true
    return (this.builtIn.test(path) || this.matcher([...this.listed()]).test(path)) && !this.exempt.test(path)
  }

  private *listed(): Iterable<string> {
    for (const source of this.list.lists)
      for (const file of source.in.map((name: string) => join(this.root, name)).filter(existsSync)) {
        const text = attempt(() => readFileSync(file, "utf8").replace(/^\uFEFF/, "")) ?? ""
        const tokens = (from: number) => text.slice(from).matchAll(new RegExp(this.list.list_token, "g"))
        for (const start of text.matchAll(new RegExp(source.after, "g")))
          for (const token of tokens(start.index + start[0].length)) {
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
    const piece = (token: string) => {
      if (!/^\{./s.test(token)) return WILDCARDS[token] ?? token.replace(/[\\^$.|+()[\]{}]/, "\\$&")
      return `(?:${token.slice(1, -1).split(",").map(this.pattern, this).join("|")})`
    }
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

/** A working folder, and the worktree that it lies in. */
class Place {
  constructor(
    readonly root: string,
    readonly folder: string,
  ) {}

  static of(directory: string) {
    const folder = landing(directory)
    for (let root = folder; ; root = dirname(root)) {
      if (existsSync(join(root, ".git"))) return new Place(root, folder)
      if (dirname(root) === root) return undefined
    }
  }

  /** There, other settings and imports say what is guarded. */
  isInOtherWorktree(path: string) {
    const root = Place.of(dirname(join(this.root, path)))?.root
    return root !== undefined && root !== this.root
  }

  /** Every file that a call could mean, from the root. A tool may drop `..` before following links, or after. */
  paths({ filePath, path, patchText }: Input) {
    const patched = [...String(patchText ?? "").matchAll(PATCH_HEADER)].map((header) => header[2].trim())
    const named: string[] = [filePath, path, ...patched].filter((each) => typeof each === "string" && each)
    const files = named.flatMap((each) => {
      const tidy = resolve(this.folder, each)
      return [tidy, landing(tidy), landing(isAbsolute(each) ? each : this.folder + sep + each)]
    })
    return [...new Set(files.map((file) => relative(this.root, file).split(sep).join("/")))]
  }
}

/** Stops an edit to a harness file before it happens, and has each shell command's effect compared afterwards. */
class Guard {
  linked: Promise<string[] | undefined> // Files that a link with a harness file's name leads to.
  private harness?: Harness
  private shells = new Map<string, { call: Call; baseline?: Promise<Error | undefined> }>()
  private warned = new Set<string>() // Conversations that had a notice in this turn.

  constructor(
    private bridge: Bridge,
    private place: Place,
    private notify: Notify,
  ) {
    this.harness = attempt(() => new Harness(place.root)) // Without the list, Python is asked about every edit.
    this.linked = bridge.call<{ linked: string[] }>("hello").then(({ linked }) => linked, ignore)
  }

  /** Throws to stop the call. */
  async before(call: Call) {
    if (EDIT_TOOLS.has(call.tool)) await this.judgeEdit(call)
    if (!SHELL_TOOLS.has(call.tool)) return
    if (ANSWERS_A_FORM.test(String(call.input.command)))
      throw new Error(`${MARKER} Forms are for the person to answer. Call \`approve\` and wait for them.`)
    this.shells.set(keyOf(call), { call })
  }

  /** As late as a hook allows, so that the person's edits during a permission prompt are not blamed on the command. */
  async shellStarts(env: Input, isIt: (call: Call) => boolean) {
    for (const [call, shell] of this.shells) {
      if (!isIt(shell.call)) continue
      env.REVIEW_MEMORY_AGENT_SHELL = "1"
      shell.baseline ??= this.bridge
        .call("shell_before", { call, session: shell.call.session })
        .then(ignore, (error: Error) => error)
      await shell.baseline
    }
  }

  async shellEnds(call: Call, ran = true) {
    const started = this.shells.get(keyOf(call))?.baseline
    this.shells.delete(keyOf(call))
    if (!started) return undefined
    const failure = await started
    if (failure?.message.startsWith(MISSING)) return undefined // The person hears that once, when the turn ends.
    // A baseline that came late may already hold the command's work, so nothing is judged by it.
    const closing = this.bridge.call<Report>(ran && !failure ? "shell_after" : "shell_abandon", { call: keyOf(call) })
    if (failure) closing.catch(ignore)
    const report = await (failure ? Promise.reject(failure) : closing).catch((error: Error) => {
      return { message: null, notice: `Agent files were not compared after this command: ${error.message}` }
    })
    if (!report.notice) return undefined
    this.warned.add(call.session)
    await this.notify(call.session, report.notice, "warning").catch(ignore)
    return report.message
  }

  /** An interrupted command gets its closing hook late, or never. True if the turn had, or may yet get, a notice. */
  turnEnds(session: string) {
    const open = [...this.shells.values()].filter(({ call }) => call.session === session)
    for (const { call } of open) void this.shellEnds(call)
    return this.warned.delete(session) || open.length > 0
  }

  private async judgeEdit({ tool, input, session }: Call) {
    const linked = (await this.linked) ?? []
    const paths = this.place.paths(input)
    const suspect = paths.find((path) => this.harness?.covers(path, linked) ?? true)
    if (suspect === undefined && !paths.some((path) => this.place.isInOtherWorktree(path))) return
    const args = { tool, input, session, cwd: this.place.folder }
    const verdict = await this.bridge.call<{ blocked: boolean; message: string }>("guard_edit", args).catch((error) => {
      if (suspect === undefined) return { blocked: false, message: "" }
      const why = `${suspect} steers agents, so this edit needs a person's yes, and they cannot be asked`
      throw new Error(`${MARKER} ${why}: ${error.message} Editing the file by hand works.`)
    })
    if (verdict.blocked) throw new Error(verdict.message)
  }
}

/** Spares the bridge the paths that can bring a conversation no new rule. */
class Reminders {
  carried?: Promise<string | null | undefined> // For the system prompt, once there has been a compaction.
  folders = [""] // Where an unseen rule may apply: anywhere, until the bridge has been asked in this turn.
  private touched = new Set<string>()

  constructor(private bridge: Bridge) {}

  async touch(session: string, named: string[]) {
    const paths = named.filter((path) => !path.startsWith("../") && !this.touched.has(path))
    for (const path of paths) this.touched.add(path)
    if (!paths.some((path) => this.folders.some((folder) => path.startsWith(folder)))) return undefined
    const found = await this.bridge.call<Touched>("scoped_rules", { session, paths }).catch(ignore)
    this.folders = found?.folders ?? this.folders
    return found?.text
  }

  compacting(session: string) {
    this.carried = this.bridge.call<string | null>("compacting", { session, paths: [...this.touched] }).catch(ignore)
    this.touched.clear()
    this.folders = [""]
  }
}

/** OpenCode 1 has no forms, so a conversation's cards wait here for its agent's next `question` calls. */
class Cards {
  waiting: Prompt[] = []
  private showing = new Map<string, Prompt>()

  constructor(private bridge: Bridge) {}

  async offer({ input }: Call) {
    const step = await this.bridge.call<Step>("consent_ask", { proposal_id: input.proposal_id }).catch(ignore)
    if (step?.prompt) this.waiting.push(step.prompt)
    return step?.message
  }

  show({ id, input }: Call) {
    this.showing.delete(id) // A dismissed card leaves its entry behind, and some providers reuse call ids.
    const prompt = Array.isArray(input.questions) && this.waiting.shift()
    if (!prompt) return
    this.showing.set(id, prompt)
    input.questions.splice(0, Infinity, structuredClone(prompt.question)) // OpenCode would ignore a new array.
  }

  async readAnswer({ id, input }: Call, answers?: string[][]) {
    const prompt = this.showing.get(id)
    this.showing.delete(id)
    if (!prompt || JSON.stringify(input.questions) !== JSON.stringify([prompt.question])) return undefined
    const step = await this.bridge
      .call<Step>("consent_answer", { ticket: prompt.ticket, answer: answers?.[0]?.[0] ?? "" }, SECONDS.delivery)
      .catch((error: Error) => ({ message: `${MARKER} ${error.message}`, prompt: null }))
    if (step.prompt) this.waiting.unshift(step.prompt)
    return step.message
  }
}

/** What the two generations share, for one working folder. */
class Companion {
  readonly guard: Guard
  private bridge: Bridge
  private conversations = new Map<string, { reminders: Reminders; cards: Cards }>()
  private collecting = new Set<string>() // Conversations that called `collect` in this turn.
  private copies = new Set<object>()
  private hasComplained = false

  private constructor(
    private place: Place,
    private notify: Notify,
  ) {
    this.bridge = new Bridge(place.root)
    this.guard = new Guard(this.bridge, place, notify)
  }

  /** A global copy and the project's share one companion, and only the first one's hooks run. */
  static join(directory: string, notify: Notify) {
    const place = Place.of(directory)
    if (!place || process.env.REVIEW_MEMORY_ENGINE_CALL) return undefined
    const all: Map<string, Companion> = ((globalThis as Input)[MARKER] ??= new Map())
    const companion = all.get(place.folder) ?? new Companion(place, notify)
    const [copy, copies] = [{}, companion.copies]
    copies.add(copy)
    all.set(place.folder, companion)
    function hook<Args extends unknown[]>(run: (...args: Args) => unknown) {
      return async (...args: Args) => void ([...copies][0] === copy && (await run(...args)))
    }
    const leave = async () => {
      if (copies.delete(copy) && !copies.size && all.delete(place.folder)) await companion.bridge.close()
    }
    return { companion, hook, leave }
  }

  of(session: string) {
    if (!this.conversations.has(session))
      this.conversations.set(session, { reminders: new Reminders(this.bridge), cards: new Cards(this.bridge) })
    return this.conversations.get(session)!
  }

  /** What the agent should read after the call's own output. */
  async after(call: Call, ran = true) {
    if (call.tool === "review-memory_collect") this.collecting.add(call.session)
    if (SHELL_TOOLS.has(call.tool)) return this.guard.shellEnds(call, ran)
    const touches = ran && (call.tool === "read" || EDIT_TOOLS.has(call.tool))
    return touches ? this.of(call.session).reminders.touch(call.session, this.place.paths(call.input)) : undefined
  }

  /** It returns at once, so that capture never delays a prompt. */
  idle(session: string, isChild: boolean) {
    const wasWarned = this.guard.turnEnds(session)
    if (isChild) return void this.conversations.delete(session)
    this.of(session).cards.waiting = []
    this.capture(session)
      .then((hint) => hint && !wasWarned && this.notify(session, hint, "info")) // It must not replace a notice.
      .catch(ignore)
  }

  private async capture(session: string) {
    const { reminders } = this.of(session)
    const stale = reminders.carried
    reminders.folders = [""]
    try {
      const turn = this.collecting.delete(session) ? { session, collected: true } : { session }
      const { hint, carried, linked } = await this.bridge.call<Idle>("idle", turn)
      if (reminders.carried === stale) reminders.carried = Promise.resolve(carried) // Else a compaction came later.
      this.guard.linked = Promise.resolve(linked)
      return hint
    } catch (error) {
      if (this.hasComplained) return null
      this.hasComplained = true
      return (error as Error).message
    }
  }
}

type Host1 = { directory: string; client: { tui: { showToast(toast: { body: Input }): Promise<unknown> } } }
type Tool1 = { tool: string; sessionID: string; callID: string; args?: Input }
type Result1 = { output?: string; metadata?: Input; content?: { type: string; text?: string }[] }

async function server({ directory, client }: Host1) {
  const toast: Notify = (_, message, variant) => client.tui.showToast({ body: { message, variant } })
  const joined = Companion.join(directory, toast)
  if (!joined) return {}
  const { companion, hook, leave } = joined
  const children = new Set<string>()
  return {
    dispose: leave,
    "tool.execute.before": hook(({ tool, callID: id, sessionID: session }: Tool1, { args: input }: Input) => {
      const call = { tool, id, session, input }
      return tool === "question" ? companion.of(session).cards.show(call) : companion.guard.before(call)
    }),
    "shell.env": hook((shell: Partial<Tool1>, { env }: Input) =>
      companion.guard.shellStarts(env, (call) => call.id === shell.callID && call.session === shell.sessionID),
    ),
    "tool.execute.after": hook(async ({ tool, callID: id, sessionID: session, args }: Tool1, result: Result1 = {}) => {
      const call = { tool, id, session, input: args ?? {} }
      const { cards } = companion.of(session)
      const [reply] = result.content ?? []
      if (tool === "review-memory_approve" && /"outcome":\s*"needs_human"/.test(reply?.text ?? ""))
        reply.text = (await cards.offer(call)) ?? reply.text
      if (tool === "question") result.output = (await cards.readAnswer(call, result.metadata?.answers)) ?? result.output
      const note = await companion.after(call)
      if (note) result.output = `${result.output}\n\n${note}`
    }),
    "experimental.session.compacting": hook(({ sessionID }: Input) =>
      companion.of(sessionID).reminders.compacting(sessionID),
    ),
    "experimental.chat.system.transform": hook(async ({ sessionID }: Input, { system }: Input) => {
      const rules = await companion.of(sessionID).reminders.carried
      if (rules) system.push([system.pop(), rules].join("\n\n")) // Some local models refuse a second system message.
    }),
    event: hook(({ event: { type, properties } }: Input) => {
      const { info, sessionID } = properties
      if (type === "session.idle") companion.idle(sessionID, children.has(sessionID))
      if ((type === "session.created" || type === "session.updated") && info.parentID) children.add(info.id)
    }),
  }
}

type Hooks2<Events> = {
  hook<Name extends keyof Events>(name: Name, run: (event: Events[Name]) => Promise<void>): Promise<unknown>
}
type Session2 = { sessionID: string }
type Tool2 = Session2 & { tool: string; id: string; input: Input; status?: string; result?: Input }
type Context2 = Session2 & { system: Input[] }
type Host2 = {
  location: { directory: string }
  tool?: Hooks2<{ "execute.before": Tool2; "execute.after": Tool2 }>
  event: { subscribe(options: { signal: AbortSignal }): AsyncIterable<{ type: string; data: Session2 }> }
  shell: Hooks2<{ "create.before": { env: Input } }>
  session: Hooks2<{ context: Context2; compaction: Session2; "experimental.idle": Session2 }> & {
    get(session: Session2): Promise<{ parentID?: string }>
    wait(session: Session2): Promise<unknown>
    synthetic(message: Session2 & { text: string; description: string; resume: boolean }): Promise<unknown>
  }
}

/** OpenCode 2 reads a leading `~` as the home folder. */
function callOf({ tool, id, sessionID: session, input: given }: Tool2): Call {
  const expand = (path: string) => path.replace(/^~(?=[\\/])/, () => homedir())
  const input = { ...given }
  if (typeof input.path === "string") input.path = expand(input.path)
  if (typeof input.patchText === "string")
    input.patchText = input.patchText.replace(
      PATCH_HEADER,
      (_: string, head: string, path: string) => head + expand(path),
    )
  return { tool, id, session, input }
}

async function setup({ location, tool, shell, session, event: events }: Host2) {
  if (!tool?.hook) return undefined // OpenCode 1 calls this too.
  const joined = Companion.join(location.directory, async (sessionID, description, tone) => {
    if (tone === "info") await session.wait({ sessionID }) // Any sooner, a hint would cost the person a model call.
    const text = `${MARKER} The person was told: ${description}`
    await session.synthetic({ sessionID, description, text, resume: false })
  })
  if (!joined) return undefined
  const { companion, hook, leave } = joined

  const before = (event: Tool2) => companion.guard.before(callOf(event))
  const shellStarts = ({ env }: Input) => companion.guard.shellStarts(env, () => true) // The hook names no call.
  const after = async (event: Tool2) => {
    const text = await companion.after(callOf(event), event.status === "completed")
    if (!text || !event.result) return
    const { content = [] } = event.result
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
    event.result = { ...event.result, content: [...parts, { type: "text", text }] }
  }
  const compacting = ({ sessionID }: Session2) => companion.of(sessionID).reminders.compacting(sessionID)
  const context = async ({ sessionID, system }: Context2) => {
    const text = await companion.of(sessionID).reminders.carried
    if (text) system.push({ type: "text", text })
  }
  const idle = async ({ sessionID }: Session2) =>
    companion.idle(sessionID, Boolean((await session.get({ sessionID })).parentID))
  const listening = new AbortController()
  const listen = async () => {
    for await (const { type, data } of events.subscribe({ signal: listening.signal }))
      if (/^session\.execution\.(interrupted|failed)$/.test(type)) companion.guard.turnEnds(data.sessionID)
  }

  await tool.hook("execute.before", hook(before))
  await shell.hook("create.before", hook(shellStarts))
  await tool.hook("execute.after", hook(after))
  await session.hook("compaction", hook(compacting))
  await session.hook("context", hook(context))
  await session.hook("experimental.idle", hook(idle))
  listen().catch(ignore)
  return () => {
    listening.abort()
    return leave()
  }
}

export default { id: "review-memory", server, setup }
