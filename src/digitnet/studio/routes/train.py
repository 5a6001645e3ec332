"""The Train tab's requests."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from digitnet.studio.lessons import LESSONS
from digitnet.studio.limits import Refusal
from digitnet.studio.routes.common import Studio
from digitnet.studio.views import shades

router = APIRouter()


class Form(BaseModel):
    recipe: str
    settings: dict[str, str | float | bool] = {}


class Control(BaseModel):
    paused: bool | None = None
    seconds: float | None = Field(None, ge=0, le=600)
    stop: bool = False


@router.post("/plan")
def check_form(studio: Studio, form: Form) -> Response:
    return JSONResponse(studio.planner.plan(form.recipe, form.settings).to_json())


@router.post("/runs")
def start_run(studio: Studio, form: Form) -> Response:
    return JSONResponse(studio.runs.add([(studio.planner.plan(form.recipe, form.settings), None)]))


@router.post("/lessons/{name}")
def start_lesson(studio: Studio, name: str) -> Response:
    if name not in LESSONS:
        raise Refusal(f"There is no lesson called {name!r}.", "gone", 404)
    plans = [(studio.planner.plan(recipe, settings), label) for label, recipe, settings in LESSONS[name]]
    return JSONResponse(studio.runs.add(plans))


@router.get("/runs")
def list_runs(studio: Studio) -> Response:
    return JSONResponse(studio.runs.to_json())


@router.patch("/runs")
def control_runs(studio: Studio, control: Control) -> Response:
    studio.runs.control(paused=control.paused, seconds=control.seconds, stop=control.stop)
    return JSONResponse(None)


@router.delete("/runs/{number}")
def remove_run(studio: Studio, number: int) -> Response:
    studio.runs.remove(number)
    return JSONResponse(None)


@router.get("/runs/{number}/weights")
def weight_pictures(studio: Studio, number: int, change: bool = False) -> Response:
    """Some of the first layer's units; with `change`, less the random weights that they began with."""
    run = studio.runs[number]
    weights, initial = run.weights, run.initial_weights
    if weights is None or initial is None:
        return JSONResponse([])
    return JSONResponse([shades(unit) for unit in (weights - initial if change else weights)])
