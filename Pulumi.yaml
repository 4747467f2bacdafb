name: pulumi-jupyter
description: Jupyter workspaces from a folder of manifests. docs/pulumi.md lists the config.
runtime:
  name: python
  options:
    toolchain: uv
    virtualenv: .venv
config:
  # The provider's default of 50 requests a second would be the limit for a large fleet.
  kubernetes:kubeClientSettings:
    value: {qps: 500, burst: 1000}
