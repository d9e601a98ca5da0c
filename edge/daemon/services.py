"""What the daemon does besides pressing: plans, amendments, gel care, deployment and freeing."""

import logging
import threading
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from edge.config import Config
from edge.daemon import arguments as takes
from edge.daemon.answers import Answerer
from edge.errors import DataError, ModelError
from edge.images import Frame
from edge.inference.card import Card
from edge.inference.model_file import read_model
from edge.mqtt.care import GelState, Step
from edge.mqtt.messages import Result, first_cause, utc_now
from edge.store.amendments import Amendment, Entry
from edge.store.archive import Archive
from edge.store.deployments import Deployments
from edge.store.gels import GelHistory
from edge.store.plans import Collection
from edge.store.presses import Store
from edge.store.record import sequence_of

log = logging.getLogger(__name__)

Fields = dict[str, Any]

# A press takes its label from the plan when it is stored, long after its phantom was mounted.
_CHANGING_THE_PLAN = ("plan", "pause", "skip", "retake", "void", "restore", "relabel")


class Hooks(Protocol):
    def status_changed(self) -> None: ...

    def is_pressing(self) -> bool:
        """Whether a press has begun and is not yet stored."""

    def swap_model(self, path: Path | None, /) -> str | None:
        """Try a model in a new interpreter and use it between presses, or raise `ModelError`."""


class Services:
    """Any thread may call it. Only `handle` is slow."""

    def __init__(self, config: Config, store: Store, hooks: Hooks) -> None:
        self._store = store
        self._hooks = hooks
        self._archive = Archive(config.state_dir)
        self._collection = Collection(self._archive, store.sequence)
        self._gels = GelHistory(config.state_dir, config.gel.drift_limit, store.sequence)
        self._deployments = Deployments(config.state_dir, config.model, self._swap_model)
        self._answerer = Answerer(config, self._archive, self._press_ids, self._deployments)
        self._fitted_on: list[str] | None = None
        self._listed: tuple[int, list[str]] = (-1, [])
        self._one_command = threading.Lock()
        self._lock = threading.Lock()
        """Guards the plan and the gel, and is never held for long."""
        self._handlers: dict[str, tuple[type[takes.Arguments], Callable[[Any], Fields]]] = {
            "plan": (takes.StartPlan, self._start_plan),
            "pause": (takes.Arguments, self._pause),
            "skip": (takes.Skip, self._skip),
            "retake": (takes.Retake, lambda given: self._amend("void", given)),
            "void": (takes.Amend, lambda given: self._amend("void", given)),
            "restore": (takes.Amend, lambda given: self._amend("restore", given)),
            "relabel": (takes.Relabel, lambda given: self._amend("relabel", given)),
            "gel": (takes.SwapGel, self._swap_gel),
            "deploy": (
                takes.Deploy,
                lambda given: {"model": self._deployments.deploy(given.sha256)},
            ),
            "rollback": (takes.Arguments, lambda _: {"model": self._deployments.roll_back()}),
            "free": (takes.Free, self._free),
        }
        self.actions = tuple(self._handlers)

    def start(self) -> None:
        # The daemon reports a bad model when it loads it.
        with suppress(ModelError):
            self._fitted_on = _fitted_on(self.model_path())
        self._answerer.start()

    def close(self) -> None:
        self._answerer.close()

    def model_path(self) -> Path | None:
        return self._deployments.path

    def next_step(self) -> Step | None:
        plan = self._collection.status
        return plan.next if plan else None

    def describe(
        self, reference: Frame | None, card: Card | None
    ) -> tuple[Step | None, GelState, str | None]:
        """The step, gel and doubt about the confidence of the press that is about to be stored."""
        with self._lock:
            gel = self._gels.observe(reference, self._store.sequence + 1)
            return self.next_step(), gel, self._gels.unverified(card.gels if card else None)

    def stored(self, result: Result) -> None:
        with self._lock:
            self._collection.note(Entry(result=result))
            try:
                self._gels.save()
                self._collection.checkpoint()
            except OSError as error:
                log.warning("%s. It will be tried again after the next press.", error)
        self._hooks.status_changed()

    def status(self) -> Fields:
        gel = self._gels.status(self._store.sequence, self._fitted_on)
        return {"gel": gel, "plan": self._collection.status}

    def handle(self, action: str, arguments: Mapping[str, Any]) -> Fields:
        """Obey one of `actions`, and return the fields to add to the reply."""
        accepted, handler = self._handlers[action]
        try:
            with self._one_command:
                if action in _CHANGING_THE_PLAN and self._hooks.is_pressing():
                    raise DataError(
                        f"Cannot {action} during a press, which could then get another step's "
                        "label. Send it again after the result."
                    )
                return handler(accepted.model_validate(arguments))
        except ValidationError as error:
            raise DataError(
                f"Cannot {action}: {first_cause(error)}. Correct the command."
            ) from None
        except OSError as error:
            raise DataError(f"Cannot {action}: {error}. Check the bench's disk.") from error
        finally:
            self._hooks.status_changed()

    def _start_plan(self, given: takes.StartPlan) -> Fields:
        with self._lock:
            self._collection.start(given.name, given.numbered_steps())
        return self._plan_fields()

    def _pause(self, _: takes.Arguments) -> Fields:
        with self._lock:
            self._collection.pause()
        return self._plan_fields()

    def _skip(self, given: takes.Skip) -> Fields:
        with self._lock:
            self._collection.skip(given.step, given.reason)
        return self._plan_fields()

    def _plan_fields(self) -> Fields:
        plan = self._collection.status
        return {"plan": plan.model_dump(mode="json") if plan else None}

    def _amend(self, action: Any, given: takes.Amend | takes.Retake) -> Fields:
        press_id = self._find(given.press)
        amendment = Amendment(action=action, time=utc_now(), **given.model_dump(exclude={"press"}))
        entry = self._archive.entry(press_id)
        if action == "relabel" and not (amendment.group or entry.group):
            raise DataError(
                f"Press {entry.result.sequence} has no group, and training needs one to keep "
                "presses of one phantom together. Give its geometry as the group."
            )
        # A repeat, as from a double click, changes nothing and is not recorded.
        amended = Entry(result=entry.result, amendments=[*entry.amendments, amendment])
        if (amended.voided, amended.label, amended.group) != (
            entry.voided,
            entry.label,
            entry.group,
        ):
            entry = self._archive.amend(press_id, amendment)
        with self._lock:
            self._collection.note(entry)
        return {"entry": entry.model_dump(mode="json"), **self._plan_fields()}

    def _swap_gel(self, given: takes.SwapGel) -> Fields:
        with self._lock:
            self._gels.swap(given.name, self._store.sequence)
        return {"gel": self.status()["gel"].model_dump(mode="json")}

    def _swap_model(self, path: Path | None) -> str | None:
        fitted_on = _fitted_on(path)
        model_id = self._hooks.swap_model(path)
        self._fitted_on = fitted_on
        return model_id

    def _free(self, given: takes.Free) -> Fields:
        # The outbox still needs an unsent press, and the viewer shows the latest one's crop.
        last = min(self._store.announced, self._store.sequence - 1)
        due = {name: each for name, each in given.presses.items() if sequence_of(name) <= last}
        freed = self._archive.free(due)
        return {"freed": freed, "differing": sorted(due.keys() - freed)}

    def _find(self, press: int | str | None) -> str:
        """The id of a press that is given by its id or its sequence, or of the latest."""
        if isinstance(press, str):
            return press
        sequence = self._store.sequence if press is None else press
        names = self._press_ids()
        place = bisect_left(names, f"{sequence:08d}")
        if place == len(names) or sequence_of(names[place]) != sequence:
            raise DataError(f"There is no press {sequence}. Look up its number in the history.")
        return names[place]

    def _press_ids(self) -> list[str]:
        if self._listed[0] != (sequence := self._store.sequence):
            self._listed = (sequence, self._archive.press_ids())
        return self._listed[1]


def _fitted_on(path: Path | None) -> list[str] | None:
    return read_model(path).card.gels if path else None
