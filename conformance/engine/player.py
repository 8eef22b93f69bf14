"""Plays a schedule in a trial: makes each call, and places its fault."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from resume_conform.adapters.declaration import Feature
from resume_conform.conformance.engine.trial import Stopped, Trial, Waiting
from resume_conform.conformance.frameworks.lab import HASH_SEED, OTHER_HASH_SEED, Lab
from resume_conform.conformance.frameworks.target import Target
from resume_conform.conformance.frameworks.workers import Worker
from resume_conform.ledger.calls import Action, Call, Fault, Place
from resume_conform.ledger.events import (
    Effect,
    Inexpressible,
    Injected,
    Inspected,
    LetGo,
    Reached,
)
from resume_conform.scenarios.scenario import Schedule

_IN_A_STEP = (Place.BEFORE_EFFECT, Place.AFTER_EFFECT, Place.AFTER_WRITE)


class Player:
    def __init__(
        self,
        trial: Trial,
        lab: Lab,
        *,
        previous: Target | None = None,
        watch_store: bool = False,
        read_after_calls: bool = False,
    ) -> None:
        self._read_after_calls = read_after_calls
        self._trial = trial
        self._lab = lab
        self._previous = previous
        self._watch_store = watch_store
        self._resident: Worker | None = None
        self._reader: Worker | None = None
        self._copies: list[Path] = []
        self._keys_at_copy: dict[str, str] = {}
        self._last_look: Inspected | None = None
        self._finished = False

    async def play(self, schedule: Schedule, *, inspect_at_end: bool) -> None:
        trial = self._trial
        for request in schedule:
            if request.if_unfinished and self._finished:
                continue
            if request.verb == "fork" and Feature.FORK in trial.target.lacks:
                trial.record(Inexpressible(request, trial.target.lacks[Feature.FORK]))
                continue
            if request.pause and request.pause not in trial.pauses:
                if any(isinstance(event, Injected) for event in trial.history) or inspect_at_end:
                    break  # The run did not get that far, and the history shows why.
                raise Stopped("inconclusive", f"the run never asked for {request.pause}")
            if request.rewind:
                await trial.store.restore(self._copies[-1])
                trial.keys = dict(self._keys_at_copy)
            elif request.verb == "recover" and self._last_look and not self._last_look.exists:
                request = replace(request, verb="start")  # As anyone would who found no such run.
            if not await self._make(request):
                break
        if inspect_at_end and not self._last_look:
            await self._inspect(schedule[-1])
        if last := self._resident or self._reader:
            await trial.dismiss(last)

    async def _make(self, request: Call) -> bool:
        """False if the call's fault was required and could not be placed."""
        trial, fault = self._trial, request.fault
        in_store = fault is not None and fault.place in (Place.STORE, None)
        worker = await self._worker(request, untouched=in_store)
        call = trial.call(worker, request, watch_store=self._watch_store or in_store)
        self._last_look = None
        struck = await self._approach(worker, call, fault) if fault else None
        if fault and struck:
            await self._strike(struck, fault)
        if not worker.gone:
            await trial.until(lambda: call in trial.reports, f"the {request.verb} call to return")
            self._finished |= trial.reports[call].status == "done"
            if self._read_after_calls and not fault:
                await trial.inspect(worker, ())
            await self._part_with(worker)
        trial.holds = lambda _: False
        if fault and struck and fault.action is not Action.HOLD:
            if not self._resident:
                what = "kill" if fault.action in (Action.KILL, Action.STALL) else "fault"
                self._copies.append(trial.evidence / f"store-at-{what}-{len(self._copies) + 1}")
                await trial.store.save(self._copies[-1])
                self._keys_at_copy = dict(trial.keys)
            await self._inspect(request)
        return not fault or bool(struck) or fault.optional

    async def _approach(self, worker: Worker, call: int, fault: Fault) -> Waiting | None:
        """Let the call run up to the fault's barrier. None if it returned without getting there."""
        trial = self._trial
        if fault.place is Place.PARKED:
            await trial.until(lambda: call in trial.reports, "the run to pause")
            if trial.reports[call].status != "paused":
                return None
            await trial.inspect(worker, ())
            name = ", ".join(trial.reports[call].pauses)
            trial.record(Reached(call, Place.PARKED, name))
            return Waiting(worker, call, -1, Place.PARKED, name)
        if fault.place in _IN_A_STEP and fault.action in (Action.KILL, Action.RAISE):
            entry = await self._hold_at(
                worker, call, Fault(fault.action, Place.BEFORE_EFFECT, fault.name)
            )
            if not entry:
                return None
            await self._confirm(worker, fault)
            if fault.place is Place.BEFORE_EFFECT:
                return entry
            trial.release(entry)
        return await self._hold_at(worker, call, fault)

    async def _hold_at(self, worker: Worker, call: int, fault: Fault) -> Waiting | None:
        trial, seen = self._trial, 0

        def holds(waiting: Waiting) -> bool:
            nonlocal seen
            armed = fault.after_effect is None or any(
                isinstance(event, Effect) and event.step == fault.after_effect
                for event in trial.history
            )
            if not armed or fault.place not in (None, waiting.place):
                return False
            if fault.name not in (None, waiting.name):
                return False
            seen += 1
            return seen == fault.occurrence

        trial.holds = holds
        where = f"{fault.name or 'the fault'} to be reached"
        await trial.until(lambda: trial.held or call in trial.reports, where)
        if not trial.held and fault.place in (Place.STORE, None) and not self._resident:
            # A background writer can still be at work after the call has returned.
            trial.ask_to_leave(worker)
            await trial.until(lambda: trial.held or worker.gone, "a process to exit")
            self._finished |= worker.gone and trial.reports[call].status == "done"
        trial.holds = lambda _: False
        return trial.held[0] if trial.held else None

    async def _confirm(self, worker: Worker, fault: Fault) -> None:
        """A barrier does not prove a write: frameworks store in the background."""
        trial, wanted = self._trial, fault.once_stored
        for step in wanted + fault.once_finished:
            await trial.until(partial(self._has_written, step), f"{step} to finish")
        look = await trial.inspect(worker, wanted)
        if fault.once_finished or not wanted or not set(wanted) <= set(look.finished):
            # Some writes have no step to ask for, and a flush misses those not yet begun.
            await trial.until(lambda: False, "the process to settle", or_blocked=worker)
            look = await trial.inspect(worker, wanted)
        if missing := [step for step in wanted if step not in look.finished]:
            raise Stopped("inconclusive", f"the framework's write of {missing[0]} never arrived")

    def _has_written(self, step: str) -> bool:
        arrivals = (event for event in self._trial.history if isinstance(event, Reached))
        return any((event.place, event.name) == (Place.AFTER_WRITE, step) for event in arrivals)

    async def _strike(self, waiting: Waiting, fault: Fault) -> None:
        trial = self._trial
        trial.record(Injected(waiting.call, fault.action, waiting.place, waiting.name))
        match fault.action:
            case Action.KILL:
                await trial.kill(waiting.worker)
            case Action.STALL:
                trial.holds = lambda other: other.place is Place.STORE
                await trial.until(lambda: False, "the process to block", or_blocked=waiting.worker)
                await trial.kill(waiting.worker)
            case Action.CORRUPT:
                trial.release(waiting, "corrupt")
            case Action.RAISE:
                waiting.worker.store_fails = waiting.place is Place.STORE
                trial.release(waiting, "raise")
            case Action.HOLD:
                assert fault.racer is not None
                await self._race(waiting, fault.racer)

    async def _race(self, held: Waiting, request: Call) -> None:
        trial = self._trial
        live = trial.target.takes_live(request)
        racer = held.worker if live else await self._worker(request)
        call = trial.call(racer, request)
        what = "the racing call to return"
        # A racer that waits for the holder is behaving well, so it must not run into the time-out.
        returned = await trial.until(lambda: call in trial.reports, what, or_blocked=racer)
        trial.record(LetGo(held.call, racer_waited=not returned))
        trial.release(held)
        await trial.until(lambda: call in trial.reports, what)
        self._finished |= trial.reports[call].status == "done"
        if not live:
            await self._part_with(racer)

    async def _inspect(self, like: Call) -> None:
        """From a new process, which stays to make the next call: processes are what trials cost."""
        self._reader = await self._worker(replace(like, rewind=False))
        self._last_look = await self._trial.inspect(self._reader)

    async def _worker(self, request: Call, *, untouched: bool = False) -> Worker:
        """`untouched` rules out one that may have opened the store before it is watched."""
        if self._resident:
            return self._resident
        target = (request.previous_release and self._previous) or self._trial.target
        launcher = self._lab.launcher(target, OTHER_HASH_SEED if request.rewind else HASH_SEED)
        if reader := self._reader:
            self._reader = None
            if (reader.launcher, reader.release) == (launcher, target.release) and not untouched:
                return reader
            await self._trial.dismiss(reader)
        worker = await self._trial.launch(launcher, target.release)
        if self._trial.target.in_one_process:
            self._resident = worker
        return worker

    async def _part_with(self, worker: Worker) -> None:
        if worker is not self._resident:
            await self._trial.dismiss(worker)
