"""`jws` on one workspace, and offline."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.deploy import ours
from benchmarks.measure import cost, fresh_stack, pulumi, row, under, within
from tests.cluster.harness import API_VERSION, JWS, TINY, strategy, workspace


def one_workspace() -> Iterator[str]:
    """A pod's start varies by a second or two, so these are medians of seven."""
    with ours(1) as stack:
        stack.up()
        where, urls = ["-n", stack.namespace], [stack.url("w0")]
        starts = {
            "jws": [JWS, "start", "w0"],
            "kubectl": ["kubectl", "scale", "deployment/workspace-w0", "--replicas=1"],
        }
        took: dict[str, list[float]] = {"jws": [], "kubectl": [], "stop": []}
        for who in ["kubectl", "jws"] * 7:
            took["stop"].append(cost([JWS, "stop", "w0", *where]).seconds)
            time.sleep(1)
            took[who].append(cost([*starts[who], *where], urls=urls).seconds)
        jws, kubectl, stop = map(statistics.median, took.values())
        yield row(
            "`jws start`",
            jws,
            f"`kubectl scale` {kubectl:.1f} s",
            f"{jws - kubectl:+.1f} s",
            "at most +1 s",
            jws - kubectl <= 1,
        )
        yield row("`jws stop`", stop)
        for command in ["ls", "open --print w0", "hold w0 1h", "disks", "reconcile"]:
            yield row(f"`jws {command}`, 1", cost([JWS, *command.split(), *where]).seconds)
        with fresh_stack(reconcile=True, namespaces=[stack.namespace]) as reconciler:
            yield row("`up` of the reconcile stack, 1", pulumi(reconciler, "up").seconds)


def offline() -> Iterator[str]:
    limits = {"resources": {"cpu": {"min": "1m", "max": "4"}}}
    spec = {
        "displayName": "Base",
        "defaultImage": TINY,
        "resourceBounds": limits,
        "baseEnv": [{"name": "TZ", "value": "UTC"}],
    }
    template = {"apiVersion": API_VERSION, "kind": "WorkspaceTemplate", "metadata": {"name": "base"}, "spec": spec}
    with tempfile.TemporaryDirectory() as folder:
        files = {count: Path(folder, f"{count}.yaml") for count in (1, 1000, 10000)}
        for count, file in files.items():
            many = [
                workspace(f"w{each}", displayName=f"No. {each}", templateRef={"name": "base"}) for each in range(count)
            ]
            file.write_text(yaml.dump_all([template, strategy(), *many], Dumper=yaml.CSafeDumper))
        cost([JWS, "validate", files[1]])  # writes the bytecode
        took = {count: cost([JWS, "validate", file]).seconds for count, file in files.items()}
        yield under("`jws validate`, 1", took[1], 0.4)
        yield under("`jws validate`, 1,000", took[1000], 2)
        yield within("`jws validate`, 10,000", took[10000], "1,000:", took[1000], 10)
        for count in (1, 1000):
            yield row(f"`jws render`, {count:,}", cost([JWS, "render", files[count]]).seconds)
        yield row("`jws schema`", cost([JWS, "schema"]).seconds)
        yield row("`jws init`", cost([JWS, "init", Path(folder, "project")]).seconds)
