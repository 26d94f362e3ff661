"""Results as a JSON document, and that document as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aicore_sim.accuracy.causes import likely_cause
from aicore_sim.accuracy.score import Result, Summary, misranked, ranked_pairs, summarise

_CAVEAT = (
    "The errors are in-sample: the chip files were fitted to these same figures. "
    "'Left out' is the error of each kernel under a fit that did not see it."
)


def document(results: Sequence[Result], left_out: Sequence[Result]) -> dict[str, Any]:
    """``left_out`` holds the same figures, or some of them, predicted with their kernel left out of the fit."""
    unseen = {(result.case.id, result.figure): result.error for result in left_out}
    unseen_summaries = {summary.target: summary for summary in summarise(left_out)}
    pairs = ranked_pairs(results)
    return {
        "in_sample": True,
        "results": [_row(result, unseen.get((result.case.id, result.figure))) for result in results],
        "summary": [_summary_row(summary, unseen_summaries.get(summary.target)) for summary in summarise(results)],
        "ranking": {
            "pairs": len(pairs),
            "wrong": [
                {"measure": faster.figure.measure, "faster_on_silicon": faster.case.id, "slower": slower.case.id}
                for faster, slower in misranked(pairs)
            ],
        },
    }


def _summary_row(summary: Summary, unseen: Summary | None) -> dict[str, Any]:
    target = summary.target
    return {
        "measure": target.name,
        "figures": summary.figures,
        "mean_error": summary.mean,
        "worst_error": summary.worst,
        "mean_target": target.mean,
        "worst_target": target.worst,
        "met": summary.met,
        "left_out_mean_error": unseen and unseen.mean,
        "left_out_worst_error": unseen and unseen.worst,
        "left_out_mean_target": target.left_out[0],
        "left_out_worst_target": target.left_out[1],
        "left_out_met": unseen and unseen.within(*target.left_out),
    }


def _row(result: Result, left_out_error: float | None) -> dict[str, Any]:
    case = result.case
    scaled = f"scaled: runs 1/{case.scale.mean:.4g} of the size" if case.scale.mean != 1 else ""
    return {
        "case": case.id,
        "kernel": case.kernel,
        "chip": case.chip,
        "measure": result.figure.measure,
        "unit": result.figure.unit,
        "published": result.figure.published,
        "predicted": result.predicted,
        "error": result.error,
        "left_out_error": left_out_error,
        "scored": result.target is not None,
        "kind": case.kind,
        "source": case.source,
        "note": "; ".join(filter(None, (scaled, case.note))),
        "missed": result.missed,
        "likely_cause": likely_cause(result) if result.missed else "",
    }


def as_text(report: dict[str, Any]) -> str:
    rows = report["results"]
    sections = (_table(rows), _summary(report["summary"]), _ranking(report["ranking"]), _misses(rows), [_CAVEAT])
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _table(rows: list[dict[str, Any]]) -> list[str]:
    width = max(len(row["case"]) for row in rows)
    lines = [f"{'case':{width}} chip  measure   {'published':>11} {'predicted':>11} unit     error left out"]
    heading = None
    for row in rows:
        if heading != (row["kind"], row["source"]):
            heading = row["kind"], row["source"]
            lines.append(f"\n{row['kind']}: {row['source']}")
        notes = "; ".join(filter(None, ("" if row["scored"] else "not scored", row["note"])))
        lines.append(
            f"{row['case']:{width}} {row['chip']:5} {row['measure']:9} {_number(row['published'])} "
            f"{_number(row['predicted'])} {row['unit']:6} {_percent(row['error'], '+'):>7} "
            f"{_percent(row['left_out_error'], '+'):>8}  {notes}".rstrip()
        )
    return lines


def _summary(summaries: list[dict[str, Any]]) -> list[str]:
    headings = " ".join(f"{heading:>15}" for heading in ("mean / worst", "target", "left out", "its target"))
    lines = [f"{'absolute error':49} figures {headings}"] if summaries else []
    for summary in summaries:
        pairs = (
            f"{_percent(summary[mean])} / {_percent(summary[mean.replace('mean', 'worst')])}"
            for mean in ("mean_error", "mean_target", "left_out_mean_error", "left_out_mean_target")
        )
        verdict = "  MISSED" if False in (summary["met"], summary["left_out_met"]) else "  met" * bool(summary["met"])
        lines.append(
            f"{summary['measure']:49} {summary['figures']:7} {' '.join(f'{pair:>15}' for pair in pairs)}{verdict}"
        )
    return lines


def _ranking(ranking: dict[str, Any]) -> list[str]:
    if not ranking["pairs"]:
        return []
    right = ranking["pairs"] - len(ranking["wrong"])
    return [
        f"Ranked as on silicon: {right} of the {ranking['pairs']} pairs of cases that it separates by over 10%."
    ] + [
        f"  wrong: {pair['faster_on_silicon']} has less {pair['measure']} time than {pair['slower']} on silicon"
        for pair in ranking["wrong"]
    ]


def _misses(rows: list[dict[str, Any]]) -> list[str]:
    lines = [
        f"  {row['case']} {row['measure']} {_percent(row['error'], '+')}: {row['likely_cause'] or 'cause unknown'}"
        for row in rows
        if row["missed"]
    ]
    return ["Misses (beyond the worst-case target, or 25% where there is none):", *lines] if lines else []


def _number(value: float) -> str:
    return f"{value:11,.{3 if value < 10 else 1}f}"


def _percent(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.1%}"
