"""Carries out a change in Git: as a commit, or as a request that is followed to its end.

The commit and the request both name the Action, so a later process finds them and makes no second.
"""

import asyncio
import hashlib
from collections.abc import Sequence

import msgspec

from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.errors import ForbiddenError
from nodesmith.kube.meta import now
from nodesmith.optimize.actions.executor import AT_ONCE, Done, Failed, Outcome, Wait
from nodesmith.optimize.actions.journal import Run
from nodesmith.optimize.changes import Change
from nodesmith.optimize.field_paths import Where
from nodesmith.optimize.gitops.access import Access, RemoteError, read_access
from nodesmith.optimize.gitops.applications import GitRoute
from nodesmith.optimize.gitops.forges import Forge, forge_of
from nodesmith.optimize.gitops.manifests import edit_manifest, manifest_files
from nodesmith.optimize.gitops.remotes import checked_branch
from nodesmith.optimize.gitops.repository import Repository, open_repository

PUSH, REVIEW = "push", "review"

_RACES = 5
_ALREADY = Done("Git has these values already; Argo CD has yet to sync them")


async def advance(run: Run, route: GitRoute, changes: Sequence[Change]) -> Outcome:
    if run.step == REVIEW:
        return await _follow(run, route)
    access = await read_access(run.context.client, route, run.settings)
    async with open_repository(access) as repository:
        base = run.note("base", str)
        if base is None:
            base = route.branch or checked_branch(await repository.default_branch())
            await run.record(PUSH, base=base)
        if route.commit_mode == "direct":
            return await _commit(run, repository, route, changes, base)
        return await _propose(run, repository, forge_of(access), route, changes, base)


async def undo(run: Run, route: GitRoute, changes: Sequence[Change]) -> Outcome:
    """History is never rewritten, and a request that is open is closed."""
    base = run.note("base", str)
    if base is None:
        return Done("nothing was changed")
    if route.commit_mode == "direct":
        return Done("no commit is taken back")
    try:
        forge = forge_of(await _access(run, route))
        for request in await forge.find(_branch(run, changes), base):
            if request.state == "open":
                run.context.client.write_guard()
                await forge.close(request.number)
    except (InputError, ForbiddenError, RemoteError) as error:
        if isinstance(error, RemoteError) and not run.is_overdue:
            raise
        return Failed(f"a request may be left open: {error}")
    return Done("no request is left open")


async def _access(run: Run, route: GitRoute) -> Access:
    return await read_access(run.context.client, route, run.settings)


async def _commit(
    run: Run, repository: Repository, route: GitRoute, changes: Sequence[Change], base: str
) -> Outcome:
    head = await repository.fetch(base)
    for _ in range(_RACES):
        commit = await repository.commit_saying(_signature(run), head)
        if not commit:
            commit = await _new_commit(run, repository, route, changes, head)
            if not commit:
                return _ALREADY
            try:
                run.context.client.write_guard()
                await repository.push(commit, base)
            except RemoteError:
                lost_to, head = head, await repository.fetch(base)
                if head == lost_to:
                    raise
                continue
        return Done(f"committed {commit[:12]} to {base} of {route.url}")
    raise RemoteError(f"others keep pushing to {base} first")


async def _propose(
    run: Run,
    repository: Repository,
    forge: Forge,
    route: GitRoute,
    changes: Sequence[Change],
    base: str,
) -> Outcome:
    branch = _branch(run, changes)
    known = await forge.find(branch, base)
    request = next((it for it in known if it.state == "open" or _signature(run) in it.text), None)
    if request is None:
        commit = await _new_commit(run, repository, route, changes, await repository.fetch(base))
        if not commit:
            return _ALREADY
        run.context.client.write_guard()
        await repository.push(commit, branch, force=True)
        run.context.client.write_guard()
        request = await forge.open(branch, base, _title(run), _body(run, changes))
    await run.record(REVIEW, request=request.number)
    return Wait(f"waiting for {request.url} to be merged", AT_ONCE, is_idle=True)


async def _follow(run: Run, route: GitRoute) -> Outcome:
    git = run.settings.git
    try:
        request = await forge_of(await _access(run, route)).get(run.note("request", int) or 0)
    except NodesmithError as error:
        # An outage or an expired token must not end a review.
        message = f"cannot follow the request: {error}"
    else:
        if request.state != "open":
            return (Done if request.state == "merged" else Failed)(
                f"{request.url} was {request.state}"
            )
        message = f"waiting for {request.url} to be merged"
    if run.elapsed > git.review_timeout:
        return Failed(f"gave up {message}" if message.startswith("waiting") else message)
    return Wait(message, git.poll_interval, is_idle=True)


async def _new_commit(
    run: Run, repository: Repository, route: GitRoute, changes: Sequence[Change], head: str
) -> str:
    """Return "" if there is nothing to change."""
    files = await repository.files(head, route.folder)
    contents = await repository.read(await asyncio.to_thread(manifest_files, files, route))
    file, edited = await asyncio.to_thread(edit_manifest, contents, route, run.spec.target, changes)
    if edited == contents[file]:
        return ""
    message = f"{_title(run)}\n\n{_body(run, changes)}"
    return await repository.commit(
        head, file, edited, message, run.action.status.started_at or now()
    )


def _branch(run: Run, changes: Sequence[Change]) -> str:
    """The same change has the same branch, whichever Action proposes it."""
    target = run.spec.target
    wanted = [(each.field, each.value) for each in changes if each.is_needed]
    digest = hashlib.sha256(msgspec.json.encode((str(target), wanted))).hexdigest()
    return f"nodesmith/{target.namespace}/{target.name[:100]}-{digest[:10]}"


def _signature(run: Run) -> str:
    return f"Nodesmith-Action: {run.action.name} {run.action.metadata.uid}"


def _title(run: Run) -> str:
    return f"{run.spec.type} {run.spec.target}"


def _body(run: Run, changes: Sequence[Change]) -> str:
    """Indented, so that no forge reads a mention or a command in it."""
    lines = [_described(each) for each in changes if each.is_needed]
    lines += ["", run.spec.reason, *run.action.spec.evidence[:20]]
    block = "\n".join(f"    {' '.join(line.split())[:500]}".rstrip() for line in lines)
    return f"Proposed by nodesmith:\n\n{block}\n\n{_signature(run)}\n"


def _described(change: Change) -> str:
    path = change.path
    containers = [step.value for step in path if isinstance(step, Where)]
    name = f"{containers[0]} {path[-2]}.{path[-1]}" if containers else path[-1]
    return f"{name}: {change.olds[0] if change.olds else 'unset'} -> {change.value}"
