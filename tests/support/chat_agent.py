"""A chat agent's traces, one for each turn, billed by a provider that caches prefixes.

The provider knows what each part really cost, and its tokenizer is not the one that Loopsight
weighs text with.
"""

import json
import random
import re
from collections import Counter
from functools import cache

from tests.support.traces import Trace, answered, asked, said

# Dollars per million tokens: input, cache read, cache write, output.
RATES = {"claude-sonnet-4-5": (3, 0.3, 3.75, 15), "gpt-4.1": (2, 0.5, 2, 8)}
TOOLS = ("find_trip", "list_seats", "get_fare", "get_history")
WORDS = "a the we you train ticket platform journey departure connection reserve late".split()  # noqa: SIM905


@cache
def tokens_in(text):
    return len(re.findall(r"\s?[a-z]{1,9}|\d{1,2}|\S{1,2}", text)) + 3


def prose(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


class ChatAgent:
    """Flaws: clock, clock_per_turn, shuffled, pauses, no_cache, spare_tools and long_result."""

    def __init__(
        self, *flaws, model="claude-sonnet-4-5", seed=0, sessions=4, version="1", first_trace=None
    ):
        self.flaws, self.model, self.version = set(flaws), model, version
        self._first_trace = first_trace or 1000 * int(version)
        self.parts, self.traces = Counter(), []
        self._rng, self._shuffler = random.Random(seed), random.Random(seed)
        self._cached_until, self._ms = {}, 0
        self._system = prose(self._rng, 1500)
        names = [*TOOLS, *(f"admin_{n}" for n in range(10 * ("spare_tools" in flaws)))]
        self._tools = [{"name": n, "description": prose(random.Random(n), 350)} for n in names]
        for session in range(sessions):
            history = []
            for turn in range(4):
                self._ms += 30_000 + 900_000 * ("pauses" in flaws and turn > 0)
                self._turn(history, f"{version}-{session}")

    @property
    def cost(self):
        return self.parts.total()

    def chunks(self):
        return [chunk for trace in self.traces for chunk in trace.chunks()]

    def _turn(self, history, session):
        rng, began = self._rng, self._ms
        trace = Trace(self._first_trace + len(self.traces), service_version=self.version)
        root = trace.agent("rail", {"session.id": session}, ms=(began, began + 6000))
        question = prose(rng, 20)
        history.append(("user", question, said("user", question)))
        for tool in (*rng.sample(TOOLS, 2), None):
            key, answer = f"{rng.getrandbits(40):x}", prose(rng, 60)
            reply = asked((key, tool, {"id": key})) if tool else said("assistant", answer)
            text = f'{tool} {{"id":"{key}"}}' if tool else answer
            self._call(trace, root, history, reply, text, began)
            history.append(("assistant", text, reply))
            if tool:
                result = self._result(tool, key)
                history.append(("tool_results", result, answered(key, result)))
        self.traces.append(trace)

    def _result(self, tool, key):
        rng = random.Random(key)
        if tool != "get_history":
            return prose(rng, 150)
        rows = 400 if "long_result" in self.flaws else 75
        trips = [{"id": rng.randrange(10**6), "notes": prose(rng, 12)} for _ in range(rows)]
        return json.dumps({"trips": trips})

    def _call(self, trace, root, history, reply, text, turn_began):
        if "shuffled" in self.flaws:
            self._shuffler.shuffle(self._tools)
        system = self._system
        if self.flaws & {"clock", "clock_per_turn"}:
            minutes, seconds = divmod(
                (self._ms if "clock" in self.flaws else turn_began) // 1000, 60
            )
            system = f"It is {minutes // 60:02}:{minutes % 60:02}:{seconds:02}. {system}"
        blocks = [("tool_definitions", json.dumps(tool)) for tool in self._tools]
        blocks += [("system", system), *(entry[:2] for entry in history)]
        total, cached, written = self._bill(blocks, tokens_in(text))
        attributes = {
            "gen_ai.request.model": self.model,
            "gen_ai.tool.definitions": json.dumps(self._tools),
            "gen_ai.usage.cache_read.input_tokens": cached,
            "gen_ai.usage.cache_write.input_tokens": written,
        }
        prompt = [said("system", system), *(entry[2] for entry in history)]
        usage, ms = (total, tokens_in(text)), (self._ms, self._ms + 2000)
        trace.chat(prompt, reply, usage, attributes, parent=root, ms=ms)
        self._ms += 2000

    def _bill(self, blocks, output_tokens):
        plain, read, write, output = RATES[self.model]
        caches = "no_cache" not in self.flaws
        prefix, hits = "", []
        for _, text in blocks:
            prefix = hash((prefix, text))
            hits.append(caches and self._cached_until.get(prefix, 0) > self._ms)
            self._cached_until[prefix] = self._ms + 300_000
        sizes = [tokens_in(text) for _, text in blocks]
        cached = sum(size for size, hit in zip(sizes, hits, strict=True) if hit)
        cached *= cached >= 1024
        for (source, _), size, hit in zip(blocks, sizes, hits, strict=True):
            self.parts[source] += (
                size * (read if hit and cached else write if caches else plain) / 1e6
            )
        self.parts["output"] += output_tokens * output / 1e6
        return sum(sizes), cached, (sum(sizes) - cached) * (caches and write != plain)
