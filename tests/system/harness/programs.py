"""The programs under test: where they are, their environment, and what sanitizers say of them."""

import functools
import os
import re
import shutil
from pathlib import Path

BUILD = None  # set from --build
SOURCE = Path(__file__).parents[3]
REPORT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|: runtime error: "
                    r"|GLib-CRITICAL|Bail out! ")


def use_build(build, spare_dir):
    """Root's tests run the programs as other users, who may not get into root's checkout."""
    global BUILD
    BUILD = build
    if os.geteuid() == 0 and not all(path.stat().st_mode & 1 for path in (build, *build.parents)):
        BUILD = spare_dir
        if not spare_dir.exists():
            shutil.copytree(build, spare_dir, ignore=shutil.ignore_patterns("*.[oa]", ".deps"))
            spare_dir.chmod(0o755)


def program(name):
    """The path of droverctl, drover-supervisord or drover-workerd."""
    return str(BUILD / name)


@functools.cache
def sanitized():
    """True for a build with ASan, which needs far more memory and time."""
    return b"__asan_init" in Path(program("droverctl")).read_bytes()


def environment(scratch):
    """Takes nothing from the caller's environment but PATH."""
    log = f"log_path={scratch}/reports/report"
    return {
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "HOME": str(scratch),
        "LANG": "C.UTF-8",
        "G_SLICE": "always-malloc",
        # The last two let libfaketime load first, and keep ASan from calling it while it starts.
        "ASAN_OPTIONS": f"{log}:verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1",
        "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
        "TSAN_OPTIONS": log,
    }


def log_files(scratch):
    return sorted(path for pattern in ("*.log", "*/drover.log") for path in scratch.glob(pattern)
                  if path.is_file() and os.access(path, os.R_OK))


def sanitizer_reports(scratch):
    """Jobs get a clean environment, so a droverctl inside one reports to the job's stderr."""
    paths = [*scratch.glob("reports/*"), *log_files(scratch),
             *scratch.glob("*/output/**/*stderr*")]
    reports = []
    for path in paths:
        if path.is_file() and os.access(path, os.R_OK):
            text = path.read_text(errors="replace")
            if found := REPORT.search(text):
                reports.append(f"{path}:\n{text[max(found.start() - 200, 0):][:6000]}")
    return reports
