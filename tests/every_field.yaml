# Uses every field of the three kinds. It is meant to be accepted, not to run.
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceAccessStrategy
metadata:
  name: routes
  annotations:
    pulumi-jupyter/login: token
spec:
  displayName: Routes
  accessResourceTemplates:
    - kind: ConfigMap
      apiVersion: v1
      namePrefix: route
      template: |
        data:
          service: "{{ .Service.Name }}"
  accessURLTemplate: https://notebooks.example.org/{{ .Workspace.Name }}/
  applicationBasePathTemplate: /{{ .Workspace.Name }}/
  deploymentModifications:
    podModifications:
      additionalContainers:
        - name: proxy
          image: example.org/proxy:1
          ports: [{containerPort: 8080, name: proxy}]
      initContainers:
        - {name: certificates, image: "example.org/certificates:1"}
      volumes:
        - {name: certificates, emptyDir: {sizeLimit: 1Mi}}
      primaryContainerModifications:
        volumeMounts:
          - {name: certificates, mountPath: /etc/certificates, readOnly: true}
        mergeEnv:
          - {name: WORKSPACE, valueTemplate: "{{ .Workspace.Name }}"}
  accessStartupProbe:
    httpGet:
      urlTemplate: https://notebooks.example.org/{{ .Workspace.Name }}/api
      additionalSuccessStatusCodes: [401]
    initialDelaySeconds: 1
    periodSeconds: 3
    timeoutSeconds: 4
    failureThreshold: 10
  bearerAuthURLTemplate: https://notebooks.example.org/{{ .Workspace.Name }}/bearer-auth
  createConnectionHandler: cloud:connect
  createConnectionHandlerMap: {editor-remote: "cloud:connect"}
  createConnectionContext: {region: north}
  podEventsHandler: cloud:register
  podEventsContext: {region: north}
---
apiVersion: workspace.jupyter.org/v1alpha1
kind: WorkspaceTemplate
metadata:
  name: research
spec:
  displayName: Research
  description: For the research team.
  defaultImage: example.org/lab:1
  allowedImages: ["example.org/lab:1", "example.org/lab:2"]
  allowCustomImages: false
  defaultResources:
    requests: {cpu: 250m}
  resourceBounds:
    resources:
      cpu: {min: 100m, max: 4}
  primaryStorage:
    defaultSize: 5Gi
    defaultMountPath: /home/lab
    defaultStorageClassName: standard
    minSize: 1Gi
    maxSize: 100Gi
  defaultVolumes:
    - {name: course, persistentVolumeClaimName: course, mountPath: /course}
  allowSecondaryStorages: true
  defaultInitContainers:
    - {name: welcome, image: "example.org/welcome:1"}
  allowCustomInitContainers: true
  baseEnv:
    - {name: TZ, value: UTC}
  envRequirements:
    - {name: PROJECT, required: true, regex: "^[a-z]+$"}
  baseLabels:
    - {key: tier, value: research}
  labelRequirements:
    - {key: team, required: true, regex: "^(ml|bio)$"}
  defaultOwnershipType: Public
  defaultAccessType: Public
  defaultIdleShutdown: {enabled: true, idleTimeoutInMinutes: 60}
  idleShutdownOverrides: {allow: true, minIdleTimeoutInMinutes: 15, maxIdleTimeoutInMinutes: 480}
  defaultAccessStrategy: {name: routes}
  appType: jupyterlab
  defaultContainerConfig: {args: [start-notebook.py]}
  defaultNodeSelector: {pool: notebooks}
  defaultAffinity: {}
  defaultTolerations:
    - {key: notebooks, operator: Exists}
  defaultLifecycle:
    preStop: {exec: {command: [sync]}}
  defaultReadinessProbe:
    tcpSocket: {port: 8888}
  defaultPodSecurityContext: {fsGroup: 100}
  defaultContainerSecurityContext: {runAsUser: 1000}
---
apiVersion: workspace.jupyter.org/v1alpha1
kind: Workspace
metadata:
  name: every-field
  namespace: default
  labels:
    team: ml
  annotations:
    pulumi-jupyter/owner: ana@example.org
    pulumi-jupyter/ephemeral: "false"
    pulumi-jupyter/start-timeout: 20m
    pulumi-jupyter/busy-cap: 2d
    pulumi-jupyter/idle-signal: kernels
    pulumi-jupyter/hold: 2030-01-31T09:00:00Z/8h
spec:
  displayName: "Ana's lab: everything"
  image: example.org/lab:2
  desiredStatus: Stopped
  ownershipType: OwnerOnly
  accessType: Public
  resources:
    requests: {cpu: 0.5, memory: 1Gi, ephemeral-storage: 1G}
    limits: {cpu: 2, memory: 2048Mi, nvidia.com/gpu: 1}
  storage: {size: 20Gi, mountPath: /home/ana, storageClassName: standard}
  volumes:
    - {name: data, persistentVolumeClaimName: team-data, mountPath: /data}
  containerConfig:
    command: [start.sh]
    args: [jupyter, lab]
  env:
    - {name: PROJECT, value: proteins}
    - name: PASSWORD
      valueFrom:
        secretKeyRef: {name: database, key: password, optional: true}
    - name: MEMORY
      valueFrom:
        resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
  nodeSelector: {pool: gpu}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: zone, operator: In, values: [north]}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 10
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {app: jupyter}}
  tolerations:
    - {key: gpu, operator: Equal, value: "true", effect: NoExecute, tolerationSeconds: 60}
  lifecycle:
    postStart: {exec: {command: [touch, /tmp/started]}}
    preStop: {httpGet: {path: /api, port: http}}
  readinessProbe:
    httpGet: {path: /every-field/api, port: 8888, scheme: HTTP}
    periodSeconds: 5
  accessStrategy: {name: routes, namespace: default}
  templateRef: {name: research, namespace: default}
  idleShutdown:
    enabled: true
    idleTimeoutInMinutes: 30
    detection:
      httpGet:
        path: /api/status
        port: 8888
        scheme: HTTP
        host: localhost
        httpHeaders: [{name: Accept, value: application/json}]
        transport: network
        lastActivityTimestamp: {responseBodyPath: last_activity, format: RFC3339}
  appType: jupyterlab
  serviceAccountName: default
  podSecurityContext:
    fsGroup: 100
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containerSecurityContext:
    runAsUser: 1000
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
  initContainers:
    - name: clone
      image: example.org/git:1
      args: [clone, "https://example.org/course.git", /home/course]
      volumeMounts: [{name: workspace-storage, mountPath: /home}]
status:
  deploymentName: workspace-every-field
  serviceName: workspace-every-field-service
  accessURL: https://notebooks.example.org/every-field/
  applicationBasePath: /every-field/
  accessResourceSelector: workspace.jupyter.org/workspace-name=every-field
  accessResources:
    - {kind: ConfigMap, apiVersion: v1, name: route-every-field, namespace: default}
  observedAccessStrategyVersion: routes.1
  accessStartupProbeSucceeded: false
  accessStartupProbeFailures: 2
  earliestNextProbeTime: 2030-01-31T09:00:00Z
  conditions:
    - type: Available
      status: "False"
      reason: AccessNotReady
      message: The route answers 404.
      lastTransitionTime: 2030-01-31T09:00:00Z
      observedGeneration: 1
