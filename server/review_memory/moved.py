"""Where the modules and names of earlier releases went, so that programs written against them still import.

Nothing in this project uses an old name. An old module is made only when somebody imports it.
"""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_PREFIX = "review_memory."

# Packages that are gone. Each imports as an empty one.
PACKAGES = {
    "bridge",
    "domain",
    "gate",
    "gate.guard",
    "install",
    "matching",
    "pipeline",
    "pipeline.collecting",
    "pipeline.delivering",
    "pipeline.distilling",
    "pipeline.labelling",
    "report",
    "sources",
    "sources.transcripts",
    "store",
    "targets",
    "workflows",
    "workflows.checking",
}

MODULES = {
    "bridge.claude": "clients.claude",
    "bridge.consent": "clients.bridge.consent",
    "bridge.context": "clients.bridge.context",
    "bridge.guard": "clients.bridge.guard",
    "bridge.loop": "clients.bridge.loop",
    "bridge.operations": "clients.bridge.loop",
    "check.anchors": "check.passes",
    "check.diffs": "check.git_diff",
    "check.generated": "check.change",
    "check.linters": "check.formats",
    "check.pieces": "check.split_diff",
    "check.pull": "check.pulls.diff",
    "cli.bridge": "cli.clients.servers",
    "cli.check_output": "cli.check.output",
    "cli.collect": "cli.learn.collect",
    "cli.distill": "cli.learn.distill",
    "cli.doctor": "cli.clients.doctor",
    "cli.export": "cli.memory.evidence",
    "cli.failure": "cli.output",
    "cli.forget": "cli.memory.evidence",
    "cli.impact": "cli.rules.impact",
    "cli.init": "cli.clients.init",
    "cli.integrate": "cli.approve.proposals",
    "cli.judging_output": "cli.judging",
    "cli.label": "cli.learn.label",
    "cli.proposals": "cli.approve.proposals",
    "cli.rate": "cli.memory.evidence",
    "cli.recall": "cli.rules.recall",
    "cli.relabel": "cli.learn.label",
    "cli.remember": "cli.approve.proposals",
    "cli.report": "cli.memory.show",
    "cli.retire": "cli.approve.proposals",
    "cli.review": "cli.approve.review",
    "cli.reword": "cli.approve.proposals",
    "cli.serve": "cli.clients.servers",
    "cli.show": "cli.memory.show",
    "cli.status": "cli.memory.status",
    "cli.verify": "cli.rules.verify",
    "config": "core.config",
    "domain.dialogue": "core.records.item",
    "domain.errors": "core.errors",
    "domain.feedback": "core.records.rule",
    "domain.injection": "core.redaction.injection",
    "domain.item": "core.records.item",
    "domain.journal": "core.records.journal",
    "domain.json_lines": "core.text",
    "domain.jsonc": "core.jsonc",
    "domain.labeling": "core.records.labeling",
    "domain.lifecycle": "core.records.lifecycle",
    "domain.promise": "core.records.item",
    "domain.proposal": "core.records.proposal",
    "domain.record": "core.records.record",
    "domain.rule": "core.records.rule",
    "domain.sensitive": "core.redaction.sensitive",
    "domain.support": "core.records.proposal",
    "domain.text": "core.text",
    "engines.fanout": "engines.dispatch",
    "engines.packing": "engines.stage",
    "forges.github.reviews": "forges.github.pulls",
    "forges.gitlab.reviews": "forges.gitlab.pulls",
    "forges.waiting": "forges.walk",
    "gate.card": "approve.card",
    "gate.consent": "approve.consent",
    "gate.guard.edit": "guard.edit",
    "gate.guard.git_state": "guard.git_state",
    "gate.guard.proposal": "guard.proposal",
    "gate.guard.report": "guard.restore",
    "gate.guard.restore": "guard.restore",
    "gate.guard.scan": "guard.scan",
    "gate.guard.shell": "guard.shell",
    "gate.guard.snapshot": "guard.snapshot",
    "gate.guard.tool_calls": "guard.tool_calls",
    "git": "core.git",
    "harness": "core.harness",
    "install.clients": "clients.setup.contents",
    "install.doctor": "clients.setup.doctor",
    "install.entries": "clients.setup.contents",
    "install.init": "clients.setup.init",
    "install.probes": "clients.setup.probes",
    "install.steps": "clients.setup.init",
    "install.traces": "clients.setup.init",
    "journal.archive": "journal.events",
    "journal.handoffs": "journal.layout",
    "journal.lessons": "journal.layout",
    "journal.security": "journal.layout",
    "matching.linkage": "learn.clustering",
    "matching.similarity": "core.similarity",
    "matching.vectors": "learn.clustering",
    "matching.words": "core.words",
    "mcp_server.headless": "mcp_server.approve",
    "mcp_server.journal": "mcp_server.recall",
    "mcp_server.rules": "mcp_server.recall",
    "mcp_server.size": "mcp_server.session",
    "pipeline.collect": "collect.run",
    "pipeline.collecting.conversations": "collect.conversations",
    "pipeline.collecting.export": "memory.team_export",
    "pipeline.collecting.files": "collect.files",
    "pipeline.collecting.forge": "collect.forge",
    "pipeline.collecting.ingest": "collect.ingest",
    "pipeline.collecting.open_rules": "collect.open_rules",
    "pipeline.collecting.team": "memory.team_import",
    "pipeline.delivering.branch": "deliver.open_branches",
    "pipeline.delivering.change": "deliver.change",
    "pipeline.delivering.checkout": "deliver.checkout",
    "pipeline.delivering.citing": "deliver.citing",
    "pipeline.delivering.commits": "deliver.commits",
    "pipeline.delivering.outcomes": "deliver.outcomes",
    "pipeline.delivering.publishing": "deliver.pull_request",
    "pipeline.delivering.pull_request": "deliver.pull_request",
    "pipeline.delivering.pull_text": "deliver.pull_request",
    "pipeline.delivering.stacking": "deliver.rule_branch",
    "pipeline.delivering.upkeep": "deliver.change",
    "pipeline.distill": "learn.distill",
    "pipeline.distilling.backlog": "learn.backlog",
    "pipeline.distilling.desk": "learn.reconcile",
    "pipeline.distilling.drafting": "learn.drafting",
    "pipeline.distilling.filing": "learn.merge_answers",
    "pipeline.distilling.grouping": "learn.grouping",
    "pipeline.distilling.known": "learn.existing_rules",
    "pipeline.distilling.lessons": "learn.lessons",
    "pipeline.distilling.matches": "learn.reconcile",
    "pipeline.distilling.offline": "learn.offline_drafts",
    "pipeline.distilling.questions": "learn.find_groups",
    "pipeline.distilling.records": "learn.ideas",
    "pipeline.distilling.survey": "learn.find_groups",
    "pipeline.integrate": "deliver.integrate",
    "pipeline.label": "learn.label",
    "pipeline.labelling.excerpt": "learn.label",
    "pipeline.labelling.offline": "learn.offline_labels",
    "pipeline.labelling.relabel": "learn.relabel",
    "pipeline.labelling.sentences": "learn.offline_labels",
    "pipeline.plan": "deliver.plan",
    "redaction": "core.redaction.redactor",
    "report.chart": "memory.report.rules",
    "report.contents": "memory.report.contents",
    "report.page": "memory.report.page",
    "rules.history": "rules.impact",
    "rules.languages": "rules.recall",
    "rules.uses": "rules.recall",
    "shipped": "core.harness",
    "sources.azure": "collect.readers.azure",
    "sources.bitbucket": "collect.readers.bitbucket",
    "sources.cells": "collect.readers.table",
    "sources.decoding": "collect.readers.decoding",
    "sources.formats": "collect.readers.formats",
    "sources.gerrit": "collect.readers.gerrit",
    "sources.gitea": "forges.gitea.payloads",
    "sources.github": "forges.github.payloads",
    "sources.github_graphql": "forges.github.graphql",
    "sources.gitlab": "forges.gitlab.payloads",
    "sources.json_stream": "collect.readers.json_stream",
    "sources.lone_notes": "collect.dedupe",
    "sources.merging": "forges.threads",
    "sources.notes": "collect.readers.notes",
    "sources.pai": "collect.readers.pai",
    "sources.payload": "forges.payload",
    "sources.pulls": "collect.dedupe",
    "sources.scrubbing": "collect.screening",
    "sources.table": "collect.readers.table",
    "sources.team": "collect.readers.team",
    "sources.transcripts.claude": "collect.transcripts.claude",
    "sources.transcripts.codex": "collect.transcripts.codex",
    "sources.transcripts.evidence": "collect.transcripts.evidence",
    "sources.transcripts.files": "collect.transcripts.files",
    "sources.transcripts.handoff": "collect.transcripts.evidence",
    "sources.transcripts.lines": "collect.transcripts.conversation",
    "sources.transcripts.model": "collect.transcripts.conversation",
    "sources.transcripts.opencode": "collect.transcripts.opencode",
    "sources.transcripts.opencode_database": "collect.transcripts.opencode",
    "sources.transcripts.tools": "collect.transcripts.conversation",
    "sources.transcripts.typed": "collect.transcripts.typed",
    "sources.transcripts.view": "collect.transcripts.evidence",
    "sources.transcripts.worktrees": "collect.transcripts.files",
    "sources.twins": "collect.dedupe",
    "sources.voices": "collect.screening",
    "store.baseline": "guard.baseline",
    "store.counts": "core.store.queries",
    "store.files": "core.store.files",
    "store.folder": "core.store.folder",
    "store.index": "core.store.index",
    "store.liveness": "core.store.liveness",
    "store.outputs": "core.store.outputs",
    "store.proposals": "core.store.proposals",
    "store.store": "core.store.store",
    "targets.active": "rules.active",
    "targets.advice": "rules.files.advice",
    "targets.choice": "rules.files.choice",
    "targets.document": "rules.files.markdown",
    "targets.edits": "rules.files.edits",
    "targets.formatting": "rules.files.formatting",
    "targets.frontmatter": "rules.files.frontmatter",
    "targets.kinds": "rules.files.kinds",
    "targets.lines": "rules.files.rule_lines",
    "targets.loading": "rules.files.loading",
    "targets.scope": "rules.scope",
    "targets.splice": "rules.files.splice",
    "targets.tree": "core.tree",
    "targets.wording": "rules.files.wording",
    "targets.written": "rules.written",
    "workflows.checking.campaign": "check.unattended.campaign",
    "workflows.checking.feedback": "check.pulls.feedback",
    "workflows.checking.pull": "check.pulls.publish",
    "workflows.checking.request": "check.request",
    "workflows.checking.subject": "check.open_check",
    "workflows.checking.trial": "check.trial",
    "workflows.decide": "approve.decide",
    "workflows.forget": "memory.forget",
    "workflows.learn": "learn.run",
    "workflows.listing": "approve.listing",
    "workflows.present": "approve.card",
    "workflows.rate": "memory.rate",
    "workflows.remember": "approve.remember",
    "workflows.status": "memory.status",
    "workflows.story": "memory.show",
    "workflows.traces": "memory.forget",
}

# Names that did not go where their module did, or were renamed.
NAMES = {
    "bridge.claude": {"Answer": "clients.claude:HookReply"},
    "bridge.consent": {"Step": "clients.bridge.consent:ConsentStep"},
    "bridge.context": {"Touched": "clients.bridge.context:ScopedRules"},
    "bridge.loop": {"Request": "clients.bridge.loop:BridgeCall"},
    "check.results": {"Outcome": "check.results:CheckOutcome"},
    "cli.bridge": {"command": "cli.clients.servers:bridge_command"},
    "cli.check": {"command": "cli.check.run:command"},
    "cli.check_output": {"show_campaign": "cli.check.campaign:show_campaign"},
    "cli.distill": {"command": "cli.learn.distill:distill_command"},
    "cli.export": {"command": "cli.memory.evidence:export_command"},
    "cli.forget": {"command": "cli.memory.evidence:forget_command"},
    "cli.impact": {"command": "cli.rules.impact:impact_command"},
    "cli.integrate": {"command": "cli.approve.proposals:integrate_command"},
    "cli.label": {"command": "cli.learn.label:label_command"},
    "cli.learn": {"command": "cli.learn.distill:learn_command"},
    "cli.memory": {"command": "cli.memory.journal:command"},
    "cli.proposals": {"command": "cli.approve.proposals:proposals_command"},
    "cli.rate": {"command": "cli.memory.evidence:rate_command"},
    "cli.relabel": {"command": "cli.learn.label:relabel_command"},
    "cli.remember": {"command": "cli.approve.proposals:remember_command"},
    "cli.report": {"command": "cli.memory.show:report_command"},
    "cli.retire": {"command": "cli.approve.proposals:retire_command"},
    "cli.reword": {"command": "cli.approve.proposals:reword_command"},
    "cli.rules": {"command": "cli.rules.screen:rules_command"},
    "cli.serve": {"command": "cli.clients.servers:serve_command"},
    "cli.show": {"command": "cli.memory.show:show_command"},
    "cli.verify": {"command": "cli.rules.verify:verify_command"},
    "domain.feedback": {"Outcome": "core.records.rule:FindingFate"},
    "engines.answers": {"Unreadable": "engines.answers:MisshapenAnswers"},
    "engines.cache": {"Answer": "engines.cache:CachedAnswer"},
    "forges.forge": {"Entry": "forges.feeds:FeedRow"},
    "forges.waiting": {"Waiting": "forges.walk:UntakenThread"},
    "gate.guard.edit": {"Verdict": "guard.edit:EditRuling"},
    "gate.guard.restore": {"Finding": "guard.restore:HarnessChange"},
    "gate.guard.scan": {"Survey": "guard.scan:HarnessScan"},
    "gate.guard.tool_calls": {"Change": "guard.tool_calls:IntendedEdit"},
    "install.clients": {"CLIENTS": "clients.all_clients:CLIENTS", "HOOK_PATH": "clients.claude:HOOK_PATH"},
    "install.entries": {"Entry": "clients.setup.contents:Setting"},
    "journal.search": {"discard_search_index": "core.store.search_index:discard_search_index"},
    "mcp_server.session": {"Tally": "mcp_server.session:WorkDone"},
    "pipeline.collect": {"collect": "memory.intake:collect"},
    "pipeline.collecting.conversations": {"Cursor": "collect.conversations:ConversationCursor"},
    "pipeline.collecting.ingest": {"Change": "collect.ingest:Arrival"},
    "pipeline.distilling.backlog": {"Waiting": "learn.backlog:GroupQueue"},
    "pipeline.distilling.desk": {"Desk": "learn.reconcile:Reconciler"},
    "pipeline.distilling.survey": {"Survey": "learn.find_groups:GroupFinder"},
    "rules.impact": {"Verdict": "rules.impact:Trend"},
    "sources.formats": {"Entry": "collect.readers.formats:ExportRecord"},
    "sources.transcripts.model": {"Listed": "collect.transcripts.conversation:FoundConversation"},
    "sources.transcripts.opencode_database": {"Session": "collect.transcripts.opencode:SessionRow"},
    "store.baseline": {"Entry": "guard.baseline:FileState"},
    "targets.active": {"ActiveRule": "rules.view:RuleView"},
    "targets.edits": {"record_edit": "guard.recorded_edits:record_edit"},
    "targets.tree": {"Entry": "core.tree:TreeItem"},
    "workflows.checking.request": {"Waiting": "check.request:OpenPacket"},
    "workflows.checking.subject": {
        "Subject": "check.open_check:OpenCheck",
        "open_subject": "check.open_check:open_check",
    },
    "workflows.decide": {
        "RETARGET_HELP": "approve.retarget:RETARGET_HELP",
        "parse_retarget": "approve.retarget:parse_retarget",
    },
}


class _OldPaths:
    """The import system's finder and loader for the tables above."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        old = name.removeprefix(_PREFIX)
        if old not in PACKAGES and old not in MODULES and old not in NAMES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # A folder left with only bytecode is no module.
            return ModuleSpec(name, self, is_package=old in PACKAGES)  # type: ignore[arg-type]
        # The module is still here, but lost a name.
        run = spec.loader.exec_module  # type: ignore[union-attr]

        def run_and_forward(module: ModuleType) -> None:
            run(module)
            vars(module)["__getattr__"] = _forwarder(old, home=None)

        spec.loader.exec_module = run_and_forward  # type: ignore[union-attr, method-assign]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix(_PREFIX)
        if old in NAMES:
            vars(module)["__getattr__"] = _forwarder(old, home=MODULES.get(old))
        elif old in MODULES:
            sys.modules[module.__name__] = import_module(_PREFIX + MODULES[old])


def _forwarder(old: str, home: str | None) -> Callable[[str], object]:
    def forward(name: str) -> object:
        if name in NAMES.get(old, ()):
            module, _, new_name = NAMES[old][name].partition(":")
            return getattr(import_module(_PREFIX + module), new_name)
        if home is None or name.startswith("__"):
            raise AttributeError(f"module {_PREFIX + old!r} has no attribute {name!r}")
        return getattr(import_module(_PREFIX + home), name)

    return forward


def serve_old_paths() -> None:
    sys.meta_path.insert(0, _OldPaths())
