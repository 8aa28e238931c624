"""No rule crashes on a job that is put together from pieces of the pages' examples."""

import re

from hypothesis import given
from hypothesis import strategies as st

from slurmc.report.text import full
from slurmc.rules.page import load_page, page_ids
from tests.linting import lint_files

EXAMPLES = [load_page(id).failing for id in page_ids()]
WORD = r"[^\s=,{}\[\]]+"
ODD = ["", "0", "-1", "9" * 30, '""', "^", "=", ",", "$X", "${X}", "$@", "é", "²", "/", ".", "--"]


@st.composite
def altered(draw):
    files = dict(draw(st.sampled_from(EXAMPLES)))
    name = draw(st.sampled_from(list(files)))
    donor = next(iter(draw(st.sampled_from(EXAMPLES)).values()))
    for _ in range(draw(st.integers(1, 3))):
        text = files[name]
        start, end = draw(st.sampled_from([m.span() for m in re.finditer(WORD, text)] or [(0, 0)]))
        pieces = draw(st.sampled_from([ODD, re.findall(WORD, donor), donor.splitlines(True)]))
        files[name] = text[:start] + draw(st.sampled_from(pieces)) + text[end:]
    return files


@given(altered(), st.sampled_from([None, "frontier", "alps"]))
def test_any_job_gives_findings_that_can_be_shown(tmp_path_factory, files, site):
    as_written = {name: text.encode() for name, text in files.items()}
    found = lint_files(tmp_path_factory.mktemp("job"), as_written, site=site, verbose=True)
    assert len(re.findall(r"(?m)^(?:error|warning|note)\[", full(found))) == len(found)
