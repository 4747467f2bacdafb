"""What cannot be rebuilt: the Workspace object, its disk, its token and its Roles. Every step is safe to repeat."""

import asyncio
import contextlib
from typing import NamedTuple

from pulumi_jupyter.cluster import accounts, activity, custody, disk, grants, handover, power, rollout, status, tokens
from pulumi_jupyter.cluster.client import Cluster, retrying
from pulumi_jupyter.cluster.errors import ClusterError, Conflict, NoAnswer, NotFound, Refused, TimedOut
from pulumi_jupyter.cluster.inventory import NO_PLATFORM
from pulumi_jupyter.cluster.kinds import CLAIM, DEPLOYMENT, SECRET, WORKSPACE, kind_of
from pulumi_jupyter.cluster.objects import annotations, digest, labels, now, owner, place, should_run
from pulumi_jupyter.cluster.plan import Plan, stack_of
from pulumi_jupyter.cluster.status import Phase, State
from pulumi_jupyter.cluster.survey import Survey
from pulumi_jupyter.crds import names
from pulumi_jupyter.crds.errors import JupyterError
from pulumi_jupyter.crds.names import Json
from pulumi_jupyter.crds.settings import Settings


class Change(NamedTuple):
    plan: Plan
    previous: Plan | None
    # Whether the Deployment is about to get another pod template.
    new_pod: bool
    # Whether the access probe is about to run again.
    new_epoch: bool


class Written(NamedTuple):
    workspace: Json
    # The Deployment, if the workspace is to start only when that has been updated.
    start_after: Json | None = None


async def review(survey: Survey, change: Change) -> list[str]:
    """Refuse what must not happen, and say in words what will. Changes nothing."""
    plan, previous = change.plan, change.previous
    live, claim, *_ = await asyncio.gather(
        survey.fresh(WORKSPACE, plan.namespace, plan.name),
        survey.fresh(CLAIM, plan.namespace, names.claim(plan.name)),
        survey.refuse_operator(),
    )
    if live:
        custody.vet_workspace(plan, previous, live)
    await custody.vet_objects(survey, plan, previous)
    await disk.vet_mounts(survey, plan)
    await accounts.vet(survey, plan, must_exist=False)
    notes = []
    if claim and plan.claim:
        notes += (await disk.decide(survey.cluster, plan, previous, claim)).notes
    elif claim and previous and previous.claim:
        notes.append(disk.left_behind(claim))
    adopted = live is not None and names.MANAGED_BY not in annotations(live)
    if live and should_run(live) and should_run(plan.workspace) and ((previous and change.new_pod) or adopted):
        spared = not adopted and await _has_work_to_spare(survey.cluster, plan, live)
        notes.append("a kernel is busy, so it restarts only when it next stops" if spared else "it will be restarted")
    return notes


async def _has_work_to_spare(cluster: Cluster, plan: Plan, workspace: Json) -> bool:
    if plan.always_restart or not (pod := rollout.ready_among(await power.pods_of(cluster, workspace))):
        return False
    try:
        since = await activity.busy_since(cluster, workspace, pod)
    except TimedOut:
        return True  # a job may be taking all its CPU
    return since is not None and now() - since <= Settings.of(annotations(plan.workspace)).busy_cap


def _merged(change: Change, live: Json | None, deployment: Json | None, creator: str) -> Json:
    """The manifest, plus what others have put on the live object. Power changes only if the manifest's did."""
    plan, old = change.plan, (live or {"metadata": {}})
    dropped = change.previous.workspace if change.previous else {"metadata": {}}
    marks = {key: value for key, value in annotations(old).items() if key not in annotations(dropped)}
    tags = {key: value for key, value in labels(old).items() if key not in labels(dropped)}
    wish, last_wish = plan.spec["desiredStatus"], marks.get(names.MANIFEST_STATUS)
    runs = should_run(live) if live else deployment is None or bool(deployment["spec"]["replicas"])
    may_be_mended = live is not None and change.new_epoch and status.stop_reason(live)[0] == status.OPEN_SERVER
    if wish == "Stopped" and last_wish != wish:
        runs, marks[names.STOP_REASON] = False, "StoppedByManifest: its manifest says Stopped"
    elif wish == "Running" and (last_wish == "Stopped" or may_be_mended):
        runs, marks[names.STARTED_AT] = True, power.wish(None)["metadata"]["annotations"][names.STARTED_AT]
        marks.pop(names.STOP_REASON, None)
    marks |= annotations(plan.workspace) | {names.MANAGED_BY: plan.urn, names.MANIFEST_STATUS: wish}
    marks[names.CREATED_BY] = plan.owner or owner(old) or creator
    tags |= labels(plan.workspace) | {names.STACK: digest(stack_of(plan.urn))}
    metadata = {"labels": tags, "annotations": marks, "finalizers": handover.other_finalizers(old)}
    spec = plan.spec | {"desiredStatus": "Running" if runs else "Stopped"}
    return plan.workspace | {"metadata": old["metadata"] | plan.workspace["metadata"] | metadata, "spec": spec}


async def _write_workspace(survey: Survey, change: Change, deployment: Json | None) -> tuple[Json, bool]:
    """Also tells whether the object is new."""
    cluster, plan = survey.cluster, change.plan
    # A Workspace object that is made again beside its Deployment keeps its creator.
    claim = await survey.seen(CLAIM, plan.namespace, names.claim(plan.name)) if deployment or plan.adopt else None
    creator = (claim and owner(claim)) or (await survey.caller())["username"]
    look = bool(await survey.seen(WORKSPACE, plan.namespace, plan.name))
    replaced = survey.deleted.get(plan.urn)
    if replaced:
        same_place = place(replaced) == place(plan.workspace)
        replaced = (
            {"metadata": {"annotations": annotations(replaced)}, "spec": replaced["spec"]} if same_place else None
        )

    @retrying(Conflict)
    async def attempt() -> tuple[Json, bool]:
        nonlocal look
        live, look = await cluster.find(WORKSPACE.of(plan.workspace)) if look else None, True
        if live:
            custody.vet_workspace(plan, change.previous, live)
            return await cluster.replace(WORKSPACE, _merged(change, live, deployment, creator)), False
        try:
            return await cluster.create(WORKSPACE, _merged(change, replaced, deployment, creator)), True
        except NotFound as error:
            raise Refused(f"{error}. Create it first." if "namespaces" in str(error) else NO_PLATFORM) from None

    return await attempt()


async def _write_secrets(survey: Survey, change: Change, workspace: Json, deployment: Json | None) -> bool:
    """Tells whether a pod is left with a token that nobody knows."""
    cluster, plan, name = survey.cluster, change.plan, names.token_secret(change.plan.name)
    live = await survey.fresh(SECRET, plan.namespace, name)
    token = tokens.random_token_in(live) if live else None
    is_lost = live is None and deployment is not None and tokens.is_in_own_secret(workspace)
    if is_lost and (pod := rollout.ready_among(await power.pods_of(cluster, workspace))):
        with contextlib.suppress(NoAnswer):
            token, is_lost = await tokens.from_pod(cluster, pod), False
    if change.previous and plan.shuts_out(change.previous):
        token = None
    await cluster.apply(SECRET, tokens.token_secret(plan.metadata(name), given=plan.token, kept=token))
    if plan.env:
        await cluster.apply(SECRET, tokens.secret(plan.metadata(names.env_secret(plan.name)), plan.env))
    return is_lost


async def write(survey: Survey, change: Change) -> Written:
    cluster, plan, previous = survey.cluster, change.plan, change.previous
    rights = await survey.rights()
    await accounts.vet(survey, plan, must_exist=True)
    if plan.adopt and not previous:
        await custody.remove_operators_objects(survey, plan)
    deployment = await survey.fresh(DEPLOYMENT, plan.namespace, names.deployment(plan.name))
    workspace, is_new = await _write_workspace(survey, change, deployment)
    try:
        if deployment and deployment["spec"]["replicas"] and should_run(workspace):
            await _spare_busy_kernel(cluster, change, workspace, deployment)
        if plan.claim:
            await disk.attach(survey, plan, previous, owner(workspace))
        elif previous and previous.claim:
            await disk.leave_behind(cluster, previous)
        token_is_lost = await _write_secrets(survey, change, workspace, deployment)
        for obj in grants.objects(plan, rights, owner(workspace)):
            await cluster.apply(kind_of(obj), obj)
    except JupyterError:
        if is_new and not deployment and not previous:
            # Pulumi will not remember this Record, so nothing else would ever remove it.
            with contextlib.suppress(ClusterError):
                await delete(survey, plan)
        raise
    for kind, name in set(custody.own_objects(previous or plan)) - set(custody.own_objects(plan)):
        await cluster.delete(kind.path(plan.namespace, name))
    return await _apply_power(cluster, change, workspace, deployment, token_is_lost)


async def _spare_busy_kernel(cluster: Cluster, change: Change, workspace: Json, deployment: Json) -> None:
    if change.new_pod or change.plan.always_restart:
        spare = await _has_work_to_spare(cluster, change.plan, workspace)
        if spare != deployment["spec"].get("paused", False):
            await cluster.patch(DEPLOYMENT.of(deployment), {"spec": {"paused": spare or None}})


async def _apply_power(
    cluster: Cluster, change: Change, workspace: Json, deployment: Json | None, token_is_lost: bool
) -> Written:
    if deployment is None or (should_run(workspace) and change.new_pod and not deployment["spec"]["replicas"]):

        async def write_status(latest: Json) -> Json:
            return await status.write(cluster, latest, State(Phase.STARTING if should_run(latest) else Phase.STOPPED))

        return Written(await cluster.on_latest(WORKSPACE, workspace, write_status), deployment)
    if token_is_lost and should_run(workspace) and deployment["spec"]["replicas"]:
        return Written(await power.restart(cluster, workspace))
    return Written(await power.settle(cluster, workspace))


async def inspect(survey: Survey, plan: Plan) -> tuple[Json | None, bool]:
    """The Workspace object, and whether all that belongs to the Record is there."""
    expected = custody.own_objects(plan) + ([(CLAIM, names.claim(plan.name))] if plan.claim else [])
    workspace = await survey.cluster.find(WORKSPACE.of(plan.workspace))
    found = await asyncio.gather(*(survey.seen(kind, plan.namespace, name) for kind, name in expected))
    return workspace, workspace is not None and all(found)


async def delete(survey: Survey, plan: Plan) -> None:
    cluster = survey.cluster
    live = await cluster.find(WORKSPACE.of(plan.workspace))
    if live and annotations(live).get(names.MANAGED_BY) != plan.urn:
        return
    if live:
        survey.deleted[plan.urn] = live
    if plan.claim:
        await disk.leave_behind(cluster, plan)
    for kind, name in custody.own_objects(plan):
        await cluster.delete(kind.path(plan.namespace, name))
    await cluster.delete(WORKSPACE.of(plan.workspace))
