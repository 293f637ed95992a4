"""Many clients change one queue at once, and its counts must stay right."""

import random
from collections import Counter

import pytest

from harness import RpcError, in_parallel, wait_until

pytestmark = pytest.mark.all_stores

ORDINARY_REFUSALS = {"not_found", "wrong_state", "lock_in_use"}


def random_job(rng, known):
    options = dict(
        lock=rng.choice("ab"), on_conflict=rng.choice(["wait"] * 5 + ["reject"]),
        delay_ms=rng.randrange(50), priority=rng.randrange(3), queue=rng.choice(["q", "limited"]),
        idempotency_key=str(rng.randrange(100)), max_waiting=20,
        shell=rng.choice(["true", "false"]), after=rng.sample(known, min(len(known), 2)))
    return {key: value for key, value in options.items() if rng.random() < 0.4} | \
        dict(name="noop", max_attempts=2, backoff_delay_ms=5, host="any")


@pytest.mark.slow
def test_nothing_is_stranded_and_the_counts_are_right(hosts, store):
    def meddle(seed):
        rng = random.Random(seed)
        client = fleet[seed % len(fleet)].client()
        for _ in range(80):
            method = rng.choice(["submit"] * 4 + ["cancel", "retry", "retry", "delete"])
            try:
                if method == "submit" or not known:
                    known.append(client.call("submit", **random_job(rng, known[-10:]))["id"])
                else:
                    client.call(method, id=rng.choice(known[-20:]))
            except RpcError as error:
                assert error.code in ORDINARY_REFUSALS

    fleet = [hosts(name).start("--allow-shell-jobs", "--concurrency", 3)
             for name in ("a" if store == "sqlite" else "abc")]
    drover, known = fleet[0], []
    drover.ctl("queue", "set", "limited", "--max-running", 2)
    in_parallel(meddle, range(6))
    assert drover.call("wait", all=True, timeout_ms=25000, partial=True)["done"], \
        drover.ctl("why").stdout
    counts = Counter(job["state"] for job in drover.jobs())
    assert counts.keys() == {"completed", "dead", "cancelled"}
    wait_until(lambda: +Counter(drover.status()["jobs"]) == counts)
    assert drover.json("locks")["locks"] == []
