import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from datahub_joins.cli.encoder_options import backbone_option, device_option
from datahub_joins.cli.options import models_option, store_option
from datahub_joins.encoder.sidecar.wire import DEFAULT_MAX_QUEUED, TOKEN_VARIABLE


@click.command()
@click.option(
    "--host", default="127.0.0.1", help=f"Address to listen on. All but loopback need {TOKEN_VARIABLE}."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8731, help="0 takes any free port.")
@device_option
@click.option(
    "--precision",
    type=click.Choice(["float32", "float16", "bfloat16", "int8"]),
    help="Number format.  [default: the fastest that keeps the vectors]",
)
@click.option(
    "--batch-tokens",
    type=click.IntRange(1, 65_536),
    help="Tokens a batch; halved when memory runs out.  [default: by device]",
)
@click.option(
    "--max-queued",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_QUEUED,
    help="Texts in hand past which requests get 429.",
)
@click.option("--untrained", is_flag=True, help="Serve the backbone with no adapter, as a baseline.")
@backbone_option
@models_option
@store_option
def serve(
    host: str,
    port: int,
    device: str,
    precision: Any,
    batch_tokens: int | None,
    max_queued: int,
    untrained: bool,
    backbone: str | None,
    models: str | None,
    store_dir: Path,
) -> None:
    """Run the embedding sidecar, on a GPU if there is one.

    Recipes and commands start an encoder of their own when they are given no endpoint. Run this to keep one
    loaded, or to put it on another machine.

    \b
    Example:
      datahub-joins serve &
      curl localhost:8731/embed -d '{"inputs": ["USA", "United States"]}'
    """
    from datahub_joins.encoder.sidecar.server import listen, load_server, require_extra
    from datahub_joins.encoder.weights import DEFAULT_BACKBONE, Weights, choose_weights
    from datahub_joins.store import Store

    require_extra()
    token = os.environ.get(TOKEN_VARIABLE) or None
    with listen(host, port, token) as listener:
        if models is None and (store_dir / "store.sqlite").exists():
            with Store(store_dir) as store:
                models = store.models_location()
        weights = Weights(backbone or DEFAULT_BACKBONE) if untrained else choose_weights(models, backbone)
        with load_server(
            weights,
            token=token,
            device=device,
            precision=precision,
            batch_tokens=batch_tokens,
            max_queued=max_queued,
        ) as (server, info):
            address, port = listener.getsockname()[:2]
            url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
            click.echo(f"Serving {weights.version} on {info['device']} in {info['model_dtype']} at {url}")
            with suppress(KeyboardInterrupt):
                server.run([listener])
