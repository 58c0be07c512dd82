"""The Cargo workspace itself."""

import re

from tests.support import ROOT


def test_no_crate_has_unit_tests_that_cargo_skips():
    with_tests = {
        file.relative_to(ROOT / "crates").parts[0]
        for file in ROOT.glob("crates/*/src/**/*.rs")
        if "#[cfg(test)]" in file.read_text()
    }
    assert with_tests
    for crate in with_tests:
        manifest = (ROOT / "crates" / crate / "Cargo.toml").read_text()
        assert not re.search(r"^\[lib\]\n(.+\n)*?test = false", manifest, re.MULTILINE), crate
