"""The examples' flags, from the command to the tasks. `EdgeInputFormatTest` has the formats."""

import pytest

from loops import example


@pytest.mark.soak
def test_an_ambiguous_list_is_refused_before_any_job_until_a_flag_settles_it(client, home):
    client.put(f"{home}/in", b"# a chain\n1;Jones, B;Smith, A\n2;Lee, C;Jones, B\n")
    words = [f"{home}/in", f"{home}/out", "--from", "Smith, A", "--iterations", 2]
    refused = client.start(*example("descendants", *words))
    _, message = refused.communicate()
    assert refused.returncode == 1 and "/in, line 2: " in message and "--separator" in message
    assert client.names(home) == ["in"]

    split = "-Dmapreduce.input.fileinputformat.split.maxsize=26"
    client.run(*example("descendants", split, *words, "--separator", ";", "--columns", "3,2"))
    assert {"Smith, A": "0", "Jones, B": "1"}.items() <= client.table(f"{home}/out/2").items()
