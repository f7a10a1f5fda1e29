"""The built-in CEL profile on many pods, through the scanner's own worker."""

import asyncio
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchmarks.population import running_pod
from benchmarks.report import Figure, peak_memory_mib
from nodesmith.compliance.cel.builtin import built_in_content
from nodesmith.compliance.cel.engine import Engine, Question, Source


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def measure(pods: int) -> list[Figure]:
    content = built_in_content()
    values = {variable.id: variable.value for variable in content.variables}
    rules = [rule for rule in content.rules if [each.name for each in rule.inputs] == ["allPods"]]
    lines = [msgspec.json.encode(running_pod(number)) + b"\n" for number in range(pods)]
    started = time.process_time()
    for line in lines:
        msgspec.json.decode(line)
    decoding = time.process_time() - started
    before = _children_seconds()
    with TemporaryDirectory() as folder:
        path = Path(folder, "pods")
        await asyncio.to_thread(path.write_bytes, b"".join(lines))
        inputs = {"allPods": Source(str(path))}
        async with Engine() as engine:
            for rule in rules:
                answer = await engine.ask(Question(rule.expression, inputs, values))
                if not answer.holds:
                    answer = await engine.ask(Question(rule.offenders, inputs, values, lists=True))
                assert not answer.error, answer.error
            memory = peak_memory_mib(engine.pid)
    seconds = _children_seconds() - before
    return [
        Figure(f"Processor time, {len(rules)} pod rules", seconds, "s", decoding, "decoding once"),
        Figure("The worker's peak memory", memory, "MiB"),
    ]
