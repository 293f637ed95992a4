"""The configuration file: includes, long values and warnings."""

import pytest

from harness import program


def check(drover, code=0):
    return drover.run(program("drover-supervisord"), "--check-config", code=code).stderr


def test_included_files_are_read_once_and_from_their_own_directory(hosts):
    drover = hosts("[a]*")
    drover.configure("[supervisor]\ninclude = conf.d/*.conf\ninclude = *.conf\n"
                     "include = absent/*\nmax_crashes = 7\n")
    apps = drover.dir / "conf.d"
    (apps / "old.conf").mkdir(parents=True)
    (apps / "a.conf").write_bytes(
        b"\xef\xbb\xbf[task here]\r\ncwd = .\r\ncommand = pwd; \\\r\n  echo \\\r\n  more")
    (apps / "a.conf.dpkg-old").write_text("nonsense")
    (apps / "b.conf").write_text("[supervisor]\ndrain = 7s\ninclude = ../drover.conf\n")
    drover.start()
    assert drover.status()["settings"].items() >= dict(max_crashes=7, drain_ms=7000).items()
    assert drover.ctl("submit", "here", "--follow").stdout == f"{apps}\nmore\n"


@pytest.mark.parametrize("text, said", [
    ("\n[task a]\ncommand = y", "{other}:2: there is already a [task a], at {main}:4"),
    ("[supervisor]\ndrain = 2s",
     "{other}:2: drain is set twice in this section, first at {main}:3"),
    ("nice = 1", "{other}:1: nice is in no section"),
    ("[supervisor]\n\nsocket_group = no-such-group", "{other}:3: socket-group"),
    ("[supervisor]\ndatabase = mysql://x", "{other}:2: "),
])
def test_an_error_names_the_included_file(drover, text, said):
    drover.configure("[supervisor]\ninclude = other.conf\ndrain = 1s\n[task a]\ncommand = x\n")
    other = drover.dir / "other.conf"
    other.write_text(text)
    assert said.format(other=other, main=drover.dir / "drover.conf") in check(drover, code=4)


def test_quotes_and_comments_in_env_are_kept_with_a_warning(drover):
    drover.configure('[task show]\ncommand = echo "$A|$B|$C"\n'
                     'env = A=1 # one\nenv = B="two"\nenv = C=#fff\n')
    comment, quotes = drover.ctl("start").stderr.splitlines()
    assert "drover.conf:3: env: A " in comment and "comment" in comment
    assert "drover.conf:4: env: B " in quotes and "quotes" in quotes and "two" not in quotes
    assert drover.ctl("submit", "show", "--follow").stdout == '1 # one|"two"|#fff\n'
