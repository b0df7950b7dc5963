/* The errors of a model that was rejected, each with the path from an input to its layer. */

const findLayer = (name, op) => before.findLast((layer) => layer.name === name && layer.op === op);

for (const error of errors) {
  error.node = findLayer(error.layer, error.op);
  if (error.node) {
    error.node.family = "failed";
    uncover(error.node);
  }
  for (const stop of error.path) {
    stop.node = findLayer(stop.name, stop.op);
    if (stop.node) stop.node.leadsToError = true;
  }
}

function pathSection(path) {
  const rows = path.map(({ name, op, type, node }, i) => ({
    cells: [
      span(`op ${i === path.length - 1 ? "failed" : familyOf(op)}`, op),
      node ? nodeLink(node) : name,
      span("type", type),
    ],
  }));
  const columns = [["operator", "whole"], ["layer"], ["output", "number"]];
  return rows.length > 0 && section("From the input to the failing layer", table(columns, rows));
}

function errorCard(error) {
  const remark = (label, text) => text && html("p", {}, html("b", {}, `${label}: `), text);
  return html(
    "div",
    { class: "error" },
    span("code", `error[${error.code}]`),
    html("p", { class: "message" }, error.op && html("b", {}, `${error.op} '${error.layer}': `), error.message),
    error.notes.map((note) => remark("note", note)),
    remark("help", error.help),
  );
}

function failurePane() {
  const body = sheet(errors.map((error) => [errorCard(error), pathSection(error.path)]));
  return pane("Why it fails", countText(errors.length, "error"), body);
}

