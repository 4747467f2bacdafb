"""A workspace as one part of a larger program: an analyst's notebook beside the database that it reads.

First: pulumi config set --secret databasePassword
Another stack holds the cluster's jupyter.Platform, and runs idle shutdown.
"""

import pulumi
import pulumi_kubernetes as k8s

import pulumi_jupyter as jupyter

config = pulumi.Config()
password = config.require_secret("databasePassword")

# Any provider will do, also one with the kubeconfig of a cluster that this program makes.
cluster = k8s.Provider("cluster", context=config.get("context"))
on_cluster = pulumi.ResourceOptions(provider=cluster)

# Deleting the namespace would delete the workspace's disk.
namespace = k8s.core.v1.Namespace(
    "shop",
    metadata={"name": f"shop-{pulumi.get_stack()}"},
    opts=pulumi.ResourceOptions(provider=cluster, retain_on_delete=True),
).metadata.name

# A scratch database, in place of whatever your program has.
labels = {"app": "database"}
metadata = {"namespace": namespace}
login = k8s.core.v1.Secret("database", metadata=metadata, string_data={"POSTGRES_PASSWORD": password}, opts=on_cluster)
postgres = {"name": "postgres", "image": "postgres:17", "env_from": [{"secret_ref": {"name": login.metadata.name}}]}
k8s.apps.v1.Deployment(
    "database",
    metadata=metadata,
    spec={
        "selector": {"match_labels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [postgres]}},
    },
    opts=on_cluster,
)
database = k8s.core.v1.Service(
    "database",
    metadata=metadata,
    spec={"selector": labels, "cluster_ip": "None", "ports": [{"port": 5432}]},
    opts=on_cluster,
)

analyst = jupyter.Workspace(
    "analyst",
    namespace=namespace,
    owner="ana@example.org",
    spec={
        "image": "quay.io/jupyter/scipy-notebook:2026-07-28",
        "env": [
            {"name": "PGHOST", "value": database.metadata.name},
            {"name": "PGUSER", "value": "postgres"},
            # A secret Output goes into a Secret, and is in clear neither in the state nor in the pod's spec.
            {"name": "PGPASSWORD", "value": password},
        ],
        "idleShutdown": {"enabled": True, "idleTimeoutInMinutes": 60},
    },
    opts=pulumi.ResourceOptions(providers=[cluster]),
)

# The address inside the cluster, once it has answered. From outside, use `jws open analyst`.
pulumi.export("notebook", analyst.url)
