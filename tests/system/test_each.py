"""submit --each: a job for each line."""

import os

import pytest

ODD = [
    "two words", " padded ", "it's", '"quoted"', "-rf", "--queue=other", "--", "{}", "$(touch x)",
    "a; touch x", "back\\slash", "*", "é",
    os.fsdecode(b"\xff")
]


def test_a_line_is_only_ever_an_argument(drover, scratch):
    drover.start("--allow-shell-jobs")
    program = ["--", "sh", "-c", 'printf "%s|%s" "$1" "$2"', "sh", "{}", "<{}{}>"]
    for flags, items, text in [([], ODD, "\ufeff" + "\r\n\r\n".join(ODD)),
                               (["-0"], ["a\nb", " ", "c\r"], "a\nb\0 \0\0c\r")]:
        jobs = drover.ctl("submit", "odd", "--each", "-", *flags, *program,
                          input=text).stdout.split()
        drover.ctl("wait", *jobs)
        assert [drover.ctl("logs", job, text=False).stdout for job in jobs] == [
            os.fsencode(f"{item}|<{item}{item}>") for item in items]
    assert {(job["name"], job["queue"]) for job in drover.jobs()} == {("odd", "default")}
    assert not (scratch / "x").exists()


@pytest.mark.parametrize("words, said", [
    (["--shell", "echo {}"], '"$1"'),
    (["--", "sh", "-c", "echo {}"], '"$1"'),
    (["--", "nice", "/bin/bash", "-euc", "echo '{}'", "sh", "{}"], '"$1"'),
    (["--", "bash", "-o", "pipefail", "-c", "-o", "errexit", "--", "cat {} | wc"], '"$1"'),
    (["--", "su", "me", "--command=cat {}"], '"$1"'),
    (["--", "gzip"], "needs a program with {}"),
    (["backup"], "needs a program with {}"),
    (["--idempotency-key", "{}", "--", "gzip", "{}"], "not in --idempotency-key"),
    (["--idempotency-key", "k", "--", "gzip", "{}"], "only the first line"),
    (["zip", "--debounce", "1s", "--", "gzip", "{}"], "only the first line"),
    (["--batch", "-"], "does not go with --batch"),
    (["--follow", "--", "gzip", "{}"], "does not go with --each"),
    (["--", "gzip", "{}"], "standard input:2: a NUL byte; save the file as UTF-8 text, or give -0"),
])
def test_refusals(drover, words, said):
    assert said in drover.refused("invalid", "submit", "--each", "-", *words, input="a\nb\0c\n")
