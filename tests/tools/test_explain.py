"""`tenon explain`: its pages are opened in headless Chromium, and worked as a user would work them."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from support import make_model, node, random

# Runs after the page's own script. Its result, or else any error, is left in the document.
DRIVER = """<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
const click = (selector, text) =>
  [...document.querySelectorAll(selector)].find((element) => element.textContent.includes(text)).click();
function type(text) {
  document.querySelector("#search").value = text;
  document.querySelector("#search").dispatchEvent(new Event("input"));
}
const seen = {};
try { STEPS } catch (error) { seen.error = error.stack; }
document.body.dataset.seen = JSON.stringify(seen);
</script>"""

# The browser opens one local file, and can reach nothing else. Its sandbox cannot start in most containers.
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-logging=stderr",
    "--window-size=1400,900",
    "--dump-dom",
]


@pytest.fixture
def browse(tmp_path):
    """Opens page.html, runs some JavaScript in it, and returns what that put in `seen`."""
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")

    def run(steps):
        driven = tmp_path / "driven.html"
        driven.write_text((tmp_path / "page.html").read_text() + DRIVER.replace("STEPS", steps))
        command = [chromium, *FLAGS, f"--user-data-dir={tmp_path / 'browser'}", driven.as_uri()]
        environment = os.environ | {"HOME": str(tmp_path)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True, timeout=300)
        assert not [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
        seen = json.loads(html.unescape(re.search('<body data-seen="([^"]*)"', done.stdout)[1]))
        assert "error" not in seen, seen["error"]
        return seen

    return run


def convolutions(names=("first", "relu", "second")):
    nodes = [
        node("Conv", ["x", "w"], ["a"], name=names[0], pads=[1] * 4),
        node("Relu", ["a"], ["b"], name=names[1]),
        node("Conv", ["b", "v"], ["y"], name=names[2]),
    ]
    weights = {"w": random(32, 32, 3, 3), "v": random(4, 32, 1, 1)}
    return make_model(nodes, {"x": (np.float32, [1, 32, 16, 16])}, ["y"], weights)


def test_the_page_shows_kernels_choices_code_memory_and_times(cli, browse):
    cli("explain", cli.model(convolutions()), "-o", "page.html", "--profile", "--keep-c", "c")
    seen = browse("""
        seen.layers = texts(".pane:first-child .row");
        click(".pane:first-child .row", "relu");
        seen.linked = texts(".row.linked");
        click(".row.linked", "");
        [seen.details] = texts("aside");
        seen.methods = texts("aside tr.taken, aside tr.taken ~ tr");
        seen.code = texts("aside pre");
        click("#tabs button", "Memory");
        seen.boxes = texts(".chart rect");
        click("#tabs button", "Profile");
        seen.slowest = texts("tr.pick");
        seen.dots = texts(".chart circle");
    """)
    assert [row.split("float32")[0] for row in seen["layers"]] == ["Input", "Conv", "Relu", "Conv"]
    assert "float32[1x32x16x16]" in seen["layers"][2]
    assert len(seen["linked"]) == 1
    assert "Layers in this kernelConvfirstRelurelu" in seen["details"]
    assert "of the limit" in seen["details"]
    assert {"Direct", "Winograd"} <= {re.match("[A-Za-z]+", method)[0] for method in seen["methods"]}
    kept = "".join(path.read_text() for path in (cli.folder / "c").glob("*.c"))
    assert seen["code"]
    assert all(listing in kept for listing in seen["code"])
    assert "first\nfloat32[1x16x16x32], 32 KiB" in seen["boxes"]
    assert sorted(seen["dots"]) == ["first", "second"]
    assert len(seen["slowest"]) >= 2


def test_a_gpus_page_shows_each_transfer(cli, browse):
    nodes = [node("Exp", ["x"], ["a"], name="grow"), node("Det", ["a"], ["b"], name="host"), node("Neg", ["b"], ["y"])]
    cli("explain", cli.model(make_model(nodes, {"x": random(5, 4, 4)}, ["y"])), "-o", "page.html", "--target", "opencl")
    seen = browse("""
        seen.transfers = [1, 2, 3].map((i) => {
          document.querySelectorAll(".pane:nth-child(2) .row")[i].click();
          return texts("aside tr").filter((row) => row.startsWith("transfer"));
        });
    """)
    assert seen["transfers"] == [
        ["transfer to the device320 B", "transfer to the host320 B"],
        ["transfer to the device20 B"],
        ["transfer to the host20 B"],
    ]


def test_hostile_names_stay_text(cli, browse):
    names = [
        "</script><img src=x onerror=\"document.title='taken'\"><!--",
        "{{script}} \\ \" ' &amp; \u2028 \U0001f600 __proto__",
        "bell\a line\n BYTE",
    ]
    (cli.folder / "<b>.onnx").write_bytes(convolutions(names).SerializeToString().replace(b"BYTE", b"\xff\xc0ok"))
    cli("explain", "<b>.onnx", "-o", "page.html", "--profile")
    assert (cli.folder / "page.html").read_bytes().isascii()
    seen = browse("""
        seen.names = texts(".pane:first-child .row .name");
        for (const tab of ["Memory", "Profile", "Graph"]) click("#tabs button", tab);
        type("<img");
        [seen.heading] = texts("aside h2");
        seen.markup = texts("img, h1 b").length;
        seen.title = document.title;
    """)
    assert seen["names"] == ["x", names[0], names[1], r"bell\x07 line\x0a \xff\xc0ok"]
    assert names[0] in seen["heading"]
    assert seen["markup"] == 0
    assert seen["title"].startswith("<b>.onnx")


def test_a_refused_model_shows_the_path_to_its_layer(cli, browse, channels_last):
    done = cli.call("explain", cli.model(channels_last), "--shape", "x=1x3x8x8", "-o", "page.html", status=1)
    assert done.stderr.startswith("error[shape-mismatch]: Conv 'conv'")
    assert done.stdout == "page.html shows where the model fails\n"
    seen = browse("""
        [seen.card] = texts(".error");
        seen.path = texts(".sheet td:first-child");
        seen.failed = texts(".row.failed .name");
        seen.edges = texts("path.failed").length;
    """)
    assert "use --shape x=1x8x8x3" in seen["card"]
    assert seen["path"] == ["Input", "Transpose", "Conv"]
    assert (seen["failed"], seen["edges"]) == (["conv"], 2)


def test_a_large_model_is_searched_without_being_drawn_whole(cli, browse):
    nodes = [node("Sin", ["x"], ["v0"]), node("Cos", ["x"], ["v1"])]
    nodes += [node("Add", [f"v{i - 1}", f"v{i - 2}"], [f"v{i}"], name=f"sum{i}.") for i in range(2, 5000)]
    cli("explain", cli.model(make_model(nodes, {"x": (np.float32, ["n", 4])}, ["v4999"])), "-o", "page.html")
    seen = browse("""
        type("add sum4321.");
        seen.marked = texts(".row.found .name");
        seen.elements = texts("*").length;
        type("no such layer");
        [seen.matches] = texts("#matches");
        click("#tabs button", "Memory");
        [seen.memory] = texts(".sheet p");
    """)
    assert "sum4321." in seen["marked"]
    assert seen["elements"] < 3000
    assert seen["matches"] == "no match"
    assert "Sizes known only at run time" in seen["memory"]


def test_wrong_calls_are_refused(cli, dense):
    model = cli.model(dense)
    assert "add -o report.html" in cli.refuses("explain", model, status=2)
    assert "only for --profile" in cli.refuses("explain", model, "-o", "page.html", "-i", "x.npy", status=2)
    assert "output-is-input" in cli.refuses("explain", model, "-o", model)
