"""The other side of `service.py`: the stock pipeline behind FastAPI, on the same server as `pst-hf serve`."""

import sys
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from transformers import pipeline

from pst_hf.inference.stock_pipeline import pipeline_arguments
from pst_hf.serving.connections import build_server
from pst_hf.serving.settings import LOOPBACK, Limits, address_of, listen
from pst_hf.utils import distributed


class Body(BaseModel):
    inputs: str


def main(model: str, num_threads: int) -> None:
    distributed.start(use_cpu=True, num_threads=num_threads)
    device = distributed.device(use_cpu=True)
    extract = pipeline("token-classification", model=model, device=device, **pipeline_arguments(Path(model)))
    app = FastAPI()

    @app.post("/threads")  # FastAPI runs a plain function in a thread for each request.
    def in_threads(body: Body) -> list[dict[str, Any]]:
        return [entity | {"score": float(entity["score"])} for entity in extract(body.inputs)]

    @app.post("/serial")
    async def one_at_a_time(body: Body) -> list[dict[str, Any]]:
        return in_threads(body)

    with listen(LOOPBACK, 0) as listener:
        print(address_of(listener), flush=True)
        build_server(app, Limits()).run([listener])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
