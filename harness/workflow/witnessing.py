"""Getting a freeze witnessed in time: timestamp tokens, and the push to GitHub."""

import functools
from collections.abc import Callable

from harness import files
from harness.errors import HarnessError, Mismatch
from harness.progress import Progress
from harness.records import base
from harness.records.anchors import GitHubRecord
from harness.registration import chains, github, status, timestamps, web
from harness.registration.freeze import Frozen
from harness.registration.git import Git
from harness.registration.plan import Authority, Plan, Witnesses

Confirm = Callable[[str], bool]
"""Shown what would be pushed, says whether to go on."""

AUTHORITIES = [
    Authority(url="https://timestamp.sigstore.dev/api/v1/timestamp"),
    Authority(url="http://timestamp.identrust.com"),
]

_RETRY_S = 5
_SAFETY_S = 20
"""No witness is sought this close to the deadline, since a late one would void the freeze."""
_LISTED_COMMITS = 20


def settle(plan: Plan, git: Git, blind: bool) -> Witnesses:
    """The plan's witnesses with the defaults written out. A round that is already out needs none."""
    wanted, pinned = plan.witnesses, chains.is_pinned(chains.chain_of(plan.beacon))
    if not blind:
        return wanted.model_copy(update={"github": False, "repository": None, "timestamps": []})
    remote = git.ask("remote", "get-url", "--push", wanted.remote)
    repository = wanted.repository or github.repository_of(remote or "")
    push = bool(repository and (pinned or wanted.repository)) if wanted.github is None else wanted.github
    if push and not (remote and repository):
        raise HarnessError(f'witnesses.github: the git remote "{wanted.remote}" is missing, or is not on GitHub.')
    authorities = AUTHORITIES * pinned if wanted.timestamps is None else wanted.timestamps
    return wanted.model_copy(
        update={"github": push, "repository": repository if push else None, "timestamps": authorities}
    )


def ask_to_push(witnesses: Witnesses, git: Git, confirm: Confirm, freeze_files: list[str] | None) -> None:
    """`freeze_files` describes a freeze commit that is yet to be made."""
    branch = git.branch()
    if branch is None:
        raise HarnessError("The freeze is to be pushed, but HEAD is on no branch. Switch to one.")
    commits = (git.ask("log", "--format=%h %s", "HEAD", "--not", f"--remotes={witnesses.remote}") or "").splitlines()
    lines = [f'This pushes the branch "{branch}" to {witnesses.repository} on GitHub (remote "{witnesses.remote}"):']
    if freeze_files is not None:
        lines += [
            "  the freeze commit, with the plan, its error models, and:",
            *(f"    {path}" for path in freeze_files),
        ]
    lines += [f"  {commit}" for commit in commits[:_LISTED_COMMITS]]
    lines += [f"  and {len(commits) - _LISTED_COMMITS} earlier commits"] * (len(commits) > _LISTED_COMMITS)
    if not confirm("\n".join(lines)):
        raise HarnessError(
            "Nothing was pushed. Pass --yes to agree in advance, or set github = false under [witnesses]."
        )


def gather(frozen: Frozen, confirm: Confirm, clock: web.Clock, progress: Progress) -> None:
    """Seek each witness that is not on file yet, for as long as it could still come in time."""
    registration, wanted = frozen.registration, frozen.plan.witnesses
    gap = chains.GAP_S if chains.is_pinned(frozen.freeze.chain) else 0
    deadline = frozen.freeze.round_time - gap - min(_SAFETY_S, wanted.lead_s / 2, gap)
    missing: dict[str, Callable[[], None]] = {
        f"a token from {authority.url}": functools.partial(_stamp, frozen, number, authority)
        for number, authority in enumerate(wanted.timestamps or [], start=1)
        if not registration.token_file(number).exists() and clock.now() < deadline
    }
    said: set[str] = set()

    def attempt() -> None:
        for name, fetch in list(missing.items()):
            if clock.now() >= deadline and name != pushed:  # GitHub's record keeps the time of the push
                continue
            try:
                fetch()
                del missing[name]
                progress.say(f"Recorded {name}.")
            except (web.Unreachable, Mismatch) as error:
                if name not in said:
                    said.add(name)
                    progress.say(f"Waiting for {name}: {error}")

    pushed = f"GitHub's record of the push to {wanted.repository}"
    attempt()
    if wanted.github and not registration.github_file.exists():
        in_time = clock.now() < deadline
        _push(frozen, confirm, clock, deadline)
        missing[pushed] = functools.partial(
            _record_push, frozen, clock, None if in_time else frozen.freeze.round_time - gap
        )
        attempt()
    while missing and clock.now() + _RETRY_S < deadline:
        clock.sleep(_RETRY_S)
        attempt()
    for name in missing:
        progress.say(f"Going on without {name}.")


def _stamp(frozen: Frozen, number: int, authority: Authority) -> None:
    token = timestamps.fetch(authority.url, status.stamped_message(frozen))
    status.stamp(frozen, number, token)
    files.write(frozen.registration.token_file(number), token)


def _push(frozen: Frozen, confirm: Confirm, clock: web.Clock, deadline: float) -> None:
    git, wanted = Git(frozen.registration.study.root), frozen.plan.witnesses
    if clock.now() >= deadline or git.contains(f"refs/remotes/{wanted.remote}/{git.branch()}", frozen.commit):
        return
    ask_to_push(wanted, git, confirm, None)
    if clock.now() >= deadline:
        return
    try:
        git.run("push", "--no-follow-tags", wanted.remote, f"HEAD:refs/heads/{git.branch()}")
    except HarnessError as error:
        raise HarnessError(
            f"{error}\nThe freeze stands. Mend this by a merge, never a rebase, and run register again before "
            f"{web.utc(deadline)}. After that it goes on without the push."
        ) from None


def _record_push(frozen: Frozen, clock: web.Clock, latest: int | None) -> None:
    """A push after `latest` is the author's ordinary work, and was never meant as a witness."""
    record = find_push(frozen, f"refs/heads/{Git(frozen.registration.study.root).branch()}", clock)
    if record is None:
        raise web.Unreachable("its activity list does not show the push yet.")
    if latest is not None and record.push.timestamp.timestamp() > latest:
        raise web.Unreachable("the push came too late to be one.")
    base.write(frozen.registration.github_file, record)


def find_push(frozen: Frozen, ref: str, clock: web.Clock) -> GitHubRecord | None:
    git = Git(frozen.registration.study.root)
    holders = {frozen.commit, *git.run("rev-list", "--all", "--ancestry-path", f"^{frozen.commit}").split()}
    return github.GitHub(frozen.plan.witnesses.repository or "", clock).find_push(
        ref, frozen.commit, holders.__contains__
    )
