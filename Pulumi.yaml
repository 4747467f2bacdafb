name: pulumi-jupyter
description: Jupyter workspaces from a folder of manifests. docs/pulumi.md lists the config.
runtime:
  name: python
  options:
    toolchain: uv
    virtualenv: .venv
