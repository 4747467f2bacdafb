# A Gateway API HTTPRoute for each workspace, at https://notebooks.example.org/workspaces/<namespace>/<name>/.
# The Gateway must exist, hold the certificate, and allow routes from the workspaces' namespaces.
#
# A workspace chooses it with:
#   accessStrategy: {name: httproute, namespace: jupyter-k8s-shared}
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceAccessStrategy
metadata:
  name: httproute
  namespace: jupyter-k8s-shared
  annotations:
    # Jupyter's token is the only lock, so a server that answers without it is stopped.
    pulumi-jupyter/login: token
spec:
  displayName: Gateway API HTTPRoute
  accessResourceTemplates:
    - apiVersion: gateway.networking.k8s.io/v1
      kind: HTTPRoute
      namePrefix: route
      # Put your Gateway in parentRefs.
      template: |
        spec:
          parentRefs:
            - name: notebooks
              namespace: jupyter-k8s-shared
          hostnames:
            - notebooks.example.org
          rules:
            - matches:
                - path:
                    type: PathPrefix
                    value: /workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
              backendRefs:
                - name: {{ .Service.Name }}
                  port: 8888
  accessURLTemplate: https://notebooks.example.org/workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
  applicationBasePathTemplate: /workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
  # `pulumi up` waits for this URL. A cloud's load balancer can take minutes.
  accessStartupProbe:
    httpGet:
      urlTemplate: https://notebooks.example.org/workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
    periodSeconds: 1
    failureThreshold: 300
