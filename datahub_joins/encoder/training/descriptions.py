"""Descriptions for the columns that have none, written by an instruction model: the paper's appendix D."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from datahub_joins.encoder.training.key_corpus import SampledColumn, SampledTable
from datahub_joins.errors import JoinsError
from datahub_joins.progress import Progress, silent
from datahub_joins.store import Store

DESCRIPTION_TOKENS = 40
_EXAMPLE_VALUES = 5
_BATCH = 8


class Describer(Protocol):
    model: str
    sees_values: bool

    def answer(self, prompts: Sequence[str]) -> list[str]: ...


def prompt_for(table: SampledTable, column: SampledColumn, with_values: bool) -> str:
    prompt = f'The table "{table.name}" has a column named "{column.name}".'
    if with_values:
        values = [cell for cell in dict.fromkeys(column.cells) if cell][:_EXAMPLE_VALUES]
        prompt += f" Some of its values are: {'; '.join(values)}."
    return f"{prompt} Describe in one short sentence what this column holds."


def describe_missing(
    store: Store, tables: Sequence[SampledTable], describer: Describer, progress: Progress = silent
) -> list[SampledTable]:
    """Answers are kept in the store as they come, so a later run asks for none of them again."""
    prompts, asked = {}, {}
    for table in tables:
        for column in table.columns:
            if column.description is None:
                prompt = prompt_for(table, column, describer.sees_values)
                key = hashlib.sha256(f"{describer.model}\n{prompt}".encode()).hexdigest()
                prompts[key], asked[table.name, column.name] = prompt, key
    answers = store.get("descriptions", prompts)
    missing = [key for key in prompts if key not in answers]
    for first in range(0, len(missing), _BATCH):
        keys = missing[first : first + _BATCH]
        texts = describer.answer([prompts[key] for key in keys])
        fresh = {key: " ".join(text.split()).encode() for key, text in zip(keys, texts, strict=True)}
        store.put("descriptions", fresh)
        answers.update(fresh)
        progress("Describing columns", first + len(keys), len(missing))

    def described(table: SampledTable, column: SampledColumn) -> SampledColumn:
        key = asked.get((table.name, column.name))
        return replace(column, description=answers[key].decode() or None) if key else column

    return [replace(t, columns=tuple(described(t, column) for column in t.columns)) for t in tables]


class LocalDescriber:
    """A chat model, or a text-to-text one such as Flan-T5. It runs in this process, so it may see values."""

    sees_values = True

    def __init__(self, model: str, device: str) -> None:
        self.model, self._device = model, device

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

        try:
            text_to_text = AutoConfig.from_pretrained(self.model).is_encoder_decoder
            kind: Any = AutoModelForSeq2SeqLM if text_to_text else AutoModelForCausalLM
            network = kind.from_pretrained(self.model, use_safetensors=True).to(self._device)
            tokenizer: Any = AutoTokenizer.from_pretrained(self.model, padding_side="left")
        except (OSError, ValueError) as error:
            raise JoinsError(f"The instruction model {self.model} cannot be loaded: {error}") from error
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer, network

    def answer(self, prompts: Sequence[str]) -> list[str]:
        tokenizer, network = self._loaded
        if tokenizer.chat_template:
            chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
            prompts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
        inputs = tokenizer(
            list(prompts),
            padding=True,
            add_special_tokens=not tokenizer.chat_template,
            return_token_type_ids=False,
            return_tensors="pt",
        ).to(self._device)
        written = network.generate(**inputs, max_new_tokens=DESCRIPTION_TOKENS, do_sample=False)
        if not network.config.is_encoder_decoder:
            written = written[:, inputs["input_ids"].shape[1] :]
        return tokenizer.batch_decode(written, skip_special_tokens=True)
