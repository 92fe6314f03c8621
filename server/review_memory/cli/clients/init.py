"""`review-memory init`"""

import click

from review_memory.cli.output import json_option, note, open_store, print_json, say
from review_memory.clients.all_clients import CLIENTS
from review_memory.clients.setup.init import WRITES, Touched, install, uninstall, used_but_not_set_up
from review_memory.rules.files.edits import EDITS_PATH

_STYLES = {"unchanged": "dim", "kept": "yellow", "failed": "red"}


@click.command()
@click.option(
    "--client",
    "clients",
    type=click.Choice(list(CLIENTS)),
    multiple=True,
    help="Repeat it for several. The default is opencode, and with --remove all of them.",
)
@click.option("--remove", is_flag=True, help="Take our files and entries out again. It needs a terminal.")
@json_option
def command(clients: tuple[str, ...], remove: bool, as_json: bool) -> int:
    """Install the server, plugin, commands and skill in this repository.

    Your own settings and your edits to our files are kept. Run it again after an upgrade.
    """
    with open_store() as store:
        files = uninstall(store, clients or CLIENTS) if remove else install(store, clients or ["opencode"])
        others = [] if clients or remove else used_but_not_set_up(store)
    names = list(dict.fromkeys(file.client for file in files))
    caveats = []
    for name in names:
        caveat = CLIENTS[name].caveat
        if caveat and not remove:
            caveats.append(caveat)
    if as_json:
        print_json({"files": files, "caveats": caveats, "other_clients": others})
    else:
        _show(names, files)
        _close(names, files, caveats, remove=remove)
        _suggest(others)
    if failed := [file.path for file in files if file.action == "failed"]:
        note(f"error: Not finished. Put {', '.join(failed)} right and run the command again.", "red")
    return 1 if failed else 0


def _show(names: list[str], files: list[Touched]) -> None:
    for name in names:
        say(CLIENTS[name].title, "bold")
        for file in files:
            if file.client == name:
                detail = f"  ({file.detail})" if file.detail else ""
                say(f"  {file.action:<9} {file.path}{detail}", _STYLES.get(file.action, ""))
        say()


def _suggest(others: list[str]) -> None:
    if others:
        titles = ", ".join(CLIENTS[name].title for name in others)
        flags = " ".join(f"--client {name}" for name in others)
        say(f"\nThis repository also has files for {titles}. To set that up too: review-memory init {flags}", "yellow")


def _close(names: list[str], files: list[Touched], caveats: list[str], *, remove: bool) -> None:
    for caveat in caveats:
        say(caveat, "yellow")
    if any(file.action == "failed" for file in files):
        return
    if not any(file.action in WRITES for file in files):
        say("Nothing to remove." if remove else "Nothing to change.")
    elif remove:
        say("Your rules, evidence and decisions were not touched.")
    else:
        say(f"To share the set-up, commit these files and their records in {EDITS_PATH}/.")
        for name in names:
            say(CLIENTS[name].next_step)
        say("`review-memory doctor` checks that it all works.")
