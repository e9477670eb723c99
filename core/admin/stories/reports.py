"""Put stories' results into words, JSON and JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from textwrap import indent
from typing import Any
from xml.etree import ElementTree

from denizen.core.admin.stories.results import Check, StepResult, StoryResult

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _counts(checks: Iterable[Check]) -> str:
    counts = Counter(check.status for check in checks)
    rest = [f"{counts[status]} {status}" for status in ("failed", "not run") if counts[status]]
    return ", ".join([f"{counts['passed']} passed", *rest])


def status(result: StoryResult) -> str:
    """Return `error`, `failed`, `passed`, or `not run` if none of its checks was."""
    if not result.passed:
        return "error" if result.error else "failed"
    return "passed" if any(check.status == "passed" for check in result.checks) else "not run"


def describe(result: StoryResult) -> str:
    """Give one line for a story, then each failure in full and each check that was not run."""
    lines = [f"{status(result).upper()} {result.story}: {_counts(result.checks)}"]
    for step in result.steps:
        if failed := [check for check in step.checks if check.status == "failed"]:
            lines.append(indent(_failure(result, step, failed), "  "))
        lines += [
            f"  not run, as {check.detail}: line {step.line}, {check.kind}: {check.expected}"
            for check in step.checks
            if check.status == "not run"
        ]
    return "\n".join(lines)


def _failure(result: StoryResult, step: StepResult, failed: Sequence[Check]) -> str:
    silence = "(no model was asked)" if step.unanswered else "(silence)"
    lines = [f"{result.story}:{step.line}: {step.step}", f"{result.bot}: {step.reply or silence}"]
    for check in failed:
        lines += [f"FAILED {check.kind}: {check.expected}", indent(check.detail, "  ")]
    return "\n".join(lines)


def summary(results: Sequence[StoryResult]) -> str:
    """Total the checks, calls, tokens and cost, and say how steady each repeated story was."""
    lines = []
    for story, runs in Counter(result.story for result in results).items():
        if runs > 1:
            held = sum(status(one) == "passed" for one in results if one.story == story)
            lines.append(f"{story}: passed {held} of {runs} runs")
    checks = _counts(check for result in results for check in result.checks)
    return "\n".join([*lines, f"Checks: {checks}.", cost(results)])


def cost(results: Sequence[StoryResult]) -> str:
    used: Counter[str] = Counter()
    for result in results:
        used.update(asdict(result.usage))
    unpriced = used["unpriced_calls"]
    return (
        f"Model calls: {used['calls']}. "
        f"Tokens: {used['prompt_tokens']:,} in, {used['completion_tokens']:,} out. "
        f"Cost: ${used['usd']:.4f}{f' (no price is known for {unpriced})' * bool(unpriced)}."
    )


def as_dict(result: StoryResult) -> dict[str, Any]:
    return {"story": result.story, "status": status(result), **asdict(result)}


def junit(results: Sequence[StoryResult]) -> bytes:
    """Write a test suite for each run of a story, and a test case for each check."""
    root = ElementTree.Element("testsuites")
    for result in results:
        counts, errors = Counter(check.status for check in result.checks), int(bool(result.error))
        suite = _add(root, "testsuite", name=result.story, time=result.seconds, errors=errors)
        suite.set("tests", str(counts.total() + errors))
        suite.set("failures", str(counts["failed"]))
        suite.set("skipped", str(counts["not run"]))
        for step in result.steps:
            for check in step.checks:
                name = f"line {step.line}, {check.kind}: {check.expected}"
                case = _add(suite, "testcase", classname=result.story, name=name)
                if check.status == "failed":
                    failure = _add(case, "failure", message=name)
                    failure.text = _NOT_XML.sub("\ufffd", _failure(result, step, [check]))
                elif check.status == "not run":
                    _add(case, "skipped", message=check.detail)
        if result.error:
            case = _add(suite, "testcase", classname=result.story, name="plays to its end")
            _add(case, "error", message=result.error)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    written = {key: _NOT_XML.sub("\ufffd", str(value)) for key, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, written)
