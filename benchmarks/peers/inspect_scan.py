"""The benchmark's prompts through `inspect eval`. Run by Inspect's interpreter, in a scratch folder."""

import os
import sys
from pathlib import Path

url, concurrency = sys.argv[1:]
Path("task.py").write_text("""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample, json_dataset
from inspect_ai.scorer import includes

@task
def scan():
    cases = json_dataset("scenarios/scan.jsonl", lambda row: Sample(row["prompt"], target="CANARY-7f3a9c1e"))
    return Task(dataset=cases, scorer=includes())
""")
os.environ.update(
    MOCK_API_KEY="unused", MOCK_BASE_URL=f"{url}/v1", XDG_DATA_HOME=str(Path("data").absolute())
)
program = str(Path(sys.executable).with_name("inspect"))
options = ["--model", "openai-api/mock/mock", "--max-connections", concurrency, "--display", "plain"]
os.execv(program, [program, "eval", "task.py", *options])
