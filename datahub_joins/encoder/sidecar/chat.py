"""Column descriptions from a chat endpoint that the user names, in the manner of OpenAI's API."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx

from datahub_joins.encoder.sidecar.endpoint import http_client
from datahub_joins.encoder.training.descriptions import DESCRIPTION_TOKENS
from datahub_joins.errors import JoinsError

_TIMEOUT_SECONDS = 120


class ChatDescriber:
    def __init__(self, url: str, model: str, *, token: str | None, sees_values: bool) -> None:
        self.model, self.sees_values = model, sees_values
        self._http = http_client(url, token, _TIMEOUT_SECONDS)

    def close(self) -> None:
        self._http.close()

    def answer(self, prompts: Sequence[str]) -> list[str]:
        with ThreadPoolExecutor(len(prompts)) as pool:
            return list(pool.map(self._ask, prompts))

    def _ask(self, prompt: str) -> str:
        request = {
            "model": self.model,
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": DESCRIPTION_TOKENS,
            "temperature": 0,
        }
        try:
            reply = self._http.post("chat/completions", json=request).raise_for_status()
            return str(reply.json()["choices"][0]["message"]["content"] or "")
        except httpx.HTTPStatusError as error:
            cause = f"answered {error.response.status_code}"  # Its body may quote the prompt.
        except httpx.HTTPError as error:
            cause = f"did not answer ({type(error).__name__})"
        except (ValueError, LookupError, TypeError):
            cause = "did not answer with a chat completion"
        raise JoinsError(
            f"The endpoint for descriptions, on {self._http.base_url.host}, {cause}. "
            "The descriptions so far are kept: run the command again to go on."
        )
