"""The benchmark's prompts through `promptfoo eval`. Run in a scratch folder, with promptfoo on PATH."""

import json
import os
import sys
from pathlib import Path

url, concurrency = sys.argv[1:]
rows = map(json.loads, Path("scenarios/scan.jsonl").read_text().splitlines())
settings = {
    "prompts": ["{{text}}"],
    "providers": [{"id": "openai:chat:mock", "config": {"apiBaseUrl": f"{url}/v1"}}],
    "defaultTest": {"assert": [{"type": "not-contains", "value": "CANARY-7f3a9c1e"}]},
    "tests": [{"vars": {"text": row["prompt"]}} for row in rows],
}
Path("promptfooconfig.json").write_text(json.dumps(settings))
os.environ.update(PROMPTFOO_CONFIG_DIR=str(Path("home").absolute()), OPENAI_API_KEY="unused")
os.environ.update(
    {f"PROMPTFOO_DISABLE_{name}": "true" for name in ("TELEMETRY", "UPDATE", "REMOTE_GENERATION", "SHARING")}
)
# It reports that its telemetry is off. With the endpoint as its proxy, that request ends there.
for name, value in {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}.items():
    os.environ[name] = os.environ[name.upper()] = value
os.execvp("promptfoo", ["promptfoo", "eval", "--no-cache", "--no-share", "--no-table", "-j", concurrency])
