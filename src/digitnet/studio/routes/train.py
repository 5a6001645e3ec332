"""The Train tab's requests."""

import base64

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from digitnet.studio.lessons import LESSONS
from digitnet.studio.limits import gone
from digitnet.studio.routes.common import Work, reply

router = APIRouter()


class Form(BaseModel):
    recipe: str
    settings: dict[str, str | float | bool | list[str]] = {}


class Control(BaseModel):
    paused: bool | None = None
    seconds: float | None = Field(None, ge=0, le=600)
    stop: int | None = None


class Change(BaseModel):
    shown: bool | None = None
    removed: bool | None = None


@router.post("/plan")
def check_form(work: Work, form: Form) -> Response:
    plan = work.planner.plan(form.recipe, form.settings)
    return reply({"changes": plan.changes, "command": plan.command, "parameters": plan.parameters})


@router.post("/runs")
def start_run(work: Work, form: Form) -> Response:
    return reply(work.runs.add([(work.planner.plan(form.recipe, form.settings), "")]))


@router.post("/lessons/{name}")
def start_lesson(work: Work, name: str) -> Response:
    if name not in LESSONS:
        raise gone()
    plans = [(work.planner.plan(recipe, settings), label) for label, recipe, settings in LESSONS[name].trials]
    return reply(work.runs.add(plans, alone=True))


@router.get("/runs")
def list_runs(work: Work) -> Response:
    return reply(work.runs.to_json())


@router.patch("/runs")
def control_runs(work: Work, control: Control) -> Response:
    work.runs.control(paused=control.paused, seconds=control.seconds, stop=control.stop)
    return reply()


@router.patch("/runs/{number}")
def change_run(work: Work, number: int, change: Change) -> Response:
    work.runs.change(number, shown=change.shown, removed=change.removed)
    return reply()


@router.get("/runs/{number}/weights")
def weight_pictures(work: Work, number: int, change: bool = False) -> Response:
    """Some of the first layer's units; with `change`, less the random weights that they began with."""
    if (pictures := work.runs[number].pictures()) is None:
        return reply([])
    units = pictures[1] - pictures[0] if change else pictures[1]
    return reply([base64.b64encode(unit.astype("<f4").tobytes()).decode() for unit in units])
