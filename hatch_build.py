"""Makes an editable install see the top-level folders as sub-packages of `pulumi_jupyter`."""

import shutil
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EditableLinks(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        package = Path(self.root, ".editable/pulumi_jupyter")
        shutil.rmtree(package, ignore_errors=True)
        package.mkdir(parents=True)
        for name in self.build_config.target_config["only-include"]:
            (package / name).symlink_to(Path(self.root, name))
