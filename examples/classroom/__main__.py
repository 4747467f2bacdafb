"""A workspace for each student in roster.csv, at a host of their own. A student who is dropped keeps their disk.

The links to hand out:  jws open --print -n stats -l class=stats
Before each class:      jws start -n stats -l class=stats
"""

import csv
import re
from pathlib import Path

import pulumi
import pulumi_kubernetes as k8s

import pulumi_jupyter as jupyter

CLASS = "stats"


def read_roster(file: Path) -> dict[str, dict[str, str]]:
    """The rows by workspace name. That comes from the address, so correcting a student's name keeps their files."""
    # Spreadsheets add a byte-order mark or save in Windows' encoding, and in many countries use semicolons.
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        lines = file.read_text(encoding="cp1252", errors="replace").splitlines(keepends=True)
    reader = csv.DictReader(lines, delimiter=";" if lines and ";" in lines[0] else ",", restval="")
    reader.fieldnames = [title.strip().lower() for title in reader.fieldnames or []]
    if not {"name", "email"} <= set(reader.fieldnames):
        raise pulumi.RunError(f"{file} needs the columns Name and Email.")
    students = {}
    for row in reader:
        student = {"name": row["name"].strip(), "email": row["email"].strip().lower()}
        if not any(student.values()):
            continue
        name = "-".join(re.findall(r"[a-z0-9]+", student["email"].rpartition("@")[0]))
        if not name or name in students:
            raise pulumi.RunError(f"{file}:{reader.line_num}: the address is missing, or starts like an earlier one.")
        students[name] = student
    return students


def deploy(students: dict[str, dict[str, str]]) -> None:
    # Leave this out if another stack holds the cluster's Platform.
    platform = jupyter.Platform("jupyter", sweeper=pulumi.Config().get("sweeper", ""))
    # Deleting the namespace would delete the disks in it.
    namespace = k8s.core.v1.Namespace(
        CLASS, metadata={"name": CLASS}, opts=pulumi.ResourceOptions(retain_on_delete=True)
    )
    # On a shared host, one student's page could act on another's. This needs wildcard DNS and a certificate.
    hosts = jupyter.ingress("https://{name}.{namespace}.example.org", tls_secret="wildcard-tls")
    for name, student in students.items():
        jupyter.Workspace(
            name,
            namespace=CLASS,
            owner=student["email"],
            labels={"class": CLASS},
            spec={
                "displayName": student["name"],
                "image": "quay.io/jupyter/scipy-notebook:2026-07-28",
                "desiredStatus": "Stopped",
                "resources": {"requests": {"cpu": "250m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}},
                "storage": {"size": "5Gi"},
                "idleShutdown": {"enabled": True, "idleTimeoutInMinutes": 60},
            },
            access_strategy=hosts,
            opts=pulumi.ResourceOptions(depends_on=[platform, namespace]),
        )


# The scheduled workflow runs this program too.
if pulumi.Config().get_bool("reconcile"):
    jupyter.IdleShutdown("idle", namespaces=[CLASS])
else:
    deploy(read_roster(Path("roster.csv")))
