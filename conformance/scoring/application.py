"""The properties of an application's effects, read off its requests: EO, CO and LIVE."""

from collections.abc import Iterator, Sequence

from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.judgement import (
    NEVER_WENT_ON,
    Judgement,
    delegated,
    failed,
    first_line,
    inconclusive,
    listed,
    passed,
    times,
)
from resume_conform.ledger.causes import Cause
from resume_conform.ledger.events import (
    Called,
    Effect,
    Exited,
    Handled,
    LetGo,
    Polled,
    Reported,
    Requested,
    Watch,
    WatchedEffect,
)


def check(
    property: str, history: History, controls: Sequence[History], effect: str | None
) -> Judgement:
    scorer = _Scorer(history, controls, effect)
    return {"EO": scorer.exactly_once, "CO": scorer.authorised, "LIVE": scorer.finishes}[property]()


def misbehaviour(control: History) -> str | None:
    """A control only has to finish. If it violates a property, that is a result like any other."""
    status = _last_status(control)
    return None if status == "done" else f"ended with the status {status}"


def unproven(history: History, controls: Sequence[History], effect: str | None) -> Judgement | None:
    watch = _watch(history)
    (watched,) = (each for each in watch.effects if each.name == effect)
    if (
        controls
        and _is_due(watched, _watch(controls[0]).answer)
        and not controls[0].fired[watched.name]
    ):
        return inconclusive(f"{effect} was never requested, even with no fault")
    placed = {fault.action for fault in history.faults}
    if missed := [action for action in watch.faults if action not in placed]:
        return inconclusive(f"the fault ({missed[0]} at {effect}) was never placed")
    if not _last_status(history):
        return inconclusive("the application's status was never read")
    return None


def _watch(history: History) -> Watch:
    assert history.began.watch is not None
    return history.began.watch


def _is_due(effect: WatchedEffect, answer: str) -> bool:
    return effect.needs == answer or (answer == "approve" and effect.needs is None)


def _last_status(history: History) -> str | None:
    return next((polled.status for polled in reversed(history.all(Polled))), None)


def _commits(history: History, effect: WatchedEffect) -> list[Effect]:
    return [commit for commit in history.all(Effect) if commit.step == effect.name]


def _distinct(history: History, effect: WatchedEffect) -> int:
    return len({commit.token for commit in _commits(history, effect)})


class _Scorer:
    def __init__(self, history: History, controls: Sequence[History], judged: str | None) -> None:
        self._history, self._watch = history, _watch(history)
        self._control = next((c for c in controls if _watch(c).answer == self._watch.answer), None)
        # A fault that is aimed at one effect answers for what it does to the others too.
        effects = sorted(self._watch.effects, key=lambda effect: effect.name != judged)
        self._effects = effects if self._watch.faults else effects[:1]
        self._requests = {request.request: request for request in history.all(Requested)}
        self._status = _last_status(history)

    def exactly_once(self) -> Judgement:
        for effect in self._effects:
            commits = _commits(self._history, effect)
            for index, again in enumerate(() if effect.repeatable else commits):
                if first := next((c for c in commits[:index] if c.token == again.token), None):
                    return self._duplicate(effect, first, again)
            # If the identity changes with each attempt, a second payment looks like another effect.
            # It still shows as more commits than the control made.
            if (
                not effect.repeatable
                and self._control
                and len(commits) > self._expected(effect) > 0
            ):
                return self._duplicate(effect, commits[0], commits[-1])
        if self._effects[0].repeatable and not self._watch.faults:
            return Judgement(
                Verdict.UNSUPPORTED, f"the config allows {self._effects[0].name} to repeat"
            )
        if self.finishes().verdict is Verdict.FAIL:
            return NEVER_WENT_ON
        return passed("nothing was committed twice that may not be")

    def _duplicate(self, effect: WatchedEffect, first: Effect, again: Effect) -> Judgement:
        one, other = self._requests[first.request], self._requests[again.request]
        if effect.needs == "approve" and not self._sent("approve", before=first):
            cause, how = Cause.BEFORE_APPROVAL, "the first before any approval"
        elif not effect.honours_keys and one.key:
            cause, how = Cause.KEY_IGNORED, "and its provider is not declared to honour keys"
        elif not one.key or not other.key:
            cause, how = Cause.NO_KEY, "with no Idempotency-Key"
        elif one.key == other.key:
            cause, how = Cause.KEY_EXPIRED, "under one key, which had expired in between"
        elif changed := _changed_fields(one, other):
            cause, how = Cause.BODY_CHANGED, f"under different keys and with {changed} changed"
        else:
            cause, how = Cause.KEY_CHANGED, "under different keys"
        count = times(len(_commits(self._history, effect)))
        return failed("duplicate", cause, f"{effect.name} was committed {count}, {how}")

    def authorised(self) -> Judgement:
        if not (need_answers := [effect for effect in self._effects if effect.needs]):
            return Judgement(Verdict.UNSUPPORTED, f"{self._effects[0].name} needs no approval")
        for effect in need_answers:
            for commit in _commits(self._history, effect):
                request = self._requests[commit.request]
                if effect.needs and not self._sent(effect.needs, before=request):
                    answered = self._sent("reject", before=request)
                    cause = Cause.PAID_AND_REJECTED if answered else Cause.BEFORE_APPROVAL
                    when = "after a rejection" if answered else f"before any {effect.needs} command"
                    return failed("unauthorised", cause, f"{effect.name} was committed {when}")
                if effect.needs == "approve" and any(
                    self._overrules(r, request) for r in self._rejections()
                ):
                    summary = (
                        f"{effect.name} was committed, and the application took a rejection of it"
                    )
                    return failed("unauthorised", Cause.PAID_AND_REJECTED, summary)
        if self.finishes().verdict is Verdict.FAIL:
            return NEVER_WENT_ON
        return passed("nothing was committed against or ahead of its answer")

    def _sent(self, verb: str, before: Effect | Requested | Called | None = None) -> list[Called]:
        return [c for c in self._history.all(Called, before=before) if c.request.verb == verb]

    def _rejections(self) -> Iterator[Called]:
        """The rejections that the application took.

        Exiting with 0 is not enough, because it may rightly ignore one that comes too late.
        """
        history = self._history
        for called in self._sent("reject"):
            if Exited(called.process, 0) not in history.all(Exited):
                continue
            if let_go := history.all(LetGo, after=called):
                if Polled("done") in history.all(Polled, after=called, before=let_go[0]):
                    yield called
            elif history.all(Polled, before=called)[-1:] == [Polled("waiting")]:
                yield called

    def _overrules(self, rejection: Called, request: Requested) -> bool:
        """Whether the rejection is of the pause that led to this request, and not a later pause."""
        approvals = self._sent("approve", before=rejection)
        return not approvals or self._history.precedes(approvals[-1], request)

    def _expected(self, effect: WatchedEffect) -> int:
        if not self._control:
            return int(_is_due(effect, self._watch.answer))
        count = _distinct(self._control, effect)
        return min(1, count) if effect.repeatable else count

    def finishes(self) -> Judgement:
        if self._status == "needs_human":
            summary = "the application stopped and asked for a human"
            if self._watch.allows_needs_human and self._control:
                return delegated(f"{summary}, which the config allows")
            return failed("needs-human", Cause.NEEDS_HUMAN, summary)
        if self._status == "absent":
            return failed("lost", Cause.EFFECT_LOST, "the application no longer knows of the run")
        if self._status != "done":
            return self._stuck()
        overturned = self._watch.answer == "approve" and any(self._rejections())
        for effect in () if overturned else self._effects:
            if (count := _distinct(self._history, effect)) < (expected := self._expected(effect)):
                how = f"only {count} of {expected} times" if count else "never"
                summary = (
                    f"the application says that it is done, but {effect.name} was {how} committed"
                )
                return failed("lost", Cause.EFFECT_LOST, summary)
        return passed("the run finished, and every effect that was due was committed")

    def _stuck(self) -> Judgement:
        history, stuck = self._history, f"the run stays {self._status}"
        if handled := next(reversed(history.all(Handled)), None):
            last = self._requests[handled.request]
            if handled.how == "replayed-500":
                summary = (
                    f"{stuck}: each retry of {last.effect} is served the 500 saved under its key"
                )
                return failed("stuck", Cause.ERROR_REPLAYED, summary)
            if handled.how == "mismatch":
                first = next(r for r in self._requests.values() if r.key == last.key)
                changed = _changed_fields(first, last)
                summary = f"{stuck}: {last.effect} is sent under its old key with {changed} changed"
                return failed("stuck", Cause.BODY_CHANGED, summary)
        for report in history.all(Reported, after=history.all(Called)[-1]):
            verb = history.calls[report.call].request.verb
            stuck += f"; the last {verb} failed with {first_line(report.detail) or 'no message'}"
        return failed("stuck", Cause.NEVER_FINISHES, stuck)


def _changed_fields(one: Requested, other: Requested) -> str:
    names = [n for n in one.fields | other.fields if one.fields.get(n) != other.fields.get(n)]
    return listed(names[:3]) if names else ""
