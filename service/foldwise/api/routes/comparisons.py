from functools import partial

from fastapi import APIRouter, Request, Response

from foldwise.api.calls import admitted, stored_evaluation, while_connected
from foldwise.api.openapi import json_body
from foldwise.api.responses import blob_response
from foldwise.runtime.tasks.by_name import comparisons as comparison_tasks
from foldwise.schemas.history import ComparisonRequest, ComparisonResult

router = APIRouter(tags=["evaluations"])


@router.post("/v1/comparisons", response_model=ComparisonResult, openapi_extra=json_body(ComparisonRequest))
async def compare_evaluations(request: Request) -> Response:
    """Compare the models of stored evaluations, on the rows that they all tested. Nothing is fitted or stored."""
    async with admitted(request) as (admission, body):
        wanted = await admission.run(partial(admission.space.parse, ComparisonRequest, body))
        compared = [await stored_evaluation(request, each) for each in wanted.evaluations]
        task = partial(comparison_tasks.answer_comparison, admission.space, wanted, compared)
        return blob_response(await while_connected(request, admission.run(task)))
