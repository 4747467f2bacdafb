import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from pulumi_jupyter.crds import names
from pulumi_jupyter.crds.settings import Settings, duration


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("2d", 172800), ("0s", 0)])
def test_durations(text, seconds):
    assert duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "8", "1.5h", "-1h", "30m1h", "8H", "9" * 30 + "d"])
def test_a_bad_duration_says_what_is_accepted(text):
    with pytest.raises(ValueError, match="90s, 30m, 8h"):
        duration(text)


def test_every_setting_is_read():
    annotations = {
        names.OWNER: "ana",
        names.EPHEMERAL: "true",
        names.START_TIMEOUT: "1m",
        names.BUSY_CAP: "2h",
        names.IDLE_SIGNAL: "kernels",
        names.HOLD: "2030-01-31T10:00:00+01:00/8h",
    }
    hold = (datetime(2030, 1, 31, 9, tzinfo=UTC), timedelta(hours=8))
    assert Settings.of(annotations) == Settings("ana", True, timedelta(minutes=1), timedelta(hours=2), "kernels", hold)


@pytest.mark.parametrize(
    "hold", ["", "8h", "2030-01-31T09:00:00/8h", "2030-01-31T09:00:00Z", "9999-12-31T23:00:00Z/2h"]
)
def test_an_unreadable_hold_on_a_live_object_is_none(hold):
    assert Settings.of({names.HOLD: hold}) == Settings()


def test_settings_and_the_command_line_load_without_pydantic():
    code = "import sys, pulumi_jupyter.crds.settings, pulumi_jupyter.cli.offline; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
