"""--top and --labels."""

import numpy as np
import pytest

PROBABILITIES = np.float32([[0.125, 0.625, 0.25]])
BEST_TWO = ["  1.  62.50%  class 1  café au lait", "  2.  25.00%  class 2  dog, hound"]


def classify(cli, scores, *options):
    return cli("run", cli.identity(scores.shape, scores.dtype), "--input", cli.array(scores), *options).splitlines()[1:]


@pytest.mark.parametrize("scores", [PROBABILITIES, np.log(PROBABILITIES) + 500, PROBABILITIES.reshape(1, 3, 1, 1)])
def test_logits_become_probabilities_and_probabilities_stay(cli, scores):
    assert classify(cli, scores, "--top", 9) == [
        "  1.  62.50%  class 1",
        "  2.  25.00%  class 2",
        "  3.  12.50%  class 0",
    ]


def test_each_item_of_a_batch_of_integer_scores(cli):
    lines = classify(cli, np.uint8([[1, 9, 9], [200, 0, 3]]), "--top", 1)
    assert lines == ["y[0]:", "  1.       9  class 1", "y[1]:", "  1.     200  class 0"]


@pytest.mark.parametrize(
    ("encoding", "separator", "end"),
    [
        ("utf-8", "\n", ""),
        ("utf-8", "  \n", "\n\n \n"),
        ("utf-8-sig", "\r\n", "\r\n\r\n"),
        ("utf-8", "\r", "\r"),
        ("utf-16", "\r\n", "\r\n"),
    ],
)
def test_labels_as_editors_save_them(cli, encoding, separator, end):
    (cli.folder / "labels.txt").write_bytes(
        (separator.join(["cat", "café au lait", "dog, hound"]) + end).encode(encoding)
    )
    assert classify(cli, PROBABILITIES, "--labels", "labels.txt") == [*BEST_TWO, "  3.  12.50%  class 0  cat"]


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp1252", "café"), ("cp1251", "кошка"), ("shift_jis", "猫"), ("utf-16le", "café")]
)
def test_another_encoding_is_named_and_never_guessed(cli, encoding, label):
    (cli.folder / "labels.txt").write_bytes(f"a\n{label}\nc\n".encode(encoding))
    arguments = ["run", cli.identity([1, 3]), "-i", cli.array(PROBABILITIES), "--labels", "labels.txt"]
    assert "--labels-encoding" in cli.refuses(*arguments)
    assert cli(*arguments, "--labels-encoding", encoding).splitlines()[1].endswith(f"class 1  {label}")
    assert "iconv --list" in cli.refuses(*arguments, "--labels-encoding", "klingon", status=2)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"heading\na\nb\nc\n", "4 labels, but output 'y' has 3 classes"), (b"\n", "no labels"), (b"a\0b", "not a text")],
)
def test_bad_labels(cli, contents, cause):
    (cli.folder / "labels.txt").write_bytes(contents)
    assert cause in cli.refuses("run", cli.identity([1, 3]), "-i", cli.array(PROBABILITIES), "--labels", "labels.txt")


def test_an_output_that_is_not_scores(cli):
    message = cli.refuses("run", cli.identity([1, 2, 2]), "-i", cli.array(np.zeros((1, 2, 2))), "--top", 1)
    assert "[batch, classes]" in message
