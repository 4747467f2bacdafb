# What everyone gets, and how far they may go. Nothing is exposed: people come in with `jws open NAME`.
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceTemplate
metadata:
  name: data-science
  labels:
    workspace.jupyter.org/default-template: "true"
spec:
  displayName: Data science
  defaultImage: quay.io/jupyter/scipy-notebook:2026-07-28
  allowedImages:
    - quay.io/jupyter/scipy-notebook:2026-07-28
    - quay.io/jupyter/r-notebook:2026-07-28
  defaultResources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 4Gi}
  resourceBounds:
    resources:
      cpu: {min: 100m, max: "8"}
      memory: {min: 512Mi, max: 32Gi}
  primaryStorage: {defaultSize: 20Gi, maxSize: 200Gi}
  defaultIdleShutdown: {enabled: true, idleTimeoutInMinutes: 120}
  # For URLs, copy a file from ../strategies and name it here.
  # defaultAccessStrategy: {name: ingress, namespace: jupyter-k8s-shared}
