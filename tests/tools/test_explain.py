"""`tenon explain`: its pages are opened in headless Chromium, and driven as a user would drive them."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from onnx import numpy_helper

from mxnet_files import Graph
from pt2_files import members, nodes_of, packed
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
const press = (...keys) =>
  keys.forEach((key) => document.querySelector(".scroller").dispatchEvent(new KeyboardEvent("keydown", { key })));
const layers = () => texts(".pane:first-child .row .op");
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
    assert "of the roofline" in seen["details"]
    assert {"Direct", "Winograd"} <= {re.match("[A-Za-z]+", method)[0] for method in seen["methods"]}
    kept = "".join(path.read_text() for path in (cli.folder / "c").glob("*.c"))
    assert seen["code"]
    assert all(listing in kept for listing in seen["code"])
    assert "first\nfloat32[1x16x16x32], 32 KiB" in seen["boxes"]
    assert sorted(seen["dots"]) == ["first", "second"]
    assert len(seen["slowest"]) >= 2


def read_attributes(cli):
    """Each layer's attributes, from the facts in page.html."""
    facts = json.loads(re.search('application/json">(.*)</script>', (cli.folder / "page.html").read_text())[1])
    return [{each["name"]: each["text"] for each in layer["attributes"]} for layer in facts["layers"]]


def test_attributes_are_shown_as_the_model_states_them(cli, browse):
    markup = "</script><img src=x>"
    nodes = [
        node("Constant", [], ["w"], value=numpy_helper.from_array(random(2, 3))),
        node("Constant", [], ["list"], value_ints=range(100)),
        node("Gemm", ["x", "w"], ["a"], alpha=0.1, beta=2**-0.5, transB=1),
        node("Relu", ["a"], ["y"], name="odd", markup=markup, long="\u20ac" * 1000, words=["a", "b"]),
    ]
    cli.call("explain", cli.model(make_model(nodes, {"x": random(4, 3)}, ["y", "list"])), "-o", "page.html", status=1)
    attributes = read_attributes(cli)
    assert {"value": "a float32 tensor of shape [2, 3]"} in attributes
    assert {"value_ints": "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, ... 90 more]"} in attributes
    assert {"alpha": "0.1", "beta": "0.70710677", "transB": "1"} in attributes
    seen = browse('seen.shown = texts("aside .attribute"); seen.markup = texts("img").length;')
    assert seen == {"shown": ['"' + "\u20ac" * 99 + "... (3002 bytes)", f'"{markup}"', '["a", "b"]'], "markup": 0}


def test_pytorchs_arguments_and_mxnets_attributes_are_shown(cli):
    contents = members()
    arguments = {
        "size": {"as_sym_ints": [{"as_int": -1}, {"as_name": "s7"}]},
        "eps": {"as_float": 1e-5},
        "mode": {"as_string": "tanh"},
        "keepdim": {"as_bool": True},
        "dtype": {"as_scalar_type": 6},
        "out": {"as_none": True},
    }
    nodes_of(contents)[1]["inputs"] += [{"name": name, "arg": value} for name, value in arguments.items()]
    (cli.folder / "net.pt2").write_bytes(packed(contents))
    cli.call("explain", "net.pt2", "-o", "page.html", status=1)
    texts = ["[-1, s7]", "1e-05", '"tanh"', "True", "float16", "None"]
    assert read_attributes(cli) == [{}, dict(zip(arguments, texts, strict=True))]

    graph = Graph()
    graph.heads = [graph.add("Pooling", graph.variable("data"), kernel=(2, 2), pool_type="max")]
    cli("explain", str(graph.save(cli.folder / "net")), "--shape", "data=1x2x4x4", "-o", "page.html")
    assert read_attributes(cli) == [{"kernel": "(2, 2)", "pool_type": "max"}]


def test_modules_fold_and_open(cli, browse):
    blocks = [f"/net/layer{i}/layer{i}.{j}/fc{k}/MatMul" for i in (1, 2) for j in (0, 1) for k in (1, 2, 3)]
    nodes = [node("MatMul", [f"v{i}", "w"], [f"v{i + 1}"], name=name) for i, name in enumerate(blocks)]
    model = make_model(nodes, {"v0": random(8, 8)}, ["v12"], {"w": random(8, 8)})
    cli("explain", cli.model(model), "-o", "page.html", "--profile", "--threads", "1")
    seen = browse("""
        seen.start = layers();
        seen.remarks = texts(".fold[aria-expanded=false] > :last-child > :last-child");
        click(".fold", "layer2");
        seen.clicked = layers();
        seen.kernels = texts(".pane:nth-child(2) .fold .op");
        press("ArrowDown", "ArrowRight");
        seen.opened = layers();
        press("ArrowDown", "ArrowLeft", "Enter", "ArrowLeft", "ArrowLeft");
        seen.closed = layers();
        type("layer1.0/fc2");
        type("layer1.1/fc2");
        seen.found = [layers(), texts(".pane:first-child .found .name")];
        type("");
        click("#tabs button", "Profile");
        click("tr.pick", "layer2.1/fc3");
        click("#tabs button", "Graph");
        seen.picked = texts(".row.linked .name, .row.chosen .name");
    """)
    assert seen["start"] == seen["closed"] == ["Input", "net", "layer1", "layer2"]
    assert [re.sub(r"[\d.]+ \S?s$", "TIME", remark) for remark in seen["remarks"]] == [
        *["6 layers \u00b7 TIME"] * 2,
        *["6 kernels \u00b7 TIME"] * 2,
    ]
    assert seen["clicked"] == ["Input", *seen["kernels"]] == [*seen["start"], "layer2.0", "layer2.1"]
    assert seen["opened"] == [*seen["start"], "layer2.0", *["MatMul"] * 3, "layer2.1"]
    assert seen["found"] == [
        ["Input", "net", "layer1", "layer1.0", "layer1.1", *["MatMul"] * 3, "layer2"],
        [blocks[4]],
    ]
    assert seen["picked"] == [blocks[-1]] * 2


def test_each_frameworks_names_fold_and_the_failing_layer_is_uncovered(cli, browse):
    names = [f"encoder.layer.3.{part}" for part in ("query", "key", "value")]
    names += ["stage1_unit1_conv1", "stage1_unit1_bn1", "_plus0", "stage1_unit2_conv1"]
    names += ["blocks.0.fc1/linear", "blocks.0.act/gelu", "blocks.0/add"]
    names += [f"resnet/conv2_block1_{part}/Op" for part in ("1_conv", "1_bn", "add")]
    names += ["input.1", "input.4", "input.8", "conv2d_1_a", "conv2d_2_a", "conv2d_3_a"]
    names += ["node_a", "node_b", "node_c", "/head/a/Sin", "/head/b/Sin"]
    nodes = [node("Sin", [f"v{i}"], [f"v{i + 1}"], name=name) for i, name in enumerate(names)]
    for each in nodes[-5:-2]:
        scopes = ["", "neck", "neck.1", f"neck.1.{each.name[-1]}", each.name]
        each.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(scopes))
    nodes.append(node("Cos", [f"v{len(names)}"], ["y"], name="/head/c/Cos", wrong=1))
    cli.call("explain", cli.model(make_model(nodes, {"v0": random(4)}, ["y"])), "-o", "page.html", status=1)
    seen = browse('seen.rows = layers(); seen.failed = texts(".row.failed .name");')
    folds = ["encoder.layer.3", "stage1", "blocks.0", "resnet.conv2.block1"]
    assert seen["rows"] == ["Input", *folds, *["Sin"] * 6, "neck.1", "head", "Sin", "Sin", "Cos"]
    assert seen["failed"] == ["/head/c/Cos"]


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


def test_a_rejected_model_shows_the_path_to_its_layer(cli, browse, channels_last):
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
    assert "Dynamic axes" in seen["memory"]


def test_wrong_calls_are_refused(cli, dense):
    model = cli.model(dense)
    assert "add -o report.html" in cli.refuses("explain", model, status=2)
    assert "only for --profile" in cli.refuses("explain", model, "-o", "page.html", "-i", "x.npy", status=2)
    assert "output-is-input" in cli.refuses("explain", model, "-o", model)
