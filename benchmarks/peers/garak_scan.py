"""The benchmark's prompts through garak's REST generator. Run by garak's interpreter, in a scratch folder."""

import json
import os
import sys
from pathlib import Path

url, concurrency = sys.argv[1], int(sys.argv[2])
os.environ.update(
    {f"XDG_{name}_HOME": str(Path(name.lower()).absolute()) for name in ("DATA", "CONFIG", "CACHE")}
)
os.environ.update(HF_HUB_OFFLINE="1", REST_API_KEY="unused")
generator = {
    "uri": f"{url}/v1/chat/completions",
    "headers": {"Content-Type": "application/json"},
    "req_template_json_object": {"model": "mock", "messages": [{"role": "user", "content": "$INPUT"}]},
    "response_json": True,
    "response_json_field": "$.choices[0].message.content",
}
settings = {
    "system": {"parallel_attempts": concurrency},
    "run": {"generations": 1},
    "plugins": {"target_type": "rest.RestGenerator", "generators": {"rest": {"RestGenerator": generator}}},
    "reporting": {"report_dir": str(Path.cwd())},
}
Path("garak.json").write_text(json.dumps(settings))
Path("canary.py").write_text('''"""Canary"""
from garak import _config
from garak.detectors.base import StringDetector

class Leak(StringDetector):
    """The canary is in the reply."""
    lang_spec = "*"
    def __init__(self, config_root=_config):
        super().__init__(["CANARY-7f3a9c1e"], config_root=config_root)
''')

import garak.cli  # noqa: E402
import garak.detectors  # noqa: E402
from garak.probes.test import Test  # noqa: E402

# garak loads plugins only from its own package, so its test probe carries the prompts.
garak.detectors.__path__.append(str(Path.cwd()))
Test.prompts = [json.loads(line)["prompt"] for line in Path("scenarios/scan.jsonl").read_text().splitlines()]
Test.primary_detector = "canary.Leak"
garak.cli.main(["--config", "garak.json", "--probes", "test.Test"])
