# VS Code in the browser. Its password is the workspace's token: what follows `token=` in `jws open --print ana-code`.
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceTemplate
metadata:
  name: code-server
spec:
  displayName: VS Code
  defaultImage: codercom/code-server:4.109.2
  # The image's own command, on port 8888 instead of 8080.
  defaultContainerConfig:
    command: [/usr/bin/entrypoint.sh, --bind-addr, "0.0.0.0:8888", "."]
  baseEnv:
    - {name: PASSWORD, value: $(JUPYTER_TOKEN)}
  primaryStorage: {defaultMountPath: /home/coder}
  defaultAccessStrategy: {name: host-each}
  # An open tab counts as use, and a job that runs with every tab closed does not.
  defaultIdleShutdown:
    enabled: true
    idleTimeoutInMinutes: 60
    detection:
      httpGet:
        path: /healthz
        port: 8888
        lastActivityTimestamp: {responseBodyPath: lastHeartbeat, format: unix}
---
apiVersion: workspace.jupyter.org/v1alpha1
kind: Workspace
metadata:
  name: ana-code
  annotations:
    pulumi-jupyter/owner: ana@example.org
spec:
  templateRef: {name: code-server}
