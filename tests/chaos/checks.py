"""The checker.  Each function takes the Evidence, and yields what is wrong with it."""

import bisect
import collections
import itertools
import json
import math
import re
from datetime import datetime

from clients import CAP, NAP
from cluster import GROUP_RATE, RATE, REFUSAL
from doctor import LIMIT
from evidence import group

FINAL = ("completed", "dead", "cancelled")
REFUSALS = ("store_unavailable", "queue_full", "lock_in_use")
CLOCK_ERROR = 20  # ms between a client's time and the store's
CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def is_new(answer):
    return "id" in answer and not answer["duplicate"] and not answer["coalesced"]


def is_debounced(submit):
    return "debounce_ms" in submit["request"]


def may_have_worked(answer):
    return answer.get("error") in (None, "outcome_unknown")


@check
def acknowledged_jobs_are_stored(e):
    for token, submit in e.submits.items():
        answer = submit["answer"]
        if is_new(answer) and not is_debounced(submit) \
                and e.specs.get(answer["id"], {}).get("params") != token:
            yield f"submit {token} was acknowledged as job {answer['id']}, which is lost"
        elif "id" in answer and (answer["id"] not in e.jobs
                                 or e.jobs[answer["id"]].name != submit["request"]["name"]):
            yield f"submit {token} was answered with a job that is not its like: {answer}"
        elif answer.get("error") not in (None, "outcome_unknown", *REFUSALS) \
                and REFUSAL not in answer.get("message", ""):
            yield f"submit {token} got an answer that no fault explains: {answer}"


@check
def nothing_else_is_stored(e):
    submitted = (job.id for job in e.jobs.values() if not job.schedule and not job.parent_id)
    for token, jobs in group(submitted, lambda job: e.specs[job].get("params")).items():
        answer = e.submits[token]["answer"]
        stands = is_new(answer) or is_debounced(e.submits[token]) and answer.get("id") == jobs[0]
        if len(jobs) > 1 or not (stands or answer.get("error") == "outcome_unknown"):
            yield f"submit {token} was answered {answer}, yet made jobs {jobs}"


def may_end_as(e, job):
    spec, outcomes = e.specs[job.id], [attempt.outcome for attempt in e.attempts[job.id]]
    if job.state == "completed":
        return outcomes[-1:] == ["succeeded"] and outcomes.count("succeeded") == 1
    if job.state == "dead":
        failures = sum(outcome in ("failed", "timed_out") for outcome in outcomes)
        return "succeeded" not in outcomes and (
            failures >= spec.get("max_attempts", 3) or "evicted" in outcomes[-1:]
            or spec.get("at_most_once") and outcomes)
    return job.state == "cancelled" and "succeeded" not in outcomes and (
        e.may_have("cancel", job.id) or e.may_have("reject", job.id)
        or e.may_have("cancel", job.parent_id) or "expires_ms" in spec and not outcomes
        or any(e.jobs[parent].state != "completed" or e.may_have("retry", parent)
               for parent in spec.get("after", [])))


@check
def every_job_ends_once_and_for_a_reason(e):
    for job in e.jobs.values():
        attempts = e.attempts[job.id]
        if [attempt.number for attempt in attempts] != list(range(1, job.attempt + 1)):
            yield f"job {job.id} had {job.attempt} attempts, but these are recorded: {attempts}"
        elif not may_end_as(e, job):
            yield f"job {job.id} ({job.name}) is {job.state} after {[a.outcome for a in attempts]}"
    stored = collections.Counter(job.state for job in e.jobs.values())
    if +collections.Counter(e.counts) != stored:
        yield f"status counts {e.counts}, and the store holds {dict(stored)}"


def has_processes(e, job):
    return job in e.jobs and ("argv" in e.specs[job] or e.jobs[job].name == "remote")


@check
def the_store_agrees_with_the_jobs(e):
    for note, times in collections.Counter(e.journal).items():
        if times > 1 or note.job not in e.jobs or note.attempt > e.jobs[note.job].attempt:
            yield f"{note} happened {times} times, which the store does not know"
    for job, attempts in e.attempts.items():
        for attempt in attempts if has_processes(e, job) else []:
            own, said = f"{job} {attempt.number}\n".encode(), bytes(attempt.stdout or b"")
            if said and not said.startswith(own):
                yield f"attempt {attempt.number} of job {job} has the result of {said}"
            if attempt.outcome == "succeeded" and (job, attempt.number, "end") not in e.notes[job]:
                yield f"attempt {attempt.number} of job {job} succeeded without reaching its end"


@check
def nothing_overlaps(e):
    for note in e.journal:
        if note.what.startswith("overlapped"):
            yield f"attempt {note.attempt} of job {note.job} {note.what.replace('-', ' ')}"
    for job, notes in e.notes.items():
        if notes != sorted(notes, key=lambda note: note.attempt):
            yield f"attempts of job {job} ran out of order: {notes}"


@check
def a_lock_is_held_from_first_start_to_end(e):
    notes = (note for note in e.journal if note.job in e.jobs and e.jobs[note.job].lock_key)
    for lock, own in group(notes, lambda note: e.jobs[note.job].lock_key).items():
        turns = collections.Counter(job for job, _ in itertools.groupby(note.job for note in own))
        for job, count in turns.items():
            if count > 1 + e.may_have("retry", job):
                yield f"another job had lock {lock} between two attempts of job {job}"
    if e.locks:
        yield f"locks are left: {e.locks}"


@check
def at_most_once_is_at_most_once(e):
    for job, notes in e.notes.items():
        starts = sum(note.what == "start" for note in notes)
        if e.specs.get(job, {}).get("at_most_once") and starts > 1 + e.may_have("retry", job):
            yield f"job {job} started {starts} times"


def over_the_rate(e, jobs, rate):
    starts = sorted(attempt.started_at for job in jobs for attempt in e.attempts[job.id])
    for first, last in zip(starts, starts[rate:]):
        if last - first < 1000:
            yield f"{rate + 1} {jobs[0].name} jobs started from {first} to {last}"


@check
def limits_are_exact(e):
    """--max-running is witnessed by the jobs themselves: see nothing_overlaps."""
    jobs = e.jobs.values()
    for key, same in group((job for job in jobs if job.idem_key), lambda j: j.idem_key).items():
        if len(same) > 1:
            yield f"jobs {[job.id for job in same]} have the key {key}"
    held = group((job for job in jobs if job.queue == "held"), lambda job: job.name)
    for name, same in held.items():
        if len(same) > CAP:
            yield f"{len(same)} jobs named {name} were let in"
    for token, submit in e.submits.items():
        full = submit["answer"].get("coalesced") or submit["answer"].get("error") == "queue_full"
        if full and not is_debounced(submit) and len(held[submit["request"]["name"]]) < CAP:
            yield f"submit {token} was turned away though there was room"
    yield from over_the_rate(e, [job for job in jobs if job.queue == "rated"], RATE)


@check
def groups_keep_their_rates_and_deadlines(e):
    """--group-max-running is witnessed by the jobs too."""
    paced = [job for job in e.jobs.values() if job.queue == "paced"]
    for same in group(paced, lambda job: job.group_key).values():
        yield from over_the_rate(e, same, GROUP_RATE)
    for job in paced:
        deadline = job.created_at + e.specs[job.id].get("expires_ms", math.inf)
        if any(attempt.started_at > deadline for attempt in e.attempts[job.id][:1]):
            yield f"job {job.id} started after it had expired"


@check
def debouncing_is_exact(e):
    held = (job for job in e.jobs.values()
            if job.queue == "held" and "debounce_ms" in e.specs[job.id])
    for name, same in group(held, lambda job: job.name).items():
        if len(same) > 1:
            yield f"{len(same)} jobs named {name} waited together"
    for token, submit in e.submits.items():
        if not is_debounced(submit) or "id" not in submit["answer"]:
            continue
        job = submit["answer"]["id"]
        kept = e.specs[job]["params"]
        if e.submits[kept].get("answered_at", math.inf) < submit["at"]:
            yield f"job {job} has the params of submit {kept}, though {token} came later"
        due = submit["at"] * 1000 + submit["request"]["debounce_ms"] - CLOCK_ERROR
        if e.attempts[job][0].started_at < due:
            yield f"job {job} started too soon after submit {token}"


def flows(e):
    return [job for job in e.jobs.values() if job.name == "flow"]


def noted(e, job, name):
    """The values of its notes NAME=VALUE."""
    return {note.what.split("=")[1] for note in e.notes[job.id] if note.what.startswith(name + "=")}


def first_to_note(e, job, prefix):
    """That attempt, or None."""
    return next((e.attempts[job.id][note.attempt - 1] for note in e.notes[job.id]
                 if note.what.startswith(prefix)), None)


@check
def each_child_exists_once_and_is_joined(e):
    families = group(sorted(e.jobs.values()), lambda job: job.parent_id)
    for job in flows(e):
        children, joined = families[job.id], noted(e, job, "joined")
        made = collections.Counter(e.specs[child.id]["params"] for child in children)
        wanted = collections.Counter([1, 2, 2])
        if made - wanted or joined and made != wanted:
            yield f"job {job.id} has children with the params {list(made.elements())}"
        if joined - {",".join(str(child.id) for child in children)}:
            yield f"job {job.id} joined {joined}, and has the children {children}"
        attempt = first_to_note(e, job, "joined")
        if attempt and any(child.finished_at > attempt.finished_at for child in children):
            yield f"job {job.id} went on before its children had finished"


@check
def no_sleep_is_cut_short(e):
    """One that never ended would have left its job stuck."""
    for job in flows(e):
        before, after = first_to_note(e, job, "joined"), first_to_note(e, job, "slept")
        if after and after.started_at < before.started_at + NAP:
            yield f"job {job.id} woke early, in attempt {after.number}"


@check
def the_first_event_is_received_and_no_other(e):
    sent = group(e.events, lambda event: (event["id"], event["name"]))
    for job, name in itertools.product(flows(e), ["maybe", "sure"]):
        events, received = sent[job.id, name], noted(e, job, name)
        taken = {event["value"] for event in events if "error" not in event["answer"]}
        possible = taken or {event["value"] for event in events if may_have_worked(event["answer"])}
        if name == "maybe" and not taken:
            possible.add("")  # the timeout
        if len(taken) > 1 or len(received) > 1 or received - possible \
                or job.state == "completed" and not received:
            yield f"job {job.id} received {received} as {name}, and was sent {events}"


@check
def jobs_wait_for_their_parents_and_their_time(e):
    last = {note.job: place for place, note in enumerate(e.journal)}
    first = {note.job: place for place, note in reversed(list(enumerate(e.journal)))}
    for job in first.keys() & e.jobs.keys():
        for parent in e.specs[job].get("after", []):
            if e.jobs[parent].state != "completed" or last[parent] > first[job]:
                yield f"job {job} started before job {parent} had completed"
        due = e.jobs[job].created_at + e.specs[job].get("delay_ms", 0)
        if e.jobs[job].name == "delayed" and not e.may_have("retry", job):
            if any(attempt.started_at < due for attempt in e.attempts[job]):
                yield f"job {job} started before its time"


@check
def steps_gates_and_cancels_hold(e):
    for job, notes in e.notes.items():
        story = [note.what for note in notes]
        if "past-step" in story and "in-step" in story[story.index("past-step"):]:
            yield f"job {job} ran a finished step again"
        if "past-gate" in story and not e.may_have("approve", job):
            yield f"job {job} passed its gate unapproved"
    for order in e.orders:
        job, method = order["id"], order["method"]
        if order.get("left_processes"):
            yield f"the cancel of job {job} returned while it had processes"
        if method in ("cancel", "reject") and order["answer"].get("count", 1) == 1:
            if "error" not in order["answer"] and not e.may_have("retry", job):
                ended_itself = e.jobs[job].state == "completed" and method == "cancel"
                if e.jobs[job].state != "cancelled" and not ended_itself:
                    yield f"job {job} is {e.jobs[job].state} after an acknowledged {method}"


@check
def every_tick_is_accounted_for_once(e):
    schedules = group(sorted(e.runs, key=lambda run: run.tick), lambda run: run.schedule)
    if len(schedules) != 3:
        yield f"only these schedules fired: {list(schedules)}"
    for name, runs in schedules.items():
        ticks = [tick for run in runs for tick in range(run.tick, (run.last_tick or run.tick) + 1,
                                                        1000)]
        for before, tick in zip(ticks, ticks[1:]):
            if tick != before + 1000:
                yield f"{name} went from tick {before} to {tick}"
        made = sorted(job.id for job in e.jobs.values() if job.schedule == name)
        if made != sorted(run.job_id for run in runs if run.job_id):
            yield f"the jobs of {name} are not those of its ticks"


def standstills(e):
    """When each began: a time of over LIMIT in which bulk jobs waited and none was completed."""
    bulk = sorted((job.finished_at / 1000, job.created_at / 1000) for job in e.jobs.values()
                  if job.queue == "bulk" and job.finished_at)
    oldest = list(itertools.accumulate((created for _, created in reversed(bulk)), min))[::-1]
    for place, (ended, _) in enumerate(bulk):
        began = max(oldest[place], bulk[place - 1][0] if place else 0)
        if ended - began > LIMIT:
            yield began


@check
def doctor_fails_while_work_stands_still(e):
    def said(began):
        return "\n".join(failures for at, failures in e.doctor if began <= at <= began + LIMIT)

    for began in standstills(e):
        if not said(began).strip():
            yield f"no job was completed for {LIMIT} s from {began}, and doctor was content"
    for fault in e.faults:
        if "cause" in fault and fault["cause"] not in said(fault["began"]):
            yield f"doctor did not name the cause of {fault}"
    yield from (f"doctor still fails: {failures}" for failures in e.still_failing)


@check
def services_run_alone_and_undisturbed(e):
    for (host, service, instance, what), notes in group(e.service_notes, lambda note: note).items():
        ends = sum(f["host"] == host and f["fault"] in ("kill_host", "stop_and_start")
                   for f in e.faults)
        if what == "overlapped":
            yield f"{service}[{instance}] on {host} ran beside itself {len(notes)} times"
        elif service == "steady" and len(notes) > ends + 1:
            yield f"{service}[{instance}] on {host} started {len(notes)} times, for {ends} stops"


@check
def alerts_name_each_stoppage_and_count_each_death(e):
    for fault in e.faults:
        if "cause" in fault and not any(0 <= at - fault["began"] <= LIMIT and fault["cause"] in text
                                        for at, text in e.alerts):
            yield f"no alert named the cause of {fault}"
    texts = [text for _, text in e.alerts]
    texts += [json.loads(row.message)["text"] for row in e.unsent_messages]
    told = sum(row.event == "job_dead" for row in e.unsent_events)
    for text in texts:
        if found := re.match(r"(\d+) more jobs are dead|job \d+ \(.*\) is dead", text):
            told += int(found[1] or 1)
    dead = sum(job.state == "dead" for job in e.jobs.values())
    if told < dead:
        yield f"{dead} jobs are dead, and alerts account for {told}"


@check
def no_process_is_left(e):
    yield from (f"still alive: {command}" for command in e.left)


@check
def the_audit_log_is_true(e):
    seen = set()
    for line in itertools.chain(*e.audit.values()):
        if line["event"] not in ("submitted", "claimed", "finished"):
            continue
        job, number = line["job_id"], line.get("attempt", 0)
        attempts = e.attempts[job][number - 1:number]
        if (line["event"], job, number) in seen:
            yield f"audited twice: {line}"
        elif job not in e.jobs or number and not attempts:
            yield f"audited but not stored: {line}"
        elif line["event"] == "finished" and attempts[0].outcome != line["outcome"]:
            yield f"audited as {line}, but stored as {attempts[0]}"
        seen.add((line["event"], job, number))


def may_not_have_begun(attempt):
    """Claimed ahead and taken over.  If a cancel had come, it has that error, and no length."""
    return ("may not have begun" in (attempt.error or "") or
            attempt.outcome == "cancelled" and attempt.started_at == attempt.finished_at)


def expected_lines(e, host):
    """(event, job, attempt), and about when."""
    for submit in e.submits.values():
        if submit["host"] == host and is_new(submit["answer"]) and submit["answer"]["id"] in e.jobs:
            job = e.jobs[submit["answer"]["id"]]
            yield ("submitted", job.id, 0), job.created_at / 1000
    for attempt in itertools.chain(*e.attempts.values()):
        if attempt.host == host and not may_not_have_begun(attempt):
            yield ("claimed", attempt.job_id, attempt.number), attempt.started_at / 1000
            if attempt.outcome == "succeeded":
                yield ("finished", attempt.job_id, attempt.number), attempt.finished_at / 1000


@check
def the_audit_log_is_whole(e):
    """But for what came while the disk was full, and the last lines before a supervisor's end."""
    lossy = ("fill_disk", "kill_supervisor", "kill_host", "kill_all_but_jobs")
    if len(e.audit) > 1:  # it may leave before it learns the fate of a commit
        lossy += ("restart", "stop_and_start")
    for host, lines in e.audit.items():
        present = {(line["event"], line.get("job_id"), line.get("attempt", 0)) for line in lines}
        # A job that was claimed ahead gets its line without a commit, so only a later submit
        # shows that the writer's earlier transactions were over.
        times = sorted(datetime.fromisoformat(ts.replace("Z", "+00:00")).timestamp()
                       for ts in {line["ts"] for line in lines if line["event"] == "submitted"})
        faults = [f for f in e.faults if f["host"] == host and f["fault"] in lossy]
        for line, at in expected_lines(e, host):
            if line in present:
                continue
            fault = next((f for f in faults if f["ended"] >= at), None)
            later = times[bisect.bisect(times, at + 0.5):][:1]
            if not fault or later and later[0] < fault["began"]:
                yield f"{host} did not audit {line}"
