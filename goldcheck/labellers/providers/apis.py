"""The two wire formats: how to ask, and where the answer lies."""

import re
from typing import Any, ClassVar, NamedTuple

from goldcheck.labellers.outcomes import Reason
from goldcheck.study.protocol import Protocol

# A chat template may hold the start.
END_OF_THINKING = re.compile(r"</(?:think|thinking|thought)>|\[/THINK\]")


class Completion(NamedTuple):
    text: str
    failure: Reason | None  # which voids the text
    is_whole: bool  # the server says that the model came to its end


class Usage(NamedTuple):
    input_tokens: int = 0  # includes the two cache counts
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0


class OpenAI:
    base_url = "https://api.openai.com/v1"
    path = "/chat/completions"
    key_variable = "OPENAI_API_KEY"
    headers: dict[str, str] = {}  # noqa: RUF012
    has_cache_breakpoints = re.compile(r"gpt-(5\.[6-9]|[6-9])")
    failures: ClassVar = {
        "length": Reason.CUT_OFF,
        "model_length": Reason.CUT_OFF,
        "abort": Reason.SERVER_ERROR,
        "aborted": Reason.SERVER_ERROR,
        "insufficient_system_resource": Reason.SERVER_ERROR,
    }

    def body(self, protocol: Protocol, message: str) -> dict[str, Any]:
        instructions: Any = protocol.instructions
        extras: dict[str, Any] = {}
        if protocol.service == "openai":
            extras["store"] = False  # else a project that logs by default keeps the texts
        if protocol.service == "openai" and self.has_cache_breakpoints.match(protocol.model):
            # Left implicit, each batch would pay to cache texts that never come again.
            explicit = {"mode": "explicit"}
            extras["prompt_cache_options"] = explicit
            instructions = [
                {"type": "text", "text": instructions, "prompt_cache_breakpoint": explicit}
            ]
        elif protocol.service == "openrouter":
            extras["provider"] = {"require_parameters": True}  # else it may drop the schema
        return {
            "model": protocol.model,
            "messages": [
                {"role": "system", "content": instructions},
                {"role": "user", "content": message},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "labels", "strict": True, "schema": protocol.answer_schema},
            },
            **protocol.parameters,
            **extras,
        }

    def read(self, body: Any) -> Completion:
        choice = body["choices"][0]
        message, finish = choice.get("message") or {}, choice.get("finish_reason") or ""
        failure = self.failures.get(finish, Reason.REFUSED if message.get("refusal") else None)
        if finish.startswith("content_filter"):
            failure = Reason.OUTPUT_FILTERED
        return Completion(_text(message.get("content")), failure, finish in ("stop", "eos"))

    def usage(self, counts: Any) -> Usage:
        cache = counts.get("prompt_tokens_details") or {}
        read, written = _count(cache, "cached_tokens"), _count(cache, "cache_write_tokens")
        sent, received = _count(counts, "prompt_tokens"), _count(counts, "completion_tokens")
        total = _count(counts, "total_tokens")
        if read + written > sent or total == sent + read + written + received:
            sent += read + written  # this server counts them beside the prompt
        # Some servers bill thinking, and count it in the total alone.
        return Usage(sent, read, written, max(received, total - sent) if sent else received)


class Anthropic:
    base_url = "https://api.anthropic.com/v1"
    path = "/messages"
    key_variable = "ANTHROPIC_API_KEY"
    headers: dict[str, str] = {"anthropic-version": "2026-10-21"}  # noqa: RUF012
    failures: ClassVar = {
        "max_tokens": Reason.CUT_OFF,
        "model_context_window_exceeded": Reason.CUT_OFF,
        "refusal": Reason.REFUSED,
        "schema_enforcement_failed": Reason.INVALID_JSON,
    }

    def body(self, protocol: Protocol, message: str) -> dict[str, Any]:
        cached = {"type": "ephemeral"}
        return {
            "model": protocol.model,
            "system": [{"type": "text", "text": protocol.instructions, "cache_control": cached}],
            "messages": [{"role": "user", "content": message}],
            **protocol.parameters,
            "output_config": {
                **protocol.parameters.get("output_config", {}),
                "format": {"type": "json_schema", "schema": protocol.answer_schema},
            },
        }

    def read(self, body: Any) -> Completion:
        stop = body.get("stop_reason")
        return Completion(_text(body["content"]), self.failures.get(stop), stop == "end_turn")

    def usage(self, counts: Any) -> Usage:
        read = _count(counts, "cache_read_input_tokens")
        written = _count(counts, "cache_creation_input_tokens")
        fresh = _count(counts, "input_tokens")
        return Usage(fresh + read + written, read, written, _count(counts, "output_tokens"))


Api = OpenAI | Anthropic


def api_for(provider: str) -> Api:
    return Anthropic() if provider == "anthropic" else OpenAI()


def _count(counts: dict[str, Any], name: str) -> int:
    return int(counts.get(name) or 0)


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(block["text"] for block in content if block.get("type") == "text")
    return END_OF_THINKING.split(str(content or ""))[-1].strip()
