# code-server serves only at the root of a host. This needs wildcard DNS, and its certificate in the Secret below.
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceAccessStrategy
metadata:
  name: host-each
spec:
  displayName: A host each
  accessResourceTemplates:
    - apiVersion: networking.k8s.io/v1
      kind: Ingress
      namePrefix: route
      template: |
        spec:
          tls:
            - secretName: wildcard-tls
              hosts: ["{{ .Workspace.Name }}.code.example.org"]
          rules:
            - host: "{{ .Workspace.Name }}.code.example.org"
              http:
                paths:
                  - path: /
                    pathType: Prefix
                    backend:
                      service:
                        name: {{ .Service.Name }}
                        port: {number: 8888}
  accessURLTemplate: https://{{ .Workspace.Name }}.code.example.org/
  accessStartupProbe:
    httpGet:
      # Any other path would count as use.
      urlTemplate: https://{{ .Workspace.Name }}.code.example.org/healthz
    periodSeconds: 1
    failureThreshold: 300
