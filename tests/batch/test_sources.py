import pytest

from symloss import LossError
from symloss.batch.sources import items

CLEAN = ["huber", "-log(p)", "max(0, 1 - z)", "r²"]


def read(tmp_path, content, name="in.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(items(tmp_path / name)[0])


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(CLEAN),
        "\ufeff" + "\r\n".join(CLEAN) + "\r\n",
        "\r".join(CLEAN),
        "# Candidates\n\n" + "\n \t\n".join(CLEAN) + "\n\n",
        "".join(f" \t{line}\u00a0 # tried\n" for line in CLEAN),
        "".join(f'"{line}"\n' for line in CLEAN),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert [item.source for item in read(tmp_path, content)] == CLEAN


def test_lines_keep_their_numbers(tmp_path):
    assert [item.line for item in read(tmp_path, "# a\n\nr\n\nz\n")] == [3, 5]


@pytest.mark.parametrize("padding", [" + r", " "])
def test_an_overlong_line_is_refused_and_is_one_line(tmp_path, padding):
    long, after = read(tmp_path, f"r{padding * 100_000} + r^2\nz\n")
    assert "too long" in long.error
    assert after == (2, "z", None)


def test_another_encoding_is_named_as_the_cause(tmp_path):
    *plain, square = read(tmp_path, "\n".join(CLEAN).encode("cp1252"))
    assert "UTF-8" in square.error
    assert not any(item.error for item in plain)
    with pytest.raises(LossError, match="UTF-8"):
        read(tmp_path, "huber".encode("utf-16"))


def test_a_file_with_no_loss_is_an_error(tmp_path):
    with pytest.raises(LossError, match="no loss in"):
        read(tmp_path, "# Nothing yet\n")


def test_a_bad_entry_of_a_loss_file_costs_only_itself(tmp_path):
    content = 'version = 1\n[a]\nformula = "r +"\n[b]\nformula = "r^2"\n'
    bad, good = read(tmp_path, content, "in.toml")
    assert "entry 'a'" in bad.error
    assert good.source.name == "b"
