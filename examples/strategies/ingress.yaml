# A standard Ingress for each workspace, at https://notebooks.example.org/workspaces/<namespace>/<name>/.
# In Python, jupyter.ingress("https://notebooks.example.org") gives the same strategy.
#
# A workspace chooses it with:
#   accessStrategy: {name: ingress, namespace: jupyter-k8s-shared}
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceAccessStrategy
metadata:
  name: ingress
  namespace: jupyter-k8s-shared
  annotations:
    # Jupyter's token is the only lock, so a server that answers without it is stopped.
    pulumi-jupyter/login: token
spec:
  displayName: Ingress
  accessResourceTemplates:
    - apiVersion: networking.k8s.io/v1
      kind: Ingress
      namePrefix: route
      # Add ingressClassName and tls under spec if the cluster has no default for them.
      # Keep the path's last slash: without it, some controllers send /ana-ml to /ana.
      template: |
        spec:
          rules:
            - host: notebooks.example.org
              http:
                paths:
                  - path: /workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
                    pathType: Prefix
                    backend:
                      service:
                        name: {{ .Service.Name }}
                        port:
                          number: 8888
  accessURLTemplate: https://notebooks.example.org/workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
  applicationBasePathTemplate: /workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
  # `pulumi up` waits for this URL. A cloud's load balancer can take minutes.
  accessStartupProbe:
    httpGet:
      urlTemplate: https://notebooks.example.org/workspaces/{{ .Workspace.Namespace }}/{{ .Workspace.Name }}/
    periodSeconds: 1
    failureThreshold: 300
