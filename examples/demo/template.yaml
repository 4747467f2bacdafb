# Defaults and limits for the demo's workspaces.
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceTemplate
metadata:
  name: standard
  namespace: demo
  labels:
    workspace.jupyter.org/default-template: "true"
spec:
  displayName: Standard
  # The sandbox's own JupyterLab.
  defaultImage: lab.invalid/jupyterlab:1
  allowedImages: [lab.invalid/jupyterlab:1, lab.invalid/jupyterlab:2]
  primaryStorage: {defaultSize: 1Gi, maxSize: 5Gi}
  defaultAccessStrategy: {name: ingress}
  # Short, so that you can watch `jws reconcile` stop one.
  defaultIdleShutdown: {enabled: true, idleTimeoutInMinutes: 5}
