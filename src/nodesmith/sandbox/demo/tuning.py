"""The demo's part on tuning."""

from nodesmith.kube.core import Node, Pod
from nodesmith.kube.meta import Key
from nodesmith.sandbox.demo.stage import Stage
from nodesmith.tuning.api import DEFAULT_NAMESPACE, SELECTED_BY_ANNOTATION, Profile
from nodesmith.tuning.language import parse_profile
from nodesmith.tuning.profiles import Progress, progress_of

DATABASE_LABEL = {"example.com/workload": "database"}


async def show_tuning(stage: Stage) -> None:
    client, narrator = stage.sandbox.client, stage.narrator
    async with stage.view.watch(Profile):
        narrator.step("Applying examples/, and starting a search pod on node-3")
        await stage.apply_examples("tuning-*.yaml")
        search = {
            "metadata": {
                "name": "search",
                "namespace": "default",
                "labels": {"example.com/search-engine": ""},
            },
            "spec": {"nodeName": "node-3", "containers": [{"name": "search", "image": "search"}]},
        }
        await client.create(Pod, search)
        await _until_applied(stage, {"node-1": "database", "node-2": "edge", "node-3": "search"})
        narrator.step("Each node has its profile, and says why")
        _show_nodes(stage)

        narrator.step("Labelling node-3 as a database node: priority 10 beats 25")
        await client.patch(Node, Key("node-3"), {"metadata": {"labels": DATABASE_LABEL}})
        await _until_applied(stage, {"node-3": "database"})
        _show_nodes(stage)


async def _until_applied(stage: Stage, expected: dict[str, str]) -> None:
    def is_applied(node: str) -> bool:
        profile = stage.view.get(Profile, node, DEFAULT_NAMESPACE)
        return bool(
            profile
            and progress_of(profile) is Progress.APPLIED
            and profile.status
            and profile.status.tuned_profile == expected[node]
        )

    await stage.until("the profiles are applied", lambda: all(map(is_applied, expected)))


def _show_nodes(stage: Stage) -> None:
    rows = [_describe(stage, name) for name in sorted(stage.sandbox.nodes)]
    stage.narrator.table(("NODE", "PROFILE", "WHY", "READ FROM THE HOST"), rows)


def _describe(stage: Stage, node: str) -> tuple[str, ...]:
    profile = stage.view.get(Profile, node, DEFAULT_NAMESPACE)
    if not (profile and profile.spec):
        return (node, "-", "No Tuned selects it, so it is left untouched", "")
    name = profile.spec.config.tuned_profile
    text = next(found.data for found in profile.spec.profile if found.name == name)
    key = next(iter(parse_profile(text)["sysctl"].options))
    value = (stage.sandbox.nodes[node].host / "proc/sys" / key.replace(".", "/")).read_text()
    why = profile.metadata.annotations[SELECTED_BY_ANNOTATION]
    return (node, name, why, f"{key}={value.strip()}")
