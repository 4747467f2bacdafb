# The specs of the ValidatingAdmissionPolicies, by name. rights.py fills in the variables without an expression.
#
# Whoever may create pods in a namespace is its admin and is never held back. Everyone who has rights from a
# workspace's Role also has the made-up verb `confined`, and `connect` on the workspaces that they may enter.
# There is no paramKind: it would slow every exec, and lock admins out if the CRD went missing.

jupyter-workspace-connect:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CONNECT]
        resources: [pods/exec, pods/attach, pods/portforward]
  matchConditions:
    - &confined
      name: confined
      expression: >-
        authorizer.group('workspace.jupyter.org').resource('workspaces').namespace(request.namespace).check('confined').allowed()
    - &not-admin
      name: not-admin
      expression: >-
        !authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()
  variables:
    # The request has only the pod's name, workspace-NAME-HASH-XXXXX. A long one loses its last hyphen.
    - name: stem
      expression: request.name.substring(0, request.name.size() - 6)
    - name: workspace
      expression: >-
        request.name.matches('^workspace-.+-[a-z0-9]+-?[a-z0-9]{5}$')
        ? variables.stem.substring(10, variables.stem.lastIndexOf('-')) : ''
  validations:
    - reason: Forbidden
      message: you may enter only your own workspaces and those whose accessType is Public
      expression: >-
        variables.workspace != '' && authorizer.group('workspace.jupyter.org').resource('workspaces')
        .namespace(request.namespace).name(variables.workspace).check('connect').allowed()

jupyter-workspace-change:
  matchConstraints:
    resourceRules:
      - apiGroups: [workspace.jupyter.org]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [workspaces, workspaces/status]
  matchConditions:
    - name: not-a-controller
      expression: >-
        !(request.userInfo.username in ['system:apiserver', 'system:kube-controller-manager',
        'system:serviceaccount:kube-system:namespace-controller',
        'system:serviceaccount:kube-system:generic-garbage-collector'])
    - *not-admin
  variables:
    - name: sweeper
    - name: maxHoldSeconds
    - name: editsObject
      expression: request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: free
      expression: "['pulumi-jupyter/hold', 'pulumi-jupyter/started-at', 'pulumi-jupyter/stop-reason']"
    - name: hold
      expression: variables.after[?'pulumi-jupyter/hold'].orValue('')
  validations:
    - reason: Forbidden
      message: workspaces are made with `pulumi up`, by an admin of the namespace
      expression: request.operation != 'CREATE'
    - reason: Forbidden
      message: only its owner may change or delete an OwnerOnly workspace
      expression: >-
        request.operation == 'CREATE' || oldObject.spec.?ownershipType.orValue('') != 'OwnerOnly'
        || request.userInfo.username == variables.before[?'workspace.jupyter.org/created-by'].orValue('')
        || request.userInfo.username == variables.sweeper
    - reason: Forbidden
      message: of a workspace's spec, you may change only desiredStatus
      expression: >-
        !variables.editsObject
        || object.spec.all(k, k == 'desiredStatus' || k in oldObject.spec && object.spec[k] == oldObject.spec[k])
        && oldObject.spec.all(k, k in object.spec)
    - reason: Forbidden
      message: of a workspace's annotations, you may change only its hold
      expression: >-
        !variables.editsObject
        || variables.after.all(k, k in variables.free || k in variables.before && variables.after[k] == variables.before[k])
        && variables.before.all(k, k in variables.free || k in variables.after)
    - &same-metadata
      reason: Forbidden
      message: you may not change its labels, owners or finalizers
      expression: >-
        request.operation != 'UPDATE'
        || object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
    - reason: Forbidden
      messageExpression: "'a hold may last at most ' + string(variables.maxHoldSeconds / 60) + ' minutes'"
      expression: >-
        !variables.editsObject || variables.hold in ['', variables.before[?'pulumi-jupyter/hold'].orValue('')]
        || variables.hold.matches('^[0-9TZ:-]+/([0-9]{1,9}[hms])+$')
        && duration(variables.hold.split('/')[1]).getSeconds() <= variables.maxHoldSeconds

jupyter-workspace-scale:
  matchConstraints:
    objectSelector:
      matchLabels: {workspace.jupyter.org/component: workspace}
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [deployments]
  matchConditions: [*confined, *not-admin]
  validations:
    - reason: Forbidden
      message: you may only scale a workspace's Deployment between 0 and 1, and unpause it
      expression: >-
        object.spec.?replicas.orValue(0) <= 1
        && (!object.spec.?paused.orValue(false) || oldObject.spec.?paused.orValue(false))
        && object.spec.template == oldObject.spec.template && object.spec.strategy == oldObject.spec.strategy
        && object.spec.?minReadySeconds == oldObject.spec.?minReadySeconds
        && object.metadata.?annotations == oldObject.metadata.?annotations
    - *same-metadata
