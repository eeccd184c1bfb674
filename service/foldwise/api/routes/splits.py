from functools import partial

from fastapi import APIRouter, Request, Response

from foldwise.api.calls import admitted, while_connected
from foldwise.api.openapi import json_body
from foldwise.api.responses import blob_response
from foldwise.runtime.tasks.by_name import splits as split_tasks
from foldwise.schemas.requests import SplitsRequest
from foldwise.schemas.splits import SplitsResult

router = APIRouter(tags=["splits"])


@router.post("/v1/splits", response_model=SplitsResult, openapi_extra=json_body(SplitsRequest))
async def create_splits(request: Request) -> Response:
    """Fold indices for your own training loop. Nothing is stored."""
    async with admitted(request) as (admission, body):
        task = partial(split_tasks.answer_splits, admission.space, body)
        return blob_response(await while_connected(request, admission.run(task)))
