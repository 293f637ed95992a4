"""Finding jobs by their errors and their params: failures, --error, --where, logs and wait."""

import shlex

import pytest

from harness import program

NAMES = ["plain-{}.png", "two words {}.png", "it's {}.png", '"quoted" {}.png', "-rf {}.png",
         "--queue=x{}.png", "$(touch x) {}.png"]
CONVERT = """#!/bin/sh
read -r kind <"$1"
echo "reading $1" >&2
case $kind in
corrupt) echo "convert: bad header at byte $$ in $1" >&2; exit 1;;
large) [ -e room ] || { echo "convert: cannot write '$1.jpg': No space left" >&2; exit 1; };;
esac
echo >>"$1.jpg"
"""


def convert_a_folder(drover, scratch, count):
    (scratch / "in").mkdir()
    kinds = {scratch / "in" / NAMES[n % len(NAMES)].format(n):
             {0: "corrupt", 1: "large", 2: "large"}.get(n % 5, "good") for n in range(count)}
    for path, kind in kinds.items():
        path.write_text(kind + "\n")
    (scratch / "convert").write_text(CONVERT)
    (scratch / "convert").chmod(0o755)
    drover.start("--allow-shell-jobs", "--concurrency", 4)

    drover.run("sh", "-c", 'find in -name "*.png" | "$0" submit --max-attempts 1 --each - '
               "-- ./convert {}", program("droverctl"))
    drover.ctl("wait", "--name", "convert", "--fail-if-none", code=1, timeout=600)
    space, corrupt = drover.lines("failures")
    assert (space["cause"], space["count"]) == ("convert: cannot write PATH: No space left",
                                                count * 2 // 5)
    assert (corrupt["cause"], corrupt["count"]) == ("convert: bad header at byte N in PATH",
                                                    count // 5)
    assert drover.ctl("logs", *corrupt["ids"]).stderr.count("bad header") == 5

    (scratch / "room").touch()
    advice = shlex.split(drover.ctl("failures").stderr.split("again: droverctl")[1])
    assert drover.json(*advice, "--dry-run")["count"] == space["count"]
    assert drover.json("retry", "--error", "No space")["count"] == space["count"]
    drover.ctl("wait", "--all", code=1, timeout=600)
    assert drover.lines("failures") == [corrupt]
    assert {path.name: path.read_text() for path in scratch.glob("in/*.jpg")} == {
        path.name + ".jpg": "\n" for path, kind in kinds.items() if kind != "corrupt"}


@pytest.mark.all_stores
def test_a_batch_from_find_to_retry(drover, scratch):
    convert_a_folder(drover, scratch, 35)


@pytest.mark.large
@pytest.mark.all_stores
@pytest.mark.time_limit(1200)
def test_a_batch_of_five_thousand_files(drover, scratch):
    convert_a_folder(drover, scratch, 5000)


def test_the_advised_retry_takes_the_first_cause_alone(drover):
    drover.start("--allow-shell-jobs")
    jobs = [drover.submit("--max-attempts", 1, "--shell", f"exit {code}") for code in (1, 1, 12)]
    drover.ctl("wait", *jobs, code=1)
    advice = shlex.split(drover.ctl("failures").stderr.split("again: droverctl")[1])
    assert drover.json(*advice, "--dry-run")["count"] == 2


def ids(drover, *filters):
    return sorted(job["id"] for job in drover.jobs(*filters))


@pytest.mark.all_stores
def test_where_looks_into_params(drover):
    drover.start("--no-worker")
    number, text, nested, large, bare = [drover.add(**keys) for keys in [
        dict(params={"id": 42, "ok": True}), dict(params={"id": "42", "s": "a=b '%"}),
        dict(params={"user": {"id": 42, "files": ["a", None]}}),
        dict(params={"pad": "x" * 20000, "id": 42.0}), {}]]
    for conditions, wanted in [
            (["id=42"], [number, text, large]), (['id="42"'], [text]), (["id=4"], []),
            (["id=42", "ok=true"], [number]), (["s=a=b '%"], [text]), (["user.id=42"], [nested]),
            (["user.files.0=a"], [nested]), (["user.files.1=null"], [nested]), (["no=null"], [])]:
        assert ids(drover, *(f"--where={c}" for c in conditions)) == wanted, conditions
    for command in "list", "failures", "cancel", "wait":
        assert "PATH=VALUE" in drover.refused("invalid", command, "--where", "id")

    assert drover.json("cancel", "--where", "id=42", "-m", "by mistake")["count"] == 3
    assert drover.json("wait", "--where", "id=42", code=1)["total"] == 3
    assert ids(drover, "--error", "mistake") == [number, text, large]
    assert drover.lines("failures") == []
    assert [group["count"] for group in drover.lines("failures", "--state", "cancelled")] == [3]
    drover.ctl("wait", "--where", "id=1")
    drover.refused("not_found", "wait", "--where", "id=1", "--fail-if-none")


@pytest.mark.all_stores
def test_no_job_is_lost_between_the_pages_of_a_search(drover):
    drover.start("--no-worker")
    answers = drover.client().call_many(
        "submit", [dict(name="noop", params={"n": int(n % 10 > 0)}) for n in range(2300)])
    every = sorted(answer["id"] for answer in answers)
    assert drover.json("cancel", "--where", "n=0", "-m", "few")["count"] == 230
    assert ids(drover, "--where", "n=0") == ids(drover, "--error", "few") == every[::10]
    assert drover.json("cancel", "--where", "n=1", "-m", "many")["count"] == 2070
    assert drover.json("wait", "--error", "many", code=1)["total"] == 2070
    assert [g["count"] for g in drover.lines("failures", "--state", "cancelled")] == [2070, 230]


def test_logs_takes_names_and_several_jobs(drover):
    drover.start("--allow-shell-jobs")
    jobs = [drover.submit(name, "--", "echo", word)
            for name, word in [("a", "old"), ("a", "new"), ("b", "other")]]
    drover.ctl("wait", *jobs)
    assert drover.ctl("logs", "a").stdout == "new\n"
    done = drover.ctl("logs", "b", jobs[0])
    assert done.stdout == "other\nold\n"
    assert done.stderr == f"==> job {jobs[2]} <==\n==> job {jobs[0]} <==\n"
    assert [(line["id"], line["stdout"]) for line in drover.lines("logs", "-f", "a", "b")] == [
        (jobs[1], "new\n"), (jobs[2], "other\n")]
    assert "no job is named" in drover.refused("not_found", "logs", jobs[0], "c")
