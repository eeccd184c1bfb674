"""The usual way to take rows in: a FastAPI route whose pydantic model validates every cell."""

import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Data(BaseModel):
    rows: list[dict[str, float | str | bool | None]]


class Body(BaseModel):
    data: Data


@app.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/v1/splits")
def take_rows(body: Body) -> dict[str, int]:
    return {"n_rows": len(pd.DataFrame(body.data.rows))}
