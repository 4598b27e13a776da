"""A perf map names generated code. It is the target's own file, in the target's own /tmp."""
import pytest

from harness import functions, needs_root

pytestmark = needs_root

# The program is open before its folder is covered.
IN_OWN_TMP = ["unshare", "--mount", "sh", "-c",
              'exec 3<"$1" && mount -t tmpfs none /tmp && exec /proc/self/fd/3 "$2"', "-"]


@pytest.mark.parametrize("owner, is_used", [(0, True), (65534, False)])
def test_only_the_targets_own_map_is_used(lab, build, owner, is_used):
    target = lab.start(*IN_OWN_TMP, build("generated_code.c"), owner)
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds)
    stack = functions(outcome.finding["threads"][0]["stack"])
    assert "main" in stack
    assert ("JS:*handler app.js:7" in stack) == is_used
    assert any("has another owner" in note for note in outcome.report["notes"]) != is_used
